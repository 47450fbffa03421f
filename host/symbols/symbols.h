/*
 * symbols.h: names for the addresses in a capture's stacks. The kernel's come with the capture.
 * A program's come from its file on this machine, if that is known to be the one that ran.
 */
#pragma once

#include <stdio.h>

#include "host/stream/stream.h"

#define PLACE_UNKNOWN "[unknown]"

/* Other people's text, valid until symbols_close(). */
struct place {
	const char *object; /* a path, "[kernel]", "[module]" or PLACE_UNKNOWN */
	const char *symbol; /* NULL if it is not known */
	uint64_t offset;    /* in the file, or the address if there is none */
	bool in_kernel;
};

struct symbols;

/* root holds a copy of the target's files, or is NULL. It and the stream are borrowed. */
int symbols_open(struct symbols **out, const struct stream *stream, const char *root,
		 struct error *err);
void symbols_close(struct symbols *s);

struct place symbols_in_kernel(struct symbols *s, uint64_t address);
struct place symbols_in_process(struct symbols *s, int32_t pid, uint64_t address, uint64_t time_ns);

/* Prints a line for each file whose symbols were wanted and could not be used. */
void symbols_explain(const struct symbols *s, FILE *out);
