#include "host/results/string_counts.h"

#include <stdlib.h>

size_t string_counts_bytes(const struct string_counts *t)
{
	return t->keys.length + t->entries.count * (2 * sizeof(struct map_slot) +
						    sizeof(struct string_counts_entry));
}

static struct string_counts_entry *entry_of(struct string_counts *t, const void *key, size_t length)
{
	const struct string_entry *known = string_map_find_bytes(&t->keys, key, length);
	if (known)
		return &t->entries.items[known->value];

	struct string_counts_entry entry = { .index = t->entries.count };
	if (string_counts_bytes(t) + length >= STRING_COUNTS_LIMIT_BYTES ||
	    !array_reserve(&t->entries.items, &t->entries.capacity, entry.index + 1,
			   sizeof(entry)) ||
	    !string_map_put_bytes(&t->keys, key, length, entry.index))
		return NULL;
	t->entries.items[t->entries.count++] = entry;
	return &t->entries.items[entry.index];
}

struct string_counts_entry *string_counts_add(struct string_counts *t, const void *key,
					      size_t length, uint64_t count, uint64_t amount)
{
	struct string_counts_entry *entry = entry_of(t, key, length);
	t->count += count;
	t->total += amount;
	if (entry) {
		entry->count += count;
		entry->amount += amount;
	} else {
		t->left_out += amount;
	}
	return entry;
}

static int compare_amounts(const void *left, const void *right)
{
	const struct string_counts_entry *a = left, *b = right;
	if (a->amount != b->amount)
		return a->amount > b->amount ? -1 : 1;
	if (a->with_callees != b->with_callees)
		return a->with_callees > b->with_callees ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

static int compare_with_callees(const void *left, const void *right)
{
	const struct string_counts_entry *a = left, *b = right;
	if (a->with_callees != b->with_callees)
		return a->with_callees > b->with_callees ? -1 : 1;
	return compare_amounts(left, right);
}

void string_counts_sort(struct string_counts *t, bool by_callees)
{
	if (t->entries.count)
		qsort(t->entries.items, t->entries.count, sizeof(*t->entries.items),
		      by_callees ? compare_with_callees : compare_amounts);
}

void string_counts_free(struct string_counts *t)
{
	free(t->entries.items);
	string_map_free(&t->keys);
	*t = (struct string_counts){ 0 };
}
