#include "support/distribution.h"

void distribution_merge(struct distribution *into, const struct distribution *from)
{
	if (!from->count)
		return;
	if (!into->count || from->min_ns < into->min_ns)
		into->min_ns = from->min_ns;
	if (from->max_ns > into->max_ns)
		into->max_ns = from->max_ns;
	into->count += from->count;
	into->sum_ns += from->sum_ns;

	unsigned last = distribution_bucket(from->max_ns);
	for (unsigned i = distribution_bucket(from->min_ns); i <= last; i++)
		into->buckets[i] += from->buckets[i];
}

uint64_t distribution_mean_ns(const struct distribution *d)
{
	if (!d->count)
		return 0;
	return d->sum_ns / d->count + (d->sum_ns % d->count >= d->count - d->count / 2);
}
