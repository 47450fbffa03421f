#include "host/commands/report/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "support/text.h"

void sheet_free(struct sheet *s)
{
	free(s->sources.items);
	free(s->spans_ns.items);
	free(s->subjects.items);
	string_map_free(&s->places);
	arena_free(&s->arena);
	buffer_free(&s->key);
}

bool sheet_begin_column(struct sheet *s, const char *source, uint64_t span_ns)
{
	return array_push(&s->sources, arena_copy(&s->arena, source)) &&
	       array_push(&s->spans_ns, (double)span_ns);
}

static struct subject *make_subject(struct sheet *s, const char *name, const char *group)
{
	struct subject *made =
		arena_alloc(&s->arena, 1, sizeof(*made) + s->column_count * sizeof(made->in[0]));
	const struct string_entry *place =
		made && !s->key.failed && array_push(&s->subjects, made)
			? string_map_put_bytes(&s->places, s->key.data, s->key.length,
					       s->subjects.count - 1)
			: NULL;
	if (!place) {
		s->arena.failed = true;
		return NULL;
	}
	made->name = place->key;
	made->group = place->key + strlen(name) + 1;
	made->label = *group ? arena_printf(&s->arena, "%s[%s]", name, group) : made->name;
	return made;
}

static struct subject *obtain(struct sheet *s, const char *name, const char *group)
{
	buffer_clear(&s->key);
	buffer_printf(&s->key, "%s%c%s", name, '\0', group);
	const struct string_entry *place =
		s->key.failed ? NULL
			      : string_map_find_bytes(&s->places, s->key.data, s->key.length);
	return place ? s->subjects.items[place->value] : make_subject(s, name, group);
}

struct subject *sheet_whole(struct sheet *s, const char *name, struct presence presence)
{
	struct subject *whole = obtain(s, name, "");
	if (!whole)
		return NULL;
	presence.is_there = true;
	presence.why_inexact = arena_copy(&s->arena, presence.why_inexact);
	presence.definition = arena_copy(&s->arena, presence.definition);
	whole->whole = whole;
	whole->size = 1;
	whole->in[s->sources.count - 1] = presence;
	return whole;
}

struct subject *sheet_group(struct sheet *s, struct subject *whole, const char *group)
{
	struct subject *subject = whole ? obtain(s, whole->name, group) : NULL;
	if (subject) {
		subject->whole = whole;
		subject->in[s->sources.count - 1].is_there = true;
	}
	return subject;
}

void sheet_add(struct sheet *s, struct subject *subject, const char *member, const char *units,
	       unsigned flags, struct sheet_cell cell)
{
	if (!subject || !isfinite(cell.value))
		return;
	struct figure **at = &subject->figures;
	while (*at && !text_equal((*at)->member, member))
		at = &(*at)->next;
	if (!*at) {
		*at = arena_alloc(&s->arena, 1, sizeof(**at) + s->column_count * sizeof(cell));
		if (!*at)
			return;
		(*at)->subject = subject;
		(*at)->member = arena_copy(&s->arena, member);
		(*at)->units = arena_copy(&s->arena, units);
		(*at)->flags = flags;
	}
	(*at)->has_mixed_units |= !text_equal((*at)->units, units);

	struct sheet_cell *sum = &(*at)->cells[s->sources.count - 1];
	sum->value += cell.value;
	sum->low += cell.low;
	sum->high += cell.high;
	sum->grain = fmax(sum->grain, cell.grain);
	sum->is_known = true;
}

const struct subject *sheet_find(const struct sheet *s, const char *name, const char *group)
{
	const struct subject *loose = NULL;
	size_t loose_count = 0;
	group = group ? group : "";
	for (size_t i = 0; i < s->subjects.count; i++) {
		const struct subject *subject = s->subjects.items[i];
		if (strcasecmp(subject->name, name) != 0)
			continue;
		if (text_equal(subject->group, group))
			return subject;
		if (strcasecmp(subject->group, group) == 0 ||
		    text_equal(subject->other_group, group)) {
			loose = subject;
			loose_count++;
		}
	}
	return loose_count == 1 ? loose : NULL;
}

const struct figure *sheet_figure(const struct subject *subject, const char *member)
{
	const struct figure *f = subject->figures;
	while (f && member && strcasecmp(f->member, member) != 0)
		f = f->next;
	return f;
}

struct sheet_cell sheet_cell(const struct figure *f, size_t column)
{
	struct sheet_cell cell = f->cells[column];
	const struct presence *whole = &f->subject->whole->in[column];
	bool is_hidden = whole->hides_groups && !f->subject->in[column].is_there &&
			 !(f->flags & FIGURE_SAMPLED);
	bool is_withheld = whole->has_only_totals && !(f->flags & (FIGURE_TOTAL | FIGURE_RATE));
	cell.is_known |=
		f->flags & FIGURE_ADDS_UP && whole->has_values && !is_hidden && !is_withheld;
	return cell;
}

bool sheet_has(const struct subject *subject, size_t first, size_t end)
{
	while (first < end && !subject->in[first].is_there)
		first++;
	return first < end;
}

bool sheet_shows_units(const char *units)
{
	return text_equal(units, "ns") || text_equal(units, "%");
}

struct number sheet_show(double value, const char *units)
{
	struct number n = value == floor(value) ? number_fixed(value, 0) : number_real(value);
	if (text_equal(units, "%"))
		text_format(n.text, sizeof(n.text), "%s%%", number_fixed(value, 2).text);
	else if (text_equal(units, "ns") && fabs(value) < 0x1p63)
		text_format(n.text, sizeof(n.text), "%s%s", value < 0 ? "-" : "",
			    number_duration((uint64_t)llround(fabs(value))).text);
	return n;
}

double sheet_change(double before, double after)
{
	if (before == 0)
		return after == 0 ? 0 : copysign(INFINITY, after);
	return 100 * (after - before) / fabs(before);
}

struct number sheet_show_change(double percent)
{
	struct number n = { "from 0" };
	if (isfinite(percent))
		text_format(n.text, sizeof(n.text), "%s%s%%", percent > 0 ? "+" : "",
			    number_fixed(percent, fabs(percent) < 999.95).text);
	return n;
}
