/* listing.h: reads the folder of --snapshots. It takes no lock, since each snapshot is whole. */
#pragma once

#include "protocol/documents/request.h"
#include "protocol/documents/snapshots.h"

/* Makes a capture a snapshot. It is a list of one, with the name that the folder was given. */
#define SNAPSHOT_LABEL "gavial-snapshot.xml"

struct snapshot_size {
	uint64_t bytes;	     /* of the capture's own files */
	uint64_t disk_bytes; /* what the whole folder takes */
	bool has_others;     /* files that gatord did not write */
};

struct listed_snapshot {
	struct snapshot_info info;
	uint64_t disk_bytes;
};

/* All zero is empty. */
struct snapshot_listing {
	ARRAY(struct listed_snapshot) list; /* oldest first */
	struct snapshots_document labels;
};

/* Lists the folders that this user owns and that have a label. Free the result either way. */
int snapshot_listing_read(struct snapshot_listing *l, const char *folder, struct error *err);
void snapshot_listing_free(struct snapshot_listing *l);

/* Returns 0 or a negative errno. */
int snapshot_measure(const char *path, struct snapshot_size *size);

/*
 * Appends the answer to a host's REQUEST_SNAPSHOTS, or to REQUEST_SNAPSHOT_FILE: the next piece,
 * which is empty at the file's end, or if the snapshot has no such file. Whatever the request
 * names, only a listed snapshot's capture can be read. folder is NULL if there is none.
 */
int snapshot_answer(const char *folder, const struct request *request, struct buffer *out,
		    struct error *err);
