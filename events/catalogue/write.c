/* write.c: a catalogue as events XML. */
#include <string.h>

#include "events/catalogue/catalogue.h"

static void write_sets(const struct catalogue *c, const struct catalogue_category *category,
		       struct xml_writer *w)
{
	for (const struct catalogue_set *set = catalogue_sets(c); set; set = set->next)
		if (set->category == category)
			xml_put_element(w, set->element);
}

void catalogue_open_category(const struct catalogue_category *category, struct xml_writer *w)
{
	xml_open(w, "category");
	xml_put(w, "name", category->name);
	for (size_t i = 0; category->element && i < category->element->attribute_count; i++) {
		const struct xml_attribute *a = &category->element->attributes[i];
		if (strcmp(a->name, "per_cpu") == 0)
			xml_put_bool(w, a->name, category->per_cpu);
		else if (strcmp(a->name, "name") != 0)
			xml_put(w, a->name, a->value);
	}
}

void catalogue_write(const struct catalogue *c, struct xml_writer *w,
		     void (*put_entry)(void *argument, const struct catalogue_entry *entry,
				       struct xml_writer *w),
		     void *argument)
{
	xml_declare(w);
	xml_open(w, "events");
	write_sets(c, NULL, w);
	for (const struct catalogue_category *category = catalogue_categories(c); category;
	     category = category->next) {
		catalogue_open_category(category, w);
		write_sets(c, category, w);
		for (const struct xml_element *e = category->extras; e; e = e->next)
			xml_put_element(w, e);
		for (const struct catalogue_entry *entry = category->entries; entry;
		     entry = entry->next)
			if (!entry->replaced)
				put_entry(argument, entry, w);
		xml_close(w, "category");
	}
	xml_close(w, "events");
}
