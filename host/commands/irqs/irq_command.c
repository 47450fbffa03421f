#include <inttypes.h>

#include "host/commands/irqs/irq_command.h"
#include "support/text.h"

struct irq_run {
	struct analysis analysis;
	struct irq_view view;
	unsigned measures; /* a bit for each enum irq_measure */
};

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct irq_run *run = context;
	uint64_t cpu = 0;
	int rc = 0;

	switch (key) {
	case 'C':
		run->measures |= 1U << IRQ_COUNT;
		break;
	case KEY_TIME:
		run->measures |= 1U << IRQ_TIME;
		break;
	case KEY_NET_TIME:
		run->measures |= 1U << IRQ_NET_TIME;
		break;
	case KEY_DELAY:
		run->measures |= 1U << IRQ_DELAY;
		break;
	case 'x':
		run->view.extended = true;
		break;
	case KEY_PER_CPU:
		run->view.per_cpu = true;
		break;
	case 'c':
		rc = analysis_number("--cpu", argument, 0, STREAM_LIMIT_CPUS - 1, &cpu, err);
		run->view.cpu = (uint32_t)cpu;
		break;
	default:
		analysis_take(&run->analysis, key, argument);
	}
	return rc;
}

static int plan_counters(void *context, struct live *live, struct plan *plan, struct error *err)
{
	const struct irq_run *run = context;
	(void)live;
	(void)err;
	for (size_t measure = 0; measure < IRQ_MEASURES; measure++)
		if (run->measures & (1U << measure))
			plan_select(plan, run->view.kind->counters[measure]);
	return 0;
}

static int check_cpu(void *context, struct live *live, struct error *err)
{
	const struct irq_run *run = context;
	unsigned cpus = stream_info(live_stream(live))->cpu_count;
	if (run->view.cpu != NO_CPU && run->view.cpu >= cpus)
		return error_set(err, EINVAL, "there is no CPU %" PRIu32 "; the last is %u",
				 run->view.cpu, cpus - 1);
	return 0;
}

static void print(void *context, const struct results *r)
{
	irq_tables_print(&((const struct irq_run *)context)->view, r);
}

static json_t *json(void *context, const struct results *r)
{
	return irq_tables_json(&((const struct irq_run *)context)->view, r);
}

int irq_command(const struct irq_kind *kind, struct cli_spec spec, int argc, char **argv)
{
	struct irq_run run = { .view = { .kind = kind, .cpu = NO_CPU } };
	spec.take = take;
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status != STATUS_CONTINUE)
		return status;

	bool only_counts = run.measures == 1U << IRQ_COUNT;
	if (only_counts && run.analysis.histograms)
		return cli_usage_error(&run.analysis.cli,
				       "-C only counts, so -d has no times to show");
	run.measures = run.measures ? run.measures : 1U << IRQ_TIME;
	run.view.histograms = run.analysis.histograms;
	run.view.unit = run.analysis.unit;

	char doing[64];
	text_format(doing, sizeof(doing), "%s %ss", only_counts ? "Counting" : "Timing",
		    kind->noun);
	const struct analysis_ops ops = {
		.doing = doing,
		.plan = plan_counters,
		.attach = check_cpu,
		.print = print,
		.json = json,
	};
	return analysis_run(&run.analysis, &ops, &run);
}
