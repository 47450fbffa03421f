/* map.h: a hash table from 64-bit keys to 64-bit values. All zero is empty. Not locked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	uint64_t value;
	bool used;
};

/* To visit every entry, walk slots[0] to slots[capacity - 1] and skip those not used. */
struct map {
	struct map_slot *slots;
	size_t capacity; /* 0 or a power of two */
	size_t count;
};

/* Its low bits depend on all the bits of the key. */
static inline size_t map_scatter(uint64_t key)
{
	return (size_t)(((key ^ key >> 32) * 0x9e3779b97f4a7c15ULL) >> 32);
}

static inline size_t map_home(const struct map *m, uint64_t key)
{
	return map_scatter(key) & (m->capacity - 1);
}

/* The value stored under key, or NULL. Valid until the map next gains or loses an entry. */
static inline uint64_t *map_find(const struct map *m, uint64_t key)
{
	if (!m->count)
		return NULL;
	for (size_t i = map_home(m, key); m->slots[i].used; i = (i + 1) & (m->capacity - 1))
		if (m->slots[i].key == key)
			return &m->slots[i].value;
	return NULL;
}

/* Adds or replaces. Returns false if memory runs out. */
bool map_put(struct map *m, uint64_t key, uint64_t value);
void map_remove(struct map *m, uint64_t key);

/* Removes every entry, but keeps the memory. */
void map_clear(struct map *m);
void map_free(struct map *m);

/* Folds one more number into a hash. A hash of 0 and one number is that number. */
static inline uint64_t map_mix(uint64_t hash, uint64_t number)
{
	hash = (hash ^ (hash >> 31)) * 0xbf58476d1ce4e5b9ULL;
	return (hash ^ (hash >> 29)) * 0x94d049bb133111ebULL + number;
}

#define MAP_HASH_PRIME 0x100000001b3ULL

/* Different strings may share one. To look a string up, use string_map.h. */
uint64_t map_hash(const void *bytes, size_t length);
