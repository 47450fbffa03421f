/* history_state.h: the handle of history.h, which history.c fills and excerpt.c reads. */
#pragma once

#include "daemon/output/history/coarse.h"
#include "daemon/output/history/history.h"
#include "daemon/output/history/notice_log.h"
#include "daemon/output/history/raw_history.h"
#include "support/clock.h"

struct history {
	struct history_config config;
	struct raw_sink raw_sink;
	struct receiver receiver;

	pthread_mutex_t lock; /* guards the rest; never held while a file is written or read */
	pthread_cond_t round_ended;
	struct extension_writer description;
	size_t first_series; /* how many there were at the start */
	bool has_readings;
	bool follows_records; /* as some series_form does */
	struct tier detail;
	struct coarse coarse;
	struct raw_history raw;
	struct notice_log notices;

	bool has_started;
	bool in_round; /* there are values beyond the progress */
	bool has_ended;
	uint64_t progress_ns;
	unsigned waiters;
	uint64_t auditing_ns; /* when the last audit began; the next is that of a finished round */
	uint64_t audited_ns;

	unsigned pins;	/* while there is one, no block is dropped */
	bool is_capped; /* the last detailed block went before its time */
	uint64_t warning_due_ns;
	bool lost_tasks; /* since the last census */
	uint64_t census_due_ns;
};

static inline uint64_t history_now_ns(const struct history *h)
{
	return clock_now_ns() - h->raw.origin_ns;
}

static inline double history_seconds(uint64_t time_ns)
{
	uint64_t ms = (time_ns + NS_PER_MS / 2) / NS_PER_MS;
	return (double)ms / 1000;
}
