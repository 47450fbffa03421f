/*
 * threads.h: the process, name and cgroup that each thread has at the present point of a capture.
 * Only the flushing thread uses the table, as it goes through all CPUs' records in time order.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"
#include "support/map.h"

/* The kernel's limit, with the NUL. */
#define THREAD_NAME_BYTES 16

/* Asks the running system, for the threads that began before the capture. */
struct thread_source {
	/* Fails if the answers would not be about the threads that records name. */
	int (*check)(bool with_cgroups, struct error *err);
	/* False if the thread has gone. cgroup may be NULL, and stays empty if it is not known. */
	bool (*look_up)(int32_t tid, int32_t *pid, char name[THREAD_NAME_BYTES],
			struct buffer *cgroup);
	/* Whether the cgroup is known to take and give up only whole processes. */
	bool (*is_domain)(const char *cgroup);
};

struct thread {
	int32_t pid;	/* -1 if not known */
	uint32_t lives; /* threads with this id that the kernel has not yet freed */
	bool has_name;
	bool has_siblings; /* of a process's first thread: it has had others */
	bool name_is_doubtful;
	bool name_was_used; /* by a hit */
	bool cgroup_was_read_late;
	bool cgroup_was_used; /* by a hit or a child */
	char name[THREAD_NAME_BYTES];
	uint64_t name_hash;
	char *cgroup; /* NULL if not known */
	uint64_t cgroup_hash;
};

/* Set the first two members, and zero the rest. */
struct threads {
	const struct thread_source *source;
	bool with_cgroups;
	struct map by_tid; /* to a pointer */
	bool ran_out;	   /* of memory; the owner may reset it */
	struct thread unknown;
};

struct thread *threads_look_up(struct threads *t, int32_t tid);

/* Never NULL. It asks the source about a thread that is new to it. Valid until that is removed. */
static inline struct thread *threads_get(struct threads *t, int32_t tid)
{
	const uint64_t *found = map_find(&t->by_tid, (uint32_t)tid);
	return found ? (struct thread *)(uintptr_t)*found : threads_look_up(t, tid);
}

enum thread_birth {
	BORN_PROCESS = 0,
	BORN_THREAD = 1,    /* in its parent's process */
	BORN_ELSEWHERE = 2, /* into a cgroup that the record does not name */
};

void threads_add(struct threads *t, int32_t tid, int32_t parent_tid, unsigned birth);

/*
 * A thread that calls exec takes the id of its process's first, and only the old name in the rename
 * that follows shows it. Both are false if hits may so have been given the first thread's name.
 * Here old_name may be NULL.
 */
bool threads_rename(struct threads *t, int32_t tid, const char *old_name, const char *name);

/*
 * For kernels that tell only who did the renaming, which may be any thread of the same process.
 * Where the old name and the source do not settle it, the names become doubtful.
 */
bool threads_rename_by(struct threads *t, int32_t by_tid, const char *old_name, const char *name);

/*
 * The first thread of a process takes the others along; among threaded cgroups it need not, and
 * the source is asked. False if the move shows that hits may have been given the wrong cgroup.
 */
bool threads_move(struct threads *t, int32_t tid, const char *cgroup, size_t length);

void threads_remove(struct threads *t, int32_t tid);

/* Forgets them all. The table can be used again. */
void threads_free(struct threads *t);
