/*
 * phases.h: what programs say about themselves, through streamline_annotate or as atrace's lines in
 * trace_marker.
 */
#pragma once

#include "host/stream/stream.h"

enum phase_kind {
	PHASE_SPAN,   /* a channel's text, or from B| to E| */
	PHASE_MARKER, /* a moment */
	PHASE_LEVEL,  /* a counter's new value */
	PHASE_AMOUNT, /* what a counter grew by */
};

/* The strings are other people's text, never NULL, and borrowed for the call. */
struct phase {
	enum phase_kind kind;
	const char *name;
	const char *channel; /* the name of a span's channel, or a counter's units; or "" */
	uint32_t lane;	     /* of a span: its channel's number, or how many are open around it */
	int32_t pid;	     /* 0 when not known */
	int32_t tid;
	uint64_t from_ns;
	uint64_t to_ns;	    /* from_ns, unless it is a span */
	bool is_unfinished; /* a span that had no end: to_ns is the capture's */
	int64_t value;	    /* a counter's is value / divisor */
	uint32_t divisor;
};

typedef void phase_watcher(void *context, const struct phase *phase);

/*
 * Before the first step; there may be several watchers. A span comes when it ends. Threads come in
 * any order, and may trail the stream's progress. What overlaps the narrowing comes whole.
 */
int stream_watch_phases(struct stream *s, phase_watcher *watcher, void *context, struct error *err);

/* Whether a counter's hits are lines of trace_marker. */
bool phases_are_logged_by(const struct counter *counter);
