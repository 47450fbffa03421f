/*
 * waiters.h: the watched threads' waits for a CPU. Every wait goes into a distribution, and those
 * that may turn out to be among the worst are explained from the CPUs' histories, and sent.
 */
#pragma once

#include "events/meters/cpu_history.h"
#include "events/meters/deadlines.h"
#include "events/meters/meter.h"

struct waiters;

struct waking {
	struct holder thread;
	struct holder waker;
	unsigned waker_cpu;
	unsigned cpu;		      /* the thread's, which may yet change */
	bool is_new;		      /* a new thread, which is on its CPU's queue at once */
	bool by_timer;		      /* in a timer's function */
	const struct deadline *timer; /* NULL unless that timer's is known */
};

/* Borrows the meter, and one history for each CPU. NULL without memory. */
struct waiters *waiters_new(struct meter *m, const struct cpu_history *histories);
void waiters_free(struct waiters *w);

/* These come in order of time. */
void waiters_fork(struct waiters *w, uint64_t time_ns, int32_t parent, int32_t tid);
void waiters_exec(struct waiters *w, uint64_t time_ns, int32_t old_tid, int32_t tid);
void waiters_wake(struct waiters *w, uint64_t time_ns, const struct waking *waking);
void waiters_enqueue(struct waiters *w, uint64_t time_ns, int32_t tid, unsigned cpu);
void waiters_migrate(struct waiters *w, uint64_t time_ns, int32_t tid, unsigned cpu);

/* `state` is the kernel's prev_state. The CPU's history has the switch already. */
void waiters_switch(struct waiters *w, uint64_t time_ns, unsigned cpu,
		    const struct holder *previous, uint64_t state, const struct holder *next);

/* Records may be missing up to this time; UINT64_MAX while a gap lasts. */
void waiters_doubt_until(struct waiters *w, uint64_t time_ns);

/* A switch had no record, though none was lost. Waits that go untimed are reported from here on. */
void waiters_suspect_hiding(struct waiters *w);

/* Call it each time that this CPU's history has turned over by a quarter. */
void waiters_save_history(struct waiters *w, uint64_t time_ns, unsigned cpu);

void waiters_finish(struct waiters *w, uint64_t time_ns);
