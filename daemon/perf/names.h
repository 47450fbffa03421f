/*
 * names.h: names threads for a host of protocol 23, which cannot read perf's own records. Any
 * thread may use an open handle.
 */
#pragma once

#include "daemon/collectors/source.h"
#include "events/perf_record.h"

struct names;

int names_open(struct names **out, const struct source_env *env, struct error *err);
void names_close(struct names *n);

/* Names the threads that exist already. Until it returns, records are only kept. */
void names_start(struct names *n);

/* Keeps a COMM, FORK or EXIT record for later. */
void names_add(struct names *n, const struct perf_record *record);

/*
 * Call once a round for each CPU, whose records up to time_ns have been added. A thread may be
 * created on one CPU and renamed on another, so records take effect, in time order, once every CPU
 * has passed them.
 */
void names_advance(struct names *n, uint64_t time_ns);
