/*
 * store.h: writes into the folder of --snapshots (docs/triggers.md). These calls wait for the disk.
 * Several processes may use one folder.
 */
#pragma once

#include "protocol/documents/snapshots.h"
#include "support/log.h"

/* Set the members down to `log`, and zero the rest. */
struct snapshot_store {
	const char *folder;
	uint64_t cap_bytes;
	const struct log *log;

	uint64_t deleted;
};

/* Writes an ordinary capture at `path`, where there is nothing yet. */
typedef int snapshot_writer(void *context, const char *path, struct error *err);

/* Makes the folder if need be, removes what a killed run left, and checks that it is writable. */
int snapshot_store_prepare(const struct snapshot_store *s, struct error *err);

/*
 * Adds a snapshot, deletes older ones that the cap has no room for, and logs both. Returns 0 once
 * it is on the disk; after a failure nothing of it is left. The store chooses the name, the number
 * and the size in `about`.
 */
int snapshot_store_add(struct snapshot_store *s, const struct snapshot_info *about,
		       snapshot_writer *write_capture, void *context, struct error *err);
