/* gavial hardirqs: the time in each interrupt handler, or its runs. */
#include "host/commands/commands.h"
#include "host/commands/irqs/irq_command.h"

const struct irq_kind hardirq_kind = {
	.heading = "HARDIRQ",
	.noun = "hardirq",
	.counters = { [IRQ_TIME] = "ftrace_hardirq_time", [IRQ_COUNT] = "ftrace_hardirq_count" },
};

int command_hardirqs(int argc, char **argv)
{
	static const struct cli_option options[] = { IRQ_OPTIONS };
	const struct cli_spec spec = {
		.usage = "[options] [interval [count]] [-- COMMAND]",
		.purpose = "Sum the time that the whole machine spends in each interrupt handler, "
			   "x86's timer and IPI vectors included.",
		.examples =
			"gavial hardirqs -x 5 1       # five seconds, with averages and maxima\n"
			"gavial hardirqs -C --per-cpu # which CPU takes which interrupt\n"
			"gavial hardirqs -d -- make   # histograms while a command runs\n",
		.shared = ANALYSIS_SHARED | CLI_PID,
		.options = options,
		.option_count = ARRAY_SIZE(options),
	};
	return irq_command(&hardirq_kind, spec, argc, argv);
}
