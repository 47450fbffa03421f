/*
 * tasks.h: the threads and address spaces that a capture names. It keeps their history, because
 * task records run ahead of the values that need them. Times are since the capture's origin.
 * Results stay valid until tasks_close(). Names and paths are other people's text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

#define TASKS_LATEST UINT64_MAX
#define BUILD_ID_MAX_BYTES 20

struct build_id {
	uint8_t bytes[BUILD_ID_MAX_BYTES];
	size_t length; /* 0 when not known */
};

/* Executable memory. */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;  /* of start, in the file */
	const char *path; /* as the target sees it; equal paths are the same pointer */
	struct build_id build_id;
};

struct tasks;

/* The thread's name at that time, else its nearest known name; NULL if it has none. */
const char *tasks_name(const struct tasks *t, int32_t tid, uint64_t time_ns);

/* The thread's process; 0 when not known. */
int32_t tasks_pid(const struct tasks *t, int32_t tid);

/* Calls visit for each known thread, with its latest name, which may be NULL. */
void tasks_each(const struct tasks *t,
		void (*visit)(void *argument, int32_t pid, int32_t tid, const char *name),
		void *argument);

/* These need stream_keep_symbols(). Forks and execs are followed. NULL when not known. */
const struct mapping *tasks_mapping(const struct tasks *t, int32_t pid, uint64_t address,
				    uint64_t time_ns);
const char *tasks_kallsyms(const struct tasks *t);

/* The rest is for the stream. Past its memory limit, the table learns nothing more. */
int tasks_open(struct tasks **out, struct error *err);
void tasks_close(struct tasks *t);

/* pid may be 0 when not known. */
void tasks_set_name(struct tasks *t, int32_t pid, int32_t tid, uint64_t time_ns, const char *name,
		    size_t length);
void tasks_set_pid(struct tasks *t, int32_t pid, int32_t tid);
void tasks_fork(struct tasks *t, int32_t pid, int32_t tid, int32_t parent_pid, int32_t parent_tid,
		uint64_t time_ns);
void tasks_exec(struct tasks *t, int32_t pid, uint64_t time_ns);
void tasks_add_mapping(struct tasks *t, int32_t pid, uint64_t time_ns,
		       const struct mapping *mapping);

/* The text of /proc/PID/maps. */
void tasks_add_maps(struct tasks *t, int32_t pid, const char *text);
void tasks_set_kallsyms(struct tasks *t, const char *text);
