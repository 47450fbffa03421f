/* print.c: the text of --print counters, laid out as the scripts that read gatord's expect. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/inventory/names.h"
#include "support/text.h"

#define WIDEST_COLUMN 48

struct counter_row {
	const char *id; /* what to give to -C; for a PMU event, its number */
	const struct counter *counter;
	const char *group; /* or NULL */
	size_t order;
};

struct printer {
	struct inventory *inv;
	struct buffer *out;
	bool detailed;
	ARRAY(struct counter_row) rows;
};

static void add_text(struct printer *p, const char *before, const char *text)
{
	buffer_add_text(p->out, before);
	text_add_printable(p->out, text, strlen(text));
}

static void add_row(struct printer *p, const char *id, const struct counter *counter,
		    const char *group)
{
	struct counter_row row = { id, counter, group, p->rows.count };
	p->inv->arena.failed |= !array_push(&p->rows, row);
}

static void add_counter_rows(struct printer *p, const struct counter *counter)
{
	const struct entry_status *status = status_of(p->inv, counter);
	if (status->verdict != VERDICT_USABLE || !names_is_listed(p->inv, counter))
		return;
	add_row(p, names_served(p->inv, counter), counter, NULL);
	for (size_t i = 0; i < status->group_count; i++)
		add_row(p, status->groups[i].id, counter, status->groups[i].group);
}

static void add_event_row(struct printer *p, const struct counter *counter)
{
	uint64_t event;
	if (!counter->fault && xml_parse_hex(counter->event, &event))
		add_row(p, arena_printf(&p->inv->arena, "0x%02" PRIx64, event), counter, NULL);
}

static int compare_rows(const void *a, const void *b)
{
	const struct counter_row *left = a;
	const struct counter_row *right = b;
	int by_title = strcmp(left->counter->title, right->counter->title);
	return by_title ? by_title : (left->order > right->order) - (left->order < right->order);
}

static void print_row(struct printer *p, const struct counter_row *row, size_t width)
{
	const struct counter *counter = row->counter;
	size_t length = strlen(row->id);
	add_text(p, "      * ", row->id);
	buffer_printf(p->out, "%*s", length < width ? (int)(width - length) : 0, "");
	add_text(p, " - ", *counter->title ? counter->title : counter->category);
	add_text(p, ": ", *counter->name ? counter->name : counter->id);
	if (row->group) {
		add_text(p, " (", row->group);
		buffer_add_byte(p->out, ')');
	}
	if (p->detailed && *counter->description)
		add_text(p, " - ", counter->description);
	buffer_add_byte(p->out, '\n');
}

/* Prints the rows that were gathered, and forgets them. */
static void print_rows(struct printer *p)
{
	struct counter_row *rows = p->rows.items;
	if (!p->rows.count)
		return;
	size_t width = 0;
	for (size_t i = 0; i < p->rows.count; i++)
		if (strlen(rows[i].id) > width && strlen(rows[i].id) <= WIDEST_COLUMN)
			width = strlen(rows[i].id);

	qsort(rows, p->rows.count, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < p->rows.count; i++) {
		if (i && !text_equal(rows[i].counter->title, rows[i - 1].counter->title))
			buffer_add_byte(p->out, '\n');
		print_row(p, &rows[i], width);
	}
	buffer_add_byte(p->out, '\n');
	p->rows.count = 0;
}

static void print_slots(struct printer *p, const struct catalogue_category *category,
			unsigned slots)
{
	for (unsigned slot = 0; slot < slots; slot++) {
		add_text(p, "      * ", category->counter_set);
		buffer_printf(p->out, "%u:<0x##>\n", slot);
	}
	buffer_add_text(p->out, "\n    Each slot counts one of these events:\n\n");
	for (const struct catalogue_entry *entry = category->entries; entry; entry = entry->next)
		if (!entry->replaced && !*entry->counter.id)
			add_event_row(p, &entry->counter);
	print_rows(p);
}

static void print_category(struct printer *p, const struct catalogue_category *category)
{
	for (const struct catalogue_entry *entry = category->entries; entry; entry = entry->next)
		if (!entry->replaced && *entry->counter.id)
			add_counter_rows(p, &entry->counter);

	unsigned slot;
	const struct catalogue_set *set =
		category->counter_set ? names_find_slot(p->inv, category->counter_set, &slot)
				      : NULL;
	unsigned slots = set ? status_of_set(p->inv, set)->usable_slots : 0;
	if (!p->rows.count && !slots)
		return;
	add_text(p, set ? "  * CPU Performance counters for " : "  * Category ", category->name);
	buffer_add_text(p->out, ":\n\n");
	print_rows(p);
	if (slots)
		print_slots(p, category, slots);
}

int inventory_print_counters(struct inventory *inv, bool detailed, struct buffer *out,
			     struct error *err)
{
	struct printer p = { .inv = inv, .out = out, .detailed = detailed };
	buffer_add_text(out, "Counters for -C on this machine:\n\n");
	for (int pmus = 1; pmus >= 0; pmus--)
		for (const struct catalogue_category *category =
			     catalogue_categories(inv->catalogue);
		     category; category = category->next)
			if ((category->counter_set != NULL) == pmus)
				print_category(&p, category);
	free(p.rows.items);
	return inventory_result(inv, out, err);
}
