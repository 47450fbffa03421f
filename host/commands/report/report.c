/* gavial report: what a saved capture adds up to. */
#include "events/catalogue/catalogue.h"
#include "host/commands/commands.h"
#include "host/commands/report/fail_if.h"
#include "host/commands/report/figures.h"
#include "host/commands/report/inexact.h"
#include "host/commands/report/render.h"
#include "host/commands/report/saved.h"
#include "host/results/capture_json.h"
#include "host/results/verdict.h"
#include "host/text/json.h"
#include "support/text.h"

#define DEFAULT_THREADS 10

enum {
	OPTION_THREADS = CLI_LONG_ONLY,
	OPTION_FAIL_IF,
};

struct report {
	struct cli cli;
	uint64_t threads_shown;
	struct saved_reading reading;
	struct saved_analyses *analyses;
	struct limits limits;
	struct figures figures;
	struct sheet sheet;
};

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	struct report *r = context;
	if (key == OPTION_FAIL_IF)
		return limits_add(&r->limits, argument, false, err);
	if (text_equal(argument, "all"))
		r->threads_shown = UINT64_MAX;
	else if (!text_to_u64(argument, &r->threads_shown))
		return error_set(err, EINVAL, "--threads takes a number or \"all\", not \"%s\"",
				 argument);
	return 0;
}

static const struct cli_option options[] = {
	{ OPTION_THREADS, "threads", "N",
	  "processes, and threads of each process or counter, to show; or all (default 10)" },
	{ OPTION_FAIL_IF, "fail-if", "LIMIT",
	  "exit with 4 if it holds, as in 'NAME[GROUP].p99 > 2ms'; repeatable" },
};

static const struct cli_spec spec = {
	.usage = "[options] FOLDER [COUNTER...]",
	.purpose =
		"Print the counters' totals, each CPU's use and the processes of a capture made by "
		"gavial, Gavial's gatord or Arm's, and end by saying whether anything was lost. "
		"COUNTER is a name or a glob, and limits the report to what it matches.",
	.examples = "gavial report run.apc\n"
		    "gavial report run.apc 'ftrace_block_*'\n"
		    "gavial report run.apc --from 1s --to 2s --cpu 0\n"
		    "gavial report --json --strict run.apc | jq '.counters[].total'\n",
	.shared = CLI_JSON | CLI_STRICT | CLI_OPERANDS | CLI_NARROW,
	.options = options,
	.option_count = ARRAY_SIZE(options),
	.take = take_option,
};

/* The analyses' tables have no place to say that a figure is inexact. */
static bool shows_analyses(const struct report *r)
{
	for (size_t i = 0; i < r->reading.rows.inexact.count; i++) {
		const struct counter *counter = r->reading.rows.inexact.items[i].counter;
		if (counter->source == COUNTER_TRACE && !text_equal(counter->id, MARKERS_COUNTER))
			return false;
	}
	return r->analyses;
}

static int read_capture(struct report *r, struct error *err)
{
	struct saved_reading *in = &r->reading;
	size_t pattern_count = r->cli.operand_count - 1;
	bool has_limits = r->limits.all.count;
	int rc = reading_open(in, r->cli.operands[0], &r->cli.narrowing,
			      !pattern_count || has_limits, err);
	if (rc == 0 && !pattern_count)
		rc = saved_analyses_open(&r->analyses, in->stream, err);
	if (rc == 0 && has_limits)
		rc = figures_open(&r->figures, in, limits_name(&r->limits, SUBJECT_FUNCTION), NULL,
				  err);
	if (rc == 0)
		rc = reading_run(in, r->cli.operands + 1, pattern_count, err);
	if (rc == 0 && pattern_count && !in->rows.counters.count && !in->rows.inexact.count)
		return error_set(err, ENOENT, "%s has no counter that matches %s",
				 stream_info(in->stream)->source, r->cli.operands[1]);
	if (rc == 0 && has_limits)
		rc = figures_put(&r->figures, in, &r->sheet, err);
	if (rc == 0)
		limits_judge(&r->limits, &r->sheet, 0);
	return rc;
}

static int print_report(struct report *r, struct error *err)
{
	const struct saved_reading *in = &r->reading;
	const struct processes *processes =
		r->cli.operand_count > 1 ? &(struct processes){ 0 } : &in->processes;
	if (r->cli.json) {
		json_t *root = json_object();
		json_put(root, "capture", json_capture(in->stream));
		json_t *counters = render_json(&in->rows);
		inexact_put(counters, &in->rows);
		json_put(root, "counters", counters);
		processes_put(processes, root);
		json_put(root, "analyses",
			 shows_analyses(r) ? saved_analyses_json(r->analyses, in->totals)
					   : json_object());
		if (r->analyses)
			saved_analyses_put_phases(r->analyses, root);
		json_put(root, "limits", limits_json(&r->limits));
		json_put(root, "verdict", verdict_json(in->stream));
		return json_print(stdout, root, JSON_INDENTED, err);
	}
	render_text(stdout, &in->rows, r->threads_shown);
	inexact_print(stdout, &in->rows);
	processes_print(processes, r->threads_shown, stdout);
	if (r->analyses)
		saved_analyses_print_phases(r->analyses, stdout);
	if (shows_analyses(r))
		saved_analyses_print(r->analyses, in->totals, stdout);
	if (r->limits.all.count) {
		struct table t = { 0 };
		limits_fill_table(&r->limits, false, &t);
		putchar('\n');
		table_print(&t, stdout);
	}
	putchar('\n');
	verdict_print(stdout, in->stream);
	return 0;
}

static int run(struct report *r)
{
	struct error err;
	if (!r->cli.operand_count)
		return cli_usage_error(&r->cli, "name the capture's folder");
	if (read_capture(r, &err) < 0 || print_report(r, &err) < 0)
		return cli_fail(&r->cli, &err);
	return limits_conclude(&r->limits, &r->cli, verdict_status(r->reading.stream, &r->cli));
}

int command_report(int argc, char **argv)
{
	struct report r = { .threads_shown = DEFAULT_THREADS, .sheet.column_count = 1 };
	int status = cli_parse(&r.cli, &spec, &r, argc, argv);
	if (status == STATUS_CONTINUE)
		status = run(&r);
	limits_free(&r.limits);
	sheet_free(&r.sheet);
	figures_close(&r.figures);
	saved_analyses_close(r.analyses);
	reading_close(&r.reading);
	return status;
}
