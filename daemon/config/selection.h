/* selection.h: the counters of one capture, resolved against the inventory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "events/catalogue/counter.h"
#include "support/sink.h"

/* The key under which a plain client gets one group of a grouped counter. */
struct group_key {
	const char *group; /* OTHER_GROUP takes the groups that were not known at start-up */
	int32_t key;	   /* 0 if this group was not selected */
};

struct selected {
	/* For a PMU slot: its id is the slot's name, and the rest describes the chosen event. */
	const struct counter *counter;
	int32_t key; /* 0 for a grouped counter, which has group keys instead */
	const struct group_key *groups;
	size_t group_count;
	bool has_event;
	uint64_t event; /* a PMU event number */
	uint64_t count; /* the period of event-based sampling; 0 for none */
};

/* A group that was not known at start-up goes by OTHER_GROUP. NULL if neither is there. */
static inline const struct group_key *selected_group(const struct selected *s, const char *group)
{
	const struct group_key *other = NULL;
	for (size_t i = 0; i < s->group_count; i++) {
		if (strcmp(s->groups[i].group, group) == 0)
			return &s->groups[i];
		if (strcmp(s->groups[i].group, OTHER_GROUP) == 0)
			other = &s->groups[i];
	}
	return other;
}

struct selection {
	const struct selected *items; /* without LOST_EVENTS_COUNTER */
	size_t count;
	int32_t lost_events_key;
	const char *definitions; /* the text of FACT_DEFINITIONS */
};
