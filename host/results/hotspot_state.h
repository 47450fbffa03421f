/* hotspot_state.h: what hotspots.c counts, and hotspot_tables.c shows. */
#pragma once

#include "host/results/hotspots.h"
#include "host/results/stacks.h"
#include "host/results/string_counts.h"

/*
 * A row's key is a folded stack, or cells that each end in a NUL: the view's columns, where a
 * symbol has one of these marks first; or for sleeps the state, the thread's id if there is no
 * stack, and the folded stack.
 */
#define KERNEL_MARK 'k'
#define USER_MARK '.'

enum profile_kind {
	PROFILE_SAMPLES,
	PROFILE_SLEEPS,
	PROFILE_HITS,
};

/* An amount is a number of hits or samples, or the nanoseconds of sleeps. */
struct profile {
	const struct hotspot_view *view;
	enum profile_kind kind;
	const struct counter *counter; /* NULL for the clock, and for sleeps */
	uint64_t period_ns;	       /* of the clock */
	struct string_counts unnamed;  /* stacks that are not yet in the rows */
	struct string_counts rows;
	uint64_t idle; /* the amount that is left out of the rows */
	uint64_t cut_short[CUT_CAUSES];
	uint64_t merged; /* the amount whose address or callers there was no room to keep */
	uint64_t with_callers;
};

#define RECENT_ROWS 4096

/* Spares making a row's key again. The three are compared by their addresses. */
struct recent_row {
	const char *command;
	const char *object;
	const char *symbol;
	size_t index;
};

struct hotspots {
	struct stream *stream;
	struct hotspot_view view;
	struct symbols *symbols;
	struct stacks *stacks;
	ARRAY(struct profile) profiles;
	uint64_t stacks_named;
	struct recent_row recent[RECENT_ROWS]; /* of the profile whose stacks are being named */
	struct located_stack located;
	struct call_chain chain;
	struct buffer key;
};

/* Brings every profile's rows up to date, and puts them and the profiles in order. */
void hotspots_settle(struct hotspots *h);

const char *hotspots_base_name(const char *path);
