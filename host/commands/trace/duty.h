/*
 * duty.h: each CPU's time between one event and another. This is not left to a span counter, which
 * knows a span only once it has ended: a CPU that is still in the state must count too.
 */
#pragma once

#include "host/results/results.h"

/* The ids of the two logged counters start so, which is how a saved capture tells them. */
#define DUTY_BEGIN_PREFIX "ftrace_between_begin_"
#define DUTY_END_PREFIX "ftrace_between_end_"

struct duty;

int duty_open(struct duty **out, unsigned cpu_count, struct error *err);
void duty_close(struct duty *d);

/* Each CPU's calls come in time order. A beginning inside the state changes nothing. */
void duty_begin(struct duty *d, uint32_t cpu, uint64_t time_ns);
void duty_end(struct duty *d, uint32_t cpu, uint64_t time_ns);

/* Passes a hit to one of those two, if it is of one of the two counters. */
void duty_hit(struct duty *d, const struct stream *s, const struct hit *hit);

/* If records were lost, nobody knows when the open periods ended: they are dropped. */
void duty_notice(struct duty *d, const struct notice *notice);

struct duty_figures {
	uint64_t time_ns;
	uint64_t periods;    /* that began */
	uint64_t longest_ns; /* from its beginning, which may be in an earlier interval */
	uint64_t unmatched_ends;
	uint64_t dropped;
	bool inside; /* at the end */
};

/* For the interval that ends at to_ns. */
struct duty_figures duty_of(const struct duty *d, uint32_t cpu, uint64_t to_ns);

/* Starts the next interval at from_ns. */
void duty_reset(struct duty *d, uint64_t from_ns);

bool duty_applies(const struct stream *s);
void duty_print(const struct duty *d, const struct results *r);
json_t *duty_json(const struct duty *d, const struct results *r);
