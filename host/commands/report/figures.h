/* figures.h: fills a column of a sheet from a capture: counters, processes, functions and phases.
 */
#pragma once

#include "host/commands/report/reading.h"
#include "host/commands/report/sheet.h"
#include "host/results/hotspots.h"
#include "host/results/phase_tables.h"
#include "host/results/waits.h"

/* All zero to start. */
struct figures {
	struct hotspots *hotspots;
	struct phase_tables *phases;
	struct waits waits;
};

/* For a reading with processes, before it runs. Call figures_close() whatever the result. */
int figures_open(struct figures *f, struct saved_reading *r, bool wants_functions,
		 const char *symfs, struct error *err);
void figures_close(struct figures *f);

/* After it has run: writes the sheet's next column. */
int figures_put(struct figures *f, const struct saved_reading *r, struct sheet *sheet,
		struct error *err);

/* After that: the PC samples as folded stacks; NULL if there are none. */
const struct profile *figures_samples(const struct figures *f);

/* For figures.c alone. */
void figures_put_counters(struct sheet *sheet, const struct rows *rows);
void figures_put_spans(struct sheet *sheet, struct subject *subject, const struct distribution *d);

/* Why the capture's totals, or with `of_detail` its records too, are inexact; or NULL. */
const char *figures_why_inexact(const struct stream *stream, bool of_detail);

static inline struct sheet_cell figures_exact(double value, double grain)
{
	return (struct sheet_cell){ .value = value, .low = value, .high = value, .grain = grain };
}
