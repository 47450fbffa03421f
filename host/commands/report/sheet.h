/*
 * sheet.h: named figures, with a column for each capture. It outlasts the captures' streams, so
 * that they can be read one at a time. Once memory has run out, sheet_failed() stays true.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/text/number.h"
#include "support/arena.h"
#include "support/buffer.h"
#include "support/string_map.h"

/* The subjects that are no counters. */
#define SUBJECT_PROCESS "process"
#define SUBJECT_FUNCTION "function"
#define SUBJECT_PHASE "phase"

/* Multipliers have been applied. */
struct sheet_cell {
	double value;
	double low; /* these two enclose the true value */
	double high;
	double grain; /* the least difference that the way of measuring can show */
	bool is_known;
};

enum figure_flag {
	FIGURE_ADDS_UP = 1 << 0, /* so it is 0 for a group in which nothing happened */
	FIGURE_MINOR = 1 << 1,	 /* not in a short table */
	FIGURE_RATE = 1 << 2,	 /* its units are per second */
	FIGURE_TOTAL = 1 << 3,
	FIGURE_SAMPLED = 1 << 4, /* what has no samples is shown as 0, though it may be hidden */
};

struct figure {
	const struct subject *subject;
	const char *member;
	const char *units;
	unsigned flags;
	bool has_mixed_units;
	struct figure *next;
	struct sheet_cell cells[]; /* read them with sheet_cell() */
};

/* Only `is_there` is kept for a group; the rest is its whole's. */
struct presence {
	bool is_there;
	bool has_values;
	bool has_only_totals; /* and their rates */
	bool hides_groups;    /* one that is not there may have been counted under another name */
	const char *why_inexact; /* or NULL */
	const char *definition;	 /* lines of name="value", the same names in each; or NULL */
};

/* A counter, or all processes, functions or phases; or one group of such a whole. */
struct subject {
	const char *name;
	const char *group;	 /* "" for a whole */
	const char *other_group; /* another spelling, or NULL */
	const char *label;
	struct subject *whole; /* itself, for a whole */
	double size;	       /* the most that it has been of its whole, from 0 to 1 */
	struct figure *figures;
	struct presence in[];
};

/* Set column_count, and leave the rest zero. */
struct sheet {
	size_t column_count;
	ARRAY(const char *) sources;
	ARRAY(double) spans_ns;
	ARRAY(struct subject *) subjects;
	struct string_map places; /* name and group -> index in subjects */
	struct arena arena;
	struct buffer key;
};

void sheet_free(struct sheet *s);

static inline bool sheet_failed(const struct sheet *s)
{
	return s->arena.failed;
}

/* The calls that follow write to this column. */
bool sheet_begin_column(struct sheet *s, const char *source, uint64_t span_ns);

/* These two mark it as there. They give NULL if memory runs out, which all others accept. */
struct subject *sheet_whole(struct sheet *s, const char *name, struct presence presence);
struct subject *sheet_group(struct sheet *s, struct subject *whole, const char *group);

/* Adds to the cell. A subject's first figure is the one that its bare name stands for. */
void sheet_add(struct sheet *s, struct subject *subject, const char *member, const char *units,
	       unsigned flags, struct sheet_cell cell);

/* As a user spells it; group may be NULL. NULL if there is none, or if it could be several. */
const struct subject *sheet_find(const struct sheet *s, const char *name, const char *group);

/* With NULL, the first. */
const struct figure *sheet_figure(const struct subject *subject, const char *member);

struct sheet_cell sheet_cell(const struct figure *f, size_t column);

/* Whether any of these columns has it. */
bool sheet_has(const struct subject *subject, size_t first, size_t end);

/* Nanoseconds are shown as a time, and percent with its sign. Other units are left out. */
struct number sheet_show(double value, const char *units);
bool sheet_shows_units(const char *units);

/* In percent of `before`; infinite from a base of zero. */
double sheet_change(double before, double after);
struct number sheet_show_change(double percent);
