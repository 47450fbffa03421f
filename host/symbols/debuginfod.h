/* debuginfod.h: files by their build id, from the servers that DEBUGINFOD_URLS names. */
#pragma once

#include <stdbool.h>

enum debuginfod_part {
	DEBUGINFOD_PROGRAM,
	DEBUGINFOD_SYMBOLS,
};

/* All zero to start. */
struct debuginfod {
	bool is_tried;
	bool lacks_library; /* servers are named, but cannot be asked */
	void *library;
	void *client;
};

/* Blocks while it downloads. A descriptor, or -1. build_id is in hexadecimal. */
int debuginfod_fetch(struct debuginfod *d, enum debuginfod_part part, const char *build_id);
void debuginfod_release(struct debuginfod *d);
