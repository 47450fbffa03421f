/*
 * symbol_cache.h: the user's copies of files that were fetched from targets. No name in it comes
 * from a target's text, and a file enters it whole and checked, or not at all.
 */
#pragma once

#include <limits.h>

#include "host/stream/stream.h"

/* What a target says of one of its files. */
struct target_file {
	bool is_identified; /* else none of the rest is known */
	uint64_t bytes;
	uint64_t inode;
	uint64_t changed_ns; /* its ctime, and the present, by the target's clock */
	uint64_t now_s;
	char boot[40];
};

/* A way to a target's files. Each call may take long, and returns NULL or why it has failed. */
struct file_source {
	const char *(*describe)(void *context, const char *path, bool is_program,
				struct target_file *out);
	const char *(*copy)(void *context, const char *path, int fd);
	void *context;
};

struct symbol_cache {
	const struct stream *stream;
	const struct file_source *source; /* or NULL, to use only what is there */
};

/*
 * The file that the mapping had, whose build id is "" if the capture lacks it. Returns a descriptor
 * or -1. *why is set only if the source was asked and gave nothing.
 */
int symbol_cache_program(const struct symbol_cache *c, const struct mapping *mapping,
			 const char *build_id, const char **why);

/* The debug file of the program at that path, whose .gnu_debuglink is `link` or "". Or -1.
 * The program itself serves, if the target's is larger than our stripped copy. */
int symbol_cache_debug_file(const struct symbol_cache *c, const char *path, const char *link,
			    const char *build_id, uint64_t stripped_bytes);

/* Sets `out` to the path that this capture's copy of a /tmp/perf-PID.map would have. */
bool symbol_cache_jit_map(const struct symbol_cache *c, const char *path, char out[PATH_MAX]);
