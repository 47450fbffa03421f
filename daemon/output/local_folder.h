/* local_folder.h: the .apc folder of a local capture, as the outbox's destination. */
#pragma once

#include <stdbool.h>

#include "daemon/output/outbox.h"
#include "support/buffer.h"
#include "support/log.h"

struct capture_folder {
	const char *path; /* ends in .apc */
	const char *events_xml;
	const char *counters_xml;
	const char *captured_xml;
	const char *const *images;
	size_t image_count;
};

struct local_folder;

/* Writes the documents and images first, so that the folder is readable from its first frame on. */
int local_folder_open(struct local_folder **out, const struct capture_folder *request,
		      const struct log *log, struct error *err);

/* Accepts NULL. A folder that was never published is removed. */
void local_folder_close(struct local_folder *f);

struct destination local_folder_destination(struct local_folder *f);

/* Whether publishing would replace an earlier capture. */
bool local_folder_has_predecessor(const struct local_folder *f);

/* Gives the folder its final name. May be called while the outbox is sending. */
int local_folder_publish(struct local_folder *f, struct error *err);
bool local_folder_is_published(const struct local_folder *f);

/* After the outbox has finished: adds the log, unless it is NULL, and waits for the disk. */
int local_folder_finish(struct local_folder *f, const struct buffer *log_text, struct error *err);
