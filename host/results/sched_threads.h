/* sched_threads.h: for sched.c alone: which thread and process an id stands for at the moment. */
#pragma once

#include "host/results/sched.h"
#include "support/arena.h"
#include "support/string_map.h"

enum thread_place {
	PLACE_UNKNOWN, /* not seen yet, lost sight of, or dead */
	PLACE_ON_CPU,
	PLACE_OFF_CPU,
};

struct thread_state {
	struct sched_thread thread;
	struct sched_process *process;
	enum thread_place place;
	enum sched_state state; /* when off a CPU */
	uint32_t cpu;		/* its last, or its parent's */
	uint32_t kernel_state;
	uint64_t began_ns;
	uint64_t told_ns; /* listeners have had its time off a CPU up to here */
	uint64_t *stack;
	uint16_t depth;
	uint16_t stack_room;
	int16_t priority;
	char letter;
	bool has_run;
	bool has_exited;
	bool is_forgotten;
	bool knows_process;
	/* Whether the narrowing has it, and the names for which that was decided. */
	bool is_inside;
	const char *judged_name;
	const char *judged_process_name;
};

/* Set `stream`, and leave the rest zero. */
struct sched_threads {
	struct stream *stream;
	struct arena arena;
	ARRAY(struct thread_state *) all;
	ARRAY(struct process_state *) processes;
	ARRAY(uint32_t) free_threads; /* indices of those that were forgotten */
	ARRAY(uint32_t) free_processes;
	struct map by_tid; /* -> index in all */
	struct map by_pid; /* -> index in processes */
	struct string_map names;
	bool is_full;
};

void sched_threads_free(struct sched_threads *t);

static inline struct thread_state *sched_threads_find(const struct sched_threads *t, int32_t tid)
{
	const uint64_t *place = map_find(&t->by_tid, (uint32_t)tid);
	return place ? t->all.items[*place] : NULL;
}

/* These two give NULL past the limit. pid is 0 when not known. */
struct thread_state *sched_threads_obtain(struct sched_threads *t, int32_t pid, int32_t tid,
					  uint64_t time_ns);
struct thread_state *sched_threads_fork(struct sched_threads *t, const struct sched_event *fork);

void sched_threads_forget_dead(struct sched_threads *t);

/* Fills in a name or a process that was not known. */
void sched_threads_complete(struct sched_threads *t, struct thread_state *thread, int32_t pid,
			    uint64_t time_ns);

void sched_threads_rename(struct sched_threads *t, struct thread_state *thread, const char *name);

/* A thread that calls exec takes the id of its process's first thread, which gets the caller's. */
void sched_threads_swap_ids(struct sched_threads *t, struct thread_state *a,
			    struct thread_state *b);

bool sched_threads_is_inside(const struct sched_threads *t, struct thread_state *thread);
