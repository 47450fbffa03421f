/* values.h: Block Counter and Counter frames. Conventions are in frame.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "protocol/frame.h"

struct value {
	uint64_t time_ns; /* since the origin */
	uint32_t core;
	int32_t tid; /* 0 for none */
	uint32_t key;
	int64_t value;
};

/*
 * Builds Block Counter frames. All zero to start. Send `frame` whenever it is not empty, then
 * buffer_clear() it: the next value starts a new frame. buffer_free() it at the end.
 */
struct block_writer {
	struct buffer frame;
	uint64_t time_ns;
	uint32_t core;
	int32_t tid;
};

/* Writes the time, core and thread only where a reader needs them. The key is above KEY_CORE. */
void block_write(struct block_writer *w, const struct value *value);

struct block_reader {
	struct cursor cursor;
	struct value value; /* what block_read() last yielded */
	bool has_time;
};

void block_open(struct block_reader *r, const struct cursor *frame);
int block_read(struct block_reader *r);

/* Counter frames, which only old daemons send, cannot name a thread. */
int counter_frame_read(struct cursor *c, struct value *out);
