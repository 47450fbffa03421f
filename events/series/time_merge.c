#include "events/series/time_merge.h"

#include <stdlib.h>
#include <string.h>

/* A round of 100 ms then takes three passes, and two if its times are whole milliseconds. */
#define DIGIT_VALUES 2048

bool time_merge_init(struct time_merge *t, unsigned cpu_count)
{
	*t = (struct time_merge){ .queues = calloc(cpu_count, sizeof(*t->queues)) };
	if (t->queues)
		t->cpu_count = cpu_count;
	return t->queues;
}

void time_merge_free(struct time_merge *t)
{
	for (unsigned cpu = 0; cpu < t->cpu_count; cpu++) {
		free(t->queues[cpu].moments.items);
		buffer_free(&t->queues[cpu].payloads);
	}
	free(t->queues);
	free(t->due.items);
	free(t->spare.items);
	*t = (struct time_merge){ 0 };
}

static size_t padded(size_t bytes)
{
	return (bytes + 7) & ~(size_t)7;
}

void *time_merge_add_with_payload(struct time_merge_queue *q, struct moment moment, size_t bytes)
{
	moment.value = (int64_t)q->payloads.length;
	moment.payload_bytes = (uint32_t)bytes;

	void *room = buffer_room(&q->payloads, padded(bytes));
	if (!room || !array_push(&q->moments, moment)) {
		q->payloads.failed = false;
		q->failed = true;
		return NULL;
	}
	q->payloads.length += padded(bytes);
	return room;
}

/* Moves the moments into the order of one digit of their time since earliest_ns. Stable. */
static void sort_by_digit(const struct moment **from, const struct moment **to, size_t count,
			  uint64_t earliest_ns, unsigned shift)
{
	size_t places[DIGIT_VALUES] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[((from[i]->time_ns - earliest_ns) >> shift) % DIGIT_VALUES]++;

	for (size_t digit = 0, next = 0; digit < DIGIT_VALUES; digit++) {
		size_t size = places[digit];
		places[digit] = next;
		next += size;
	}
	for (size_t i = 0; i < count; i++)
		to[places[((from[i]->time_ns - earliest_ns) >> shift) % DIGIT_VALUES]++] = from[i];
}

/* A radix sort, so that a moment costs the same however many CPUs there are. */
static const struct moment **sort(const struct moment **from, const struct moment **to,
				  size_t count)
{
	uint64_t earliest_ns = UINT64_MAX;
	bool in_order = true;
	for (size_t i = 0; i < count; i++) {
		if (from[i]->time_ns < earliest_ns)
			earliest_ns = from[i]->time_ns;
		in_order = in_order && (i == 0 || from[i - 1]->time_ns <= from[i]->time_ns);
	}

	uint64_t unsorted_bits = 0;
	for (size_t i = 0; !in_order && i < count; i++)
		unsorted_bits |= from[i]->time_ns - earliest_ns;

	while (unsorted_bits) {
		unsigned shift = (unsigned)__builtin_ctzll(unsorted_bits);
		sort_by_digit(from, to, count, earliest_ns, shift);
		unsorted_bits &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);

		const struct moment **sorted = to;
		to = from;
		from = sorted;
	}
	return from;
}

static void keep_later(struct time_merge_queue *q, uint64_t horizon_ns)
{
	size_t kept = 0;
	size_t kept_bytes = 0;

	for (size_t i = 0; i < q->moments.count; i++) {
		struct moment moment = q->moments.items[i];
		if (moment.time_ns <= horizon_ns)
			continue;
		if (moment.payload_bytes) {
			memmove(q->payloads.data + kept_bytes, q->payloads.data + moment.value,
				moment.payload_bytes);
			moment.value = (int64_t)kept_bytes;
			kept_bytes += padded(moment.payload_bytes);
		}
		q->moments.items[kept++] = moment;
	}
	q->moments.count = kept;
	q->payloads.length = kept_bytes;
}

static bool gather(struct time_merge *t, uint64_t horizon_ns)
{
	t->due.count = 0;
	for (unsigned cpu = 0; cpu < t->cpu_count; cpu++) {
		const struct time_merge_queue *q = &t->queues[cpu];
		for (size_t i = 0; i < q->moments.count; i++)
			if (q->moments.items[i].time_ns <= horizon_ns &&
			    !array_push(&t->due, &q->moments.items[i]))
				return false;
	}
	return array_reserve(&t->spare.items, &t->spare.capacity, t->due.count,
			     sizeof(const struct moment *));
}

bool time_merge_merge(struct time_merge *t, uint64_t horizon_ns,
		      void (*visit)(void *argument, const struct moment *moment,
				    const void *payload),
		      void *argument)
{
	bool whole = gather(t, horizon_ns);
	size_t count = whole ? t->due.count : 0;
	const struct moment **sorted = sort(t->due.items, t->spare.items, count);

	for (size_t i = 0; i < count; i++) {
		const struct moment *moment = sorted[i];
		const struct buffer *payloads = &t->queues[moment->cpu].payloads;
		visit(argument, moment,
		      moment->payload_bytes ? payloads->data + moment->value : NULL);
	}
	for (unsigned cpu = 0; cpu < t->cpu_count; cpu++) {
		keep_later(&t->queues[cpu], horizon_ns);
		whole = whole && !t->queues[cpu].failed;
		t->queues[cpu].failed = false;
	}
	return whole;
}
