/* call_chain.h: a hit's stack as named places, and the place where the hit is said to happen. */
#pragma once

#include "host/symbols/symbols.h"

/* Twice the kernel's default limit. */
#define CALL_CHAIN_MAX_FRAMES 256

/* A stack as perf gives it, but with symbols_locate()'s locations for user addresses. Equal words
 * mean equal names, in any process. */
struct located_stack {
	size_t depth;
	uint64_t words[CALL_CHAIN_MAX_FRAMES];
};

struct call_chain {
	struct place frames[CALL_CHAIN_MAX_FRAMES]; /* innermost first */
	size_t count;
};

/* Appends a stack of the process as it was at that time. */
void located_stack_add(struct located_stack *out, struct symbols *symbols, const uint64_t *stack,
		       size_t depth, int32_t pid, uint64_t time_ns);

/* Leaves out the frames of the tracing itself. */
void call_chain_read(struct call_chain *chain, struct symbols *symbols,
		     const struct located_stack *stack);

/* Stands for the callers that such a stack lacks. */
#define CALL_CHAIN_CUT_SHORT "[cut short]"

/* Why call_chain_is_cut_short() holds. */
enum cut_cause {
	CUT_BY_FRAME_POINTERS,
	CUT_BY_DEPTH,
	CUT_BY_UNKNOWN_CODE, /* no mapping is known for its first user frame */
	CUT_CAUSES,
};

enum cut_cause call_chain_cut_cause(const struct call_chain *chain,
				    const struct located_stack *stack);

/* Whether its user frames stop before they reach the start of the program or the thread. */
bool call_chain_is_cut_short(const struct call_chain *chain);

/* The innermost frame or, for a hit in an interrupt, the one that it interrupted. NULL if none. */
const struct place *call_chain_site(const struct call_chain *chain, bool in_interrupt);

bool call_chain_has_interrupt(const struct call_chain *chain);

/* The innermost frame outside the kernel. NULL if there is none. */
const struct place *call_chain_user_site(const struct call_chain *chain);
