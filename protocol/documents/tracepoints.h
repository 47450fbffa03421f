/* tracepoints.h: the extension's list of a kernel's tracepoints and their fields. */
#pragma once

#include "protocol/documents/document.h"

struct tracepoint_field {
	const char *name;
	const char *type; /* as the kernel declares it */
	unsigned size;
	bool is_signed;
};

struct tracepoint_info {
	const char *name;		       /* "group/event" */
	const struct tracepoint_field *fields; /* without the common ones */
	size_t field_count;
};

struct tracepoints_document {
	const struct tracepoint_info *items; /* sorted by name */
	size_t count;
	const char *unavailable; /* why the target cannot list any, or NULL */
	struct arena arena;
};

int tracepoints_read(struct tracepoints_document *d, const char *name, const void *bytes,
		     size_t length, struct error *err);
void tracepoints_write(const struct tracepoints_document *d, struct buffer *out);
void tracepoints_free(struct tracepoints_document *d);
