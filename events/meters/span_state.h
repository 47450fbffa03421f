/* span_state.h: what span_open.c sets up from a counter's attributes, and span.c pairs hits by. */
#pragma once

#include "events/catalogue/span_match.h"
#include "events/meters/open_spans.h"
#include "events/meters/span.h"

/* The last of a subscription's fields is a probe's stack pointer; the others are matched. */
#define MAX_MATCH_FIELDS SPAN_MATCH_MAX_FIELDS
#define STACK_FIELD MAX_MATCH_FIELDS
_Static_assert(STACK_FIELD < SUBSCRIPTION_MAX_FIELDS, "no room for the stack pointer");

struct span_cpu {
	struct open_spans open;
	unsigned irq_depth;
	uint64_t irq_since_ns;
	uint64_t irq_total_ns;

	/* For preemptible spans. Times are net of interrupts. */
	struct map ran_ns; /* for each thread that began one: how long it has run since then */
	uint64_t switch_ns;
	int32_t switched_out;
};

struct span_state {
	bool by_cpu;
	bool by_thread;
	unsigned thread_fields; /* a bit for each matched field that holds a thread's id */
	bool excludes_preemption;
	enum counter_repeat repeat;
	atomic_size_t entries;	/* in all the tables, free ones too */
	struct span_cpu cpus[]; /* the first holds all spans, unless by_cpu */
};

subscription_function span_cancel_hit;

/* Makes the spans' times net of hard interrupts and, if they are preemptible, of other threads. */
int span_exclude_interrupts(struct meter *m, bool preemptible, struct error *err);
