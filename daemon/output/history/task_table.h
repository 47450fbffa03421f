/*
 * task_table.h: the threads that exist at one moment, with their names and their processes' maps:
 * what /proc said, brought forward by perf's records. Times are absolute. All zero is empty.
 */
#pragma once

#include "daemon/output/history/tape.h"
#include "daemon/system/process/tasks.h"
#include "events/decode/perf_record.h"
#include "support/map.h"

/* A text follows it; or for a mapping, perf's record. */
struct kept_change {
	_Alignas(8) uint64_t time_ns; /* 0 for what holds already */
	uint32_t kind;
	uint32_t path_offset; /* in what follows */
	int32_t pid;
	int32_t tid;
	int32_t parent_pid;
	int32_t parent_tid;
};

struct task_table {
	uint64_t read_ns; /* when the reading of /proc began; earlier changes are ignored */
	struct map threads;
	struct map processes;
	struct buffer pending; /* a tape of the changes that have yet to take effect */
	size_t bytes;
	bool failed; /* memory ran out */
};

void task_table_free(struct task_table *t);

/* Adds a TAPE_TASK entry if the record is about a task. */
void task_change_to_tape(struct buffer *tape, const struct perf_record *record,
			 const uint64_t *words, size_t count);

void task_table_add(struct task_table *t, const struct proc_task *task);

/* Takes a TAPE_TASK entry. Those of different CPUs come in any order, so each waits for its time.
 */
void task_table_take(struct task_table *t, const struct tape_entry *entry);

/* Lets the changes before time_ns take effect. */
void task_table_advance(struct task_table *t, uint64_t time_ns);

/* Adds the entries from which task_table_take() makes the same table. */
void task_table_write(const struct task_table *t, struct buffer *tape);

/* As tasks_visit() would have at that moment, but with only the maps that /proc had. */
void task_table_visit(const struct task_table *t,
		      void (*visit)(void *argument, const struct proc_task *task), void *argument);

/* The records of the later mappings, each process's in order. It may have inherited them. */
void task_table_visit_mappings(const struct task_table *t,
			       void (*visit)(void *argument, int32_t pid, const uint64_t *words,
					     size_t count),
			       void *argument);
