/*
 * notice_log.h: the history's notices, each with the stretch that it may bear on. When there are
 * too many, old neighbours are joined; so a stretch may grow, but none is forgotten before its
 * values. All zero is empty.
 */
#pragma once

#include "daemon/output/history/tape.h"
#include "support/array.h"
#include "support/sink.h"

struct kept_notice {
	struct notice notice; /* on a tape, its text follows the struct */
	uint64_t progress_ns; /* the last before it came */
};

typedef ARRAY(struct kept_notice) kept_notices;

struct notice_log {
	kept_notices passing; /* in the order they came */
	kept_notices lasting;
	uint64_t forgotten_loss_ns; /* the end of the last loss that is no longer in the log */
	bool failed;		    /* memory ran out */
};

void notice_log_free(struct notice_log *l);

/* progress_ns is the last progress, and now_ns the time at which the notice came. */
void notice_log_add(struct notice_log *l, const struct notice *notice, uint64_t progress_ns,
		    uint64_t now_ns);

/* Forgets the passing notices that ended before time_ns. */
void notice_log_forget(struct notice_log *l, uint64_t time_ns);

/* The end of the last stretch before time_ns in which records may have been lost, or 0. */
uint64_t notice_log_last_loss(const struct notice_log *l, uint64_t time_ns);

/* Moves each end outwards, until it cuts none of the bins that were widened as they were made. */
void notice_log_avoid_cuts(const struct notice_log *l, uint64_t *from_ns, uint64_t *to_ns);

/* Adds those that bear on the range to a tape, the lasting ones first. */
void notice_log_write(const struct notice_log *l, uint64_t from_ns, uint64_t to_ns,
		      struct buffer *tape);

void notice_to_tape(struct buffer *tape, const struct notice *notice, uint64_t progress_ns);
