#include "support/map.h"

#include <stdlib.h>
#include <string.h>

static void insert_new(struct map *m, uint64_t key, uint64_t value)
{
	size_t i = map_home(m, key);
	while (m->slots[i].used)
		i = (i + 1) & (m->capacity - 1);
	m->slots[i] = (struct map_slot){ .key = key, .value = value, .used = true };
	m->count++;
}

static bool grow(struct map *m)
{
	struct map larger = { .capacity = m->capacity ? m->capacity * 2 : 16 };
	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < m->capacity; i++)
		if (m->slots[i].used)
			insert_new(&larger, m->slots[i].key, m->slots[i].value);
	free(m->slots);
	*m = larger;
	return true;
}

bool map_put(struct map *m, uint64_t key, uint64_t value)
{
	uint64_t *stored = map_find(m, key);
	if (stored) {
		*stored = value;
		return true;
	}
	if (m->count >= m->capacity / 2 && !grow(m))
		return false;
	insert_new(m, key, value);
	return true;
}

void map_remove(struct map *m, uint64_t key)
{
	if (!m->count)
		return;

	size_t mask = m->capacity - 1;
	size_t hole = map_home(m, key);
	while (m->slots[hole].used && m->slots[hole].key != key)
		hole = (hole + 1) & mask;
	if (!m->slots[hole].used)
		return;

	/* Later entries of the run move back, so that no search stops early at the hole. */
	for (size_t i = (hole + 1) & mask; m->slots[i].used; i = (i + 1) & mask) {
		size_t from_home = (i - map_home(m, m->slots[i].key)) & mask;
		if (from_home >= ((i - hole) & mask)) {
			m->slots[hole] = m->slots[i];
			hole = i;
		}
	}
	m->slots[hole].used = false;
	m->count--;
}

void map_clear(struct map *m)
{
	if (m->count)
		memset(m->slots, 0, m->capacity * sizeof(*m->slots));
	m->count = 0;
}

void map_free(struct map *m)
{
	free(m->slots);
	*m = (struct map){ 0 };
}

/* FNV-1a. */
uint64_t map_hash(const void *bytes, size_t length)
{
	const uint8_t *byte = bytes;
	uint64_t hash = 0xcbf29ce484222325ULL;
	for (size_t i = 0; i < length; i++)
		hash = (hash ^ byte[i]) * MAP_HASH_PRIME;
	return hash;
}
