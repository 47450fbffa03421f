/* string_counts.h: a count and an amount for each string of bytes. All zero is empty. */
#pragma once

#include "support/string_map.h"

#define STRING_COUNTS_LIMIT_BYTES (32U << 20)

struct string_counts_entry {
	uint64_t count;
	uint64_t amount;
	uint64_t with_callees; /* these two are the caller's to keep */
	uint64_t last_stack;
	size_t index; /* among the keys */
};

struct string_counts {
	ARRAY(struct string_counts_entry) entries;
	struct string_map keys; /* to an index in entries */
	uint64_t count;
	uint64_t total;	   /* of the amounts */
	uint64_t left_out; /* part of the total: that of keys for which there was no room */
};

/* Returns the key's entry, which is valid until the next call; NULL if there was no room. */
struct string_counts_entry *string_counts_add(struct string_counts *t, const void *key,
					      size_t length, uint64_t count, uint64_t amount);

/* About how much memory it takes. */
size_t string_counts_bytes(const struct string_counts *t);

/* Puts the greatest amount first, or the greatest with callees. Nothing may be added afterwards. */
void string_counts_sort(struct string_counts *t, bool by_callees);

/* The key, with a NUL after it. */
static inline const char *string_counts_key(const struct string_counts *t,
					    const struct string_counts_entry *entry)
{
	return t->keys.entries.items[entry->index]->key;
}

/* Releases the memory and leaves it empty. */
void string_counts_free(struct string_counts *t);
