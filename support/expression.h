/*
 * expression.h: arithmetic over named figures (docs/events-xml.md, "Formulas").
 *
 *   sum     = product { ("+" | "-") product }
 *   product = factor { ("*" | "/") factor }
 *   factor  = ("-" | "+") factor | "(" sum ")" | ("min" | "max") "(" sum "," sum { "," sum } ")"
 *           | number [ "ns" | "us" | "ms" | "s" ] | "elapsed_ns" | "elapsed_s"
 *           | (word | "'" text "'") [ "[" group "]" ] [ "." member { "." member } ]
 *
 * A time is worth its nanoseconds. What a name stands for is the caller's business.
 */
#pragma once

#include "support/arena.h"
#include "support/array.h"
#include "support/error.h"

#define EXPRESSION_LIMIT_STEPS 512
#define EXPRESSION_LIMIT_DEPTH 32

enum expression_code {
	EXPRESSION_NUMBER, /* these three push a value */
	EXPRESSION_NAME,
	EXPRESSION_ELAPSED, /* in nanoseconds */
	EXPRESSION_NEGATE,
	EXPRESSION_ADD, /* these and the rest take two */
	EXPRESSION_SUBTRACT,
	EXPRESSION_MULTIPLY,
	EXPRESSION_DIVIDE,
	EXPRESSION_MIN,
	EXPRESSION_MAX,
};

struct expression_step {
	enum expression_code code;
	double number;
	bool is_time; /* the number has a unit */
	const char *name;
	const char *group;   /* or NULL */
	const char *member;  /* or NULL */
	const void *meaning; /* for the caller, once it has looked the name up */
};

/* In postfix order. All zero is empty. */
struct expression {
	ARRAY(struct expression_step) steps;
	struct arena texts;
};

/*
 * Appends the steps of text, in any locale. With `rest`, it stops before what cannot continue the
 * expression, such as a ">", and points there. Call expression_free() whatever the result.
 */
int expression_parse(struct expression *e, const char *text, const char **rest, struct error *err);
void expression_free(struct expression *e);

/* Appends one step, whose texts are borrowed. -E2BIG past the limit. */
int expression_push(struct expression *e, struct expression_step step, struct error *err);

/* NAN is "no value": from `read`, from a division by zero or an overflow, and from all of theirs.
 */
double expression_value(const struct expression *e, double elapsed_ns,
			double (*read)(void *context, const struct expression_step *name),
			void *context);
