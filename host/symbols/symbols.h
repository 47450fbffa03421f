/*
 * symbols.h: names for the addresses in a capture's stacks. The kernel's come with the capture.
 * A program's come from its file, if that is known to be the one that ran.
 *
 * Locating an address is cheap, and is done as the data arrives. Naming it reads files and may
 * download them, so a live run leaves that until it prints.
 */
#pragma once

#include <stdio.h>

#include "host/stream/stream.h"
#include "host/symbols/symbol_cache.h"

#define PLACE_UNKNOWN "[unknown]"

/* Other people's text, valid until symbols_close(). */
struct place {
	const char *object; /* a path, "[kernel]", "[module]" or PLACE_UNKNOWN */
	const char *symbol; /* NULL if it is not known */
	uint64_t offset;    /* in the file, or the address if there is none */
	bool in_kernel;
};

struct symbols;

/* root holds a copy of the target's files, or is NULL. The stream is borrowed. */
int symbols_open(struct symbols **out, const struct stream *stream, const char *root,
		 struct error *err);
void symbols_close(struct symbols *s);

/* Files that are neither here nor in the cache are then fetched. The source may be NULL. */
void symbols_fetch_from(struct symbols *s, const struct file_source *source);

/* Brings the files of all locations so far into the cache. Nothing can be named afterwards. */
void symbols_fetch_all(struct symbols *s);

/* A location stands for a file and an offset in it, in any process. It is below 2^63. */
uint64_t symbols_locate(struct symbols *s, int32_t pid, uint64_t address, uint64_t time_ns);

/* False if the process had no code at that address. */
bool symbols_is_mapped(uint64_t location);

struct place symbols_at_location(struct symbols *s, uint64_t location);
struct place symbols_in_kernel(struct symbols *s, uint64_t address);

/* Generated code may have been added to since its names were read. */
void symbols_refresh(struct symbols *s);

/* Prints a line for each file whose symbols were wanted and could not be used. */
void symbols_explain(const struct symbols *s, FILE *out);
