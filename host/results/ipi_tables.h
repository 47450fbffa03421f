/* ipi_tables.h: inter-processor interrupts by reason, and by sender and target. */
#pragma once

#include "host/results/results.h"

#define IPI_LATENCY_COUNTER "ftrace_ipi_latency"
#define IPI_TIME_COUNTER "ftrace_ipi_time"
#define IPI_COUNT_COUNTER "ftrace_ipi_count"

struct ipi_view {
	enum time_unit unit;
	bool summary; /* no matrix and no histograms */
	bool matrix_per_reason;
	bool handler_histograms;
};

bool ipi_tables_apply(const struct results *r);
void ipi_tables_print(const struct ipi_view *view, const struct results *r);
json_t *ipi_tables_json(const struct results *r);
