/*
 * outlet.h: where the decoders of a stream put what they find. It numbers the series, keeps the
 * promises of stream.h, and calls the sinks. All zero to start.
 */
#pragma once

#include "host/stream/definitions.h"
#include "host/stream/gate.h"
#include "host/stream/stream.h"

#define NO_SERIES UINT32_MAX

struct outlet {
	struct stream_info info;
	struct definitions definitions;
	struct losses losses;
	struct tasks *tasks;
	struct formats *formats;
	struct arena arena; /* series, and the strings of info */

	/* What the stream's user asked for. */
	ARRAY(struct sink) sinks;
	void (*on_switch)(void *context, const struct task_switch *change);
	void *switch_context;
	bool keep_symbols;
	uint64_t raw_resolution_ns;
	bool is_gated;
	struct gate gate;

	ARRAY(struct stream_series *) series;
	struct map series_places; /* hash of counter, group and part -> id */
	struct map announced;	  /* the addresses of counters that the daemon evaluates */
	uint64_t newest_ns;
	uint64_t progress_ns;
	const char *abort_reason;
};

void outlet_free(struct outlet *o);
void outlet_set_gate(struct outlet *o, const struct gate_config *config);

/* The id of a series, announced if it is new; wanted->id is not used. NO_SERIES past a limit. */
uint32_t outlet_series(struct outlet *o, const struct series *wanted, bool is_folded);

/* The same for the only series of a counter whose values come ready-made. */
uint32_t outlet_plain_series(struct outlet *o, const struct counter *counter);

/* Each takes NO_SERIES, and reports a value that cannot be right rather than pass it on. */
void outlet_sample(struct outlet *o, const struct sample *sample);
void outlet_timing(struct outlet *o, const struct timing *timing);
void outlet_hit(struct outlet *o, const struct hit *hit);

void outlet_fact(struct outlet *o, const char *name, const char *text);
void outlet_notice(struct outlet *o, const struct notice *notice);

/* A notice of the stream's own, at the newest time. */
void outlet_report(struct outlet *o, enum notice_kind kind, uint32_t cpu, uint64_t count,
		   const char *text);

/* The same for one thing that could not be decoded; `what` is a plural noun. */
void outlet_damage(struct outlet *o, const char *what);

void outlet_progress(struct outlet *o, uint64_t time_ns);

/* why_cut_short is NULL for an end in good order. */
void outlet_finish(struct outlet *o, const char *why_cut_short);

/* The first reason stays. */
void outlet_abort(struct outlet *o, const char *why);
void outlet_out_of_memory(struct outlet *o);

static inline void outlet_saw_time(struct outlet *o, uint64_t time_ns)
{
	if (time_ns > o->newest_ns)
		o->newest_ns = time_ns;
}

/* From the target's CLOCK_MONOTONIC_RAW to the capture's time. */
static inline uint64_t outlet_since_origin(const struct outlet *o, uint64_t absolute_ns)
{
	uint64_t origin_ns = o->info.origin_monotonic_raw_ns;
	return absolute_ns > origin_ns ? absolute_ns - origin_ns : 0;
}

/* A sink whose series ids are its own, as an engine's and the extension's are. */
struct inlet {
	struct outlet *outlet;
	ARRAY(uint32_t) ids; /* its id -> the outlet's; free(ids.items) releases it */
};

/* For a struct sink_ops whose context starts with a struct inlet. */
void inlet_series(void *context, const struct series *series);
void inlet_sample(void *context, const struct sample *sample);
void inlet_timing(void *context, const struct timing *timing);
void inlet_hit(void *context, const struct hit *hit);
void inlet_notice(void *context, const struct notice *notice);
uint32_t inlet_id(const struct inlet *in, uint32_t own_id);
