/* gavial softirqs: the time in each softirq, its runs, or its delay. */
#include "host/commands/commands.h"
#include "host/commands/irqs/irq_command.h"

const struct irq_kind softirq_kind = {
	.heading = "SOFTIRQ",
	.noun = "softirq",
	.lower_case = true,
	.counters = {
		[IRQ_TIME] = "ftrace_softirq_time",
		[IRQ_COUNT] = "ftrace_softirq_count",
		[IRQ_NET_TIME] = "ftrace_softirq_net_time",
		[IRQ_DELAY] = "ftrace_softirq_delay",
	},
};

int command_softirqs(int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ KEY_NET_TIME, "net", NULL, "time without the hard IRQs nested inside" },
		{ KEY_DELAY, "delay", NULL, "time from the raise to the run" },
		IRQ_OPTIONS,
	};
	const struct cli_spec spec = {
		.usage = "[options] [interval [count]] [-- COMMAND]",
		.purpose = "Sum the time that the whole machine spends in each softirq.",
		.examples =
			"gavial softirqs                # until Ctrl-C\n"
			"gavial softirqs -NT 1 10       # ten one-second tables, in nanoseconds\n"
			"gavial softirqs --delay -d 5 1 # how long softirqs wait, as histograms\n",
		.shared = ANALYSIS_SHARED | CLI_PID,
		.options = options,
		.option_count = ARRAY_SIZE(options),
	};
	return irq_command(&softirq_kind, spec, argc, argv);
}
