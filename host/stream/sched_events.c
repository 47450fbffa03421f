#include "host/stream/sched_events.h"

#include <stdlib.h>
#include <string.h>

#include "support/clock.h"

#define LIMIT_HELD_BYTES (64U << 20)
#define CHUNK_BYTES 16384

/* Becomes a gap if the daemon says that it dropped a frame; else it is never passed on. */
#define KIND_SEAM UINT8_MAX

struct event_chunk {
	struct event_chunk *next;
	size_t size;
	size_t used;
	uint64_t words[];
};

struct sched_queue {
	struct event_chunk *first; /* NULL when it is empty */
	struct event_chunk *last;
	size_t offset; /* of the first event, in the first chunk */
	uint64_t last_ns;
	struct sched_event *last_switch; /* NULL once it has been passed on */
	uint64_t placed_losses;		 /* that have their gap, and no notice yet */
	struct event_chunk
		*round_chunk; /* where the events since the last release begin, or NULL */
	size_t round_offset;
};

struct sched_head {
	uint64_t time_ns;
	uint32_t cpu;
};

static size_t event_bytes(const struct sched_event *event)
{
	return sizeof(*event) + event->depth * sizeof(uint64_t);
}

static struct sched_event *event_at(struct event_chunk *chunk, size_t offset)
{
	return (struct sched_event *)(chunk->words + offset / sizeof(uint64_t));
}

static void drop_chunk(struct sched_merge *m, struct sched_queue *q)
{
	struct event_chunk *done = q->first;
	q->first = done->next;
	q->offset = 0;
	if (q->round_chunk == done) {
		q->round_chunk = q->first;
		q->round_offset = 0;
	}
	m->held_bytes -= done->size;
	free(done);
}

void sched_merge_free(struct sched_merge *m)
{
	for (unsigned cpu = 0; m->queues && cpu < m->cpu_count; cpu++)
		while (m->queues[cpu].first)
			drop_chunk(m, &m->queues[cpu]);
	free(m->queues);
	free(m->heap);
}

static void heap_add(struct sched_merge *m, struct sched_head head)
{
	size_t i = m->heap_count++;
	for (; i && head.time_ns < m->heap[(i - 1) / 2].time_ns; i = (i - 1) / 2)
		m->heap[i] = m->heap[(i - 1) / 2];
	m->heap[i] = head;
}

static void heap_replace_first(struct sched_merge *m, struct sched_head head)
{
	size_t i = 0;
	for (size_t child = 1; child < m->heap_count; i = child, child = 2 * i + 1) {
		child += child + 1 < m->heap_count &&
			 m->heap[child + 1].time_ns < m->heap[child].time_ns;
		if (head.time_ns <= m->heap[child].time_ns)
			break;
		m->heap[i] = m->heap[child];
	}
	m->heap[i] = head;
}

static void release_one(struct sched_merge *m)
{
	struct sched_head head = m->heap[0];
	struct sched_queue *q = &m->queues[head.cpu];
	const struct sched_event *event = event_at(q->first, q->offset);
	if (event->kind != KIND_SEAM)
		m->watcher.on_event(m->watcher.context, event);

	if (event == q->last_switch)
		q->last_switch = NULL;
	q->offset += event_bytes(event);
	if (q->offset == q->first->used)
		drop_chunk(m, q);
	if (q->first)
		head.time_ns = event_at(q->first, q->offset)->time_ns;
	else
		head = m->heap[--m->heap_count];
	heap_replace_first(m, head);
}

static bool add_chunk(struct sched_merge *m, struct sched_queue *q, size_t needed)
{
	size_t size = needed > CHUNK_BYTES ? needed : CHUNK_BYTES;
	while (m->heap_count && m->held_bytes + size > LIMIT_HELD_BYTES)
		release_one(m);

	struct event_chunk *chunk = malloc(sizeof(*chunk) + size);
	if (!chunk)
		return false;
	*chunk = (struct event_chunk){ .size = size };
	m->held_bytes += size;
	if (q->first)
		q->last->next = chunk;
	else
		q->first = chunk;
	q->last = chunk;
	return true;
}

static bool make_queues(struct sched_merge *m)
{
	if (!m->heap)
		m->heap = calloc(m->cpu_count, sizeof(*m->heap));
	m->queues = m->heap ? calloc(m->cpu_count, sizeof(*m->queues)) : NULL;
	return m->queues;
}

bool sched_merge_add(struct sched_merge *m, const struct sched_event *event, const uint64_t *stack)
{
	if (!m->watcher.on_event || event->cpu >= m->cpu_count)
		return true;
	if (!m->queues && !make_queues(m))
		return false;

	struct sched_queue *q = &m->queues[event->cpu];
	size_t bytes = event_bytes(event);
	if ((!q->first || q->last->size - q->last->used < bytes) && !add_chunk(m, q, bytes))
		return false;

	/* An interrupt's record can overtake one that is already stamped. */
	if (event->time_ns > q->last_ns)
		q->last_ns = event->time_ns;
	if (!q->first->used)
		heap_add(m, (struct sched_head){ q->last_ns, event->cpu });
	if (!q->round_chunk) {
		q->round_chunk = q->last;
		q->round_offset = q->last->used;
	}

	struct sched_event *kept = event_at(q->last, q->last->used);
	*kept = *event;
	kept->time_ns = q->last_ns;
	if (event->depth)
		memcpy(kept->stack, stack, event->depth * sizeof(*stack));
	if (event->kind == SCHED_EVENT_SWITCH)
		q->last_switch = kept;
	q->last->used += bytes;
	return true;
}

bool sched_merge_seam(struct sched_merge *m, uint32_t cpu)
{
	return sched_merge_add(m, &(struct sched_event){ .kind = KIND_SEAM, .cpu = cpu }, NULL);
}

static void open_seams(const struct sched_queue *q)
{
	size_t offset = q->round_offset;
	for (struct event_chunk *c = q->round_chunk; c; c = c->next, offset = 0)
		for (; offset < c->used; offset += event_bytes(event_at(c, offset)))
			if (event_at(c, offset)->kind == KIND_SEAM)
				event_at(c, offset)->kind = SCHED_EVENT_GAP;
}

bool sched_merge_loss(struct sched_merge *m, uint32_t cpu, uint64_t count)
{
	if (m->queues)
		m->queues[cpu].placed_losses += count;
	if (m->queues && m->queues[cpu].last_switch)
		m->queues[cpu].last_switch->change.gap_follows = true;
	return sched_merge_add(m, &(struct sched_event){ .kind = SCHED_EVENT_GAP, .cpu = cpu },
			       NULL);
}

bool sched_merge_notice(struct sched_merge *m, const struct notice *notice)
{
	if (!m->queues || notice->cpu >= m->cpu_count ||
	    (notice->kind != NOTICE_LOST_SCHEDULER && notice->kind != NOTICE_RAW_DROPPED))
		return true;
	struct sched_queue *q = &m->queues[notice->cpu];
	if (notice->kind == NOTICE_LOST_SCHEDULER && notice->count <= q->placed_losses) {
		q->placed_losses -= notice->count;
		return true;
	}
	open_seams(q);
	q->round_chunk = NULL;
	return sched_merge_loss(m, notice->cpu, 0);
}

static void tell_time(struct sched_merge *m, enum sched_event_kind kind, uint64_t time_ns)
{
	m->time_ns = time_ns;
	if (m->watcher.on_event)
		m->watcher.on_event(
			m->watcher.context,
			&(struct sched_event){ .kind = (uint8_t)kind, .time_ns = time_ns });
}

void sched_merge_release(struct sched_merge *m, uint64_t time_ns)
{
	if (time_ns <= m->time_ns + SCHED_PATIENCE_NS)
		return;
	time_ns -= SCHED_PATIENCE_NS;
	while (m->heap_count && m->heap[0].time_ns < time_ns)
		release_one(m);
	for (size_t i = 0; i < m->heap_count; i++)
		m->queues[m->heap[i].cpu].round_chunk = NULL;
	tell_time(m, SCHED_EVENT_TIME, time_ns);
}

void sched_merge_finish(struct sched_merge *m, uint64_t end_ns)
{
	while (m->heap_count && m->heap[0].time_ns <= end_ns)
		release_one(m);
	tell_time(m, SCHED_EVENT_END, end_ns);
}
