/* event_list.h: the tracepoints, static probes and PMU events that -e names. All zero is empty. */
#pragma once

#include "host/analysis/plan.h"

#define KEY_FILTER (CLI_LONG_ONLY + 100)

#define OPTION_EVENT                                                                           \
	{                                                                                      \
		'e', "event", "EVENTS",                                                        \
			"tracepoints: group:event, an event's name alone, or a glob; a comma " \
			"list, repeatable"                                                     \
	}
#define OPTION_FILTER                                                                \
	{                                                                            \
		KEY_FILTER, "filter", "EXPR", "a kernel filter for the -e before it" \
	}

struct event {
	char *name;	    /* a tracepoint's is "group:event" once resolved */
	const char *filter; /* or NULL */
	const char *prefix; /* of its counter's id */
};

struct event_list {
	ARRAY(struct event) events;
	size_t last_option; /* where the latest -e starts */
	bool resolved;
};

/* Adds a comma list. The prefix is borrowed. */
int event_list_add(struct event_list *l, const char *names, const char *prefix, struct error *err);

/* Gives a filter, which is borrowed, to the list that was added last. */
int event_list_filter(struct event_list *l, const char *filter, struct error *err);

/* Asks the target what globs and bare names mean. Of equal events, the first is kept. */
int event_list_resolve(struct event_list *l, struct live *live, struct error *err);

/* Defines the event's counter and returns its id, as plan_define() does. `log` may be NULL. */
const char *event_define(const struct event *event, struct plan *plan, const char *log);

/* Resolves the list and defines a counter for each event. */
int event_list_plan(struct event_list *l, struct live *live, struct plan *plan, const char *log,
		    struct error *err);

void event_list_free(struct event_list *l);
