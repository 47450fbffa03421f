/* check.c: the verdicts of gatord --check. */
#include <string.h>

#include "daemon/inventory/warnings.h"
#include "support/text.h"

#define NAME_COLUMNS 34

static const char *const words[] = {
	[VERDICT_USABLE] = "ok",
	[VERDICT_ABSENT] = "absent",
	[VERDICT_DENIED] = "denied",
	[VERDICT_FAULTY] = "faulty",
};

struct check_report {
	struct inventory *inv;
	struct buffer *out;
	size_t counts[ARRAY_SIZE(words)];
};

/* name or detail may be "". */
static void add_line(struct check_report *r, const char *word, const char *name, const char *detail)
{
	size_t length = strlen(name);
	buffer_printf(r->out, "%-8s ", word);
	text_add_printable(r->out, name, length);
	if (length && *detail)
		buffer_printf(r->out, "%*s",
			      length < NAME_COLUMNS ? (int)(NAME_COLUMNS - length) : 1, "");
	text_add_printable(r->out, detail, strlen(detail));
	buffer_add_byte(r->out, '\n');
}

static void add_verdict(struct check_report *r, enum verdict verdict, const char *name,
			const char *detail)
{
	r->counts[verdict]++;
	add_line(r, words[verdict], name, detail);
}

static void check_entry(struct check_report *r, const struct catalogue_entry *entry)
{
	struct inventory *inv = r->inv;
	const struct counter *counter = &entry->counter;
	const struct entry_status *status = status_of(inv, counter);
	const char *place =
		counter->builtin ? ""
				 : arena_printf(&inv->arena, "%s:%u", counter->file, counter->line);
	/* A PMU event has no verdict of its own: it works wherever its slots do. */
	if (*counter->id || status->reason)
		add_verdict(r, status->verdict, counter->id,
			    status->reason ? warnings_locate(inv, counter, status->reason) : place);
	if (entry->warning)
		add_line(r, "warning", counter->id, warnings_locate(inv, counter, entry->warning));
}

static void check_entries(struct check_report *r, bool builtin)
{
	const struct catalogue *c = r->inv->catalogue;
	for (const struct catalogue_entry *entry = catalogue_next_entry(c, NULL); entry;
	     entry = catalogue_next_entry(c, entry))
		if (entry->counter.builtin == builtin)
			check_entry(r, entry);
}

static void check_sets(struct check_report *r)
{
	for (const struct catalogue_set *set = catalogue_sets(r->inv->catalogue); set;
	     set = set->next) {
		const struct set_status *status = status_of_set(r->inv, set);
		if (status->usable_slots)
			add_verdict(r, VERDICT_USABLE, set->name,
				    arena_printf(&r->inv->arena, "%u slot%s", status->usable_slots,
						 text_plural(status->usable_slots)));
		else
			add_verdict(r, status->first_unusable.verdict, set->name,
				    status->first_unusable.reason);
	}
}

static void check_files(struct check_report *r)
{
	const struct catalogue_remark *remarks;
	size_t count = catalogue_remarks(r->inv->catalogue, &remarks);
	for (size_t i = 0; i < count; i++) {
		if (remarks[i].is_fault)
			add_verdict(r, VERDICT_FAULTY, "", remarks[i].text);
		else
			add_line(r, "warning", "", remarks[i].text);
	}
}

int inventory_check(struct inventory *inv, struct buffer *out, size_t *faults, struct error *err)
{
	struct check_report r = { .inv = inv, .out = out };
	inv->depth = CHECK_IN_KERNEL;
	/* The user's own entries come last, where they stay on the screen. */
	check_entries(&r, true);
	check_sets(&r);
	check_entries(&r, false);
	check_files(&r);

	buffer_printf(
		out,
		"\n%zu ok, %zu absent from this machine, %zu denied to this user, %zu faulty\n",
		r.counts[VERDICT_USABLE], r.counts[VERDICT_ABSENT], r.counts[VERDICT_DENIED],
		r.counts[VERDICT_FAULTY]);
	*faults = r.counts[VERDICT_FAULTY];
	return inventory_result(inv, out, err);
}
