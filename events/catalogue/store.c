#include "events/catalogue/store.h"

#include <stdlib.h>
#include <string.h>

#include "events/catalogue/entry.h"
#include "support/text.h"

#define CLUSTER_PLACEHOLDER "${cluster}"

int catalogue_open(struct catalogue **out, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return error_no_memory(err);
	(*out)->by_id.ignores_case = true;
	return 0;
}

void catalogue_close(struct catalogue *c)
{
	if (!c)
		return;
	arena_free(&c->arena);
	free(c->entries.items);
	free(c->remarks.items);
	string_map_free(&c->by_id);
	string_map_free(&c->by_label);
	free(c);
}

/* PMU events are told apart by their numbers, since vendors give many one title. */
static uint64_t event_number(const struct counter *c)
{
	uint64_t number;
	return c->source == COUNTER_SYSTEM && c->event && xml_parse_hex(c->event, &number)
		       ? number
		       : UINT64_MAX;
}

static struct catalogue_entry *entry_at(const struct catalogue *c, const struct string_entry *place)
{
	return place ? c->entries.items[place->value] : NULL;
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

static void store_labelled(struct catalogue *c, struct catalogue_category *category,
			   struct catalogue_entry *entry, const struct buffer *label)
{
	const struct counter *counter = &entry->counter;
	bool has_id = *counter->id;
	bool has_label = *counter->title || *counter->name;
	struct catalogue_entry *namesake = entry_at(c, string_map_find(&c->by_id, counter->id));
	struct catalogue_entry *lookalike =
		entry_at(c, string_map_find_bytes(&c->by_label, label->data, label->length));

	const struct catalogue_entry *rival = has_id ? namesake : lookalike;
	if (entry->origin == ORIGIN_GENERATED && rival && catalogue_is_users(rival->origin))
		return;

	entry->index = c->entries.count;
	entry->next = NULL;
	if (!array_push(&c->entries, entry) ||
	    (has_id && !string_map_put(&c->by_id, counter->id, entry->index)) ||
	    (has_label &&
	     !string_map_put_bytes(&c->by_label, label->data, label->length, entry->index))) {
		c->arena.failed = true;
		return;
	}
	replace(c, namesake, entry, "counter name");
	if (entry->origin == ORIGIN_APPENDED && !entry->is_cluster_copy)
		replace(c, lookalike, entry, "title and name");

	*(category->last_entry ? &category->last_entry->next : &category->entries) = entry;
	category->last_entry = entry;
}

void store_entry(struct catalogue *c, struct catalogue_category *category,
		 struct catalogue_entry *entry)
{
	const struct counter *counter = &entry->counter;
	uint64_t event = event_number(counter);
	struct buffer label = { 0 };
	buffer_add(&label, counter->category, strlen(counter->category) + 1);
	buffer_add(&label, counter->title, strlen(counter->title) + 1);
	buffer_add(&label, counter->name, strlen(counter->name) + 1);
	buffer_add(&label, &event, sizeof(event));
	if (label.failed)
		c->arena.failed = true;
	else
		store_labelled(c, category, entry, &label);
	buffer_free(&label);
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

int catalogue_imply_units(struct catalogue *c, const struct counter *counter,
			  const char *multiplier, const char *units, struct error *err)
{
	struct catalogue_entry *entry = c->entries.items[catalogue_entry_of(counter)->index];
	/* With a multiplier of the user's, the values are no longer in the source's units. */
	if (*units && !xml_get(entry->element, "multiplier"))
		entry_imply(entry, "units", units, &c->arena);
	if (*multiplier)
		entry_imply(entry, "multiplier", multiplier, &c->arena);
	return c->arena.failed ? error_no_memory(err) : 0;
}

const struct counter *catalogue_find(const struct catalogue *c, const char *id)
{
	const struct catalogue_entry *entry = entry_at(c, string_map_find(&c->by_id, id));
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
