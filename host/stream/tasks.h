/*
 * tasks.h: the threads and address spaces that a capture names. It keeps their history, because
 * task records run ahead of the values that need them. Times are since the capture's origin.
 * Results stay valid until tasks_close(). Names and paths are other people's text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/cli/narrowing.h"
#include "support/error.h"

#define TASKS_LATEST UINT64_MAX
#define TASKS_OTHER_THREADS (-1)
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
	uint64_t inode;	  /* 0 when not known */
	uint64_t time_ns; /* when it was made; 0 if before the capture */
};

struct tasks;

/* The thread's name at that time, else its nearest known name; NULL if it has none. */
const char *tasks_name(const struct tasks *t, int32_t tid, uint64_t time_ns);

/* The thread's process; 0 when not known. */
int32_t tasks_pid(const struct tasks *t, int32_t tid);

/*
 * A key for the thread that had this id between the two times: the id itself for its first owner,
 * and a negative number for each later one. TASKS_OTHER_THREADS if the table was too full to tell.
 * *is_shared is set if two threads may have had the id in that time.
 */
int32_t tasks_thread_key(const struct tasks *t, int32_t tid, uint64_t from_ns, uint64_t to_ns,
			 bool *is_shared);

struct thread_identity {
	int32_t tid;
	int32_t pid;	  /* 0 when not known */
	const char *name; /* its last, or NULL */
};

struct thread_identity tasks_identify(const struct tasks *t, int32_t key);

/* Whether the table names threads, and the narrowing has none of them under any name that it had.
 */
bool tasks_lack(const struct tasks *t, const struct narrowing *narrowing);

/* These need stream_keep_symbols(). Forks and execs are followed. NULL when not known. */
const struct mapping *tasks_mapping(const struct tasks *t, int32_t pid, uint64_t address,
				    uint64_t time_ns);
const char *tasks_kallsyms(const struct tasks *t);

/* Whether later tasks or mappings went unlearnt. */
bool tasks_is_full(const struct tasks *t);

/* The rest is for the stream. Past its memory limit, the table learns nothing more. */
int tasks_open(struct tasks **out, struct error *err);
void tasks_close(struct tasks *t);

/* Whether memory ran out, so that an answer may have been wrong. */
bool tasks_failed(const struct tasks *t);

/* pid may be 0 when not known. */
void tasks_set_name(struct tasks *t, int32_t pid, int32_t tid, uint64_t time_ns, const char *name,
		    size_t length);
void tasks_set_pid(struct tasks *t, int32_t pid, int32_t tid);
void tasks_fork(struct tasks *t, int32_t pid, int32_t tid, int32_t parent_pid, int32_t parent_tid,
		uint64_t time_ns);
void tasks_exit(struct tasks *t, int32_t tid, uint64_t time_ns);
void tasks_exec(struct tasks *t, int32_t pid, uint64_t time_ns);
void tasks_add_mapping(struct tasks *t, int32_t pid, uint64_t time_ns,
		       const struct mapping *mapping);

/* The text of /proc/PID/maps. */
void tasks_add_maps(struct tasks *t, int32_t pid, const char *text);
void tasks_set_kallsyms(struct tasks *t, const char *text);
