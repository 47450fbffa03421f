/*
 * fail_if.h: the limits of --fail-if (docs/analyses/diff.md, "Limits"). All zero is empty.
 *
 *   limit = expression (">" | ">=" | "<" | "<=") [ "+" | "-" ] constant [ "%" ]
 */
#pragma once

#include <jansson.h>

#include "host/cli/cli.h"
#include "host/commands/report/sheet.h"
#include "host/text/table.h"
#include "support/expression.h"

enum limit_outcome {
	LIMIT_UNDECIDED,
	LIMIT_KEPT,
	LIMIT_EXCEEDED,
};

struct limit {
	const char *text; /* borrowed */
	struct expression figure;
	bool is_upper;	/* > or >= */
	bool or_equal;	/* >= or <= */
	bool is_change; /* the bound has a sign */
	bool is_percent;
	bool is_time;
	double bound;

	/* Set by limits_judge(). */
	enum limit_outcome outcome;
	const char *units; /* the sheet's */
	double before;	   /* NAN where there is none */
	double after;
	struct error remark; /* why it is undecided, or a caveat; or "" */
};

struct limits {
	ARRAY(struct limit) all;
};

int limits_add(struct limits *l, const char *text, bool has_before, struct error *err);
void limits_free(struct limits *l);

/* Whether any of them uses this counter or other subject. */
bool limits_name(const struct limits *l, const char *name);

/* The sheet's first before_count columns are the base, and the rest are on trial. */
void limits_judge(struct limits *l, const struct sheet *sheet, size_t before_count);

/* For fail_if.c alone: 1 for a time, 0 for a count or a ratio of times, -1 for a frequency. */
int limits_power_of_time(const struct expression *e);

/* Leaves the table empty if there are no limits. */
void limits_fill_table(const struct limits *l, bool has_before, struct table *t);
json_t *limits_json(const struct limits *l);

/* Logs each that was not plainly kept. Returns the exit status: `otherwise` if all were kept. */
int limits_conclude(const struct limits *l, const struct cli *cli, int otherwise);
