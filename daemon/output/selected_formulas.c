#include "daemon/output/selected_formulas.h"

#include "support/string_map.h"

struct selection_index {
	const struct selection *selection;
	struct string_map places;
};

static const struct counter *find(const void *context, const char *name)
{
	const struct selection_index *index = context;
	const struct string_entry *place = string_map_find(&index->places, name);
	return place ? index->selection->items[place->value].counter : NULL;
}

int selected_formulas(struct formula_set *out, const struct selection *selection, struct error *err)
{
	struct selection_index index = { selection, { .ignores_case = true } };
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < selection->count; i++)
		if (!string_map_put(&index.places, selection->items[i].counter->id, i))
			rc = error_no_memory(err);
	for (size_t i = 0; rc == 0 && i < selection->count; i++)
		if (selection->items[i].counter->formula)
			rc = formula_set_add(out, selection->items[i].counter, find, &index, err);
	string_map_free(&index.places);
	return rc;
}
