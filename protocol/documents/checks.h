/* checks.h: the extension's account of what works on a target, for gavial doctor. */
#pragma once

#include "protocol/documents/document.h"

/* From best to worst. */
enum doctor_status {
	DOCTOR_OK,
	DOCTOR_SKIPPED,
	DOCTOR_WARNING,
	DOCTOR_FAILED,
};

/* A text that does not apply is NULL. */
struct doctor_check {
	const char *name;
	enum doctor_status status;
	const char *found;
	const char *cost;
	const char *advice;
	const char *cause; /* of a skipped one: the check whose advice cures this one too */
};

struct checks_document {
	const char *version;
	const struct doctor_check *items;
	size_t count;
	struct arena arena;
};

const char *doctor_status_name(enum doctor_status status);

int checks_read(struct checks_document *d, const char *name, const void *bytes, size_t length,
		struct error *err);
void checks_write(const struct checks_document *d, struct buffer *out);
void checks_free(struct checks_document *d);
