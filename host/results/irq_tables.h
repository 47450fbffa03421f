/* irq_tables.h: bcc's tables of interrupts, for softirqs and hardirqs alike. */
#pragma once

#include "host/analyses/analysis.h"

enum irq_measure {
	IRQ_TIME,
	IRQ_COUNT,
	IRQ_NET_TIME,
	IRQ_DELAY,
	IRQ_MEASURES,
};

struct irq_kind {
	const char *heading; /* of the first column */
	const char *noun;
	bool lower_case;		    /* names are shown so */
	const char *counters[IRQ_MEASURES]; /* NULL where there is none */
};

extern const struct irq_kind softirq_kind;
extern const struct irq_kind hardirq_kind;

struct irq_view {
	const struct irq_kind *kind;
	enum time_unit unit;
	uint32_t cpu; /* or NO_CPU */
	bool histograms;
	bool extended;
	bool per_cpu;
};

/* These show each measure that the capture holds. */
bool irq_tables_apply(const struct irq_kind *kind, const struct results *r);
void irq_tables_print(const struct irq_view *view, const struct results *r);
json_t *irq_tables_json(const struct irq_view *view, const struct results *r);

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
