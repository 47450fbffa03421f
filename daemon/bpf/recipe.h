/* recipe.h: which tracepoints a BPF program can sum exactly, and where it finds their fields. */
#pragma once

#include "events/engine.h"

/* A raw tracepoint gives a program its arguments, and no record. */
struct ingredient {
	unsigned argument;
	bool is_member; /* the argument points at a structure, and the value is at `offset` in it */
	uint32_t offset;
};

struct recipe {
	const struct channel_event *event;
	struct ingredient ingredients[EVENT_MAX_SUMS]; /* one for each of the event's `summed` */
};

/* Fails, with the reason, for an event that has to go through a ring. */
int recipe_for(const struct channel_event *event, struct recipe *out, struct error *err);
