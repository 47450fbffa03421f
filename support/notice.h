/* notice.h: the one way for a shortfall to reach the log, the verdict, the page and the metrics. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Ways in which a capture is less than complete. These numbers are on the wire. */
enum notice_kind {
	NOTICE_UNKNOWN = 0,	   /* stands for any kind that is newer than this program */
	NOTICE_LOST_EVENTS = 1,	   /* counter records; also in LOST_EVENTS_COUNTER */
	NOTICE_LOST_SCHEDULER = 2, /* scheduler records and PC samples */
	NOTICE_LOST_STACKS = 3,	   /* records of a counter that logs stacks */
	NOTICE_THROTTLED = 4,	   /* times that perf throttled sampling */
	NOTICE_BAD_RECORDS = 5,	   /* text lines, pages or records that were not understood */
	NOTICE_COARSENED = 6,	   /* a reader was slow; count is the bin width, or 0 for one bin */
	NOTICE_RAW_DROPPED = 7,	   /* the host was slow; count is records that cannot be summed */
	NOTICE_CPU_GAP = 8,	   /* perf did not watch a CPU that had just come online */
	NOTICE_MISSED_PROBES = 9,  /* calls or returns that a probe missed; text is the counter */
	NOTICE_REMARK = 10,	   /* text that the user should read; no data is missing */
	NOTICE_SOURCE_FAILED = 11, /* a source stopped delivering; text says which and why */
	/* For these two, text names the counter, the cause and the cure; count is 0 if unknown. */
	NOTICE_LIMIT = 12,  /* something was given up or cut at one of our own limits */
	NOTICE_HIDDEN = 13, /* the kernel kept events from us */
	NOTICE_ESTIMATED =
		14, /* a PMU was shared; text is the counter, whose count was scaled up */
	NOTICE_FORGOTTEN = 15, /* a history kept only totals; text says what is gone */
	NOTICE_KINDS
};

struct notice {
	enum notice_kind kind;
	uint32_t cpu; /* or NO_CPU of sink.h */
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t count;
	const char *text; /* never NULL */
};

/* The text of a remark by which a host knows that a level's mean is no more than a guess. */
#define REMARK_BINNED_LEVELS                                                                      \
	"absolute counters kept only each bin's minimum, maximum and last value, so their means " \
	"are approximate"

enum notice_harm {
	HARMS_NOTHING, /* the capture is still complete */
	HARMS_DETAIL,  /* it is incomplete, but its totals are exact */
	HARMS_TOTALS,
};

struct notice_meaning {
	const char *key; /* in JSON and the metrics */
	enum notice_harm harm;
	bool counts_notices;  /* the amount to show is the number of notices, not their counts */
	const char *what;     /* follows the amount: "events" */
	const char *what_one; /* the same after 1 */
	const char *fate;     /* follows that: "lost"; may be NULL */
	const char *effect;   /* a sentence, with the cure unless the notice's text has it */
};

const struct notice_meaning *notice_meaning(enum notice_kind kind);

static inline const char *notice_what(const struct notice_meaning *meaning, uint64_t amount)
{
	return amount == 1 ? meaning->what_one : meaning->what;
}

/* Makes `into` cover both notices, which are of one kind. */
void notice_join(struct notice *into, const struct notice *notice);
