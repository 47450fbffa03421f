/* irq_command.h: what the softirqs and hardirqs commands share beside their tables. */
#pragma once

#include "host/analysis/analysis.h"
#include "host/results/irq_tables.h"

enum irq_key {
	KEY_PER_CPU = CLI_LONG_ONLY,
	KEY_TIME,
	KEY_NET_TIME,
	KEY_DELAY,
};

/* The options of both commands. */
#define IRQ_OPTIONS                                                                      \
	{ 'C', "count", NULL, "count runs instead of timing them" },                     \
		{ KEY_TIME, "time", NULL, "time them as well as another measure" },      \
		OPTION_HISTOGRAMS, OPTION_NANOSECONDS, OPTION_TIMESTAMP,                 \
		{ 'x', "extended", NULL, "add the count, the average and the maximum" }, \
		{ 'c', "cpu", "CPU", "show this CPU only" },                             \
		{ KEY_PER_CPU, "per-cpu", NULL, "add a column for each CPU" }, OPTION_SAVE

/* Runs either command. spec->take is filled in here. */
int irq_command(const struct irq_kind *kind, struct cli_spec spec, int argc, char **argv);
