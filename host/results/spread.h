/* spread.h: a figure over several runs, and whether chance explains a change. Zero is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct spread {
	size_t runs;
	double mean;
	double squares; /* of the runs' distances from the mean */
	double least;
	double most;
	double grain; /* the coarsest of the runs' */
};

void spread_add(struct spread *s, double value, double grain);

/* The runs' standard deviation; NAN for one run. */
double spread_deviation(const struct spread *s);

static inline bool spreads_overlap(const struct spread *a, const struct spread *b)
{
	return a->least <= b->most && b->least <= a->most;
}

/*
 * The probability that chance alone puts the means this far from a true change of `expected`, on
 * either side: Welch's t-test. A single run is taken to vary as the other side's do. NAN for one
 * run against one.
 */
double spread_chance(const struct spread *before, const struct spread *after, double expected);
