#include "events/series/groups.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "support/array.h"
#include "support/string_map.h"
#include "support/text.h"

/* A format's symbolic names come on top of the default limit, lest unused ones crowd others out. */
#define MAX_SYMBOLS 400

/* A number from keys_read(). The key is written before the group is released. */
struct slot {
	uint64_t key;
	_Atomic(struct group *) group;
};

struct groups {
	struct groups_config config;
	pthread_mutex_t lock;
	ARRAY(struct group *) all;
	struct string_map by_name; /* to an index in `all` */
	struct group *rest;
	size_t limit; /* of groups beside the rest, and so of used slots */
	struct slot *slots;
	size_t slot_mask;
	size_t used_slots;
	atomic_bool full;
	atomic_bool has_cut_names;
	atomic_bool has_unknown;
	atomic_bool has_doubtful;
	atomic_bool overflowed;
	atomic_bool rest_is_a_value; /* a field held OTHER_GROUP itself */
};

static struct group *add_group(struct groups *g, const char *name, const char *value_name)
{
	size_t parts = (size_t)TO_CPU_PART + g->config.to_cpu_parts;
	size_t name_bytes =
		value_name && !text_equal(name, value_name) ? strlen(value_name) + 1 : 0;
	struct group *group =
		calloc(1, sizeof(*group) + parts * sizeof(group->parts[0]) + name_bytes);
	const struct string_entry *named =
		group ? string_map_put(&g->by_name, name, g->all.count) : NULL;
	if (!named || !array_push(&g->all, group)) {
		series_store_out_of_memory(g->config.store);
		free(group);
		return NULL;
	}
	group->set = g;
	group->name = named->key;
	if (name_bytes)
		group->value_name = memcpy((void *)&group->parts[parts], value_name, name_bytes);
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
	g->rest = add_group(g, config->grouped ? OTHER_GROUP : "", NULL);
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
	for (size_t i = 0; i < g->all.count; i++)
		free(g->all.items[i]);
	free(g->all.items);
	string_map_free(&g->by_name);
	free(g->slots);
	pthread_mutex_destroy(&g->lock);
	free(g);
}

struct group *groups_rest(struct groups *g)
{
	return g->rest;
}

/* With the lock held, or at set-up. NULL if there is no room. */
static struct group *group_named(struct groups *g, const char *name, const char *value_name)
{
	const struct string_entry *known = string_map_find(&g->by_name, name);
	/* After a lack of memory, a name may be there without its group. */
	if (known && known->value < g->all.count && g->all.items[known->value]->name == known->key)
		return g->all.items[known->value];
	return g->all.count <= g->limit ? add_group(g, name, value_name) : NULL;
}

/* The slot that holds key, with *group set; or the empty one where it would go. */
static inline struct slot *slot_for(const struct groups *g, uint64_t key, struct group **group)
{
	for (size_t i = map_scatter(key);; i++) {
		struct slot *slot = &g->slots[i & g->slot_mask];
		*group = atomic_load_explicit(&slot->group, memory_order_acquire);
		if (!*group || slot->key == key)
			return slot;
	}
}

/* NULL if there is no room; the key may then be bound to the rest. */
static struct group *bind_key(struct groups *g, uint64_t key, const char *name,
			      const char *value_name)
{
	pthread_mutex_lock(&g->lock);
	struct group *group;
	struct slot *slot = slot_for(g, key, &group);
	if (!group && g->used_slots < g->limit) {
		group = group_named(g, name, value_name);
		if (group == g->rest)
			atomic_store(&g->rest_is_a_value, true);
		slot->key = key;
		atomic_store_explicit(&slot->group, group ? group : g->rest, memory_order_release);
		atomic_store(&g->full, ++g->used_slots == g->limit);
	}
	pthread_mutex_unlock(&g->lock);
	return group;
}

struct group *groups_declare_named(struct groups *g, const char *name, const char *value_name)
{
	struct group *group = group_named(g, name, value_name);
	if (!group)
		group = g->rest;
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
	struct group *group = bind_key(g, (uint64_t)value, name, NULL);
	group_track(group ? group : g->rest, MAIN_PART);
}

void groups_declare_symbols(struct groups *g, const struct format *format,
			    const struct field *field)
{
	formats_symbols(format, field, declare_symbol, g);
}

/* The group for a value that has no room for one of its own. */
static struct group *overflow(struct groups *g, uint64_t time_ns)
{
	if (atomic_load(&g->overflowed) || atomic_exchange(&g->overflowed, true))
		return g->rest;

	const char *id = g->config.counter->id;
	if (atomic_load(&g->rest_is_a_value))
		series_store_report(
			g->config.store, NOTICE_LIMIT, time_ns, 0,
			"%s: the values beyond %zu groups were added to the one that is "
			"really called \"" OTHER_GROUP "\"; raise max_groups",
			id, g->limit);
	else
		series_store_report(
			g->config.store, NOTICE_REMARK, time_ns, 0,
			"%s: the values beyond %zu groups are in the group \"" OTHER_GROUP
			"\"; %s to tell them apart",
			id, g->limit,
			g->limit < COUNTER_MAX_GROUPS ? "raise max_groups" : "use a filter");
	return g->rest;
}

/* The kernel copies 63 bytes of a system call's string by default, and then adds dots. */
static bool is_cut(const struct field *field, const struct key_value *value)
{
	return field && value->text && text_starts_with(field->name, "__") &&
	       text_ends_with(field->name, "_val") && value->length >= 3 &&
	       memcmp(value->text + value->length - 3, "...", 3) == 0;
}

static void report_doubts(struct groups *g, const struct keys *keys, const struct key_value *values,
			  uint64_t time_ns)
{
	for (size_t i = 0; i < keys->count; i++) {
		if (is_cut(keys->items[i].field, &values[i]) &&
		    !atomic_exchange(&g->has_cut_names, true))
			series_store_report(
				g->config.store, NOTICE_REMARK, time_ns, 0,
				"%s: the kernel cut the texts that end in \"...\", so each of "
				"those groups has all the texts that begin so",
				g->config.counter->id);
		if (values[i].is_unknown && !atomic_exchange(&g->has_unknown, true))
			series_store_report(
				g->config.store, NOTICE_HIDDEN, time_ns, 0,
				"%s: some threads were gone before they could be looked "
				"up, and their hits are under \"" UNKNOWN_KEY "\"",
				g->config.counter->id);
	}
}

static void report_doubtful_name(struct groups *g, uint64_t time_ns)
{
	if (!atomic_exchange(&g->has_doubtful, true))
		series_store_report(g->config.store, NOTICE_HIDDEN, time_ns, 0,
				    "%s: this kernel does not say which thread of a process was "
				    "renamed, so some hits may be under the wrong @comm",
				    g->config.counter->id);
}

__attribute__((noinline)) static struct group *find_or_add(struct groups *g,
							   const struct keys *keys,
							   const struct record *record,
							   const struct matched_line *line)
{
	struct key_value values[GROUP_BY_MAX_KEYS];
	uint64_t key;
	if (!keys_read(keys, record, line, values, &key)) {
		series_store_report(g->config.store, NOTICE_BAD_RECORDS, record->time_ns, 1, "%s",
				    g->config.counter->id);
		return g->rest;
	}

	for (size_t i = 0; i < keys->count; i++)
		if (values[i].is_doubtful)
			report_doubtful_name(g, record->time_ns);

	/* Read first: if the table was full by then, a miss below is final. */
	bool full = atomic_load(&g->full);
	struct group *group;
	slot_for(g, key, &group);
	if (group)
		return group;
	report_doubts(g, keys, values, record->time_ns);
	if (full)
		return overflow(g, record->time_ns);

	struct buffer name = { 0 }, named = { 0 };
	keys_label(keys, values, &name);
	bool has_names = keys_name(keys, values, record, &named);
	group = bind_key(g, key, buffer_text(&name), has_names ? buffer_text(&named) : NULL);
	if (name.failed || named.failed)
		series_store_out_of_memory(g->config.store);
	buffer_free(&name);
	buffer_free(&named);
	return group ? group : overflow(g, record->time_ns);
}

struct group *groups_find(struct groups *g, const struct keys *keys, const struct record *record,
			  const struct matched_line *line)
{
	const struct field *field = keys->lone_integer;
	struct group *group = NULL;
	int64_t value;
	if (field && field_integer(field, record, &value))
		slot_for(g, (uint64_t)value, &group);
	return group ? group : find_or_add(g, keys, record, line);
}

static const struct track *make_track(const struct group *group, unsigned part)
{
	static const char *const part_names[TO_CPU_PART] = {
		[MAIN_PART] = "",
		[LOG_PART] = PART_LOG,
		[UNMATCHED_BEGINS_PART] = PART_UNMATCHED_BEGINS,
		[UNMATCHED_ENDS_PART] = PART_UNMATCHED_ENDS,
		[DROPPED_PART] = PART_DROPPED,
		[UNTIMED_PART] = PART_UNTIMED,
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
				       .group_name = group->value_name,
				       .part = part < TO_CPU_PART ? part_names[part] : to_cpu,
			       } };
	if (part == MAIN_PART) {
		track.series.kind = config->kind;
		track.series.is_unsigned = config->is_unsigned;
		track.per_thread = config->counter->per_thread;
		track.histogram = config->counter->histogram && config->kind != SERIES_TIMING;
		track.stamp_at_end = config->counter->class == COUNTER_DELTA;
	}
	return series_store_add_track(config->store, &track);
}

const struct track *group_new_track(struct group *group, unsigned part)
{
	pthread_mutex_lock(&group->set->lock);
	const struct track *track = atomic_load(&group->parts[part]);
	if (!track && (part != MAIN_PART || !group->set->config.has_no_main_part)) {
		track = make_track(group, part);
		atomic_store_explicit(&group->parts[part], track, memory_order_release);
	}
	pthread_mutex_unlock(&group->set->lock);
	return track;
}
