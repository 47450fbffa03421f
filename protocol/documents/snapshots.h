/* snapshots.h: the extension's list of the snapshots that a daemon keeps on its disk. */
#pragma once

#include "protocol/documents/document.h"
#include "support/array.h"

struct snapshot_info {
	const char *name;    /* of its folder */
	uint64_t number;     /* counts up from 1, whatever the clock does */
	uint64_t unix_s;     /* when its first trigger fired */
	const char *causes;  /* a comma list of counters, "signal" or "crash" */
	const char *summary; /* its first trigger, in words */
	uint64_t firings;
	uint64_t suppressed; /* firings that got no snapshot, since the one before */
	uint64_t bytes;	     /* of the files that a host can fetch */
	bool is_kept;	     /* renamed or added to, and so never deleted */
};

/* All zero is empty. */
struct snapshots_document {
	ARRAY(struct snapshot_info) list; /* oldest first */
	struct arena arena;
};

/* Adds to the list. Call snapshots_free() either way. */
int snapshots_read(struct snapshots_document *d, const char *name, const void *bytes, size_t length,
		   struct error *err);
void snapshots_write(const struct snapshot_info *items, size_t count, struct buffer *out);
void snapshots_free(struct snapshots_document *d);
