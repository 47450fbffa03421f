/*
 * raw_sink.h: the part of a capture that sources pass on unevaluated, beside the engine's values.
 *
 * Times are the capture's clock. Pointers are borrowed for the call, and no call waits for a
 * destination. Calls for different CPUs, for different streams and for tasks may overlap. A false
 * result means that what was given is lost, which the caller reports.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/config/selection.h"
#include "daemon/system/process/tasks.h"
#include "events/decode/format.h"
#include "protocol/switches.h"

/* What the other clocks read at a capture's origin. */
struct raw_clocks {
	uint64_t realtime_ns;
	uint64_t boottime_ns;
	uint64_t monotonic_ns;
};

struct raw_start {
	uint64_t origin_ns;
	bool system_wide;
	bool reads_tracepoints;		 /* perf may give their fields */
	const struct raw_clocks *clocks; /* NULL to work them out from the present ones */
};

struct raw_perf_event {
	const struct perf_event_attr *attr;
	uint32_t key; /* 0 if it is only counted */
	bool joins_group;
};

/* The events that share each CPU's ring. The first gives the records of tasks. */
struct raw_perf_events {
	const struct raw_perf_event *events;
	size_t count;
	const struct format *const *formats;
	size_t format_count;
};

/* Which event a record with this id is from. */
struct raw_perf_id {
	uint64_t id;
	uint32_t key;
};

struct raw_cpu {
	unsigned cpu;
	bool online;
	uint64_t time_ns;
	const struct raw_perf_id *ids; /* of one that is online */
	size_t id_count;
	const struct switch_group *group; /* if its switches will come through cpu_switch */
};

/* What ftrace's pages are decoded with. Either header may be NULL. */
struct raw_page_formats {
	const char *header_page;
	const char *header_event;
	const char *formats; /* one after another, each with its NUL */
	size_t length;
};

/* Streams of ftrace data have their CPU's number; those of annotations count up from here. */
#define ANNOTATION_FIRST_STREAM 65536

struct raw_sink_ops {
	/* Before the start: the counter's values are to be read from perf's records. */
	void (*carry)(void *context, const struct selected *selected);
	/* Before the start, and slow: records will need the kernel's build ids, or symbols too. */
	void (*name_kernel)(void *context, bool with_symbols);
	bool (*page_formats)(void *context, const struct raw_page_formats *formats);

	bool (*start)(void *context, const struct raw_start *start);
	bool (*perf_events)(void *context, const struct raw_perf_events *events);
	/* Each CPU that is online at the start, and then each change. */
	bool (*cpu)(void *context, const struct raw_cpu *cpu);
	/* Each thread that exists at the start, and then NULL. */
	bool (*task)(void *context, const struct proc_task *task);

	void (*perf_record)(void *context, unsigned cpu, const uint64_t *words, size_t count);
	/* One that perf did not record, in its place among perf's records. */
	void (*cpu_switch)(void *context, unsigned cpu, const struct cpu_switch *change);
	/* Ends a pass over the CPU's ring. Returns how many of its records found no room. */
	uint64_t (*perf_pass_end)(void *context, unsigned cpu);
	/*
	 * Once a round for each CPU: some CPU's records up to time_ns have all been given. Returns
	 * how many names of threads were lost since the last call.
	 */
	uint64_t (*perf_progress)(void *context, uint64_t time_ns);

	/* A stream of annotations needs no beginning: its first bytes say what it is. */
	bool (*ftrace_begin)(void *context, int32_t stream, bool as_text);
	/* Whole pages, lines or annotations, which are kept or dropped together. */
	bool (*stream_data)(void *context, int32_t stream, const void *bytes, size_t length);
	void (*stream_end)(void *context, int32_t stream);
};

struct raw_sink {
	const struct raw_sink_ops *ops;
	void *context;
	bool names_only; /* it takes nothing from perf's records but the names of threads */
};

#define raw_call(sink, member, ...) (sink)->ops->member((sink)->context, __VA_ARGS__)
