#include "support/string_map.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static uint64_t hash_in_lower_case(const uint8_t *key, size_t length)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (uint8_t)tolower(key[i])) * MAP_HASH_PRIME;
	return hash;
}

/* Keys can be long, as stacks are, so this takes them a word at a time. */
static uint64_t hash_exactly(const uint8_t *key, size_t length)
{
	uint64_t hash = 0, word;
	for (; length >= sizeof(word); key += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = map_mix(hash, word);
	}
	return hash ^ map_hash(key, length);
}

/* If the key is not there, *place is free for it. */
static struct string_entry *search(const struct string_map *m, const void *key, size_t length,
				   uint64_t *place)
{
	*place = m->ignores_case ? hash_in_lower_case(key, length) : hash_exactly(key, length);
	for (const uint64_t *index; (index = map_find(&m->places, *place)); ++*place) {
		struct string_entry *entry = m->entries.items[*index];
		if (entry->length == length &&
		    (m->ignores_case ? strncasecmp(entry->key, key, length)
				     : memcmp(entry->key, key, length)) == 0)
			return entry;
	}
	return NULL;
}

struct string_entry *string_map_find_bytes(const struct string_map *m, const void *key,
					   size_t length)
{
	uint64_t place;
	return search(m, key, length, &place);
}

struct string_entry *string_map_put_bytes(struct string_map *m, const void *key, size_t length,
					  uint64_t value)
{
	uint64_t place;
	struct string_entry *entry = search(m, key, length, &place);
	if (!entry) {
		entry = calloc(1, sizeof(*entry) + length + 1);
		if (!entry || !array_push(&m->entries, entry)) {
			free(entry);
			return NULL;
		}
		if (!map_put(&m->places, place, m->entries.count - 1)) {
			free(m->entries.items[--m->entries.count]);
			return NULL;
		}
		m->length += length + 1;
		entry->length = length;
		memcpy(entry->key, key, length);
	}
	entry->value = value;
	return entry;
}

void string_map_free(struct string_map *m)
{
	for (size_t i = 0; i < m->entries.count; i++)
		free(m->entries.items[i]);
	free(m->entries.items);
	map_free(&m->places);
	*m = (struct string_map){ 0 };
}
