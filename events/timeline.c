#include "events/timeline.h"

#include <stdlib.h>
#include <string.h>

bool timeline_init(struct timeline *t, unsigned cpu_count)
{
	*t = (struct timeline){ .queues = calloc(cpu_count, sizeof(*t->queues)) };
	if (t->queues)
		t->cpu_count = cpu_count;
	return t->queues;
}

void timeline_free(struct timeline *t)
{
	for (unsigned cpu = 0; cpu < t->cpu_count; cpu++) {
		free(t->queues[cpu].moments.items);
		buffer_free(&t->queues[cpu].payloads);
	}
	free(t->queues);
	free(t->due.items);
	free(t->spare.items);
	*t = (struct timeline){ 0 };
}

static size_t padded(size_t bytes)
{
	return (bytes + 7) & ~(size_t)7;
}

void *timeline_add_with_payload(struct timeline_queue *q, struct moment moment, size_t bytes)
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

static size_t run_end(const struct moment *moments, size_t start, size_t count)
{
	size_t end = start < count ? start + 1 : count;
	while (end < count && moments[end - 1].time_ns <= moments[end].time_ns)
		end++;
	return end;
}

static void merge_runs(struct moment *out, const struct moment *a, const struct moment *b,
		       const struct moment *end)
{
	const struct moment *a_end = b;
	while (a < a_end && b < end)
		*out++ = b->time_ns < a->time_ns ? *b++ : *a++;
	memcpy(out, a, (size_t)(a_end - a) * sizeof(*a));
	memcpy(out + (a_end - a), b, (size_t)(end - b) * sizeof(*b));
}

/* A natural merge sort: each ring is already in order, so there are only a few long runs. */
static const struct moment *sort(struct moment *from, struct moment *to, size_t count)
{
	while (run_end(from, 0, count) < count) {
		for (size_t start = 0; start < count;) {
			size_t middle = run_end(from, start, count);
			size_t end = run_end(from, middle, count);
			merge_runs(to + start, from + start, from + middle, from + end);
			start = end;
		}
		struct moment *sorted = to;
		to = from;
		from = sorted;
	}
	return from;
}

static void keep_later(struct timeline_queue *q, uint64_t horizon_ns)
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

static bool gather(struct timeline *t, uint64_t horizon_ns)
{
	t->due.count = 0;
	for (unsigned cpu = 0; cpu < t->cpu_count; cpu++) {
		const struct timeline_queue *q = &t->queues[cpu];
		for (size_t i = 0; i < q->moments.count; i++)
			if (q->moments.items[i].time_ns <= horizon_ns &&
			    !array_push(&t->due, q->moments.items[i]))
				return false;
	}
	return array_reserve(&t->spare.items, &t->spare.capacity, t->due.count,
			     sizeof(struct moment));
}

bool timeline_merge(struct timeline *t, uint64_t horizon_ns,
		    void (*visit)(void *argument, const struct moment *moment, const void *payload),
		    void *argument)
{
	bool whole = gather(t, horizon_ns);
	size_t count = whole ? t->due.count : 0;
	const struct moment *sorted = sort(t->due.items, t->spare.items, count);

	for (size_t i = 0; i < count; i++) {
		const struct moment *moment = &sorted[i];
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
