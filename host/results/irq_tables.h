/* irq_tables.h: bcc's tables of interrupts, for softirqs and hardirqs alike. */
#pragma once

#include "host/results/results.h"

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
