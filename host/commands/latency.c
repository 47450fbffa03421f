/* gavial latency: how long threads waited for a CPU, and why. */
#include "host/analysis/analysis.h"
#include "host/commands/commands.h"
#include "host/results/wait_tables.h"
#include "support/clock.h"
#include "support/text.h"

#define DEFAULT_WORST 10
#define DEFAULT_OTHERS 3
#define DEFAULT_THREADS 10

/* A saved capture gets finer bins, so that it can be narrowed and drawn. */
#define LIVE_RESOLUTION_NS NS_PER_S
#define SAVED_RESOLUTION_NS (100 * NS_PER_MS)

enum {
	KEY_ABOVE = CLI_LONG_ONLY,
	KEY_THREADS,
};

struct latency_run {
	struct analysis analysis;
	struct narrowing narrowing;
	struct waits waits;
	struct wait_view view;
};

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct latency_run *run = context;
	uint64_t most = 0;
	int rc = 0;
	switch (key) {
	case 'n':
		rc = analysis_number("--worst", argument, 0, WAIT_WORST_OF_ALL, &most, err);
		run->waits.most = run->view.others = (size_t)most;
		return rc;
	case KEY_ABOVE:
		if (!clock_parse_duration(argument, 0, &run->waits.floor_ns))
			return error_set(
				err, EINVAL,
				"--above takes a time with its unit, such as 200us, not \"%s\"",
				argument);
		return 0;
	case KEY_THREADS:
		if (text_equal(argument, "all"))
			run->view.threads = UINT64_MAX;
		else if (!text_to_u64(argument, &run->view.threads))
			return error_set(err, EINVAL,
					 "--threads takes a number or \"all\", not \"%s\"",
					 argument);
		return 0;
	default:
		analysis_take(&run->analysis, key, argument);
		return 0;
	}
}

static int plan_capture(void *context, struct live *live, struct plan *plan, struct error *err)
{
	const struct latency_run *run = context;
	(void)live;
	(void)err;
	plan->request.narrows = plan->request.has_resolution = true;
	plan->request.resolution_ns =
		run->analysis.save_to || narrowing_limits_anything(&run->narrowing)
			? SAVED_RESOLUTION_NS
			: LIVE_RESOLUTION_NS;
	plan_select(plan, WAKEUP_COUNTER);
	return 0;
}

static int gather(void *context, struct stream *stream, struct error *err)
{
	struct latency_run *run = context;
	stream_narrow(stream, &run->narrowing);
	run->waits.stream = stream;
	int rc = stream_check_cpus(stream, err);
	return rc < 0 ? rc : waits_attach(&run->waits, err);
}

/* A daemon that follows the processes also follows their new children. */
static int attach(void *context, struct live *live, struct error *err)
{
	struct latency_run *run = context;
	if (live_follows_pids(live))
		run->narrowing.pid_count = 0;
	return gather(run, live_stream(live), err);
}

static void print(void *context, const struct results *r)
{
	struct latency_run *run = context;
	waits_sort(&run->waits);
	wait_tables_print(&run->waits, &run->view, r->out);
}

static json_t *json(void *context, const struct results *r)
{
	struct latency_run *run = context;
	(void)r;
	waits_sort(&run->waits);
	return wait_tables_json(&run->waits);
}

static int check_content(void *context, const struct stream *stream, struct error *err)
{
	const struct latency_run *run = context;
	const char *source = stream_info(stream)->source;
	if (!waits_apply(stream))
		return error_set(err, ENODATA,
				 "%s has no wake-ups; make a capture with gavial latency -o, or "
				 "gavial record "
				 "--wakeups yes",
				 source);
	if (narrowing_limits_threads(&run->narrowing) && !run->waits.threads.count &&
	    tasks_lack(stream_tasks(stream), &run->narrowing))
		return error_set(err, ENOENT, "no thread in %s matches --pid or --comm", source);
	return stream_check_narrowing(stream, err);
}

static int check_usage(const struct analysis *a)
{
	const struct cli *cli = &a->cli;
	if (cli->operand_count > 1 || (cli->operand_count && cli->command))
		return cli_usage_error(cli,
				       "name one capture's folder, or put -- before a command");
	if (cli->operand_count &&
	    (cli->target || cli->duration_ns || cli->has_resolution || a->save_to || a->all_cpus))
		return cli_usage_error(
			cli,
			"\"%s\" is taken for a saved capture, and -a, -o, --target, "
			"--duration and --resolution are for a live run; put -- before "
			"a command",
			cli->operands[0]);
	if (!cli->operand_count && cli->narrowing.phase)
		return cli_usage_error(cli, "--phase needs a saved capture; make one with -o");
	return STATUS_CONTINUE;
}

int command_latency(int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ 'n', "worst", "N", "explain the N worst wake-ups (default 10, at most 100)" },
		{ KEY_ABOVE, "above", "TIME", "explain only those that took at least this long" },
		{ KEY_THREADS, "threads", "N", "threads to show; or all (default 10)" },
		OPTION_HISTOGRAMS,
		OPTION_ALL,
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "[options] [FOLDER | -- COMMAND]",
		.purpose =
			"Show how long threads waited for a CPU after each wake-up, and where the "
			"time of the worst went: in COMMAND or --pid, on the whole machine, or in "
			"a saved capture.",
		.examples = "gavial latency -- ./app\n"
			    "gavial latency --duration 5 --above 1ms -o run.apc\n",
		.shared = CLI_LIVE | CLI_OPERANDS | CLI_NARROW,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};
	static const struct analysis_ops ops = {
		.doing = "Timing wake-ups",
		.follows_command = true,
		.plan = plan_capture,
		.attach = attach,
		.attach_saved = gather,
		.check_saved = check_content,
		.print = print,
		.json = json,
	};

	struct latency_run run = {
		.waits.most = DEFAULT_WORST,
		.view = { .threads = DEFAULT_THREADS, .others = DEFAULT_OTHERS },
	};
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status == STATUS_CONTINUE)
		status = check_usage(&run.analysis);
	run.view.histograms = run.analysis.histograms;
	run.narrowing = run.analysis.cli.narrowing;
	if (status == STATUS_CONTINUE)
		status = run.analysis.cli.operand_count
				 ? analysis_run_saved(&run.analysis, &run.narrowing, &ops, &run)
				 : analysis_run(&run.analysis, &ops, &run);
	waits_free(&run.waits);
	return status;
}
