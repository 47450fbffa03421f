/* config.h: what the engine's user decides, for all meters and for each. */
#pragma once

#include "events/decode/value_names.h"
#include "events/series/threads.h"
#include "support/sink.h"

enum channel_form {
	CHANNEL_BINARY, /* ftrace pages or perf records */
	CHANNEL_STACKS, /* perf records with call chains */
	CHANNEL_TEXT,	/* the kernel's ftrace text */
	CHANNEL_MARKER, /* the same, of what programs write to trace_marker; has no events */
};

/* Whose events the channels give, unless they are of the whole machine. All zero is everybody's. */
struct engine_scope {
	bool is_application;
	const int32_t *tids; /* read while counters are added */
	size_t tid_count;
	bool inherit; /* their new threads and children too */
	bool on_exec; /* from their next exec() */
};

struct engine_config {
	struct formats *formats;
	unsigned cpu_count;
	uint64_t resolution_ns;
	bool bin_levels; /* keep only the least, greatest and last level of each bin */
	/* Unless 0: a submitted amount is about the time before the last multiple of this. */
	uint64_t reading_grid_ns;
	struct sink sink;
	/* Also gets the notices, unless its ops are NULL. */
	struct sink notice_sink;
	bool through_perf;	   /* binary channels will be collected by perf */
	bool machine_through_perf; /* so will those of the whole machine */
	struct engine_scope scope;
	bool preempt_rt; /* the kernel runs softirqs, and most handlers, in threads */
	/*
	 * Looks a kernel symbol up, for telling the IPIs of x86 apart; 0 if it is not known. May be
	 * NULL.
	 */
	uint64_t (*symbol_address)(void *context, const char *name);
	void *symbol_context;
	/* These two are NULL where the capture is not being made. */
	const struct thread_source *threads;
	const struct name_source *names;
};

#define ROUTE_MAX_VARIANTS 32

/* How a counter is to be evaluated. All zero is the daemon's default. */
struct engine_route {
	bool prefer_text;  /* use the regex even if there is a tracepoint */
	bool render_text;  /* match a regex against text rendered from binary records */
	bool all_lines;	   /* the regex sees every line; its event's format is not needed */
	bool own_channel;  /* share a channel with no other counter */
	const char *entry; /* for `function`: the tracepoints of its probes */
	const char *exit;  /* of a return probe */
	unsigned roles;	   /* on a user's function: all that its probes have, see probe_fields.h */
	const char *untimed_cause; /* a constant that says why returns may go unseen; or NULL */
	const char *watch; /* the tracepoint on a function's entries that are left out; or NULL */
	const char *left_out; /* says which those are, and how to count their calls */
	/* A static probe's tracepoints, `entry` among them. They differ in their fields' types. */
	const char *variants[ROUTE_MAX_VARIANTS];
	size_t variant_count;
};

/* The field in which a function's probes record the stack pointer, if they do. */
#define PROBE_STACK_FIELD "sp"
