#include "support/notice.h"

static const struct notice_meaning meanings[NOTICE_KINDS] = {
	[NOTICE_UNKNOWN] = {
		.key = "unknown",
		.harm = HARMS_TOTALS,
		.counts_notices = true,
		.what = "problems that this version of gavial does not know",
		.what_one = "problem that this version of gavial does not know",
		.effect = "A newer gavial will explain them.",
	},
	[NOTICE_LOST_EVENTS] = {
		.key = "lost_events",
		.harm = HARMS_TOTALS,
		.what = "events",
		.what_one = "event",
		.fate = "lost",
		.effect = "A buffer overflowed, so totals may be too low. Try a filter, or a larger --mmap-pages.",
	},
	[NOTICE_LOST_SCHEDULER] = {
		.key = "lost_scheduler",
		.harm = HARMS_DETAIL,
		.what = "scheduler records or samples",
		.what_one = "scheduler record or sample",
		.fate = "lost",
		.effect = "Profiles and processes are inexact; counter totals are not affected.",
	},
	[NOTICE_LOST_STACKS] = {
		.key = "lost_stacks",
		.harm = HARMS_TOTALS,
		.what = "records with call stacks",
		.what_one = "record with a call stack",
		.fate = "lost",
		.effect = "Counters that log stacks are too low.",
	},
	[NOTICE_THROTTLED] = {
		.key = "throttled",
		.harm = HARMS_DETAIL,
		.what = "pauses in sampling",
		.what_one = "pause in sampling",
		.effect = "The kernel throttled perf; try a lower sample rate.",
	},
	[NOTICE_BAD_RECORDS] = {
		.key = "bad_records",
		.harm = HARMS_TOTALS,
		.what = "records",
		.what_one = "record",
		.fate = "not understood",
		.effect = "Totals may be too low.",
	},
	[NOTICE_COARSENED] = {
		.key = "coarsened",
		.harm = HARMS_NOTHING,
		.what = "bins widened",
		.effect = "The host or the daemon fell behind, or this is the older part of a history; totals are not affected.",
	},
	[NOTICE_RAW_DROPPED] = {
		.key = "raw_dropped",
		.harm = HARMS_DETAIL,
		.what = "raw records",
		.what_one = "raw record",
		.fate = "dropped",
		.effect = "The host fell behind; totals summed on the target are not affected.",
	},
	[NOTICE_CPU_GAP] = {
		.key = "cpu_gap",
		.harm = HARMS_TOTALS,
		.counts_notices = true,
		.what = "gaps after a CPU came online",
		.what_one = "gap after a CPU came online",
		.effect = "perf missed its events meanwhile; the ftrace collector does not.",
	},
	[NOTICE_MISSED_PROBES] = {
		.key = "missed_probes",
		.harm = HARMS_TOTALS,
		.what = "calls or returns",
		.what_one = "call or return",
		.fate = "missed by probes",
		.effect = "Counts are too low, and times may be wrong.",
	},
	[NOTICE_REMARK] = {
		.key = "remark",
		.harm = HARMS_NOTHING,
	},
	[NOTICE_SOURCE_FAILED] = {
		.key = "source_failed",
		.harm = HARMS_TOTALS,
		.counts_notices = true,
		.what = "sources failed",
		.what_one = "source failed",
		.effect = "Their values are missing.",
	},
	[NOTICE_LIMIT] = {
		.key = "limit",
		.harm = HARMS_TOTALS,
		.what = "items",
		.what_one = "item",
		.fate = "given up at a limit",
		.effect = "Totals may be wrong.",
	},
	[NOTICE_HIDDEN] = {
		.key = "hidden",
		.harm = HARMS_TOTALS,
		.what = "events",
		.what_one = "event",
		.fate = "hidden by the kernel",
		.effect = "Totals may be too low.",
	},
	[NOTICE_ESTIMATED] = {
		.key = "estimated",
		.harm = HARMS_TOTALS,
		.counts_notices = true,
		.what = "counts",
		.what_one = "count",
		.fate = "estimated",
		.effect = "Events took turns on a PMU, and their counts were scaled up; select fewer at once.",
	},
	[NOTICE_FORGOTTEN] = {
		.key = "forgotten",
		.harm = HARMS_DETAIL,
		.counts_notices = true,
		.what = "kinds of detail",
		.what_one = "kind of detail",
		.fate = "forgotten",
		.effect = "Totals are not affected. Take a shorter snapshot, or keep a longer --history.",
	},
};

const struct notice_meaning *notice_meaning(enum notice_kind kind)
{
	return &meanings[(unsigned)kind < NOTICE_KINDS ? kind : NOTICE_UNKNOWN];
}

void notice_join(struct notice *into, const struct notice *notice)
{
	if (notice->from_ns < into->from_ns)
		into->from_ns = notice->from_ns;
	if (notice->to_ns > into->to_ns)
		into->to_ns = notice->to_ns;
	if (notice->kind != NOTICE_COARSENED)
		into->count += notice->count;
	else if (notice->count > into->count)
		into->count = notice->count;
}
