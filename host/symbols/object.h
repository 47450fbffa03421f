/*
 * object.h: one file that a capture's processes mapped, or one process's generated code, and the
 * search for its symbols. The wrong file would give names that look right, which is worse than
 * none.
 */
#pragma once

#include "host/stream/stream.h"
#include "host/symbols/debuginfod.h"
#include "host/symbols/symbol_cache.h"
#include "host/symbols/symbol_table.h"

/* Where symbols may be looked for. */
struct object_search {
	const struct stream *stream;
	char *root; /* the real path of a copy of the target's files, or NULL */
	struct symbol_cache cache;
	struct debuginfod debuginfod;
	bool only_fetches; /* fills the cache, but no table, and asks no debuginfod */
};

struct object {
	struct mapping mapping; /* the earliest */
	int32_t jit_pid;	/* for generated code; else 0 */
	bool is_read;
	struct symbol_table table;
	const char *why_unused; /* or NULL */
};

/* Whether the mapping is memory that a program filled itself. */
bool object_is_generated(const struct mapping *mapping);

/* For a mapping with no build id: whether this machine's file is no longer the one that ran. */
bool object_has_changed(const struct object_search *search, const struct mapping *mapping);

/* Fills in the table, or why_unused. It may download, and so take long. */
void object_read(struct object *object, struct object_search *search);
