/*
 * sink.h: what a capture consists of, once evaluated. Meters write to a sink; the wire encoders,
 * reports, exports and the metrics server are sinks.
 *
 * Times are nanoseconds since the capture's origin. Pointers are borrowed for the call. One thread
 * at a time calls a sink. The engine emits samples, timings, values and hits in time order.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/distribution.h"
#include "support/notice.h"

#define NO_CPU UINT32_MAX

/* The counter that every capture has, and the group that takes what has no group of its own. */
#define LOST_EVENTS_COUNTER "Capture_lost_events"
#define OTHER_GROUP "other"

enum series_kind {
	SERIES_AMOUNT, /* samples add up: the classes incident and delta */
	SERIES_LEVEL,  /* a sample replaces the one before: the class absolute */
	SERIES_TIMING, /* timings only */
	SERIES_LOG,    /* hits only */
};

/* The parts of a counter beside its main one, "". All but PART_LOG are amounts. */
#define PART_LOG "log"
#define PART_UNMATCHED_BEGINS "unmatched_begins" /* never ended, or still open at the stop */
#define PART_UNMATCHED_ENDS "unmatched_ends"
#define PART_DROPPED "dropped"	 /* open spans given up, as a notice tells */
#define PART_UNTIMED "untimed"	 /* of the unmatched begins, calls that may have returned unseen */
#define PART_SENT "sent"	 /* IPIs, on the sender's CPU, one for each target */
#define PART_RECEIVED "received" /* this and the next four: on the target's CPU */
#define PART_COALESCED "coalesced"
#define PART_UNMATCHED "unmatched"
#define PART_PENDING "pending"
#define PART_WAKEUPS "wakeups"
#define PART_NOT_NEEDED "not_needed" /* wake-ups of a polling CPU, which took no IPI */
#define PART_TO_PREFIX "to:"	     /* "to:3" is IPIs sent to CPU 3, on the sender's CPU */

/* Announced once, before its first use; that may be mid-capture. Ids count up from 0. */
struct series {
	uint32_t id;
	enum series_kind kind;
	bool is_unsigned; /* values are uint64_t, carried in int64_t */
	const char *counter;
	const char *group; /* "" when the counter is not grouped */
	const char *part;
	const char *group_name; /* the group with its values named; NULL if none has a name */
};

struct sample {
	uint64_t time_ns;
	uint32_t series;
	uint32_t cpu;
	int32_t tid; /* 0 for none */
	int64_t value;
};

/* The spans that ended in one bin. At resolution 0 it is one span, stamped at its end. */
struct timing {
	uint64_t time_ns;
	uint32_t series;
	uint32_t cpu;	   /* where they ended */
	uint32_t from_cpu; /* resolution 0: where it began, or the IPI's sender; else NO_CPU */
	int32_t tid;	   /* resolution 0, or a per-thread counter: who began them; else 0 */
	const struct distribution *durations;
};

/* For a counter with `histogram`: the values behind its samples of one bin, under their series. */
struct values {
	uint64_t time_ns;
	uint32_t series;
	uint32_t cpu;
	int32_t tid; /* as in the samples */
	const struct distribution *distribution;
};

/* One record of a counter that has the `log` attribute. */
struct hit {
	uint64_t time_ns;
	uint32_t series;
	uint32_t cpu;
	int32_t pid; /* 0 when the collector does not know it */
	int32_t tid;
	const uint8_t *data; /* the kernel's record; FACT_FORMAT describes it */
	size_t length;
	const uint64_t *stack; /* innermost first, with perf's PERF_CONTEXT_* markers */
	size_t depth;
};

/* Facts are named texts about a capture. Each comes before the data that needs it. */
#define FACT_DEFINITIONS "definitions" /* events XML of the selected counters, complete */
#define FACT_FORMAT "format"	       /* "group\n", then a format file; one per logged event */
#define FACT_STRINGS "printk_formats"
#define FACT_RESOLUTION "resolution_ns"
#define FACT_TIMER_HZ "timer_hz" /* the machine's cycle or system timer, where known */
#define FACT_COLLECTOR "collector"
#define FACT_COMMAND "command" /* the recorded one, as a shell would take it */
#define FACT_COMMAND_STATUS "command_status"
#define FACT_SIGNALLED "signalled" /* the daemon was told to stop, and not by its host */
#define FACT_RUNNING "running"	   /* "CPU TID PRIORITY\n" for each thread that was ready to run */
#define FACT_VALUE_NAME "value_name" /* what the target calls a value in a logged record */

/* Any member may be NULL. */
struct sink_ops {
	void (*fact)(void *context, const char *name, const char *text);
	void (*series)(void *context, const struct series *series);
	void (*sample)(void *context, const struct sample *sample);
	void (*timing)(void *context, const struct timing *timing);
	void (*values)(void *context, const struct values *values);
	void (*hit)(void *context, const struct hit *hit);
	void (*notice)(void *context, const struct notice *notice);
	/* Everything before time_ns has been emitted. The first call means: all sources are on. */
	void (*progress)(void *context, uint64_t time_ns);
	/* The capture ended in good order at time_ns. Not called for one that was cut short. */
	void (*end)(void *context, uint64_t time_ns);
};

struct sink {
	const struct sink_ops *ops;
	void *context;
};

#define sink_call(sink, member, ...)                                       \
	do {                                                               \
		if ((sink)->ops->member)                                   \
			(sink)->ops->member((sink)->context, __VA_ARGS__); \
	} while (0)
