#include "events/catalogue/store.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "events/catalogue/entry.h"
#include "support/text.h"

#define CLUSTER_PLACEHOLDER "${cluster}"

int catalogue_open(struct catalogue **out, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	return *out ? 0 : error_no_memory(err);
}

void catalogue_close(struct catalogue *c)
{
	if (!c)
		return;
	arena_free(&c->arena);
	free(c->entries.items);
	free(c->remarks.items);
	map_free(&c->by_id);
	map_free(&c->by_label);
	free(c);
}

static bool same_id(const struct counter *a, const struct counter *b)
{
	return strcasecmp(a->id, b->id) == 0;
}

static bool same_label(const struct counter *a, const struct counter *b)
{
	return a->category == b->category && text_equal(a->title, b->title) &&
	       text_equal(a->name, b->name);
}

/* Moves *key on past any other entries that share it, to the match or to a free key. */
static struct catalogue_entry *probe(const struct catalogue *c, const struct map *map,
				     uint64_t *key,
				     bool (*same)(const struct counter *, const struct counter *),
				     const struct counter *wanted)
{
	for (const uint64_t *index; (index = map_find(map, *key)); ++*key)
		if (same(&c->entries.items[*index]->counter, wanted))
			return c->entries.items[*index];
	return NULL;
}

static uint64_t id_key(const char *id)
{
	char lower[CATALOGUE_LIMIT_ID_BYTES];
	size_t length = 0;
	for (; id[length] && length < sizeof(lower); length++)
		lower[length] = (char)tolower((unsigned char)id[length]);
	return map_hash(lower, length);
}

static uint64_t label_key(const struct counter *c)
{
	uint64_t parts[] = { map_hash(c->category, strlen(c->category)),
			     map_hash(c->title, strlen(c->title)),
			     map_hash(c->name, strlen(c->name)) };
	return map_hash(parts, sizeof(parts));
}

/* Replacing another file's entry is a feature. Within one file it is most likely a slip. */
static void replace(struct catalogue *c, struct catalogue_entry *old,
		    const struct catalogue_entry *entry, const char *shared)
{
	if (!old || old->replaced)
		return;
	old->replaced = true;
	const struct counter *counter = &entry->counter;
	if (old->counter.file == counter->file && catalogue_is_users(entry->origin))
		store_remark(
			c, false,
			arena_printf(&c->arena,
				     "%s:%u: replaces %.200s of line %u, which has the same %s",
				     counter->file, counter->line, old->counter.id,
				     old->counter.line, shared));
}

void store_entry(struct catalogue *c, struct catalogue_category *category,
		 struct catalogue_entry *entry)
{
	const struct counter *counter = &entry->counter;
	bool has_id = *counter->id;
	bool has_label = *counter->title || *counter->name;
	uint64_t id = id_key(counter->id);
	uint64_t label = label_key(counter);
	struct catalogue_entry *namesake =
		has_id ? probe(c, &c->by_id, &id, same_id, counter) : NULL;
	struct catalogue_entry *lookalike =
		has_label ? probe(c, &c->by_label, &label, same_label, counter) : NULL;

	const struct catalogue_entry *rival = has_id ? namesake : lookalike;
	if (entry->origin == ORIGIN_GENERATED && rival && catalogue_is_users(rival->origin))
		return;

	entry->index = c->entries.count;
	entry->next = NULL;
	if (!array_push(&c->entries, entry) || (has_id && !map_put(&c->by_id, id, entry->index)) ||
	    (has_label && !map_put(&c->by_label, label, entry->index))) {
		c->arena.failed = true;
		return;
	}
	replace(c, namesake, entry, "counter name");
	if (entry->origin == ORIGIN_APPENDED && !entry->is_cluster_copy)
		replace(c, lookalike, entry, "title and name");

	*(category->last_entry ? &category->last_entry->next : &category->entries) = entry;
	category->last_entry = entry;
}

struct catalogue_category *store_category(struct catalogue *c, const char *name,
					  const struct xml_element *e)
{
	struct catalogue_category **link = &c->categories;
	for (; *link; link = &(*link)->next)
		if (strcmp((*link)->name, name) == 0)
			return *link;

	struct catalogue_category *category = arena_alloc(&c->arena, 1, sizeof(*category));
	if (category) {
		category->name = name;
		category->element = e;
		category->counter_set = xml_get_trimmed(e, "counter_set", &c->arena);
		xml_get_bool(e, "per_cpu", &category->per_cpu, NULL);
	}
	*link = category;
	return category;
}

void store_set(struct catalogue *c, const struct catalogue_set *set)
{
	struct catalogue_set **link = &c->sets;
	while (*link) {
		if (strcmp((*link)->name, set->name) == 0)
			*link = (*link)->next;
		else
			link = &(*link)->next;
	}
	*link = arena_alloc(&c->arena, 1, sizeof(**link));
	if (*link)
		**link = *set;
}

void store_remark(struct catalogue *c, bool is_fault, const char *text)
{
	struct catalogue_remark remark = { arena_copy(&c->arena, text), is_fault };
	if (!array_push(&c->remarks, remark))
		c->arena.failed = true;
}

static void copy_for_cluster(struct catalogue *c, const struct catalogue_entry *template,
			     const char *cluster)
{
	const char *rest = template->counter.id + strlen(CLUSTER_PLACEHOLDER);
	const char *id = arena_printf(&c->arena, "%s%s", cluster, rest);
	struct catalogue_entry *copy = arena_alloc(&c->arena, 1, sizeof(*copy));
	/* An entry that names the cluster itself is the more specific one. */
	if (!copy || catalogue_find(c, id))
		return;
	*copy = *template;
	copy->replaced = false;
	copy->is_cluster_copy = true;
	entry_rename(copy, id, &c->arena);
	store_entry(c, store_category(c, copy->category->name, NULL), copy);
}

int catalogue_expand_clusters(struct catalogue *c, const char *const *ids, size_t count,
			      struct error *err)
{
	for (size_t i = 0, before = c->entries.count; i < before; i++) {
		struct catalogue_entry *entry = c->entries.items[i];
		if (entry->replaced || !text_starts_with(entry->counter.id, CLUSTER_PLACEHOLDER))
			continue;
		entry->replaced = true;
		for (size_t cluster = 0; cluster < count; cluster++)
			copy_for_cluster(c, entry, ids[cluster]);
	}
	return c->arena.failed ? error_no_memory(err) : 0;
}

const struct counter *catalogue_find(const struct catalogue *c, const char *id)
{
	uint64_t key = id_key(id);
	const struct counter wanted = { .id = id };
	const struct catalogue_entry *entry = probe(c, &c->by_id, &key, same_id, &wanted);
	return entry && !entry->replaced ? &entry->counter : NULL;
}

const struct catalogue_entry *catalogue_next_entry(const struct catalogue *c,
						   const struct catalogue_entry *previous)
{
	const struct catalogue_category *rest = previous ? previous->category->next : c->categories;
	for (const struct catalogue_entry *entry = previous ? previous->next : NULL;;
	     rest = rest->next) {
		for (; entry; entry = entry->next)
			if (!entry->replaced)
				return entry;
		if (!rest)
			return NULL;
		entry = rest->entries;
	}
}

const struct counter *catalogue_next(const struct catalogue *c, const struct counter *previous)
{
	const struct catalogue_entry *entry = previous ? catalogue_entry_of(previous) : NULL;
	do
		entry = catalogue_next_entry(c, entry);
	while (entry && !*entry->counter.id);
	return entry ? &entry->counter : NULL;
}

const struct catalogue_entry *catalogue_entry_of(const struct counter *counter)
{
	_Static_assert(offsetof(struct catalogue_entry, counter) == 0, "the counter comes first");
	return (const struct catalogue_entry *)counter;
}

const char *catalogue_attribute(const struct counter *counter, const char *name)
{
	return xml_get(catalogue_entry_of(counter)->element, name);
}

const struct catalogue_category *catalogue_categories(const struct catalogue *c)
{
	return c->categories;
}

const struct catalogue_set *catalogue_sets(const struct catalogue *c)
{
	return c->sets;
}

size_t catalogue_remarks(const struct catalogue *c, const struct catalogue_remark **remarks)
{
	*remarks = c->remarks.items;
	return c->remarks.count;
}

void catalogue_add_fault(struct catalogue *c, const char *text)
{
	store_remark(c, true, text);
}
