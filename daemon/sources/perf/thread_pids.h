/*
 * thread_pids.h: which process a thread belongs to, for records that do not say. It learns from the
 * births and exits in every CPU's perf ring, ahead of the rings' owners, and else asks /proc. Any
 * thread may call it.
 */
#pragma once

#include "daemon/sources/perf/set.h"

struct thread_pids;

/* Before the set starts. The first request's records name the tasks. */
int thread_pids_open(struct thread_pids **out, struct perf_set *set, unsigned cpu_count,
		     struct error *err);
void thread_pids_close(struct thread_pids *t);

/* Call it after perf_ring_begin() for the CPU, and before the ring is released. */
void thread_pids_catch_up(struct thread_pids *t, unsigned cpu);

/* -1, as from perf, for a thread that is gone without a trace. cpu is that of the caller's pass. */
int32_t thread_pids_find(struct thread_pids *t, unsigned cpu, int32_t tid);
