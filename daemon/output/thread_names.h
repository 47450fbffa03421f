/*
 * thread_names.h: names threads for a host of protocol 23, which cannot read perf's own records.
 * Any thread may use an open handle.
 */
#pragma once

#include "daemon/output/outbox.h"
#include "daemon/system/process/tasks.h"

struct names;

int names_open(struct names **out, struct outbox *outbox, unsigned cpu_count, struct error *err);
void names_close(struct names *n);

/* Before all that follows. sample_type is that of the records. */
void names_begin(struct names *n, uint64_t origin_ns, uint64_t sample_type);

/* Names a thread that exists already. Until the NULL after the last, records are only kept. */
void names_add_task(struct names *n, const struct proc_task *task);

/* Keeps a COMM, FORK or EXIT record for later, and ignores any other. */
void names_add_record(struct names *n, const uint64_t *words, size_t count);

/*
 * Call once a round for each CPU, whose records up to time_ns have been added. A thread may be
 * created on one CPU and renamed on another, so records take effect, in time order, once every CPU
 * has passed them. Returns how many names were lost since the last call.
 */
uint64_t names_advance(struct names *n, uint64_t time_ns);
