#include "daemon/output/plain.h"

#include <stdlib.h>

#include "support/clock.h"

#define QUIET_ZERO_INTERVAL_NS (100 * NS_PER_MS)

/* With no bins, a delta that follows a longer silence than this is given this much time. */
#define UNBINNED_SPREAD_NS NS_PER_MS

struct plain_core {
	uint64_t last_ns;
	size_t batch_index; /* of its last value; stale unless the entry there is its own */
};

struct plain_key {
	uint32_t key;
	bool per_thread;
	bool adds_up;
	bool needs_zeros;
	unsigned core_count;
	struct plain_core cores[];
};

struct plain_key *plain_add_key(struct plain *p, uint32_t key, const struct counter *counter)
{
	unsigned core_count = counter->per_cpu ? p->cpu_count : 1;
	struct plain_key *k = calloc(1, sizeof(*k) + core_count * sizeof(k->cores[0]));
	if (!k || !array_push(&p->keys, k)) {
		free(k);
		return NULL;
	}
	k->key = key;
	k->core_count = core_count;
	k->per_thread = counter->per_thread;
	k->adds_up = counter->class != COUNTER_ABSOLUTE;
	/* Polled deltas cover the whole time since their last reading, and bring their own zeros.
	 */
	k->needs_zeros = counter->class == COUNTER_DELTA && counter->source == COUNTER_TRACE;
	return k;
}

static uint64_t spread_ns(const struct plain *p)
{
	return p->bin_ns ? p->bin_ns : UNBINNED_SPREAD_NS;
}

static void write_batch(struct plain *p)
{
	for (size_t i = 0; i < p->batch.count; i++) {
		const struct value *value = &p->batch.items[i].value;
		if (!p->batch.items[i].follows_quiet)
			continue;

		struct value zero = { .time_ns = value->time_ns - spread_ns(p),
				      .core = value->core,
				      .key = value->key };
		if (zero.time_ns < p->written_ns)
			zero.time_ns = p->written_ns;
		if (zero.time_ns < value->time_ns)
			block_write(&p->writer, &zero);
	}
	for (size_t i = 0; i < p->batch.count; i++) {
		block_write(&p->writer, &p->batch.items[i].value);
		p->written_ns = p->batch.items[i].value.time_ns;
	}
	p->batch.count = 0;
}

/* CPUs that fold onto one core, or groups that share a key, give one value for one time. */
static bool join_batch(struct plain *p, const struct plain_core *core, const struct value *value)
{
	if (core->batch_index >= p->batch.count)
		return false;

	struct value *other = &p->batch.items[core->batch_index].value;
	int64_t sum;
	if (other->key != value->key || other->core != value->core || other->tid != value->tid ||
	    other->value < 0 || value->value < 0 ||
	    __builtin_add_overflow(other->value, value->value, &sum))
		return false;
	other->value = sum;
	return true;
}

void plain_add(struct plain *p, struct plain_key *key, uint64_t time_ns, unsigned cpu, int32_t tid,
	       int64_t value)
{
	if (p->batch.count && p->batch.items[0].value.time_ns != time_ns)
		write_batch(p);

	unsigned index = cpu < key->core_count ? cpu : 0;
	struct plain_core *core = &key->cores[index];
	struct plain_pending pending = {
		.value = { .time_ns = time_ns,
			   .core = index,
			   .tid = key->per_thread ? tid : 0,
			   .key = key->key,
			   .value = value },
		.follows_quiet = key->needs_zeros && time_ns > core->last_ns + spread_ns(p),
	};
	if (key->adds_up && p->bin_ns && join_batch(p, core, &pending.value))
		return;

	core->last_ns = time_ns;
	core->batch_index = p->batch.count;
	if (!array_push(&p->batch, pending))
		p->writer.frame.failed = true;
}

void plain_settle(struct plain *p, uint64_t time_ns)
{
	write_batch(p);

	/* A bin that is still open may hold a value for any time since it began. */
	struct value zero = { .time_ns = p->bin_ns ? time_ns - time_ns % p->bin_ns : time_ns };
	if (zero.time_ns < p->written_ns)
		zero.time_ns = p->written_ns;

	for (size_t i = 0; i < p->keys.count; i++) {
		struct plain_key *key = p->keys.items[i];
		for (unsigned core = 0; key->needs_zeros && core < key->core_count; core++) {
			if (zero.time_ns < key->cores[core].last_ns + QUIET_ZERO_INTERVAL_NS)
				continue;
			zero.core = core;
			zero.key = key->key;
			block_write(&p->writer, &zero);
			key->cores[core].last_ns = p->written_ns = zero.time_ns;
		}
	}
}

void plain_free(struct plain *p)
{
	for (size_t i = 0; i < p->keys.count; i++)
		free(p->keys.items[i]);
	free(p->keys.items);
	free(p->batch.items);
	buffer_free(&p->writer.frame);
}
