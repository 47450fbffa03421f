/* request.h: the body of a Request XML command. */
#pragma once

#include "protocol/documents/document.h"

enum request_type {
	REQUEST_EVENTS,
	REQUEST_COUNTERS,
	REQUEST_CONFIGURATION,
	REQUEST_DEFAULTS,
	REQUEST_CAPTURED,
	REQUEST_TRACEPOINTS, /* this and the rest are extensions */
	REQUEST_DOCTOR,
	REQUEST_HISTORY,
	REQUEST_SNAPSHOTS,
	REQUEST_SNAPSHOT_FILE,
	REQUEST_TYPE_COUNT,
};

/* Each member needs a row in typed_request.c. */
struct request {
	enum request_type type;
	bool plain; /* for events and counters: the form that a host without the extension gets */
	/* For tracepoints: a glob or a part of "group/event", in any letter case; "" for all. */
	char pattern[256];
	bool names_only;  /* for tracepoints: leave the fields out, which is much quicker */
	uint64_t last_ns; /* for history: how far to reach back; 0 for its own length */
	/* For snapshot_file: which piece of which file. Nothing has checked these names. */
	char snapshot[256];
	char file[32];
	uint64_t offset;
};

/* An unknown type is an error, whose text suits a NAK. There is nothing to free. */
int request_read(struct request *r, const void *bytes, size_t length, struct error *err);
void request_write(const struct request *r, struct buffer *out);
