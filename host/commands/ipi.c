/* gavial ipi: why CPUs interrupt each other, which ones, and how long it takes. */
#include "host/analysis/analysis.h"
#include "host/commands/commands.h"
#include "host/results/ipi_tables.h"

#define KEY_PER_REASON CLI_LONG_ONLY

struct ipi_run {
	struct analysis analysis;
	struct ipi_view view;
};

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct ipi_run *run = context;
	(void)err;
	run->view.summary |= key == 's';
	run->view.matrix_per_reason |= key == KEY_PER_REASON;
	analysis_take(&run->analysis, key, argument);
	return 0;
}

static int plan_counters(void *context, struct live *live, struct plan *plan, struct error *err)
{
	(void)context;
	(void)live;
	(void)err;
	plan_select(plan, IPI_LATENCY_COUNTER);
	plan_select(plan, IPI_TIME_COUNTER);
	return 0;
}

static void print(void *context, const struct results *r)
{
	ipi_tables_print(&((const struct ipi_run *)context)->view, r);
}

static json_t *json(void *context, const struct results *r)
{
	(void)context;
	return ipi_tables_json(r);
}

int command_ipi(int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ 's', "summary", NULL, "leave out the matrix and the latency histograms" },
		{ KEY_PER_REASON, "per-reason", NULL, "add a matrix for each reason" },
		{ 'd', "distributed", NULL, "add histograms of the handlers' times" },
		OPTION_NANOSECONDS,
		OPTION_TIMESTAMP,
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "[options] [interval [count]] [-- COMMAND]",
		.purpose = "Show the whole machine's inter-processor interrupts by reason: counts, "
			   "handler time, latency, senders and targets, and wake-ups from idle.",
		.examples = "gavial ipi 5 1                  # everything, for five seconds\n"
			    "gavial ipi -sT 1                # the tables alone, every second\n"
			    "gavial ipi --per-reason -- make # who interrupts whom, and why\n",
		.shared = ANALYSIS_SHARED,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};
	static const struct analysis_ops ops = {
		.doing = "Tracing IPIs",
		.plan = plan_counters,
		.print = print,
		.json = json,
	};

	struct ipi_run run = { 0 };
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	run.view.unit = run.analysis.unit;
	run.view.handler_histograms = run.analysis.histograms;
	return status == STATUS_CONTINUE ? analysis_run(&run.analysis, &ops, &run) : status;
}
