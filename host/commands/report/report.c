/* gavial report: what a saved capture adds up to. */
#include "host/analyses/saved.h"
#include "host/commands.h"
#include "host/common/json.h"
#include "host/common/verdict.h"
#include "host/report/render.h"
#include "support/text.h"

#define DEFAULT_THREADS 10

enum {
	OPTION_THREADS = CLI_LONG_ONLY,
};

struct report {
	struct cli cli;
	uint64_t threads_shown;
	struct stream *stream;
	struct totals *totals;
	struct saved_analyses *analyses;
	struct rows rows;
};

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	struct report *r = context;
	(void)key;
	if (text_equal(argument, "all"))
		r->threads_shown = UINT64_MAX;
	else if (!text_to_u64(argument, &r->threads_shown))
		return error_set(err, EINVAL, "--threads takes a number or \"all\", not \"%s\"",
				 argument);
	return 0;
}

static const struct cli_option options[] = {
	{ OPTION_THREADS, "threads", "N", "threads shown for each counter, or all (default 10)" },
};

static const struct cli_spec spec = {
	.usage = "[options] FOLDER [COUNTER...]",
	.purpose =
		"Print the totals, rates, and per-CPU and per-thread values of a capture made by "
		"gavial, Gavial's gatord or Arm's, and end by saying whether anything was lost. "
		"COUNTER is a name or a glob, and limits the report to what it matches.",
	.examples = "gavial report run.apc\n"
		    "gavial report run.apc 'ftrace_block_*'\n"
		    "gavial report --json --strict run.apc | jq '.counters[].total'\n",
	.shared = CLI_JSON | CLI_STRICT | CLI_OPERANDS,
	.options = options,
	.option_count = ARRAY_SIZE(options),
	.take = take_option,
};

static int read_capture(struct report *r, struct error *err)
{
	size_t pattern_count = r->cli.operand_count - 1;
	int rc = stream_open_folder(&r->stream, r->cli.operands[0], err);
	if (rc == 0)
		rc = totals_open(&r->totals, r->stream, err);
	if (rc == 0 && !pattern_count)
		rc = saved_analyses_open(&r->analyses, r->stream, err);
	if (rc == 0)
		rc = stream_run(r->stream, "Reading", err);
	if (rc == 0)
		rc = rows_gather(&r->rows, r->stream, r->totals, r->cli.operands + 1, pattern_count,
				 err);
	if (rc == 0 && pattern_count && !r->rows.counters.count)
		return error_set(err, ENOENT, "%s has no counter that matches %s",
				 stream_info(r->stream)->source, r->cli.operands[1]);
	return rc;
}

static int print_report(struct report *r, struct error *err)
{
	if (r->cli.json) {
		json_t *root = json_object();
		json_put(root, "capture", json_capture(r->stream));
		json_put(root, "counters", render_json(&r->rows));
		json_put(root, "analyses",
			 r->analyses ? saved_analyses_json(r->analyses, r->totals) : json_object());
		json_put(root, "verdict", verdict_json(r->stream));
		return json_print(stdout, root, JSON_INDENTED, err);
	}
	render_text(stdout, &r->rows, r->threads_shown);
	if (r->analyses)
		saved_analyses_print(r->analyses, r->totals, stdout);
	putchar('\n');
	verdict_print(stdout, r->stream);
	return 0;
}

int command_report(int argc, char **argv)
{
	struct report r = { .threads_shown = DEFAULT_THREADS };
	int status = cli_parse(&r.cli, &spec, &r, argc, argv);
	if (status != STATUS_CONTINUE)
		return status;
	if (!r.cli.operand_count)
		return cli_usage_error(&r.cli, "name the capture's folder");

	struct error err;
	if (read_capture(&r, &err) < 0 || print_report(&r, &err) < 0)
		status = cli_fail(&r.cli, &err);
	else
		status = verdict_status(r.stream, &r.cli);
	rows_free(&r.rows);
	saved_analyses_close(r.analyses);
	totals_close(r.totals);
	stream_close(r.stream);
	return status;
}
