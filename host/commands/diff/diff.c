/* gavial diff: what changed between two captures, or two sets of them. */
#include "host/commands/commands.h"
#include "host/commands/diff/comparison.h"
#include "host/text/json.h"
#include "support/text.h"

#define DEFAULT_ROWS 20

enum {
	OPTION_FAIL_IF = CLI_LONG_ONLY,
	OPTION_MARKDOWN,
	OPTION_FOLDED,
	OPTION_SYMFS,
};

struct diff {
	struct cli cli;
	uint64_t max_rows;
	bool markdown;
	const char *symfs;
	struct diff_comparison comparison;
};

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	struct diff *d = context;
	switch (key) {
	case OPTION_FAIL_IF:
		return limits_add(&d->comparison.limits, argument, true, err);
	case OPTION_MARKDOWN:
		d->markdown = true;
		return 0;
	case OPTION_FOLDED:
		d->comparison.keeps_stacks = true;
		return 0;
	case OPTION_SYMFS:
		d->symfs = argument;
		return 0;
	default:
		if (!text_to_u64(argument, &d->max_rows))
			return error_set(err, EINVAL, "--rows takes a number, not \"%s\"",
					 argument);
		return 0;
	}
}

static const struct cli_option options[] = {
	{ OPTION_FAIL_IF, "fail-if", "LIMIT",
	  "exit with 4 if it holds: 'NAME.total > +10%' limits a change, and 'NAME[GROUP].p99 > "
	  "2ms' each capture after; repeatable" },
	{ 'n', "rows", "N", "show the N greatest changes (default 20); 0 shows every figure" },
	{ OPTION_MARKDOWN, "markdown", NULL, "print Markdown, for a CI job's summary" },
	{ OPTION_FOLDED, "folded", NULL,
	  "print stacks with their samples before and after, for a differential flame graph" },
	{ OPTION_SYMFS, "symfs", "FOLDER", "read symbols from this copy of the target's files" },
};

static const struct cli_spec spec = {
	.usage = "[options] FOLDER FOLDER | FOLDER... vs FOLDER...",
	.purpose =
		"Show what changed most from the first capture to the second: counters, the CPU "
		"time of processes, the shares of functions, and phases. With several captures a "
		"side, or a folder of them, show their spread and tell a change from noise.",
	.examples = "gavial diff before.apc after.apc\n"
		    "gavial diff old/*.apc vs new/*.apc\n"
		    "gavial diff old new --fail-if 'ftrace_softirq_time.total > +10%'\n"
		    "gavial diff before.apc after.apc --markdown >> summary.md\n",
	.shared = CLI_JSON | CLI_STRICT | CLI_OPERANDS | CLI_NARROW,
	.options = options,
	.option_count = ARRAY_SIZE(options),
	.take = take_option,
};

static int compare(struct diff *d, struct error *err)
{
	struct diff_comparison *c = &d->comparison;
	int rc = comparison_read(c, &d->cli.narrowing, d->symfs, err);
	if (rc == 0)
		rc = comparison_find_changes(c, err);
	if (rc < 0)
		return rc;

	limits_judge(&c->limits, &c->sheet, c->before_count);
	if (d->cli.json)
		return json_print(stdout, comparison_json(c), JSON_INDENTED, err);
	if (c->keeps_stacks)
		comparison_print_folded(c);
	else
		comparison_print(c, d->max_rows, d->markdown);
	return 0;
}

static int run(struct diff *d)
{
	const struct cli *cli = &d->cli;
	struct diff_comparison *c = &d->comparison;
	struct error err;
	if (cli->json + d->markdown + c->keeps_stacks > 1)
		return cli_usage_error(cli, "choose one of --json, --markdown and --folded");
	int rc = comparison_name_sides(c, cli->operands, cli->operand_count, &err);
	if (rc == -EINVAL)
		return cli_usage_error(cli, "%s", err.text);
	if (rc < 0 || compare(d, &err) < 0)
		return cli_fail(cli, &err);

	fflush(stdout);
	for (size_t i = 0; i < c->warnings.count; i++)
		log_warn(&cli->log, "%s", c->warnings.items[i]);
	return limits_conclude(&c->limits, cli,
			       cli->strict && c->is_incomplete ? STATUS_INCOMPLETE : STATUS_OK);
}

int command_diff(int argc, char **argv)
{
	struct diff d = { .max_rows = DEFAULT_ROWS };
	int status = cli_parse(&d.cli, &spec, &d, argc, argv);
	if (status == STATUS_CONTINUE)
		status = run(&d);
	comparison_free(&d.comparison);
	return status;
}
