/* raw_perf.h: forwarded perf records, as counter values, task records and context switches. */
#pragma once

#include "host/stream/evaluator.h"
#include "protocol/attrs.h"

/* Set `dispatcher`, and leave the rest zero. */
struct raw_perf {
	struct dispatcher *dispatcher;
	struct evaluator evaluator;
	ARRAY(struct raw_event) events;
	struct map by_key;	/* key -> index in events */
	struct map by_id;	/* perf's id -> index in events */
	struct map last_counts; /* perf's id, and thread if inherited -> count */
	size_t prepared;	/* events whose use has been decided */
	bool feeds_counters;
	bool has_foreign_ids;
	struct buffer words;
};

void raw_perf_free(struct raw_perf *p);

void raw_perf_add_attr(struct raw_perf *p, const struct attrs_message *message);
void raw_perf_add_keys(struct raw_perf *p, struct attrs_message *message);

/* Whether the capture describes a perf event for the key. */
bool raw_perf_has_key(const struct raw_perf *p, uint32_t key);

struct sample_source raw_perf_sample_source(const struct raw_perf *p, uint32_t source);

/* One Perf data frame. The origin must be known. */
void raw_perf_read(struct raw_perf *p, struct cursor *frame);
