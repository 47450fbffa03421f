/*
 * string_map.h: a hash table from strings of bytes to 64-bit values. It copies its keys and
 * compares them in full. All zero is empty. Not locked.
 */
#pragma once

#include <string.h>

#include "support/array.h"
#include "support/map.h"

/* Stays where it is until string_map_free(). */
struct string_entry {
	uint64_t value;
	size_t length;
	char key[]; /* with a NUL after it */
};

struct string_map {
	ARRAY(struct string_entry *) entries; /* in the order of their arrival */
	struct map places;		      /* a hash, or the next free number -> index */
	size_t length;			      /* of all the keys, with their NULs */
	bool ignores_case;		      /* set it before the first key */
};

/* NULL if the key is not there. */
struct string_entry *string_map_find_bytes(const struct string_map *m, const void *key,
					   size_t length);

/* Adds the key, or replaces its value. NULL if memory runs out. */
struct string_entry *string_map_put_bytes(struct string_map *m, const void *key, size_t length,
					  uint64_t value);

static inline struct string_entry *string_map_find(const struct string_map *m, const char *key)
{
	return string_map_find_bytes(m, key, strlen(key));
}

static inline struct string_entry *string_map_put(struct string_map *m, const char *key,
						  uint64_t value)
{
	return string_map_put_bytes(m, key, strlen(key), value);
}

void string_map_free(struct string_map *m);
