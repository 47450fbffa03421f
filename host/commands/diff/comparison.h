/* comparison.h: the captures of `gavial diff`, and what differs between its two sides. */
#pragma once

#include "host/commands/report/fail_if.h"
#include "host/results/spread.h"

enum diff_side {
	BEFORE,
	AFTER,
};

enum change_verdict {
	CHANGE_REAL,
	CHANGE_UNTESTED, /* one run against one */
	CHANGE_NOISE,
	CHANGE_NONE,
	CHANGE_VERDICTS,
};

struct change {
	const struct figure *figure;
	struct spread sides[2];
	enum change_verdict verdict;
	bool is_inexact;
	double chance; /* of so great a change between like and like */
	double weight; /* for its place in the table */
};

/* What is remembered of a capture beside its figures. */
struct diff_run {
	const char *folder;
	const char *kernel;
	const char *collector;
	unsigned cpu_count;
};

struct folded_stack {
	const char *frames;
	double samples[2]; /* of all the side's runs */
};

/* All zero to start. */
struct diff_comparison {
	ARRAY(struct diff_run) runs; /* those before come first */
	size_t before_count;
	struct sheet sheet;
	json_t *captures[2];
	bool is_incomplete;
	const char *part; /* the narrowing in words */
	ARRAY(const char *) warnings;

	bool keeps_stacks;
	uint64_t period_ns; /* of the first capture's samples */
	ARRAY(struct folded_stack) stacks;
	struct string_map stack_places;

	ARRAY(struct change) changes;	       /* the greatest first */
	ARRAY(const struct subject *) only[2]; /* likewise */
	struct limits limits;
};

/* sides.c: which captures the operands name. -EINVAL is a mistake on the command line. */
int comparison_name_sides(struct diff_comparison *c, char *const *operands, size_t count,
			  struct error *err);

/* comparison.c */
int comparison_read(struct diff_comparison *c, const struct narrowing *narrowing, const char *symfs,
		    struct error *err);
void comparison_free(struct diff_comparison *c);
void comparison_warn(struct diff_comparison *c, const char *format, ...) PRINTF_LIKE(2, 3);

static inline size_t comparison_first(const struct diff_comparison *c, enum diff_side side)
{
	return side == BEFORE ? 0 : c->before_count;
}

static inline size_t comparison_end(const struct diff_comparison *c, enum diff_side side)
{
	return side == BEFORE ? c->before_count : c->runs.count;
}

/* The mean time that the side's captures cover. */
double comparison_span_ns(const struct diff_comparison *c, enum diff_side side);

/* changes.c: fills in `changes` and `only`. */
int comparison_find_changes(struct diff_comparison *c, struct error *err);

/* show.c: the four forms. max_rows is 0 for all. */
void comparison_print(const struct diff_comparison *c, uint64_t max_rows, bool as_markdown);
json_t *comparison_json(const struct diff_comparison *c);
void comparison_print_folded(struct diff_comparison *c);
