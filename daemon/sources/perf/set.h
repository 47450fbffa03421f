/*
 * set.h: some perf events, opened on every CPU for a scope, and the ring that they share on each.
 * Calls that take a CPU may run for different CPUs at once.
 */
#pragma once

#include "daemon/sources/perf/ring.h"
#include "daemon/sources/source.h"

struct perf_request {
	struct perf_event_attr attr;	   /* the set decides `disabled` and `enable_on_exec` */
	const char *name;		   /* for messages */
	const char *filter;		   /* a tracepoint's; or NULL */
	const bool *cpus;		   /* where it is opened; NULL for everywhere */
	const struct perf_request *leader; /* an earlier request whose group it joins; or NULL */
	bool optional;			   /* failing to open it is only a notice */
	bool counted;			   /* perf_set_read() is to read it */
	bool stand_in; /* an idle event is opened in its place, and writes its other records */
};

/* All borrowed until perf_set_close(). */
struct perf_set_config {
	const struct source_env *env;
	const struct scope *scope;
	const struct perf_request *requests;
	size_t request_count;
	size_t ring_bytes;     /* the most that a CPU gets; 0 if nothing writes records */
	const char *what;      /* for notices, such as "scheduler data" */
	enum notice_harm harm; /* of missing some of it */
	bool has_probes;       /* which cannot be removed until perf has let them go */
};

/* One request, opened for one thread or for a whole CPU. */
struct perf_descriptor {
	int fd;
	size_t request;
	uint64_t id;
	struct perf_value last; /* as last read */
	uint64_t enabled_ns;
	bool fresh;
};

struct perf_set;

/* Opens everything switched off. */
int perf_set_open(struct perf_set **out, const struct perf_set_config *config, struct error *err);

/* Many tracepoints are left to a process of their own, which ends when the kernel has done. */
void perf_set_close(struct perf_set *set);

void perf_set_start(struct perf_set *set);
void perf_set_stop(struct perf_set *set);

/* Whether another tool's BPF program decides which hits of one of its tracepoints perf sees. */
bool perf_set_is_intercepted(const struct perf_set *set);

/* Call it with each drain. Reports such a program, whenever it came. */
void perf_set_watch(struct perf_set *set, unsigned cpu);

/*
 * Closes or reopens the CPU's events where hotplug calls for it, and reports the gap. The CPU keeps
 * its ring, and counts carry on.
 */
void perf_set_cpu_changed(struct perf_set *set, unsigned cpu, bool online, uint64_t time_ns);

/* NULL if the CPU has none. */
struct perf_ring *perf_set_ring(struct perf_set *set, unsigned cpu);

/* A descriptor that polls as the ring does, or -1. It can change when the CPU does. */
int perf_set_wake_fd(struct perf_set *set, unsigned cpu);

/* What is open on the CPU now. */
const struct perf_descriptor *perf_set_descriptors(const struct perf_set *set, unsigned cpu,
						   size_t *count);

/* The request behind an id in one of the CPU's records, or NULL. */
const struct perf_request *perf_set_find(const struct perf_set *set, unsigned cpu, uint64_t id);

/* Takes note of a record that is not a sample. Returns how many records it says were lost. */
uint64_t perf_set_account(struct perf_set *set, unsigned cpu, const uint64_t *words, size_t count);

/* Ends a pass over the CPU's ring: releases it, and reports any throttling. */
void perf_set_end_pass(struct perf_set *set, unsigned cpu);

/* After the last pass: how many records were lost without a later record to say so. */
uint64_t perf_set_final_loss(struct perf_set *set, unsigned cpu);

/*
 * The same after any pass that emptied the ring; perf_set_account() will not count them again.
 * Before Linux 6.0 it may instead return false: the next pass will then find the loss.
 */
bool perf_set_early_loss(struct perf_set *set, unsigned cpu, uint64_t *lost);

/* After the last read: reports the events of threads for which the PMU had no counter free. */
void perf_set_report_evicted(struct perf_set *set);

/* Reads the CPU's counted events. Returns the totals since the start, one for each request. */
const uint64_t *perf_set_read(struct perf_set *set, unsigned cpu);
