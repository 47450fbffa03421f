/*
 * dispatcher.h: where the decoders of a stream put what they find. It numbers the series, keeps the
 * promises of stream.h, and calls the sinks. All zero to start.
 */
#pragma once

#include "events/formulas/formula.h"
#include "host/stream/definitions.h"
#include "host/stream/interval_buffer.h"
#include "host/stream/narrower.h"
#include "host/stream/stream.h"
#include "host/stream/trigger_marks.h"
#include "support/string_map.h"

#define NO_SERIES UINT32_MAX

struct dispatcher {
	struct stream_info info;
	struct definitions definitions;
	struct formula_set formulas;
	struct losses losses;
	struct trigger_marks triggers;
	struct tasks *tasks;
	struct formats *formats;
	struct arena arena; /* series, and the strings of info */

	/* What the stream's user asked for. */
	ARRAY(struct sink) sinks;
	struct sched_merge merge;
	struct narrowing narrowing;
	bool is_narrowed;
	struct narrower narrower;
	bool keep_symbols;
	uint64_t raw_resolution_ns;
	bool has_intervals;
	struct interval_buffer interval_buffer;

	ARRAY(struct stream_series *) series;
	struct string_map series_places; /* kind, counter, group and part -> id */
	struct map announced;		 /* the addresses of counters that the daemon evaluates */
	uint64_t newest_ns;
	uint64_t progress_ns;
	const char *abort_reason;
};

void dispatcher_free(struct dispatcher *o);
void dispatcher_set_interval_buffer(struct dispatcher *o,
				    const struct interval_buffer_config *config);

/* The id of a series, announced if it is new; wanted->id is not used. NO_SERIES past a limit. */
uint32_t dispatcher_series(struct dispatcher *o, const struct series *wanted, bool is_folded);

/* The same for the only series of a counter whose values come ready-made. */
uint32_t dispatcher_plain_series(struct dispatcher *o, const struct counter *counter);

/* Each takes NO_SERIES, and reports a value that cannot be right rather than pass it on. */
void dispatcher_sample(struct dispatcher *o, const struct sample *sample);

/* For the narrower: a sample that has been checked. */
void dispatcher_pass_sample(struct dispatcher *o, const struct sample *sample);

void dispatcher_fact(struct dispatcher *o, const char *name, const char *text);
void dispatcher_notice(struct dispatcher *o, const struct notice *notice);

/* A notice of the stream's own, at the newest time. */
void dispatcher_report(struct dispatcher *o, enum notice_kind kind, uint32_t cpu, uint64_t count,
		       const char *text);

/* The same for one thing that could not be decoded; `what` is a plural noun. */
void dispatcher_damage(struct dispatcher *o, const char *what);

void dispatcher_progress(struct dispatcher *o, uint64_t time_ns);

/* why_cut_short is NULL for an end in good order. */
void dispatcher_finish(struct dispatcher *o, const char *why_cut_short);

/* The first reason stays. */
void dispatcher_abort(struct dispatcher *o, const char *why);
void dispatcher_out_of_memory(struct dispatcher *o);

static inline void dispatcher_saw_time(struct dispatcher *o, uint64_t time_ns)
{
	if (time_ns > o->newest_ns)
		o->newest_ns = time_ns;
}

/* From the target's CLOCK_MONOTONIC_RAW to the capture's time. */
static inline uint64_t dispatcher_since_origin(const struct dispatcher *o, uint64_t absolute_ns)
{
	uint64_t origin_ns = o->info.origin_monotonic_raw_ns;
	return absolute_ns > origin_ns ? absolute_ns - origin_ns : 0;
}

/* A sink whose series ids are its own, as an engine's and the extension's are. */
struct series_map {
	struct dispatcher *dispatcher;
	ARRAY(uint32_t) ids; /* its id -> the dispatcher's; free(ids.items) releases it */
};

/* For a struct sink_ops whose context starts with a struct series_map. */
void series_map_series(void *context, const struct series *series);
void series_map_sample(void *context, const struct sample *sample);
void series_map_timing(void *context, const struct timing *timing);
void series_map_values(void *context, const struct values *values);
void series_map_hit(void *context, const struct hit *hit);
void series_map_notice(void *context, const struct notice *notice);
uint32_t series_map_id(const struct series_map *in, uint32_t own_id);
