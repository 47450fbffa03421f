#include "host/analyses/tally.h"

#include <stdlib.h>
#include <string.h>

void tally_add(struct tally *t, const void *key, size_t length)
{
	t->total++;
	uint64_t hash = map_hash(key, length);
	for (const uint64_t *place; (place = map_find(&t->places, hash)); hash++) {
		struct tally_entry *entry = &t->entries.items[*place];
		if (entry->length == length && memcmp(tally_key(t, entry), key, length) == 0) {
			entry->count++;
			return;
		}
	}

	struct tally_entry entry = { .count = 1, .offset = t->keys.length, .length = length };
	size_t used = t->keys.length + t->entries.count * (sizeof(entry) + sizeof(struct map_slot));
	bool fits = used + length < TALLY_LIMIT_BYTES;
	if (fits) {
		buffer_add(&t->keys, key, length);
		buffer_add_byte(&t->keys, '\0');
	}
	if (fits && !t->keys.failed && array_push(&t->entries, entry))
		map_put(&t->places, hash, t->entries.count - 1);
	else
		t->left_out++;
}

static int compare_entries(const void *left, const void *right)
{
	const struct tally_entry *a = left, *b = right;
	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

void tally_sort(struct tally *t)
{
	if (t->entries.count)
		qsort(t->entries.items, t->entries.count, sizeof(*t->entries.items),
		      compare_entries);
}

void tally_free(struct tally *t)
{
	free(t->entries.items);
	buffer_free(&t->keys);
	map_free(&t->places);
	*t = (struct tally){ 0 };
}
