/* tally.h: how often each string of bytes has been seen. All zero is empty. */
#pragma once

#include "support/array.h"
#include "support/buffer.h"
#include "support/map.h"

#define TALLY_LIMIT_BYTES (32U << 20)

struct tally_entry {
	uint64_t count;
	size_t offset; /* of the key */
	size_t length;
};

struct tally {
	ARRAY(struct tally_entry) entries;
	struct buffer keys;
	struct map places; /* by the key's hash */
	uint64_t total;
	uint64_t left_out; /* part of the total: sightings of keys for which there was no room */
};

void tally_add(struct tally *t, const void *key, size_t length);

/* Puts the commonest first. Nothing may be added afterwards. */
void tally_sort(struct tally *t);

/* The key, with a NUL after it. */
static inline const char *tally_key(const struct tally *t, const struct tally_entry *entry)
{
	return (const char *)t->keys.data + entry->offset;
}

/* Releases the memory and leaves it empty. */
void tally_free(struct tally *t);
