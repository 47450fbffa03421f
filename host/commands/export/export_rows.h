/* export_rows.h: turns a stream into an export's rows, narrowed and binned as the user chose. */
#pragma once

#include <stdint.h>

#include "host/commands/export/choice.h"
#include "host/stream/series.h"
#include "host/stream/stream.h"
#include "support/wide.h"

/* One value, or the values of one bin. */
struct row {
	uint64_t time_ns;
	uint64_t place_ns; /* inside the bin it belongs to: a delta is stamped just after that */
	const struct stream_series *series;
	uint32_t cpu;
	int32_t tid;
	struct wide value; /* an amount, the last level, spans' nanoseconds, or a count of hits */
	uint64_t count;	   /* of samples, spans or hits */
	struct wide min;   /* the smallest and largest of the samples or spans */
	struct wide max;
	uint32_t from_cpu; /* of a single span, or NO_CPU */
	/* Of spans, or of values; else NULL. A bin has one only for a sink that takes `values`. */
	const struct distribution *durations;
	bool is_values;
	double real; /* in place of the values above, for a series that has a formula */
};

/* All but `row` may be NULL. `values` gets the distribution behind a histogram counter's rows. */
struct row_sink {
	void (*row)(void *context, const struct row *row);
	void (*notice)(void *context, const struct notice *notice);
	void *context;
	void (*values)(void *context, const struct row *row);
	bool takes_formulas;
	uint64_t formula_bin_ns; /* 0 for the usual width */
};

struct export_rows;

/* Adds itself to the stream as a sink. Borrows the stream and the choice. */
int export_rows_open(struct export_rows **out, struct stream *stream, const struct choice *choice,
		     struct row_sink sink, struct error *err);
void export_rows_close(struct export_rows *s);

/* After the stream's end: passes on what is still held. */
int export_rows_finish(struct export_rows *s, struct error *err);
