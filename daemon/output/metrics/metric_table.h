/* table.h: the values behind the metrics, and their text in Prometheus's exposition format. */
#pragma once

#include "daemon/machine/machine.h"
#include "support/array.h"
#include "support/buffer.h"
#include "support/sink.h"

/*
 * A cell holds one CPU's value, or the machine's, in words:
 *   amount: the total
 *   level:  the value, then whether there has been one
 *   timing: the sum in nanoseconds, then a count for each bucket
 * The first bucket ends at 2^(TIMING_FIRST_BUCKET + 1) - 1 ns, and each is twice as wide as the one
 * before. The last has no end.
 */
#define TIMING_FIRST_BUCKET 7
#define TIMING_BUCKETS 29

#define NO_ROW SIZE_MAX
#define NOTICE_KIND_LIMIT 16

/* One metric name. Strings here and below are escaped already, and outlive every copy. */
struct family {
	const char *name;
	const char *help;
	enum series_kind kind;
	bool per_cpu;
	bool is_unsigned;
	double factor;
	size_t first_row;
};

/* One group of a family: a cell for each CPU, or just one. */
struct row {
	const char *group; /* "" when there are none */
	size_t family;
	size_t next_row;
	size_t first_word;
};

struct table {
	const struct machine *machine;
	ARRAY(struct family) families;
	ARRAY(struct row) rows;
	ARRAY(uint64_t) words;
	uint64_t notices[NOTICE_KIND_LIMIT];
	uint64_t folded_groups;
	uint64_t start_s; /* since the epoch */
};

static inline size_t table_cell_words(enum series_kind kind)
{
	return kind == SERIES_TIMING ? 1 + TIMING_BUCKETS : 1 + (size_t)(kind == SERIES_LEVEL);
}

/* Call table_free() on the copy either way. */
bool table_copy(struct table *copy, const struct table *t);
void table_free(struct table *t);

void table_write(const struct table *t, struct buffer *out);
