/*
 * series_store.h: what the CPUs of one engine share: its series, and the notices and outside values
 * that wait for the next flush. Any thread may add to it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/error.h"
#include "support/sink.h"

/* A series, with what the bins need to know about it. Constant, and owned by the series store. */
struct track {
	struct series series;
	bool per_thread;
	bool stamp_at_end; /* the class delta */
	bool histogram;	   /* its samples come with their values */
};

struct series_store;

struct series_store *series_store_new(void);
void series_store_free(struct series_store *l);

/* Copies the track and its series' texts, and gives it the next id. NULL without memory. */
const struct track *series_store_add_track(struct series_store *l, const struct track *track);

/* Notices of one kind, CPU and text are merged while they wait. */
void series_store_add_notice(struct series_store *l, const struct notice *notice);

/* The same for a notice of one instant and no CPU, whose text is to be formatted. */
void series_store_report(struct series_store *l, enum notice_kind kind, uint64_t time_ns,
			 uint64_t count, const char *format, ...) PRINTF_LIKE(5, 6);

/* For a meter: a FACT_VALUE_NAME, which goes out with the new series. */
void series_store_add_name(struct series_store *l, const char *fact);

/* sample->series is a track's id. */
void series_store_add_sample(struct series_store *l, const struct sample *sample);

/* The rest are for the flushing thread, while no meter runs. */
size_t series_store_track_count(const struct series_store *l);

/* Forgets all but the first `count` tracks, none of the others having been announced or used. */
void series_store_drop_tracks(struct series_store *l, size_t count);

const struct track *series_store_track(const struct series_store *l, uint32_t id);
void series_store_take_samples(struct series_store *l,
			       void (*visit)(void *argument, const struct sample *s),
			       void *argument);
void series_store_emit_series(struct series_store *l, const struct sink *sink);
void series_store_take_notices(struct series_store *l,
			       void (*visit)(void *argument, const struct notice *n),
			       void *argument);

/* Records that memory ran out and something went uncounted. */
void series_store_out_of_memory(struct series_store *l);
