/* summable.h: which events a BPF program can sum, how safely, and where it finds their fields. */
#pragma once

#include "daemon/sources/bpf/sums_plan.h"
#include "daemon/sources/source.h"

enum sum_risk {
	RISK_NONE,
	RISK_COUNTED_SKIPS,
	RISK_UNCOUNTED_SKIPS,
};

#define EVERY_CALL (-1)

struct summable {
	const struct channel_event *event;
	const char *program;	    /* in sums.bpf.c */
	const char *raw_tracepoint; /* the events that share one share their program */
	bool is_call;
	int call; /* its number, or EVERY_CALL */
	uint32_t argument_count;
	enum sum_risk risk;
	struct recipe recipe;
};

/* Fails, with the reason, for an event that has to go through a ring. */
int summable_find(const struct source_env *env, const struct channel_event *event,
		  struct summable *out, struct error *err);
