#include "events/groups.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "support/array.h"
#include "support/map.h"
#include "support/text.h"

#define MAX_NAME_BYTES 128

/* A format's symbolic names come on top of the default limit, lest unused ones crowd others out. */
#define MAX_SYMBOLS 400

/* A field's value, or the hash of its text. The key is written before the group is released. */
struct slot {
	uint64_t key;
	_Atomic(struct group *) group;
};

struct groups {
	struct groups_config config;
	pthread_mutex_t lock;
	ARRAY(struct group *) all;
	struct group *rest;
	size_t limit; /* of groups beside the rest, and so of used slots */
	struct slot *slots;
	size_t slot_mask;
	size_t used_slots;
	atomic_bool full;
};

static struct group *add_group(struct groups *g, const char *name)
{
	size_t parts = (size_t)TO_CPU_PART + g->config.to_cpu_parts;
	struct group *group = calloc(1, sizeof(*group) + parts * sizeof(group->parts[0]));
	char *copy = strdup(name);
	if (!group || !copy || !array_push(&g->all, group)) {
		free(group);
		free(copy);
		return NULL;
	}
	group->set = g;
	group->name = copy;
	group->index = g->all.count - 1;
	return group;
}

struct groups *groups_new(const struct groups_config *config)
{
	struct groups *g = calloc(1, sizeof(*g));
	if (!g)
		return NULL;

	g->config = *config;
	pthread_mutex_init(&g->lock, NULL);
	if (config->grouped)
		g->limit = config->counter->max_groups ? config->counter->max_groups
						       : COUNTER_DEFAULT_GROUPS;

	size_t slot_count = 1;
	while (config->grouped && slot_count <= 2 * (g->limit + MAX_SYMBOLS))
		slot_count *= 2;
	g->slot_mask = slot_count - 1;
	g->slots = calloc(slot_count, sizeof(*g->slots));
	g->rest = add_group(g, config->grouped ? OTHER_GROUP : "");
	if (!g->slots || !g->rest) {
		groups_free(g);
		return NULL;
	}
	return g;
}

void groups_free(struct groups *g)
{
	if (!g)
		return;
	for (size_t i = 0; i < g->all.count; i++) {
		free(g->all.items[i]->name);
		free(g->all.items[i]);
	}
	free(g->all.items);
	free(g->slots);
	pthread_mutex_destroy(&g->lock);
	free(g);
}

struct group *groups_rest(struct groups *g)
{
	return g->rest;
}

/* With the lock held, or at set-up. */
static struct group *group_named(struct groups *g, const char *name)
{
	for (size_t i = 0; i < g->all.count; i++)
		if (strcmp(g->all.items[i]->name, name) == 0)
			return g->all.items[i];

	struct group *group = g->all.count <= g->limit ? add_group(g, name) : NULL;
	return group ? group : g->rest;
}

/* The slot that holds key, with *group set; or the empty one where it would go. */
static inline struct slot *slot_for(const struct groups *g, uint64_t key, struct group **group)
{
	for (size_t i = (size_t)((key * 0x9e3779b97f4a7c15ULL) >> 32);; i++) {
		struct slot *slot = &g->slots[i & g->slot_mask];
		*group = atomic_load_explicit(&slot->group, memory_order_acquire);
		if (!*group || slot->key == key)
			return slot;
	}
}

static struct group *bind_key(struct groups *g, uint64_t key, const char *name)
{
	pthread_mutex_lock(&g->lock);
	struct group *group;
	struct slot *slot = slot_for(g, key, &group);
	if (!group && g->used_slots < g->limit) {
		group = group_named(g, name);
		slot->key = key;
		atomic_store_explicit(&slot->group, group, memory_order_release);
		atomic_store(&g->full, ++g->used_slots == g->limit);
	}
	pthread_mutex_unlock(&g->lock);
	return group ? group : g->rest;
}

struct group *groups_declare(struct groups *g, const char *name)
{
	struct group *group = group_named(g, name);
	group_track(group, MAIN_PART);
	return group;
}

static void declare_symbol(void *argument, int64_t value, const char *name)
{
	struct groups *g = argument;
	if (!*name)
		return;
	if (g->config.counter->max_groups == 0 && g->limit < COUNTER_DEFAULT_GROUPS + MAX_SYMBOLS)
		g->limit = g->used_slots + 1 + COUNTER_DEFAULT_GROUPS;
	group_track(bind_key(g, (uint64_t)value, name), MAIN_PART);
}

void groups_declare_symbols(struct groups *g, const struct format *format,
			    const struct field *field)
{
	formats_symbols(format, field, declare_symbol, g);
}

static void name_number(const struct groups *g, const struct field *field, int64_t value,
			char name[MAX_NAME_BYTES])
{
	const char *text = field->type == FIELD_TEXT_POINTER
				   ? formats_string_at(g->config.formats, (uint64_t)value)
				   : NULL;
	if (text && *text)
		text_format(name, MAX_NAME_BYTES, "%s", text);
	else if (strchr(field->declared_type, '*'))
		text_format(name, MAX_NAME_BYTES, "0x%" PRIx64, (uint64_t)value);
	else if (field->is_signed)
		text_format(name, MAX_NAME_BYTES, "%" PRId64, value);
	else
		text_format(name, MAX_NAME_BYTES, "%" PRIu64, (uint64_t)value);
}

__attribute__((noinline)) static struct group *
find_or_add(struct groups *g, const struct field *field, const struct record *record)
{
	bool is_text = field->type == FIELD_TEXT || field->type == FIELD_DYNAMIC_TEXT;
	const uint8_t *text = NULL;
	size_t length = 0;
	int64_t value = 0;
	if (is_text ? !field_bytes(field, record, &text, &length)
		    : !field_integer(field, record, &value))
		return g->rest;

	/* Read first: if the table was full by then, a miss below is final. */
	bool full = atomic_load(&g->full);
	uint64_t key = is_text ? map_hash(text, length) : (uint64_t)value;
	struct group *group;
	slot_for(g, key, &group);
	if (group || full)
		return group ? group : g->rest;

	char name[MAX_NAME_BYTES] = "(empty)";
	if (!is_text)
		name_number(g, field, value, name);
	else if (length)
		text_format(name, sizeof(name), "%.*s", (int)length, (const char *)text);
	return bind_key(g, key, name);
}

struct group *groups_find(struct groups *g, const struct field *field, const struct record *record)
{
	struct group *group = NULL;
	int64_t value;
	if (field->type == FIELD_INTEGER && field_integer(field, record, &value))
		slot_for(g, (uint64_t)value, &group);
	return group ? group : find_or_add(g, field, record);
}

static const struct track *make_track(const struct group *group, unsigned part)
{
	static const char *const part_names[TO_CPU_PART] = {
		[MAIN_PART] = "",
		[LOG_PART] = PART_LOG,
		[UNMATCHED_BEGINS_PART] = PART_UNMATCHED_BEGINS,
		[UNMATCHED_ENDS_PART] = PART_UNMATCHED_ENDS,
		[DROPPED_PART] = PART_DROPPED,
		[SENT_PART] = PART_SENT,
		[RECEIVED_PART] = PART_RECEIVED,
		[COALESCED_PART] = PART_COALESCED,
		[UNMATCHED_PART] = PART_UNMATCHED,
		[PENDING_PART] = PART_PENDING,
		[WAKEUPS_PART] = PART_WAKEUPS,
		[NOT_NEEDED_PART] = PART_NOT_NEEDED,
	};
	const struct groups_config *config = &group->set->config;
	char to_cpu[24];
	text_format(to_cpu, sizeof(to_cpu), PART_TO_PREFIX "%u", part - TO_CPU_PART);

	struct track track = { .series = {
				       .kind = part == LOG_PART ? SERIES_LOG : SERIES_AMOUNT,
				       .counter = config->counter->id,
				       .group = group->name,
				       .part = part < TO_CPU_PART ? part_names[part] : to_cpu,
			       } };
	if (part == MAIN_PART) {
		track.series.kind = config->kind;
		track.series.is_unsigned = config->is_unsigned;
		track.per_thread = config->counter->per_thread;
		track.stamp_at_end = config->counter->class == COUNTER_DELTA;
	}
	return ledger_add_track(config->ledger, &track);
}

const struct track *group_new_track(struct group *group, unsigned part)
{
	pthread_mutex_lock(&group->set->lock);
	const struct track *track = atomic_load(&group->parts[part]);
	if (!track) {
		track = make_track(group, part);
		atomic_store_explicit(&group->parts[part], track, memory_order_release);
	}
	pthread_mutex_unlock(&group->set->lock);
	return track;
}
