/* distribution.h: a summary of durations. All zero is empty. */
#pragma once

#include <stdint.h>

#define DISTRIBUTION_BUCKETS 64

struct distribution {
	uint64_t count;
	uint64_t sum_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	/* Bucket 0 counts 0 and 1 ns; bucket n counts 2^n to 2^(n+1) - 1 ns. */
	uint64_t buckets[DISTRIBUTION_BUCKETS];
};

static inline unsigned distribution_bucket(uint64_t ns)
{
	return 63U - (unsigned)__builtin_clzll(ns | 1);
}

static inline uint64_t distribution_least_ns(unsigned bucket)
{
	return bucket ? UINT64_C(1) << bucket : 0;
}

static inline uint64_t distribution_greatest_ns(unsigned bucket)
{
	return UINT64_MAX >> (63 - bucket);
}

static inline void distribution_add(struct distribution *d, uint64_t ns)
{
	if (!d->count++ || ns < d->min_ns)
		d->min_ns = ns;
	if (ns > d->max_ns)
		d->max_ns = ns;
	d->sum_ns += ns;
	d->buckets[distribution_bucket(ns)]++;
}

void distribution_merge(struct distribution *into, const struct distribution *from);

/* To the nearest nanosecond; 0 if there are no durations. */
uint64_t distribution_mean_ns(const struct distribution *d);
