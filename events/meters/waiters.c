#include "events/meters/waiters.h"

#include <stdlib.h>

#include "support/clock.h"

#define MAX_WAITERS 65536
#define MAX_LEGS 4

/* Waits that outlast a CPU's history and are still explained in full. Each costs a pass over it. */
#define MAX_SAVED_ON_CPU 16

/* Each early wait of a thread is among its worst, so new threads share an allowance. */
#define YOUNG_WAITS 100
#define YOUNG_COST_NS (20 * NS_PER_MS)
#define YOUNG_BURST_NS (1000 * YOUNG_COST_NS)

/* In prev_state, from Linux 4.14. */
#define STATE_ASLEEP 0xff
#define STATE_DEAD 0x30

enum waiter_state {
	UNSEEN,
	ON_CPU,
	ASLEEP,
	WAKING, /* but not yet on a queue; it may not even have left its CPU */
	WOKEN,
	PREEMPTED,
};

enum waiter_output {
	LATENCY_OUT = WAIT_WAKEUP,
	TIMER_TOTAL_OUT = WAIT_TIMER,
	PREEMPTED_OUT = WAIT_PREEMPTED,
	LOST_OUT = WAIT_LOST,
	TIMER_OUT,
	WORST_OUT,
	UNMATCHED_BEGINS_OUT,
	UNMATCHED_ENDS_OUT,
	DROPPED_OUT,
	UNTIMED_OUT,
	OUTPUTS
};

/* A part of a wait that was spent on one CPU's queue, or on the way to one. */
struct leg {
	uint64_t from_ns;
	unsigned cpu;
	bool is_moving;
};

struct waiter {
	struct holder thread;
	enum waiter_state state;
	bool awaits_exec;
	uint64_t since_ns; /* in this state; for WOKEN, since the waking */
	struct holder waker;
	unsigned waker_cpu;
	unsigned first_cpu;
	bool has_timer;
	struct deadline timer;
	struct wait *saved; /* or NULL; up to the first leg, [WAIT_WAKEUP] and [WAIT_TIMER] */
	struct leg legs[MAX_LEGS];
	size_t leg_count;
	uint64_t waits;
	uint64_t worst[WAIT_KINDS][WAIT_WORST_OF_THREAD];
};

struct waiters {
	struct meter *meter;
	const struct cpu_history *histories;
	struct map by_tid; /* to a pointer */
	const struct track *tracks[OUTPUTS];
	uint64_t doubt_until_ns;
	bool suspects_hiding;
	uint64_t young_paid_until_ns;
	uint64_t worst[WAIT_KINDS][WAIT_WORST_OF_ALL];
	struct wait wait;
	struct buffer bytes;
};

static const struct track *track_of(struct waiters *w, enum waiter_output output)
{
	static const char *const parts[OUTPUTS] = {
		[TIMER_TOTAL_OUT] = WAIT_PART_TIMER_TOTAL,
		[PREEMPTED_OUT] = WAIT_PART_PREEMPTED,
		[LOST_OUT] = WAIT_PART_LOST,
		[TIMER_OUT] = WAIT_PART_TIMER,
		[WORST_OUT] = WAIT_PART_WORST,
		[UNMATCHED_BEGINS_OUT] = PART_UNMATCHED_BEGINS,
		[UNMATCHED_ENDS_OUT] = PART_UNMATCHED_ENDS,
		[DROPPED_OUT] = PART_DROPPED,
		[UNTIMED_OUT] = PART_UNTIMED,
	};
	const struct meter *m = w->meter;
	if (output == LATENCY_OUT)
		return group_track(groups_rest(m->groups), MAIN_PART);
	if (!w->tracks[output])
		w->tracks[output] = series_store_add_track(
			m->store,
			&(struct track){ .series = { .kind = output < WORST_OUT	   ? SERIES_TIMING
							     : output == WORST_OUT ? SERIES_LOG
										   : SERIES_AMOUNT,
						     .counter = m->counter->id,
						     .group = "",
						     .part = parts[output] },
					 .per_thread = m->counter->per_thread });
	return w->tracks[output];
}

static struct waiter *in_slot(const struct waiters *w, size_t index)
{
	const struct map_slot *slot = &w->by_tid.slots[index];
	return slot->used ? (struct waiter *)(uintptr_t)slot->value : NULL;
}

static struct waiter *find(const struct waiters *w, int32_t tid)
{
	const uint64_t *found = map_find(&w->by_tid, (uint32_t)tid);
	return found ? (struct waiter *)(uintptr_t)*found : NULL;
}

static void forget(struct waiters *w, int32_t tid)
{
	struct waiter *t = find(w, tid);
	if (!t)
		return;
	map_remove(&w->by_tid, (uint32_t)tid);
	free(t->saved);
	free(t);
}

static struct waiter *watch(struct waiters *w, uint64_t time_ns, int32_t tid)
{
	forget(w, tid);
	if (w->by_tid.count >= MAX_WAITERS) {
		series_store_report(w->meter->store, NOTICE_LIMIT, time_ns, 0,
				    "%s: threads beyond %d were not watched; name a process",
				    w->meter->counter->id, MAX_WAITERS);
		return NULL;
	}
	struct waiter *t = calloc(1, sizeof(*t));
	if (!t || !map_put(&w->by_tid, (uint32_t)tid, (uintptr_t)t)) {
		free(t);
		series_store_out_of_memory(w->meter->store);
		return NULL;
	}
	t->thread.tid = tid;
	return t;
}

/* NULL for a thread that is not watched. */
static struct waiter *watched(struct waiters *w, uint64_t time_ns, int32_t tid)
{
	struct waiter *t = find(w, tid);
	if (t)
		return t->awaits_exec ? NULL : t;
	return tid && !w->meter->config->scope.is_application ? watch(w, time_ns, tid) : NULL;
}

struct waiters *waiters_new(struct meter *m, const struct cpu_history *histories)
{
	struct waiters *w = calloc(1, sizeof(*w));
	if (!w)
		return NULL;
	w->meter = m;
	w->histories = histories;

	const struct engine_scope *scope = &m->config->scope;
	for (size_t i = 0; scope->is_application && i < scope->tid_count; i++) {
		struct waiter *t = watch(w, 0, scope->tids[i]);
		if (t)
			t->awaits_exec = scope->on_exec;
	}
	return w;
}

void waiters_free(struct waiters *w)
{
	if (!w)
		return;
	for (size_t i = 0; i < w->by_tid.capacity; i++) {
		struct waiter *t = in_slot(w, i);
		if (t)
			free(t->saved);
		free(t);
	}
	map_free(&w->by_tid);
	buffer_free(&w->bytes);
	free(w);
}

static bool is_waiting(const struct waiter *t)
{
	return t->state >= WAKING;
}

static struct leg *last_leg(struct waiter *t)
{
	return &t->legs[t->leg_count - 1];
}

static void count(struct waiters *w, const struct waiter *t, enum waiter_output output,
		  unsigned cpu, uint64_t time_ns)
{
	bins_add(bins_of_cpu(w->meter->bins, cpu), track_of(w, output), time_ns, t->thread.tid, 1);
}

static void charge_legs(const struct waiters *w, const struct waiter *t, uint64_t to_ns,
			struct wait *wait)
{
	static const struct holder migration = { .kind = HOLDER_MIGRATION };
	for (size_t i = 0; i < t->leg_count; i++) {
		const struct leg *leg = &t->legs[i];
		uint64_t end_ns = i + 1 < t->leg_count ? leg[1].from_ns : to_ns;
		if (leg->is_moving)
			wait_charge(wait, &migration, end_ns - leg->from_ns);
		else
			history_charge(&w->histories[leg->cpu], leg->from_ns, end_ns, wait);
	}
}

/* A record can come late, and no part of a wait may be negative. */
static uint64_t not_before_last_leg(struct waiter *t, uint64_t time_ns)
{
	return time_ns > last_leg(t)->from_ns ? time_ns : last_leg(t)->from_ns;
}

/* Explains what came before the first leg. */
static void begin_explaining(const struct waiters *w, const struct waiter *t, enum wait_kind kind,
			     struct wait *wait)
{
	if (t->saved) {
		*wait = t->saved[kind == WAIT_TIMER];
		return;
	}
	wait->length_ns = 0;
	wait->cause_count = wait->step_count = 0;
	if (kind == WAIT_TIMER && t->has_timer)
		history_charge(&w->histories[t->waker_cpu], t->timer.due_ns, t->since_ns, wait);
}

/* Explains the wait so far, which leaves it one leg. */
static bool save(struct waiters *w, struct waiter *t, uint64_t time_ns)
{
	struct wait *saved = t->saved ? t->saved : calloc(2, sizeof(*saved));
	if (!saved) {
		series_store_out_of_memory(w->meter->store);
		return false;
	}
	if (!t->saved)
		begin_explaining(w, t, WAIT_TIMER, &saved[WAIT_TIMER]);
	t->saved = saved;

	time_ns = not_before_last_leg(t, time_ns);
	charge_legs(w, t, time_ns, &saved[WAIT_WAKEUP]);
	if (t->has_timer)
		charge_legs(w, t, time_ns, &saved[WAIT_TIMER]);
	t->legs[0] = (struct leg){ .from_ns = time_ns, .cpu = last_leg(t)->cpu };
	t->leg_count = 1;
	return true;
}

static void send_wait(struct waiters *w, struct waiter *t, enum wait_kind kind, uint64_t time_ns,
		      bool is_unfinished)
{
	struct wait *wait = &w->wait;
	if (kind == WAIT_LOST) {
		*wait = (struct wait){ 0 };
		wait_charge(wait, &(struct holder){ 0 }, time_ns - t->since_ns);
	} else {
		begin_explaining(w, t, kind, wait);
		charge_legs(w, t, time_ns, wait);
	}
	wait->kind = kind;
	wait->is_unfinished = is_unfinished;
	wait->thread = t->thread;
	wait->waker = t->waker;
	wait->waker_cpu = t->waker_cpu;
	wait->first_cpu = t->first_cpu;
	wait->has_timer = t->has_timer;
	wait->timer_late_ns = t->has_timer ? t->since_ns - t->timer.due_ns : 0;
	wait->timer_slack_ns = t->has_timer ? t->timer.slack_ns : 0;

	buffer_clear(&w->bytes);
	wait_write(wait, &w->bytes);
	if (w->bytes.failed)
		series_store_out_of_memory(w->meter->store);
	else
		bins_add_hit(bins_of_cpu(w->meter->bins, last_leg(t)->cpu), track_of(w, WORST_OUT),
			     &(struct record){ .time_ns = time_ns,
					       .tid = t->thread.tid,
					       .data = w->bytes.data,
					       .length = (uint32_t)w->bytes.length });
}

/* `worst` rises. */
static void rank(uint64_t *worst, size_t count, uint64_t length_ns)
{
	if (length_ns <= worst[0])
		return;
	size_t i = 0;
	for (; i + 1 < count && worst[i + 1] < length_ns; i++)
		worst[i] = worst[i + 1];
	worst[i] = length_ns;
}

static bool can_afford(struct waiters *w, const struct waiter *t, uint64_t time_ns)
{
	if (t->waits > YOUNG_WAITS)
		return true;
	if (w->young_paid_until_ns < time_ns)
		w->young_paid_until_ns = time_ns;
	if (w->young_paid_until_ns >= time_ns + YOUNG_BURST_NS)
		return false;
	w->young_paid_until_ns += YOUNG_COST_NS;
	return true;
}

/* Whatever ends among the worst was among the worst so far, and those grow ever rarer. */
static void offer(struct waiters *w, struct waiter *t, enum wait_kind kind, uint64_t from_ns,
		  uint64_t time_ns, bool is_unfinished)
{
	uint64_t length_ns = time_ns - from_ns;
	if (length_ns <= w->worst[kind][0] &&
	    (length_ns <= t->worst[kind][0] || !can_afford(w, t, time_ns)))
		return;
	rank(w->worst[kind], WAIT_WORST_OF_ALL, length_ns);
	rank(t->worst[kind], WAIT_WORST_OF_THREAD, length_ns);
	send_wait(w, t, kind, time_ns, is_unfinished);
}

static void add_span(struct waiters *w, struct waiter *t, enum waiter_output output,
		     uint64_t time_ns, uint64_t length_ns)
{
	bins_add_span(bins_of_cpu(w->meter->bins, last_leg(t)->cpu), track_of(w, output), time_ns,
		      t->thread.tid, t->waker_cpu, length_ns);
}

static void measure(struct waiters *w, struct waiter *t, enum wait_kind kind, uint64_t from_ns,
		    uint64_t time_ns)
{
	add_span(w, t, (enum waiter_output)kind, time_ns, time_ns - from_ns);
	offer(w, t, kind, from_ns, time_ns, false);
}

static void end_wait(struct waiters *w, struct waiter *t, uint64_t time_ns)
{
	bool is_doubtful = t->since_ns < w->doubt_until_ns;
	time_ns = not_before_last_leg(t, time_ns);
	t->waits++;

	if (t->state == PREEMPTED && is_doubtful)
		count(w, t, DROPPED_OUT, last_leg(t)->cpu, time_ns);
	else if (t->state == PREEMPTED)
		measure(w, t, WAIT_PREEMPTED, t->since_ns, time_ns);
	else
		measure(w, t, is_doubtful ? WAIT_LOST : WAIT_WAKEUP, t->since_ns, time_ns);

	if (t->has_timer && !is_doubtful) {
		add_span(w, t, TIMER_OUT, time_ns, t->since_ns - t->timer.due_ns);
		measure(w, t, WAIT_TIMER, t->timer.due_ns, time_ns);
	}
}

static void set_state(struct waiter *t, enum waiter_state state, uint64_t time_ns, unsigned cpu)
{
	free(t->saved);
	t->saved = NULL;
	t->state = state;
	t->since_ns = time_ns;
	t->has_timer = false;
	t->first_cpu = cpu;
	t->legs[0] = (struct leg){ .from_ns = time_ns, .cpu = cpu };
	t->leg_count = 1;
}

/* The thread has run, but the beginning or the end of its wait was not seen. */
static void miss(struct waiters *w, struct waiter *t, uint64_t time_ns)
{
	count(w, t,
	      t->state == ASLEEP      ? UNMATCHED_ENDS_OUT
	      : t->state == PREEMPTED ? DROPPED_OUT
				      : UNMATCHED_BEGINS_OUT,
	      last_leg(t)->cpu, time_ns);
	if (w->suspects_hiding && t->since_ns >= w->doubt_until_ns)
		series_store_report(
			w->meter->store, NOTICE_HIDDEN, time_ns, 1,
			"%s: the kernel left out context switches without counting a loss, "
			"so some waits were not timed, and may have been the longest",
			w->meter->counter->id);
}

void waiters_fork(struct waiters *w, uint64_t time_ns, int32_t parent, int32_t tid)
{
	const struct engine_scope *scope = &w->meter->config->scope;
	forget(w, tid);
	if (scope->is_application && scope->inherit && watched(w, time_ns, parent))
		watch(w, time_ns, tid);
}

/* A thread that calls exec takes its process's id. */
void waiters_exec(struct waiters *w, uint64_t time_ns, int32_t old_tid, int32_t tid)
{
	struct waiter *t = find(w, old_tid);
	if (t)
		t->awaits_exec = false;
	if (t && old_tid != tid) {
		forget(w, old_tid);
		watch(w, time_ns, tid);
	}
}

void waiters_wake(struct waiters *w, uint64_t time_ns, const struct waking *waking)
{
	struct waiter *t = watched(w, time_ns, waking->thread.tid);
	if (!t || (t->state == ON_CPU && time_ns < t->since_ns))
		return;

	/* A thread can be preempted on its way to sleep, and be woken while it waits. */
	if (t->state == PREEMPTED)
		end_wait(w, t, time_ns);
	else if (is_waiting(t))
		miss(w, t, time_ns);

	set_state(t, waking->is_new ? WOKEN : WAKING, time_ns, waking->cpu);
	t->thread = waking->thread;
	t->waker = waking->waker;
	t->waker_cpu = waking->waker_cpu;
	t->has_timer = waking->timer && waking->timer->due_ns <= time_ns;
	if (t->has_timer)
		t->timer = *waking->timer;
	else if (waking->by_timer)
		count(w, t, UNTIMED_OUT, waking->cpu, time_ns);
}

static void move(struct waiters *w, struct waiter *t, uint64_t time_ns, unsigned cpu)
{
	if (cpu == last_leg(t)->cpu || (t->leg_count == MAX_LEGS && !save(w, t, time_ns)))
		return;
	/* Until it is on a queue, the thread waits for the choice of a CPU, not for its old one. */
	last_leg(t)->is_moving = t->state == WAKING;
	struct leg leg = { .from_ns = not_before_last_leg(t, time_ns), .cpu = cpu };
	t->legs[t->leg_count++] = leg;
}

void waiters_enqueue(struct waiters *w, uint64_t time_ns, int32_t tid, unsigned cpu)
{
	struct waiter *t = find(w, tid);
	if (!t || t->state != WAKING)
		return;
	if (w->histories[cpu].task.tid == tid) {
		/* It never left its CPU, so it did not wait. */
		free(t->saved);
		t->saved = NULL;
		t->legs[0] = (struct leg){ .from_ns = t->since_ns, .cpu = cpu };
		t->leg_count = 1;
		end_wait(w, t, t->since_ns);
		set_state(t, ON_CPU, time_ns, cpu);
		return;
	}
	move(w, t, time_ns, cpu);
	t->state = WOKEN;
}

void waiters_migrate(struct waiters *w, uint64_t time_ns, int32_t tid, unsigned cpu)
{
	struct waiter *t = find(w, tid);
	if (t && is_waiting(t))
		move(w, t, time_ns, cpu);
}

static void switch_out(struct waiters *w, struct waiter *t, uint64_t time_ns, unsigned cpu,
		       uint64_t state)
{
	/* The waker saw it go to sleep before this record was written. */
	if (t->state == WAKING)
		return;
	if (is_waiting(t) || t->state == ASLEEP)
		miss(w, t, time_ns);
	set_state(t, state & STATE_ASLEEP ? ASLEEP : PREEMPTED, time_ns, cpu);
}

static void switch_in(struct waiters *w, struct waiter *t, uint64_t time_ns, unsigned cpu)
{
	if (is_waiting(t)) {
		move(w, t, time_ns, cpu);
		end_wait(w, t, time_ns);
	} else if (t->state == ASLEEP) {
		miss(w, t, time_ns);
	}
	set_state(t, ON_CPU, time_ns, cpu);
}

void waiters_switch(struct waiters *w, uint64_t time_ns, unsigned cpu,
		    const struct holder *previous, uint64_t state, const struct holder *next)
{
	struct waiter *t = state & STATE_DEAD ? NULL : watched(w, time_ns, previous->tid);
	if (t)
		switch_out(w, t, time_ns, cpu, state);
	if (t && t->state == PREEMPTED) {
		t->thread = *previous;
		t->waker = *next;
		t->waker_cpu = cpu;
	}
	if (state & STATE_DEAD)
		forget(w, previous->tid);

	t = watched(w, time_ns, next->tid);
	if (t) {
		t->thread = *next;
		switch_in(w, t, time_ns, cpu);
	}
}

void waiters_doubt_until(struct waiters *w, uint64_t time_ns)
{
	w->doubt_until_ns = time_ns;
}

void waiters_suspect_hiding(struct waiters *w)
{
	w->suspects_hiding = true;
}

static bool needs_history(const struct waiter *t, unsigned cpu, uint64_t before_ns)
{
	for (size_t i = 0; is_waiting(t) && i < t->leg_count; i++)
		if (t->legs[i].cpu == cpu && t->legs[i].from_ns <= before_ns)
			return true;
	return false;
}

void waiters_save_history(struct waiters *w, uint64_t time_ns, unsigned cpu)
{
	uint64_t before_ns = history_halfway_ns(&w->histories[cpu]);
	size_t saved = 0;
	for (size_t i = 0; i < w->by_tid.capacity && saved < MAX_SAVED_ON_CPU; i++) {
		struct waiter *t = in_slot(w, i);
		if (t && t->since_ns >= w->doubt_until_ns && needs_history(t, cpu, before_ns))
			saved += save(w, t, time_ns);
	}
}

/* A thread that starves never ends its wait, and is the one that most needs to be shown. */
void waiters_finish(struct waiters *w, uint64_t time_ns)
{
	for (size_t i = 0; i < w->by_tid.capacity; i++) {
		struct waiter *t = in_slot(w, i);
		if (!t || !is_waiting(t))
			continue;
		if (t->state != PREEMPTED)
			count(w, t, UNMATCHED_BEGINS_OUT, last_leg(t)->cpu, time_ns);
		if (t->state != WAKING && t->since_ns >= w->doubt_until_ns)
			offer(w, t, t->state == PREEMPTED ? WAIT_PREEMPTED : WAIT_WAKEUP,
			      t->since_ns, not_before_last_leg(t, time_ns), true);
	}
}
