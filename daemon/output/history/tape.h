/*
 * tape.h: the form of all that the history keeps, and of an excerpt: a row of entries, each aligned
 * for any of the structs below. It passes only between processes of one gatord, so it is no format.
 */
#pragma once

#include "protocol/pack.h"

enum tape_kind {
	TAPE_RANGE,	  /* struct excerpt_range; an excerpt's first entry */
	TAPE_DESCRIPTION, /* an extension frame of facts and series */
	TAPE_NOTICE,	  /* struct kept_notice, and its text */
	TAPE_LEVELS,	  /* an extension frame of the levels that hold as a block begins */
	TAPE_VALUES,	  /* an extension frame of values and progress */
	TAPE_NO_THREADS,  /* uint64_t: the start of a coarse bin that has lost its threads */
	TAPE_NO_HITS,	  /* the same for one that has lost logged records */
	TAPE_DETAIL,	  /* in an excerpt: the coarse blocks end here */

	/* What the raw sink was given. */
	TAPE_CARRY,	  /* size_t: an index in the selection */
	TAPE_NAME_KERNEL, /* bool */
	TAPE_START,	  /* struct raw_start */
	TAPE_EVENT,	  /* struct kept_event */
	TAPE_FORMAT,	  /* text */
	TAPE_CPU,	  /* struct kept_cpu, and its ids */
	TAPE_RUNNING,	  /* a struct kept_runner for each CPU, as a block begins */
	TAPE_TASK,	  /* struct kept_change, and its text or record */
	TAPE_RECORDS,	  /* a Compact perf frame, which builds on the earlier ones of its block */
};

struct tape_entry {
	enum tape_kind kind;
	const void *bytes;
	size_t length;
};

/* Adds one entry, which is in two pieces. Either may be empty. */
void tape_add(struct buffer *tape, enum tape_kind kind, const void *head, size_t head_length,
	      const void *rest, size_t rest_length);

/* Adds the frame unless it is empty, passes its failure on, and clears it. */
void tape_add_frame(struct buffer *tape, enum tape_kind kind, struct buffer *frame);

static inline void tape_copy(struct buffer *tape, const struct tape_entry *entry)
{
	tape_add(tape, entry->kind, entry->bytes, entry->length, NULL, 0);
}

/* False at the end. The entry points into the cursor's bytes. */
bool tape_next(struct cursor *tape, struct tape_entry *out);
