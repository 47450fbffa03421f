/*
 * levels.h: levels that count what is in flight, and the time for which a level has each value.
 * Both belong to an ordered meter, so only the flushing thread calls these.
 */
#pragma once

#include "events/meters/meter.h"
#include "events/meters/open_spans.h"

/* The group of the time in which a level is not known. */
#define UNKNOWN_GROUP "unknown"

/* These two follow the meter's own set-up, and make m->flight and m->residency. */
int flight_open(struct meter *m, struct error *err);
int residency_open(struct meter *m, const struct format *format, const struct field *field,
		   struct error *err);
void flight_free(struct flight *f);
void residency_free(struct residency *r);

/* Gives the level its 0, once the engine has started. */
void flight_start(struct meter *m);

/* Changes the count, and returns by how much that would have left it below 0. */
int64_t flight_change(struct meter *m, struct group *group, unsigned cpu, int64_t change);

/* Gives the counts that have changed their values. */
void flight_show(struct meter *m, uint64_t time_ns);

/* Tells the user, once, that something ended which was never counted. m->flight may be NULL. */
void flight_remark_on_end(struct meter *m);

/* The meter for `level_down`. */
int flight_meter_open(struct meter *m, struct error *err);

void residency_set(struct residency *r, const struct group *group, unsigned cpu, uint64_t time_ns,
		   int64_t value);

/* Records of this CPU were lost, so the levels that they may have set are not known. */
void residency_forget(struct residency *r, unsigned cpu, uint64_t time_ns);

/* An offline CPU has no time, and comes back with an unknown level. */
void residency_cpu_changed(struct residency *r, unsigned cpu, bool online, uint64_t time_ns);

/* Counts all time up to until_ns. */
void residency_advance(struct residency *r, uint64_t until_ns);

/* No time after end_ns will count. */
void residency_end_at(struct residency *r, uint64_t end_ns);

/* Counts the time that is left, and tells the user of levels that nothing ever set. */
void residency_finish(struct residency *r, uint64_t end_ns);

/* Stands for the level in engine_submit(). NULL if memory ran out. */
const struct track *residency_handle(const struct residency *r);

/* These two are for a meter of spans, and do nothing unless it counts the open ones. */
static inline void flight_begin(struct meter *m, const struct open_span *span)
{
	if (m->flight)
		flight_change(m, span->group, span->cpu, 1);
}

static inline void flight_end(struct meter *m, const struct open_span *span)
{
	if (m->flight)
		flight_change(m, span->group, span->cpu, -1);
}

/* A new value of the meter's level. */
static inline void meter_set_level(struct meter *m, struct group *group, unsigned cpu,
				   uint64_t time_ns, int64_t value)
{
	if (m->residency)
		residency_set(m->residency, group, cpu, time_ns, value);
	else
		bins_add(bins_of_cpu(m->bins, cpu), group_track(group, MAIN_PART), time_ns, 0,
			 value);
}
