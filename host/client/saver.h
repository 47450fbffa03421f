/* saver.h: writes a live capture to a folder that is readable at every moment. */
#pragma once

#include "host/client/link.h"
#include "protocol/folder.h"

/*
 * Writes the documents, asking the daemon for those that Streamline needs. The caller then adds
 * each frame to the writer, and closes it.
 */
int saver_begin(struct folder_writer *w, struct link *link, const struct buffer *captured,
		const struct buffer *events, struct error *err);

/* These two record COMMAND, and how it ended. */
int saver_add_command(struct folder_writer *w, char *const *argv, struct error *err);
int saver_add_status(struct folder_writer *w, int status, struct error *err);

/* Records how the capture ended, and waits for the disk. why_cut_short may be NULL. */
int saver_end(struct folder_writer *w, const struct link *link, uint64_t end_ns,
	      const char *why_cut_short, struct error *err);
