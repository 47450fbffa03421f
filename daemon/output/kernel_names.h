/* kernel_names.h: what the host needs to put names to the kernel's addresses. */
#pragma once

#include "daemon/output/outbox.h"

/* A whole Kallsyms frame. It is megabytes long, so it waits in a file and not on the heap. */
struct kallsyms {
	int fd; /* -1 if there is none */
	size_t length;
};

/* Slow. Gives none, with the reason in err, if the kernel hides its addresses from this user. */
int kallsyms_prepare(struct kallsyms *k, const char *root, struct error *err);

/* Hands the frame, if any, to the outbox. */
void kallsyms_send(struct kallsyms *k, struct outbox *outbox);

/* Writes a frame with the build ids of the kernel and of each loaded module. */
void build_ids_write(struct buffer *frame, const char *root);
