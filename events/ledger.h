/*
 * ledger.h: what the CPUs of one engine share: its series, and the notices and outside values that
 * wait for the next flush. Any thread may add to it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/sink.h"

/* A series, with what the bins need to know about it. Constant, and owned by the ledger. */
struct track {
	struct series series;
	bool per_thread;
	bool stamp_at_end; /* the class delta */
};

struct ledger;

struct ledger *ledger_new(void);
void ledger_free(struct ledger *l);

/* Copies the track and its group and part names, and gives it the next id. NULL without memory. */
const struct track *ledger_add_track(struct ledger *l, const struct track *track);

/* Notices of one kind, CPU and text are merged while they wait. */
void ledger_add_notice(struct ledger *l, const struct notice *notice);

/* sample->series is a track's id. */
void ledger_add_sample(struct ledger *l, const struct sample *sample);

/* The rest are for the flushing thread, while no meter runs. */
size_t ledger_track_count(const struct ledger *l);

/* Forgets all but the first `count` tracks, none of the others having been announced or used. */
void ledger_drop_tracks(struct ledger *l, size_t count);

const struct track *ledger_track(const struct ledger *l, uint32_t id);
void ledger_take_samples(struct ledger *l, void (*visit)(void *argument, const struct sample *s),
			 void *argument);
void ledger_emit_series(struct ledger *l, const struct sink *sink);
void ledger_take_notices(struct ledger *l, void (*visit)(void *argument, const struct notice *n),
			 void *argument);

/* Records that memory ran out and something went uncounted. */
void ledger_out_of_memory(struct ledger *l);
