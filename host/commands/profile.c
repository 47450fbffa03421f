/* gavial profile: where a tracepoint's hits happened. */
#include <string.h>
#include <sys/stat.h>

#include "host/analyses/analysis.h"
#include "host/analyses/commands.h"
#include "host/analyses/event_list.h"
#include "host/analyses/hotspots.h"

enum {
	KEY_FOLDED = CLI_LONG_ONLY,
	KEY_SYMFS
};

struct profile_run {
	struct analysis analysis;
	struct event_list events;
	struct hotspot_view view;
	struct hotspots *hotspots;
};

static bool is_word(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && strncmp(text, word, length) == 0;
}

static int take_sort(struct hotspot_view *view, const char *list, struct error *err)
{
	/* The second spellings are perf's. */
	static const char *const words[HOTSPOT_KEYS][2] = {
		[HOTSPOT_COMMAND] = { "command", "comm" },
		[HOTSPOT_OBJECT] = { "object", "dso" },
		[HOTSPOT_SYMBOL] = { "symbol", "sym" },
	};

	view->key_count = 0;
	for (const char *at = list;; at++) {
		size_t length = strcspn(at, ",");
		size_t key = 0;
		while (key < HOTSPOT_KEYS && !is_word(at, length, words[key][0]) &&
		       !is_word(at, length, words[key][1]))
			key++;
		if (key == HOTSPOT_KEYS || view->key_count == HOTSPOT_KEYS)
			return error_set(err, EINVAL,
					 "--sort takes a comma list of command, object and symbol, "
					 "not \"%s\"",
					 list);
		view->keys[view->key_count++] = (enum hotspot_key)key;
		at += length;
		if (!*at)
			return 0;
	}
}

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct profile_run *run = context;
	struct stat status;
	switch (key) {
	case 'e':
		return event_list_add(&run->events, argument, "ftrace_", err);
	case KEY_FILTER:
		return event_list_filter(&run->events, argument, err);
	case 's':
		return take_sort(&run->view, argument, err);
	case 'n':
		return analysis_number("--rows", argument, 0, INT32_MAX, &run->view.max_rows, err);
	case KEY_SYMFS:
		run->view.symfs = argument;
		if (stat(argument, &status) < 0 || !S_ISDIR(status.st_mode))
			return error_set(err, ENOTDIR, "--symfs: %s is not a folder", argument);
		return 0;
	default:
		run->view.folded |= key == KEY_FOLDED;
		run->view.user_only |= key == 'u';
		analysis_take(&run->analysis, key, argument);
		return 0;
	}
}

static int plan_events(void *context, struct live *live, struct plan *plan, struct error *err)
{
	return event_list_plan(&((struct profile_run *)context)->events, live, plan, "stacks", err);
}

static int attach(void *context, struct live *live, struct error *err)
{
	struct profile_run *run = context;
	stream_keep_symbols(live_stream(live));
	return hotspots_open(&run->hotspots, live_stream(live), &run->view, err);
}

static void print(void *context, const struct results *r)
{
	hotspots_print(((struct profile_run *)context)->hotspots, r);
}

static json_t *json(void *context, const struct results *r)
{
	(void)r;
	return hotspots_json(((struct profile_run *)context)->hotspots);
}

static void reset(void *context, const struct results *r)
{
	(void)r;
	hotspots_reset(((struct profile_run *)context)->hotspots);
}

int command_profile(int argc, char **argv)
{
	static const struct cli_option options[] = {
		OPTION_EVENT,
		OPTION_FILTER,
		{ 's', "sort", "KEYS", "the columns: any of command,object,symbol (the default)" },
		{ 'u', "user", NULL, "count a hit for the code that entered the kernel" },
		{ KEY_FOLDED, "folded", NULL, "print whole stacks, for flame graph tools" },
		{ 'n', "rows", "N", "show N rows (default 30); 0 shows all" },
		{ KEY_SYMFS, "symfs", "FOLDER",
		  "read symbols from this copy of the target's files" },
		OPTION_TIMESTAMP,
		OPTION_ALL,
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "-e EVENTS [options] [interval [count]] [-- COMMAND]",
		.purpose =
			"Show where a tracepoint's hits happened, by command, shared object and "
			"symbol. A hit in an interrupt counts for the code that was interrupted.",
		.examples = "gavial profile -e kmem:mm_page_alloc --user -- ./app\n"
			    "gavial profile -e sched_switch --folded --duration 5 > stacks.txt\n",
		.shared = ANALYSIS_SHARED,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};
	static const struct analysis_ops ops = {
		.doing = "Collecting stacks",
		.follows_command = true,
		.plan = plan_events,
		.attach = attach,
		.print = print,
		.json = json,
		.reset = reset,
	};

	struct profile_run run = { .view.max_rows = HOTSPOT_DEFAULT_ROWS };
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status == STATUS_CONTINUE && !run.events.events.count)
		status = cli_usage_error(&run.analysis.cli, "name a tracepoint with -e");
	if (status == STATUS_CONTINUE)
		status = analysis_run(&run.analysis, &ops, &run);
	hotspots_close(run.hotspots);
	event_list_free(&run.events);
	return status;
}
