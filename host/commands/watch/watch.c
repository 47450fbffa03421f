/* gavial watch: runs a command when an event occurs, or a counter passes a threshold. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "events/catalogue/bound.h"
#include "host/analysis/analysis.h"
#include "host/analysis/event_list.h"
#include "host/commands/commands.h"
#include "host/commands/watch/watcher.h"
#include "host/text/json.h"
#include "support/clock.h"
#include "support/text.h"

#define DEFAULT_HOLDOFF_NS (10 * NS_PER_S)

enum {
	KEY_ABOVE = CLI_LONG_ONLY,
	KEY_BELOW,
	KEY_RUN,
	KEY_RATE_LIMIT
};

struct watch_run {
	struct analysis analysis;
	struct event_list events;
	struct watcher watcher;
};

static int add_counter(struct watcher *w, const char *label, struct error *err)
{
	struct watch watch = { .label = label };
	int length = (int)strcspn(label, "[");
	const char *group = label + length;

	bool ok =
		length && text_format(watch.counter, sizeof(watch.counter), "%.*s", length, label);
	if (ok && *group)
		ok = text_ends_with(group, "]") &&
		     text_format(watch.group, sizeof(watch.group), "%.*s", (int)strlen(group) - 2,
				 group + 1);
	if (!ok || strchr(watch.counter, ','))
		return error_set(err, EINVAL, "-C takes one COUNTER or COUNTER[GROUP], not \"%s\"",
				 label);
	return array_push(&w->watches, watch) ? 0 : error_no_memory(err);
}

static int set_bound(struct watcher *w, bool below, const char *text, struct error *err)
{
	const char *option = below ? "--below" : "--above";
	struct watch *watch = w->watches.count ? &w->watches.items[w->watches.count - 1] : NULL;
	if (!watch || watch->has_bound)
		return error_set(err, EINVAL, "each %s comes after a -C of its own", option);

	if (!bound_parse(text, &watch->threshold.bound, &watch->bound_is_time))
		return error_set(err, EINVAL,
				 "%s takes a number, or a time such as 5ms, not \"%s\"", option,
				 text);
	watch->has_bound = true;
	watch->threshold.below = below;
	return 0;
}

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct watch_run *run = context;
	struct watcher *w = &run->watcher;
	switch (key) {
	case 'e':
		return event_list_add(&run->events, argument, "ftrace_watch_", err);
	case KEY_FILTER:
		return event_list_filter(&run->events, argument, err);
	case 'C':
		return add_counter(w, argument, err);
	case KEY_ABOVE:
	case KEY_BELOW:
		return set_bound(w, key == KEY_BELOW, argument, err);
	case KEY_RUN:
		w->command = argument;
		return 0;
	case KEY_RATE_LIMIT:
		if (clock_parse_duration(argument, NS_PER_S, &w->holdoff_ns) &&
		    w->holdoff_ns <= INT64_MAX)
			return 0;
		return error_set(err, EINVAL,
				 "--rate-limit takes 0 or a time such as 30 or 5m, not \"%s\"",
				 argument);
	case 'n':
		return analysis_number("--max-firings", argument, 1, INT64_MAX, &w->max_firings,
				       err);
	default:
		analysis_take(&run->analysis, key, argument);
		return 0;
	}
}

static int plan_watches(void *context, struct live *live, struct plan *plan, struct error *err)
{
	struct watch_run *run = context;
	struct watcher *w = &run->watcher;
	for (size_t i = 0; i < w->watches.count; i++)
		plan_select(plan, w->watches.items[i].counter);

	int rc = event_list_resolve(&run->events, live, err);
	for (size_t i = 0; rc == 0 && i < run->events.events.count; i++) {
		const struct event *event = &run->events.events.items[i];
		struct watch watch = { .label = event->name, .is_event = true };
		text_format(watch.counter, sizeof(watch.counter), "%s",
			    event_define(event, plan, "fields"));
		rc = array_push(&w->watches, watch) ? 0 : error_no_memory(err);
	}
	return rc;
}

static int attach(void *context, struct live *live, struct error *err)
{
	return watcher_attach(&((struct watch_run *)context)->watcher, live, err);
}

/* The interval is the window in which amounts are summed; the summary comes once. */
static bool collect(void *context, const struct results *r)
{
	(void)context;
	return r->is_last;
}

static void print(void *context, const struct results *r)
{
	const struct watcher *w = &((const struct watch_run *)context)->watcher;
	struct table t = { 0 };
	table_column(&t, TABLE_LEFT, "WATCH");
	table_column(&t, TABLE_RIGHT, "FIRED");
	table_column(&t, TABLE_RIGHT, "SUPPRESSED");
	for (size_t i = 0; i < w->watches.count; i++) {
		table_cell(&t, "%s", w->watches.items[i].label);
		table_cell(&t, "%" PRIu64, w->watches.items[i].fired);
		table_cell(&t, "%" PRIu64, w->watches.items[i].suppressed);
	}
	fputc('\n', r->out);
	table_print(&t, r->out);
}

static json_t *json(void *context, const struct results *r)
{
	const struct watcher *w = &((const struct watch_run *)context)->watcher;
	(void)r;
	json_t *rows = json_array();
	for (size_t i = 0; i < w->watches.count; i++) {
		json_t *row = json_object();
		json_put(row, "name", json_text(w->watches.items[i].label));
		json_put(row, "fired", json_u64(w->watches.items[i].fired));
		json_put(row, "suppressed", json_u64(w->watches.items[i].suppressed));
		json_array_append_new(rows, row);
	}
	json_t *object = json_object();
	json_put(object, "rows", rows);
	return object;
}

int command_watch(int argc, char **argv)
{
	static const struct cli_option options[] = {
		OPTION_EVENT,
		OPTION_FILTER,
		{ 'C', "counter", "NAME", "a counter, or NAME[GROUP]; repeatable" },
		{ KEY_ABOVE, "above", "VALUE",
		  "fire when the -C before it is above this (default 0): a level, a span's length, "
		  "or the sum in one interval (default 1s)" },
		{ KEY_BELOW, "below", "VALUE", "fire when it is below this" },
		{ KEY_RUN, "run", "SCRIPT", "run this with sh -c; details are in $GAVIAL_*" },
		{ KEY_RATE_LIMIT, "rate-limit", "TIME",
		  "the least time between two firings of one watch (default 10s)" },
		{ 'n', "max-firings", "N", "stop after firing N times" },
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "[options] [interval [count]] [-- COMMAND]",
		.purpose =
			"Report when an event occurs or a counter passes a threshold, anywhere on "
			"the target, and run a script on this machine.",
		.examples = "gavial watch -e mce:mce_record --run 'logger \"$GAVIAL_TEXT\"'\n"
			    "gavial watch -C ftrace_thermal_temperature --above 85 --run ./cool\n"
			    "gavial watch -C 'ftrace_softirq_time[net_rx]' --above 2ms\n",
		.shared = ANALYSIS_SHARED | CLI_PID,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};
	static const struct analysis_ops ops = {
		.doing = "Watching",
		.streams = true,
		.plan = plan_watches,
		.attach = attach,
		.collect = collect,
		.print = print,
		.json = json,
	};

	struct watch_run run = { .watcher.holdoff_ns = DEFAULT_HOLDOFF_NS };
	run.watcher.cli = &run.analysis.cli;
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status == STATUS_CONTINUE && !run.events.events.count && !run.watcher.watches.count)
		status = cli_usage_error(&run.analysis.cli,
					 "name a tracepoint with -e, or a counter with -C");
	if (status == STATUS_CONTINUE)
		status = analysis_run(&run.analysis, &ops, &run);
	watcher_free(&run.watcher);
	event_list_free(&run.events);
	return status;
}
