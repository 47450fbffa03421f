/*
 * raw_history.h: the history's raw sink. Records go on the tape of the detailed tier. What the
 * dropped blocks said of CPUs and tasks is kept here, so that any range can begin with it.
 */
#pragma once

#include <pthread.h>

#include "daemon/output/history/record_guide.h"
#include "daemon/output/history/task_table.h"

struct raw_lane;

/* Set the first four members, and zero the rest. Call its functions with the lock held. */
struct raw_history {
	const struct selection *selection;
	unsigned cpu_count;
	pthread_mutex_t *lock; /* the sink takes it when it must */
	struct buffer *tape;

	uint64_t origin_ns;
	struct buffer set_up; /* a tape */
	struct raw_lane *lanes;
	struct record_guide newest;
	struct record_guide oldest; /* only the CPUs */
	struct task_table tasks;    /* as the oldest block begins */
	struct task_table *census; /* a later reading of /proc, until that is the oldest; or NULL */
	struct task_table first_census;
	size_t census_bytes; /* the size of the last one when it was new */
	bool has_tasks;
	bool has_maps;
	bool awaits_tasks; /* no block may be dropped yet */
	bool failed;	   /* memory ran out; the owner may reset it */
};

/* Call raw_history_free() either way. */
bool raw_history_start(struct raw_history *r);
void raw_history_free(struct raw_history *r);

struct raw_sink raw_history_sink(struct raw_history *r);

/* Between rounds: the tape is that of a new block. */
void raw_history_begin_block(struct raw_history *r);

/* The oldest block is to be dropped. The next was opened at end_ns, since the origin. */
void raw_history_outlive(struct raw_history *r, struct cursor block, uint64_t end_ns);

/* Whether the table of tasks has grown so much that it may hold what is long gone. */
bool raw_history_is_bloated(const struct raw_history *r);

/* Takes over a table on the heap, while there is no census. */
void raw_history_add_census(struct raw_history *r, struct task_table *census);

size_t raw_history_bytes(const struct raw_history *r);

/* Adds the set-up, and the CPUs as the oldest block begins. */
void raw_history_write(const struct raw_history *r, struct buffer *tape);

/* The best table for a range from this time. It is constant for as long as no block is dropped. */
const struct task_table *raw_history_tasks(const struct raw_history *r, uint64_t from_ns);
