/* metric_table.h: the values behind the metrics, and their text in Prometheus's exposition format.
 */
#pragma once

#include "daemon/system/machine/machine.h"
#include "support/array.h"
#include "support/buffer.h"
#include "support/sink.h"
#include "support/wide.h"

/*
 * A cell holds one CPU's value, or the machine's, in words:
 *   amount: the total, as a struct wide
 *   level:  the value in the same way, then whether there has been one
 *   timing: the sum of nanoseconds in the same way, then a count for each bucket
 * The first bucket ends at 2^(TIMING_FIRST_BUCKET + 1) - 1 ns, and each is twice as wide as the one
 * before. The last has no end.
 */
#define VALUE_WORDS 2
#define TIMING_FIRST_BUCKET 7
#define TIMING_BUCKETS 29

#define NO_ROW SIZE_MAX

/* One metric name. Strings here and below are escaped already, and outlive every copy. */
struct family {
	const char *name;
	const char *percentiles_name; /* these two are of spreads.h; NULL if not served */
	const char *values_name;
	const char *help;
	enum series_kind kind;
	bool per_cpu;
	bool is_unsigned;
	double factor;
	size_t first_row;
};

/* One group of a family: a cell for each CPU, or just one. */
struct metric_row {
	const char *group;	/* "" when there are none */
	const char *group_name; /* "" when it has none */
	size_t family;
	size_t next_row;
	size_t first_word;
};

struct metric_table {
	const struct machine *machine;
	ARRAY(struct family) families;
	ARRAY(struct metric_row) rows;
	ARRAY(uint64_t) words;
	uint64_t notices[NOTICE_KINDS];
	uint64_t folded_groups;
	uint64_t start_s; /* since the epoch */
};

static inline size_t metric_table_cell_words(enum series_kind kind)
{
	return VALUE_WORDS +
	       (kind == SERIES_TIMING ? TIMING_BUCKETS : (size_t)(kind == SERIES_LEVEL));
}

static inline struct wide metric_table_cell_value(const uint64_t *words)
{
	return (struct wide){ words[0], words[1] };
}

/* Call table_free() on the copy either way. */
bool metric_table_copy(struct metric_table *copy, const struct metric_table *t);
void metric_table_free(struct metric_table *t);

/* Appends a row's labels, each after a comma. */
void metric_row_add_labels(const struct metric_row *row, struct buffer *out);

/* Puts braces round the labels that begin at `start`, if there are any, and then a space. */
void metric_end_labels(struct buffer *out, size_t start);

void metric_describe(struct buffer *out, const char *name, const char *type, const char *help);

void metric_table_write(const struct metric_table *t, struct buffer *out);
