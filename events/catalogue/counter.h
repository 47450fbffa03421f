/* counter.h: one entry of the catalogue, as read from events XML (docs/events-xml.md). */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum counter_source {
	COUNTER_SYSTEM,	 /* the daemon knows it by name: PMU, polled, derived by the host */
	COUNTER_TRACE,	 /* ftrace_ */
	COUNTER_FILE,	 /* filesystem_ */
	COUNTER_FORMULA, /* derived_ */
};

enum counter_class {
	COUNTER_DELTA,
	COUNTER_INCIDENT,
	COUNTER_ABSOLUTE,
	COUNTER_ACTIVITY,
};

/* `meter`: the ones written in C, which choose their own tracepoints and groups. */
#define NAMED_METERS(X)                                                        \
	X(HARDIRQ, hardirq) /* by handler; measure is count or time */         \
	X(IPI, ipi)	    /* by reason; measure is count, time or latency */ \
	X(WAKEUP, wakeup)   /* not grouped; measure is latency */

#define METER_NUMBER(NAME, name) METER_##NAME,
enum counter_meter {
	METER_FROM_ATTRIBUTES,
	NAMED_METERS(METER_NUMBER)
};

/* `measure`: for `function` and `meter`. An entry with `span_end` always measures time. */
enum counter_measure {
	MEASURE_COUNT,
	MEASURE_TIME,
	MEASURE_LATENCY,
};

/* `span_repeat`: what a second beginning does while the first is open. */
enum counter_repeat {
	REPEAT_NEST,  /* opens an inner span */
	REPEAT_FIRST, /* is ignored */
	REPEAT_LAST,  /* replaces the first, which counts as unmatched */
};

/* `log`: also send each record. */
enum counter_log {
	LOG_RECORDS_NO,
	LOG_RECORDS_FIELDS,
	LOG_RECORDS_STACKS,
};

#define COUNTER_DEFAULT_GROUPS 64
#define COUNTER_MAX_GROUPS 4096

/* The catalogue owns the strings. Tracepoints are spelt "group/event". */
struct counter {
	const char *id; /* the `counter` attribute */
	enum counter_source source;

	/* For display; "" when absent. */
	const char *category;
	const char *title;
	const char *name;
	const char *description;
	const char *units;
	const char *display;
	double multiplier;
	enum counter_class class;
	bool per_cpu;
	bool per_thread; /* `proc` */
	bool derived;

	/* Where the value comes from; NULL when absent. */
	const char *event;
	const char *pmu; /* an event in perf's syntax; see pmu_syntax.h */
	const char *path;
	bool difference;   /* the file holds a running total */
	uint64_t wraps_at; /* 0 when not given */
	const char *formula;
	const char *tracepoint;
	const char *arg;
	const char *regex;
	const char *enable;
	bool histogram; /* the distribution of the values goes with their samples */
	const char *filter;
	const char *group_by; /* a comma list of keys */
	unsigned max_groups;  /* 0 when not given */
	const char *span_end;
	const char *span_end_filter;
	const char *span_also; /* these two are lists; see span_events.h */
	const char *span_cancel;
	const char *span_match; /* a comma list of cpu, thread and field names; NULL means cpu */
	enum counter_repeat span_repeat;
	bool exclude_irqs;	/* a span's time is net of the hard interrupts inside it */
	bool in_flight;		/* the value is the number of open spans */
	const char *level_down; /* a comma list of tracepoints */
	const char *level_down_filter;
	const char *cpu_field;
	const char *initial_path;
	bool residency; /* the values are the times for which a level held; `class` is theirs */
	const char *residency_skip;
	const char *function; /* a kernel function, BINARY:NAME, or a static probe */
	bool return_probes;   /* time it by the kernel's return probes, which kill some programs */
	enum counter_meter meter;
	enum counter_measure measure;
	enum counter_log log;
	bool needs_hits; /* it has an attribute that sums are not known to serve */

	const char *file; /* for messages */
	unsigned line;
	bool builtin;
	const char *fault; /* why the entry is wrong whatever the kernel; NULL if it is not */
};

static inline bool counter_is_grouped(const struct counter *c)
{
	return c->group_by || (c->meter && c->meter != METER_WAKEUP) || c->residency;
}

/* Whether its level counts what has begun and not ended, from 0 at the capture's start. */
static inline bool counter_is_in_flight(const struct counter *c)
{
	return c->in_flight || c->level_down;
}

/* Whether its values are the lengths of spans. */
static inline bool counter_is_timed(const struct counter *c)
{
	return c->measure != MEASURE_COUNT && !c->in_flight;
}

/* Whether the engine knows the CPU of each value. */
static inline bool counter_has_cpus(const struct counter *c)
{
	return c->per_cpu ||
	       (c->source == COUNTER_TRACE && !counter_is_in_flight(c) && !c->residency);
}

/* Whether it says where its value comes from in only the attributes that Arm's gatord has. */
static inline bool counter_is_classic(const struct counter *c)
{
	return !c->group_by && !c->meter && !c->level_down && !c->cpu_field && !c->filter &&
	       !c->span_end && !c->function && c->log == LOG_RECORDS_NO;
}

/* The NAME of BINARY:NAME, or NULL for a kernel function. Both parts may hold colons. */
const char *counter_function_name(const char *function);

#define STATIC_PROBE_PREFIX "usdt:"

/* Whether it is usdt:BINARY:PROVIDER:NAME. usdt:NAME is a function of a program called usdt. */
bool counter_is_static_probe(const char *function);

/* Whether `function` is BINARY:NAME, or a static probe. */
static inline bool counter_probes_user_code(const struct counter *c)
{
	return c->function && counter_function_name(c->function);
}
