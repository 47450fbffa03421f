/*
 * presum.h: sums a bin's records of an event that several plain counters read, so that a record
 * costs the same however many they are.
 */
#pragma once

#include "events/engine/engine.h"

/* All zero is empty. */
struct presum {
	uint64_t end_ns;
	struct sums sums;
};

/* Adds a record to an open bin. False, with nothing changed, if it is later or does not fit. */
static inline bool presum_add(struct presum *p, const struct channel_event *event,
			      const struct record *record)
{
	int64_t totals[EVENT_MAX_SUMS] = { 0 };
	if (record->time_ns >= p->end_ns)
		return false;

	for (size_t i = 0; i < event->summed_count; i++) {
		const struct field *field = event->summed[i];
		int64_t value;
		/* An unsigned value with its top bit set is left to the bins. */
		if (!field_integer(field, record, &value) || (value < 0 && !field->is_signed) ||
		    __builtin_add_overflow(p->sums.values[i], value, &totals[i]))
			return false;
	}
	memcpy(p->sums.values, totals, sizeof(totals));
	p->sums.hits++;
	return true;
}

/* Opens the empty bin that holds time_ns. */
static inline void presum_open(struct presum *p, uint64_t time_ns, uint64_t width_ns)
{
	*p = (struct presum){ .end_ns = time_ns - time_ns % width_ns + width_ns,
			      .sums = { .first_ns = time_ns, .last_ns = time_ns } };
}
