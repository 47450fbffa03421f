/* Makes the keys of a subscription from a `group_by` list. */
#include <stdlib.h>

#include "events/meters/meter.h"

struct symbol_list {
	ARRAY(struct key_symbol) found;
	struct arena *arena;
};

static void keep_symbol(void *argument, int64_t value, const char *name)
{
	struct symbol_list *list = argument;
	struct key_symbol symbol = { value, arena_copy(list->arena, name) };
	list->arena->failed |= *name && !array_push(&list->found, symbol);
}

static int find_field(struct meter *m, const struct format *format, const char *name,
		      struct key *key, struct error *err)
{
	if (!format)
		return error_set(err, EINVAL, "lines of text have no field \"%s\"", name);
	key->field = format_field(format, name, err);
	if (!key->field)
		return -EINVAL;
	if (key->field->type == FIELD_ARRAY || key->field->type == FIELD_DYNAMIC_ARRAY)
		return error_set(err, EINVAL,
				 "field \"%s\" of %s is an array; group by a number or a text",
				 name, format->tracepoint);
	if (key->field->type == FIELD_TEXT_POINTER)
		formats_strings(m->config->formats);
	if (!value_names_prepare(m->config->names, key->field))
		return error_no_memory(err);

	struct symbol_list list = { .arena = &m->texts };
	formats_symbols(format, key->field, keep_symbol, &list);
	key->symbols = arena_copy_items(&m->texts, list.found.items, list.found.count,
					sizeof(*key->symbols));
	key->symbol_count = list.found.count;
	free(list.found.items);
	return m->texts.failed ? error_no_memory(err) : 0;
}

static int follow_threads(struct meter *m, const struct group_by *by, struct error *err)
{
	if (!m->config->threads)
		return error_set(err, EINVAL,
				 "only Gavial's gatord can group by @comm, @pid or @cgroup, while "
				 "it captures");
	int rc = m->config->threads->check(group_by_has(by, KEY_CGROUP), err);
	if (rc < 0)
		return rc;
	m->threads->with_cgroups |= group_by_has(by, KEY_CGROUP);
	m->ordered = m->follows_threads = true;
	return 0;
}

int meter_group_by(struct meter *m, struct subscription *subscription, const char *list,
		   struct error *err)
{
	struct group_by by;
	int rc = group_by_read(&by, list, err);
	if (rc < 0 || !by.count)
		return rc;
	struct keys *keys = arena_alloc(&m->texts, 1, sizeof(*keys));
	if (!keys)
		return error_no_memory(err);

	bool is_text = m->form == CHANNEL_TEXT || m->form == CHANNEL_MARKER;
	*keys = (struct keys){ .count = by.count,
			       .format = is_text ? NULL : subscription->format,
			       .formats = m->config->formats,
			       .names = m->config->names,
			       .threads = m->threads };
	for (size_t i = 0; rc == 0 && i < by.count; i++) {
		keys->items[i] = (struct key){ .kind = by.keys[i].kind,
					       .regex_group = by.keys[i].regex_group };
		if (by.keys[i].kind == KEY_FIELD)
			rc = find_field(m, keys->format, by.keys[i].name, &keys->items[i], err);
	}
	if (rc == 0 && group_by_follows_threads(&by))
		rc = follow_threads(m, &by, err);
	if (rc < 0)
		return rc;

	subscription->keys = keys;
	const struct field *field = keys->items[0].field;
	if (by.count == 1 && field) {
		keys->lone_integer = field->type == FIELD_INTEGER ? field : NULL;
		groups_declare_symbols(m->groups, keys->format, field);
	}
	return 0;
}
