#include "daemon/inventory/warnings.h"

#include "support/text.h"

#define RIGHTS_HEADING "Some counters need more rights"

const char *warnings_locate(struct inventory *inv, const struct counter *counter, const char *text)
{
	if (counter->builtin || catalogue_entry_of(counter)->origin == ORIGIN_HOST)
		return text;
	return arena_printf(&inv->arena, "%s:%u: %s", counter->file, counter->line, text);
}

static void add(struct warnings *w, const char *heading, const char *detail)
{
	if (w->count < WARNINGS_LIMIT)
		w->items[w->count++] = (struct setup_warning){ heading, detail };
	else
		w->left_out++;
}

static void add_missing_right(struct warnings *w, const struct entry_status *status)
{
	if (status->verdict != VERDICT_DENIED)
		return;
	for (size_t i = 0; i < w->count; i++)
		if (text_equal(w->items[i].detail, status->reason))
			return;
	add(w, RIGHTS_HEADING, status->reason);
}

static void add_users_entry(struct inventory *inv, struct warnings *w,
			    const struct catalogue_entry *entry)
{
	const struct counter *counter = &entry->counter;
	const char *name = *counter->id ? counter->id : "An entry";
	const struct entry_status *status = status_of(inv, counter);
	if (status->verdict == VERDICT_FAULTY || status->verdict == VERDICT_DENIED)
		add(w, arena_printf(&inv->arena, "%.200s is disabled", name),
		    warnings_locate(inv, counter, status->reason));
	if (entry->warning)
		add(w, arena_printf(&inv->arena, "%.200s may have a mistake", name),
		    warnings_locate(inv, counter, entry->warning));
}

void warnings_collect(struct inventory *inv, bool rights, struct warnings *out)
{
	out->count = 0;
	out->left_out = 0;
	const struct catalogue_remark *remarks;
	size_t count = catalogue_remarks(inv->catalogue, &remarks);
	for (size_t i = 0; i < count; i++)
		add(out,
		    remarks[i].is_fault ? "Events XML was left out"
					: "Events XML may have a mistake",
		    remarks[i].text);

	for (const struct catalogue_entry *entry = catalogue_next_entry(inv->catalogue, NULL);
	     entry; entry = catalogue_next_entry(inv->catalogue, entry)) {
		if (!entry->counter.builtin)
			add_users_entry(inv, out, entry);
		else if (rights)
			add_missing_right(out, status_of(inv, &entry->counter));
	}
	if (out->left_out)
		out->items[out->count++] = (struct setup_warning){
			"More warnings",
			arena_printf(&inv->arena,
				     "%zu more warning%s; gatord --check lists them all",
				     out->left_out, text_plural(out->left_out)),
		};
}

void inventory_log_warnings(struct inventory *inv)
{
	struct warnings warnings;
	warnings_collect(inv, false, &warnings);
	tracing_checks_done(inv->config.env.tracing);
	for (size_t i = 0; i < warnings.count; i++)
		log_warn(inv->config.env.log, "%s", warnings.items[i].detail);
}
