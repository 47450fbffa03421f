/*
 * stacks.h: where threads ran and where they slept, one PC sample or sleep at a time.
 *
 * Many stacks are equal, and naming one is slow. So look its words up among those seen before, and
 * give only a new one to call_chain_read().
 */
#pragma once

#include "host/results/sched.h"
#include "host/symbols/call_chain.h"

struct timed_stack {
	bool is_sleep; /* else a sample */
	uint64_t from_ns;
	uint64_t to_ns; /* of a sample: from_ns */
	uint32_t cpu;
	const struct sched_thread *thread; /* NULL for a sample of an idle CPU */
	uint64_t weight_ns; /* a sleep's length, or the clock's period; 0 for a counter's sample */
	const struct counter *counter; /* that made the sample; NULL for the clock */
	char letter;		       /* of a sleep, as in struct sched_stretch */
	bool is_continued;	       /* a later part of a sleep that came before */
	bool has_callers; /* else the stack holds only a sample's own address, or nothing */
	const struct located_stack *stack;
};

struct stacks_config {
	struct stream *stream;
	struct sched *model;
	struct symbols *symbols;
	bool wants_samples;
	bool wants_sleeps;
	/* Called in order of to_ns, for what is inside the narrowing. The stack is borrowed. */
	void (*take)(void *context, const struct timed_stack *stack);
	void *context;
};

struct stacks;

/* Before the stream's first step; close it after the last. It calls stream_keep_symbols(). */
int stacks_open(struct stacks **out, const struct stacks_config *config, struct error *err);
void stacks_close(struct stacks *s);

/* A word for a sleep's letter, such as "uninterruptible". */
const char *stacks_state_name(char letter);
