/*
 * tier.h: a capture's values at one fineness, as a queue of blocks. Each block can be read without
 * those before it, and never changes once it is sealed. All zero is empty.
 */
#pragma once

#include "daemon/output/history/level_table.h"
#include "daemon/output/history/tape.h"
#include "protocol/extension.h"

struct tier_block {
	struct tier_block *next;
	uint64_t opened_ns; /* the earlier blocks have nothing from after this */
	size_t length;
	uint64_t tape[];
};

struct tier {
	struct tier_block *first;
	struct tier_block *last;
	size_t sealed_bytes;
	struct buffer open; /* the tape of the block that fills; others may add entries */
	uint64_t opened_ns;
	struct extension_writer values; /* the caller writes, then calls tier_pass() */
	struct level_table levels;
	bool failed; /* memory ran out, and something is missing; the owner may reset it */
};

void tier_free(struct tier *t);

/* Writes a level's sample, which the next blocks will begin with. */
void tier_set_level(struct tier *t, const struct sample *sample, bool per_cpu);

/* Moves the written values to the tape, if they are many. */
void tier_pass(struct tier *t);

/* Writes the progress, and moves all values to the tape. */
void tier_progress(struct tier *t, uint64_t time_ns);

/* Right after that: begins the next block. */
void tier_seal(struct tier *t, uint64_t opened_ns);

/* There must be a sealed block. */
void tier_drop_first(struct tier *t);

static inline struct cursor tier_block_tape(const struct tier_block *block)
{
	return cursor_over(block->tape, block->length);
}

/* When the block after this sealed one was opened. */
static inline uint64_t tier_block_end_ns(const struct tier *t, const struct tier_block *block)
{
	return block->next ? block->next->opened_ns : t->opened_ns;
}

/* 0 until a block has been dropped. */
static inline uint64_t tier_oldest_ns(const struct tier *t)
{
	return t->first ? t->first->opened_ns : t->opened_ns;
}

static inline size_t tier_bytes(const struct tier *t)
{
	return t->sealed_bytes + t->open.capacity + t->values.frame.capacity;
}
