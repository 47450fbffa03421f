/* names.h: names threads for a host of protocol 23, which cannot read perf's own records. */
#pragma once

#include "daemon/collectors/source.h"
#include "events/perf_record.h"

struct names;

int names_open(struct names **out, const struct source_env *env, struct error *err);
void names_close(struct names *n);

/* Names the threads that exist already. */
void names_start(struct names *n);

/* Acts on a COMM, FORK or EXIT record. Any thread may call it. False if the host was too slow. */
bool names_follow(struct names *n, unsigned cpu, const struct perf_record *record);
