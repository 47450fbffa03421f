/* waits.h: gathers what the wakeup meter sent: each thread's distributions, and the worst waits. */
#pragma once

#include "events/meters/wait.h"
#include "host/stream/stream.h"
#include "support/map.h"

/* The first WAIT_KINDS are those of enum wait_kind. */
#define WAITS_TIMER_LATE WAIT_KINDS
#define WAITS_MEASURES (WAIT_KINDS + 1)

struct thread_waits {
	int32_t key; /* for tasks_identify() */
	struct distribution of[WAITS_MEASURES];
	uint64_t not_timed; /* wake-ups of which only one end, or only the run, was seen */
};

struct found_wait {
	struct wait wait;
	uint64_t from_ns;
	uint32_t cpu; /* on which it ended */
	int32_t thread_key;
};

/* Set the first three members, and zero the rest. */
struct waits {
	struct stream *stream;
	size_t most; /* of the worst, of each kind */
	uint64_t floor_ns;

	ARRAY(struct thread_waits) threads;
	ARRAY(struct found_wait *) worst[WAIT_KINDS]; /* the longest first */
	struct distribution all[WAITS_MEASURES];
	uint64_t unfinished; /* wake-ups whose end was not seen */
	uint64_t unwoken;    /* runs after a sleep whose wake-up was not seen */
	uint64_t dropped;    /* preemptions across lost records */
	uint64_t untimed;    /* wake-ups by a timer whose deadline is not known */
	struct map places;
};

/* Before the stream's first step. */
int waits_attach(struct waits *w, struct error *err);
void waits_free(struct waits *w);

/* Puts the threads in order of their longest wake-up. No more may be gathered after it. */
void waits_sort(struct waits *w);

/* Whether the capture has the counter. */
bool waits_apply(const struct stream *stream);

/* Why the narrowing left the figures inexact; NULL if it did not. */
const char *waits_why_inexact(const struct waits *w);

/* At least so many waits belong among the worst, but were sent with no details. */
uint64_t waits_unlisted(const struct waits *w, enum wait_kind kind);
