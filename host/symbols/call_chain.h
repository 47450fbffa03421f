/* call_chain.h: a hit's stack as named places, and the place where the hit is said to happen. */
#pragma once

#include "host/analyses/symbols.h"

/* Twice the kernel's default limit. */
#define CALL_CHAIN_MAX_FRAMES 256

struct call_chain {
	struct place frames[CALL_CHAIN_MAX_FRAMES]; /* innermost first */
	size_t count;
	bool in_interrupt;
};

/* Leaves out the frames of the tracing itself. */
void call_chain_read(struct call_chain *chain, struct symbols *symbols, const struct hit *hit,
		     int32_t pid);

/* The innermost frame or, for a hit in an interrupt, the one that it interrupted. NULL if none. */
const struct place *call_chain_site(const struct call_chain *chain);

/* The innermost frame outside the kernel. NULL if there is none. */
const struct place *call_chain_user_site(const struct call_chain *chain);
