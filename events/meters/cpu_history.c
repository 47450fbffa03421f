#include "events/meters/cpu_history.h"

#define SEGMENT(h, index) (&(h)->segments[(index) % HISTORY_SEGMENTS])

static const struct holder nobody = { 0 };

static uint64_t oldest(const struct cpu_history *h)
{
	return h->count > HISTORY_SEGMENTS ? h->count - HISTORY_SEGMENTS : 0;
}

const struct holder *history_holder(const struct cpu_history *h)
{
	if (h->depth)
		return &h->interrupts[h->depth - 1];
	return h->softirq.kind ? &h->softirq : &h->task;
}

static void begin_segment(struct cpu_history *h, uint64_t time_ns)
{
	if (h->count && time_ns < SEGMENT(h, h->count - 1)->from_ns)
		time_ns = SEGMENT(h, h->count - 1)->from_ns;
	*SEGMENT(h, h->count++) = (struct history_segment){ time_ns, *history_holder(h) };
}

void history_see_task(struct cpu_history *h, uint64_t time_ns, int32_t tid)
{
	if (h->task.kind)
		return;
	h->task = tid ? (struct holder){ HOLDER_TASK, tid, UNKNOWN_PRIORITY, "" }
		      : (struct holder){ .kind = HOLDER_IDLE };
	h->task_since = h->sure_until = h->count;
	begin_segment(h, h->count ? time_ns : 0);
}

/* What was given to the task from this segment on goes to `holder`. */
static void revise_task(struct cpu_history *h, uint64_t first, const struct holder *holder)
{
	for (uint64_t i = first > oldest(h) ? first : oldest(h); i < h->count; i++)
		if (SEGMENT(h, i)->holder.kind == h->task.kind)
			SEGMENT(h, i)->holder = *holder;
}

bool history_check_task(struct cpu_history *h, uint64_t time_ns, int32_t tid)
{
	bool is_right = h->task.tid == tid;
	if (!is_right) {
		revise_task(h, h->sure_until, &nobody);
		history_lose(h, time_ns);
		history_see_task(h, time_ns, tid);
	}
	h->sure_until = h->count;
	return is_right;
}

void history_switch(struct cpu_history *h, uint64_t time_ns, const struct holder *previous,
		    const struct holder *next, const struct holder *softirq)
{
	/* A task may take a new name or priority as it runs, or lose one that it had inherited. */
	struct holder ran = *previous;
	if (h->task.priority < ran.priority)
		ran.priority = h->task.priority;
	revise_task(h, h->task_since, &ran);

	h->task = *next;
	h->softirq = softirq ? *softirq : nobody;
	h->depth = 0;
	h->task_since = h->count;
	begin_segment(h, time_ns);
}

void history_enter(struct cpu_history *h, uint64_t time_ns, const struct holder *interrupt)
{
	if (interrupt->kind == HOLDER_SOFTIRQ) {
		h->softirq = *interrupt;
		h->depth = 0;
	} else {
		h->depth += h->depth < HISTORY_MAX_NESTING;
		h->interrupts[h->depth - 1] = *interrupt;
	}
	begin_segment(h, time_ns);
}

void history_leave(struct cpu_history *h, uint64_t time_ns, enum holder_kind kind)
{
	/* It began unseen, so what seemed to be the task's time was not all the task's. */
	if (kind == HOLDER_SOFTIRQ ? !h->softirq.kind : !h->depth)
		revise_task(h, h->sure_until, &nobody);
	else if (kind == HOLDER_SOFTIRQ)
		h->softirq = nobody;
	else
		h->depth--;
	begin_segment(h, time_ns);
}

void history_lose(struct cpu_history *h, uint64_t time_ns)
{
	h->task = h->softirq = nobody;
	h->depth = 0;
	begin_segment(h, time_ns);
}

uint64_t history_halfway_ns(const struct cpu_history *h)
{
	return h->count > HISTORY_SEGMENTS / 2
		       ? SEGMENT(h, h->count - HISTORY_SEGMENTS / 2)->from_ns
		       : 0;
}

void history_charge(const struct cpu_history *h, uint64_t from_ns, uint64_t to_ns, struct wait *w)
{
	uint64_t next = h->count;
	while (next > oldest(h) && SEGMENT(h, next - 1)->from_ns > from_ns)
		next--;

	for (; from_ns < to_ns; next++) {
		uint64_t end_ns = next < h->count && SEGMENT(h, next)->from_ns < to_ns
					  ? SEGMENT(h, next)->from_ns
					  : to_ns;
		wait_charge(w, next > oldest(h) ? &SEGMENT(h, next - 1)->holder : &nobody,
			    end_ns - from_ns);
		from_ns = end_ns;
	}
}
