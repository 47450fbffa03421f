/*
 * raw_replay.h: gives a raw sink an excerpt's records, as a capture that began with the range would
 * have. The excerpt is read twice: first for how things stood at that moment.
 */
#pragma once

#include "daemon/output/history/excerpt.h"
#include "daemon/output/history/record_guide.h"
#include "daemon/output/history/task_table.h"
#include "daemon/output/receiver.h"
#include "protocol/compact.h"

struct raw_replay {
	const struct receiver *to;
	const struct selection *selection;
	uint64_t origin_ns; /* these three are absolute */
	uint64_t from_ns;
	uint64_t to_ns;
	ARRAY(struct format) formats; /* with only their texts */
	bool has_events;
	bool has_begun;
	unsigned blocks; /* seen in the first reading */
	struct record_guide guide;
	struct task_table tasks;
	struct compact_reader compact;
	struct map bases; /* a perf id, to what its count was before the range */
	struct buffer copy;
	bool failed; /* memory ran out */
};

/* `to` is borrowed. Call raw_replay_free() afterwards. */
void raw_replay_init(struct raw_replay *r, const struct receiver *to,
		     const struct selection *selection, unsigned cpu_count,
		     const struct excerpt_range *range);
void raw_replay_free(struct raw_replay *r);

/* Any entry, in the first reading. It must stay in memory. This starts the raw sink. */
void raw_replay_learn(struct raw_replay *r, const struct tape_entry *entry);

/* Describes the events, CPUs and tasks. `running` is the history's FACT_RUNNING, or NULL. */
void raw_replay_begin(struct raw_replay *r, const char *running);

/* Any entry, in the second reading. */
void raw_replay_pass(struct raw_replay *r, const struct tape_entry *entry);
