/*
 * sched.h: the one model of the scheduler: who ran, waited or slept, where and when, in any
 * capture. It keeps each thread's present state, and hands every stretch to its listeners as that
 * ends; they keep what they need. They get only what is inside the stream's narrowing.
 *
 * Stretches come in the order of their ends. One CPU's do not overlap, and neither do one thread's.
 * Nothing is known of a thread before its first record, nor of any CPU before the first of all.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/stream/stream.h"

/* The time of any more is SCHED_UNKNOWN, and the verdict says so. */
#define SCHED_LIMIT_THREADS 262144

enum sched_state {
	SCHED_RUNNING,
	/* Of a thread. `cpu` is the one that it left. */
	SCHED_PREEMPTED, /* it could have run on */
	SCHED_BLOCKED,	 /* until it runs again, since captures have no wake-ups */
	SCHED_WAITING,	 /* made ready to run: from its fork to its first run */
	/* Of a CPU. `thread` is NULL. */
	SCHED_NOBODY,  /* idle; in application mode, also running any other program */
	SCHED_UNKNOWN, /* records were lost, or the CPU gave none */
};

/* An id that is used again gives a new thread or process. Names are other people's text. */
struct sched_process {
	uint32_t index; /* from 0, for arrays of your own */
	int32_t pid;
	const char *name; /* its first thread's, so far; "" when not known */
};

struct sched_thread {
	uint32_t index;
	int32_t tid;
	const char *name; /* so far; "" when not known. Equal names are the same pointer */
	const struct sched_process *process; /* never NULL; may change until it has first run */
};

struct sched_stretch {
	uint64_t from_ns;
	uint64_t to_ns; /* may equal from_ns */
	enum sched_state state;
	uint32_t cpu;
	const struct sched_thread *thread;
	/* When the state began. A rename, the narrowing or sched_catch_up() may cut it in parts. */
	uint64_t began_ns;
	bool ends_in_switch; /* the CPU changes threads at to_ns, or the thread takes a CPU */
	bool has_migrated;   /* SCHED_RUNNING: it came from another CPU at from_ns */
	bool is_doubtful;    /* off a CPU while some CPU was SCHED_UNKNOWN: it may have run there */
	int16_t priority;    /* the kernel's (120 is nice 0); 0 when not known */
	/* For SCHED_BLOCKED, and for SCHED_RUNNING that ends in a switch: why it left. */
	uint32_t kernel_state; /* prev_state, or 1 for any sleep where the capture lacks that */
	char letter;	       /* as in ps: R, S, D, T, t, I, P, or X for dead; '?' for any sleep */
	/* SCHED_BLOCKED and SCHED_PREEMPTED: where it left, as of began_ns; depth 0 if not
	 * recorded. */
	const uint64_t *stack; /* innermost first, with perf's PERF_CONTEXT_* markers */
	size_t depth;
};

struct sched_sample {
	uint64_t time_ns;
	uint32_t cpu;
	const struct sched_thread *thread; /* NULL for idle */
	uint64_t address;
	bool in_kernel;
	struct sample_source source;
	const uint64_t *stack; /* depth is 0 if not recorded */
	size_t depth;
};

/* Any member may be NULL. Arguments are borrowed; threads and processes last until sched_close().
 */
struct sched_listener {
	void (*stretch)(void *context, const struct sched_stretch *stretch);
	void (*sample)(void *context, const struct sched_sample *sample);
	void *context;
	bool wants_stacks; /* in stretches */
};

struct sched_info {
	bool has_switches;   /* else there are no stretches */
	bool is_system_wide; /* false in application mode */
	bool has_stacks;     /* some switch had one, and a listener wanted it */
	uint64_t from_ns;    /* of the first record */
	uint64_t to_ns;	     /* how far the model has come */
	/* Records that contradict the switch before, with no loss between; of any thread. */
	uint64_t missing_switches;
};

struct sched;

/*
 * A stream has one model at most. Open it and add its listeners before the first step, and close it
 * after the last. When the stream ends, the listeners get the stretches that are still open.
 */
int sched_open(struct sched **out, struct stream *stream, struct error *err);
int sched_listen(struct sched *m, const struct sched_listener *listener, struct error *err);
void sched_close(struct sched *m);

/* For a live view, between steps: hands over each CPU's open stretch, up to sched_info.to_ns. */
void sched_catch_up(struct sched *m);

/* For a run without end: threads and processes that have ended make room, indices included. */
void sched_forget_dead(struct sched *m);

const struct sched_info *sched_info(const struct sched *m);
