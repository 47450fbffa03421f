/*
 * plain.h: values as a plain client expects them, in Block Counter frames. A counter that is not
 * per_cpu goes on core 0. A client spreads a delta back to the sample before it, so zeros mark
 * where a quiet stretch ends, and keep coming while it lasts.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "events/catalogue/counter.h"
#include "protocol/values.h"
#include "support/array.h"

struct plain_key;

struct plain_pending {
	struct value value;
	bool follows_quiet;
};

/* Set cpu_count and bin_ns, and zero the rest. The owner sends and clears writer.frame. */
struct plain {
	unsigned cpu_count;
	uint64_t bin_ns; /* the present width of the bins */
	struct block_writer writer;
	ARRAY(struct plain_key *) keys;
	ARRAY(struct plain_pending) batch; /* the values of the newest time, not yet written */
	uint64_t written_ns;
};

/* Returns NULL if memory runs out. */
struct plain_key *plain_add_key(struct plain *p, uint32_t key, const struct counter *counter);

/* Times must not go backwards. */
void plain_add(struct plain *p, struct plain_key *key, uint64_t time_ns, unsigned cpu, int32_t tid,
	       int64_t value);

/* No value from before time_ns will follow: writes all that waits. */
void plain_settle(struct plain *p, uint64_t time_ns);

void plain_free(struct plain *p);
