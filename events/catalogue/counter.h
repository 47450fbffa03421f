/* counter.h: one entry of the catalogue, as read from events XML (docs/events-xml.md). */
#pragma once

#include <stdbool.h>
#include <string.h>

enum counter_source {
	COUNTER_SYSTEM, /* the daemon knows it by name: PMU, polled, derived by the host */
	COUNTER_TRACE,	/* ftrace_ */
	COUNTER_FILE,	/* filesystem_ */
};

enum counter_class {
	COUNTER_DELTA,
	COUNTER_INCIDENT,
	COUNTER_ABSOLUTE,
	COUNTER_ACTIVITY,
};

/* `meter`: the ones written in C, which choose their own tracepoints. */
enum counter_meter {
	METER_FROM_ATTRIBUTES,
	METER_HARDIRQ, /* grouped by handler; measure is count or time */
	METER_IPI,     /* grouped by reason; measure is count, time or latency */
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
	const char *path;
	const char *tracepoint;
	const char *arg;
	const char *regex;
	const char *enable;
	const char *filter;
	const char *group_by;
	unsigned max_groups; /* 0 when not given */
	const char *span_end;
	const char *span_end_filter;
	const char *span_match; /* a comma list of cpu, thread and field names; NULL means cpu */
	enum counter_repeat span_repeat;
	bool exclude_irqs;    /* a span's time is net of the hard interrupts inside it */
	const char *function; /* a kernel function, or BINARY:SYMBOL */
	enum counter_meter meter;
	enum counter_measure measure;
	enum counter_log log;

	const char *file; /* for messages */
	unsigned line;
	bool builtin;
	const char *fault; /* why the entry is wrong whatever the kernel; NULL if it is not */
};

static inline bool counter_is_grouped(const struct counter *c)
{
	return c->group_by || c->meter != METER_FROM_ATTRIBUTES;
}

/* Whether it says where its value comes from in only the attributes that Arm's gatord has. */
static inline bool counter_is_classic(const struct counter *c)
{
	return !counter_is_grouped(c) && !c->filter && !c->span_end && !c->function &&
	       c->log == LOG_RECORDS_NO;
}

/* Whether `function` is BINARY:SYMBOL. */
static inline bool counter_probes_user_code(const struct counter *c)
{
	return c->function && strchr(c->function, ':');
}
