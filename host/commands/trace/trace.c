/* gavial trace: a log of events in time order, and the time between two of them. */
#include <stdlib.h>
#include <string.h>

#include "host/analysis/analysis.h"
#include "host/analysis/event_list.h"
#include "host/commands/commands.h"
#include "host/commands/trace/duty.h"
#include "host/results/hit_text.h"
#include "host/text/json.h"
#include "host/text/terminal.h"

enum {
	KEY_BETWEEN = CLI_LONG_ONLY,
	KEY_BEGIN_FILTER,
	KEY_END_FILTER,
	KEY_RAW
};

struct trace_run {
	struct analysis analysis;
	struct event_list events;
	const char *between;
	const char *begin_filter;
	const char *end_filter;
	uint64_t max_lines; /* 0 for no limit */
	bool quiet;
	bool raw;

	struct live *live;
	struct duty *duty;
	struct buffer line;
	uint64_t lines;
	uint64_t hits; /* in this interval */
};

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct trace_run *run = context;
	switch (key) {
	case 'e':
		return event_list_add(&run->events, argument, "ftrace_", err);
	case KEY_FILTER:
		return event_list_filter(&run->events, argument, err);
	case 'n':
		return analysis_number("--max-events", argument, 1, INT64_MAX, &run->max_lines,
				       err);
	case KEY_BETWEEN:
		run->between = argument;
		return 0;
	case KEY_BEGIN_FILTER:
		run->begin_filter = argument;
		return 0;
	case KEY_END_FILTER:
		run->end_filter = argument;
		return 0;
	default:
		run->quiet |= key == 'q';
		run->raw |= key == KEY_RAW;
		analysis_take(&run->analysis, key, argument);
		return 0;
	}
}

/* Puts the pair first in the list, so that they win over the same events named with -e. */
static int add_between(struct trace_run *run, struct error *err)
{
	size_t others = run->events.events.count;
	int rc = event_list_add(&run->events, run->between, DUTY_BEGIN_PREFIX, err);
	if (rc < 0 || run->events.events.count != others + 2 || strpbrk(run->between, "*?["))
		return error_set(err, EINVAL, "--between takes two events: BEGIN,END");

	struct event *events = run->events.events.items;
	struct event begin = events[others], end = events[others + 1];
	begin.filter = run->begin_filter;
	end.filter = run->end_filter;
	end.prefix = DUTY_END_PREFIX;
	memmove(events + 2, events, others * sizeof(*events));
	events[0] = begin;
	events[1] = end;
	return 0;
}

static int plan_events(void *context, struct live *live, struct plan *plan, struct error *err)
{
	struct trace_run *run = context;
	int rc = event_list_plan(&run->events, live, plan, "fields", err);
	if (rc < 0 || !run->between)
		return rc;
	for (size_t i = 0; i < run->events.events.count; i++)
		if (strcmp(run->events.events.items[i].prefix, DUTY_END_PREFIX) == 0)
			return 0;
	return error_set(err, EINVAL,
			 "BEGIN and END are the same event; tell them apart with --begin-filter "
			 "and --end-filter");
}

static void on_hit(void *context, const struct hit *hit)
{
	struct trace_run *run = context;
	struct stream *stream = live_stream(run->live);

	run->hits++;
	duty_hit(run->duty, stream, hit);
	if (run->max_lines && run->lines == run->max_lines)
		return;
	if (++run->lines == run->max_lines)
		live_stop(run->live);
	if (run->quiet)
		return;

	/* A failed write leaves its mark on stdout, which analysis_run() looks for. */
	if (run->analysis.cli.json) {
		json_print(stdout, hit_json(stream, hit), JSON_ONE_LINE, NULL);
	} else {
		buffer_clear(&run->line);
		hit_add_line(&run->line, stream, hit, run->raw);
		if (run->line.failed)
			terminal_out_of_memory();
		puts(buffer_text(&run->line));
	}
}

static void on_notice(void *context, const struct notice *notice)
{
	duty_notice(((struct trace_run *)context)->duty, notice);
}

static int attach(void *context, struct live *live, struct error *err)
{
	static const struct sink_ops ops = { .hit = on_hit, .notice = on_notice };
	struct trace_run *run = context;
	run->live = live;
	int rc = duty_open(&run->duty, stream_info(live_stream(live))->cpu_count, err);
	return rc < 0 ? rc : stream_add_sink(live_stream(live), (struct sink){ &ops, run }, err);
}

static void print(void *context, const struct results *r)
{
	duty_print(((const struct trace_run *)context)->duty, r);
}

static json_t *json(void *context, const struct results *r)
{
	const struct trace_run *run = context;
	json_t *object = json_object();
	json_put(object, "hits", json_u64(run->hits));
	json_put(object, "between", run->between ? duty_json(run->duty, r) : json_null());
	return object;
}

static void reset(void *context, const struct results *r)
{
	struct trace_run *run = context;
	run->hits = 0;
	duty_reset(run->duty, r->to_ns);
}

static int check_usage(struct trace_run *run)
{
	const struct cli *cli = &run->analysis.cli;
	struct error err;
	if (run->between && add_between(run, &err) < 0)
		return cli_usage_error(cli, "%s", err.text);
	if (!run->between && (run->begin_filter || run->end_filter))
		return cli_usage_error(cli, "--begin-filter and --end-filter need --between");
	if (!run->events.events.count)
		return cli_usage_error(cli, "name a tracepoint with -e, or two with --between");
	if (run->between && analysis_follows_command(&run->analysis))
		log_warn(&cli->log, "only COMMAND's events are seen, so a period that another task "
				    "ends stays open; add -a to see them all");
	return STATUS_CONTINUE;
}

int command_trace(int argc, char **argv)
{
	static const struct cli_option options[] = {
		OPTION_EVENT,
		OPTION_FILTER,
		{ KEY_BETWEEN, "between", "BEGIN,END",
		  "also log these two events, and sum each CPU's time from the one to the other" },
		{ KEY_BEGIN_FILTER, "begin-filter", "EXPR", "a kernel filter for BEGIN" },
		{ KEY_END_FILTER, "end-filter", "EXPR", "a kernel filter for END" },
		{ 'q', "quiet", NULL, "leave out the log" },
		{ KEY_RAW, "raw", NULL,
		  "show fields as name=value, not as the kernel prints them" },
		{ 'n', "max-events", "N", "stop after N events" },
		OPTION_ALL,
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "-e EVENTS [options] [interval [count]] [-- COMMAND]",
		.purpose = "Log events from all CPUs in time order, with their tasks and fields.",
		.examples = "gavial trace -e sched_process_exec,sched_process_exit -- make\n"
			    "gavial trace -q --between softirq_entry,softirq_exit 1\n",
		.shared = ANALYSIS_SHARED | CLI_PID,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};
	static const struct analysis_ops ops = {
		.doing = "Tracing events",
		.follows_command = true,
		.streams = true,
		.plan = plan_events,
		.attach = attach,
		.print = print,
		.json = json,
		.reset = reset,
	};

	struct trace_run run = { 0 };
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status == STATUS_CONTINUE)
		status = check_usage(&run);
	if (status == STATUS_CONTINUE)
		status = analysis_run(&run.analysis, &ops, &run);
	duty_close(run.duty);
	buffer_free(&run.line);
	event_list_free(&run.events);
	return status;
}
