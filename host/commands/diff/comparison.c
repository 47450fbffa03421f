/* Reads the captures, one at a time, and warns of what makes them unlike. */
#include "host/commands/diff/comparison.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "host/commands/report/figures.h"
#include "host/results/capture_json.h"
#include "host/results/hotspot_state.h"
#include "host/results/verdict.h"
#include "host/text/json.h"
#include "support/text.h"

#define DURATIONS_DIFFER_PERCENT 5

void comparison_warn(struct diff_comparison *c, const char *format, ...)
{
	struct error message;
	va_list args;
	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	if (!array_push(&c->warnings, arena_copy(&c->sheet.arena, message.text)))
		c->sheet.arena.failed = true;
}

/* Samples that were taken at another rate are brought to that of the first capture. */
static bool add_stacks(struct diff_comparison *c, const struct profile *p, enum diff_side side)
{
	c->period_ns = c->period_ns ? c->period_ns : p->period_ns;
	double scale = p->period_ns ? (double)p->period_ns / (double)c->period_ns : 1;
	for (size_t i = 0; i < p->rows.entries.count + (p->rows.left_out > 0); i++) {
		const struct string_counts_entry *e =
			i < p->rows.entries.count ? &p->rows.entries.items[i] : NULL;
		const char *frames = e ? string_counts_key(&p->rows, e) : "[other]";
		const struct string_entry *place = string_map_find(&c->stack_places, frames);
		if (!place) {
			place = string_map_put(&c->stack_places, frames, c->stacks.count);
			if (!place ||
			    !array_push(&c->stacks, (struct folded_stack){ .frames = place->key }))
				return false;
		}
		c->stacks.items[place->value].samples[side] +=
			scale * (double)(e ? e->amount : p->rows.left_out);
	}
	return true;
}

/* Without its names, a function would seem to have come or gone. */
static void warn_of_symbols(struct diff_comparison *c, const struct figures *f, const char *source)
{
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	if (out)
		symbols_explain(f->hotspots->symbols, out);
	c->sheet.arena.failed |= !out || fclose(out) != 0 || !text;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			comparison_warn(c, "%s: %s", source, line);
	free(text);
}

static void warn_of_losses(struct diff_comparison *c, const struct stream *s)
{
	if (verdict_is_complete(s))
		return;
	struct buffer why = { 0 };
	verdict_brief(&why, stream_losses(s));
	if (stream_info(s)->state == STREAM_CUT_SHORT)
		buffer_printf(&why, "%sit ended early", why.length ? ", and " : "");
	comparison_warn(c, "%s is INCOMPLETE: %s", stream_info(s)->source, buffer_text(&why));
	c->is_incomplete = true;
	buffer_free(&why);
}

/* The machine's name is the second word, and a CI runner has a new one each time. */
static const char *kernel_of(const char *uname)
{
	const char *space = strchr(uname, ' ');
	space = space ? strchr(space + 1, ' ') : NULL;
	return space ? space + 1 : uname;
}

static int remember(struct diff_comparison *c, size_t index, const struct stream *s,
		    const struct figures *f, struct error *err)
{
	const struct stream_info *info = stream_info(s);
	const struct profile *samples = figures_samples(f);
	enum diff_side side = index < c->before_count ? BEFORE : AFTER;
	struct diff_run *run = &c->runs.items[index];
	run->kernel = arena_copy(&c->sheet.arena, kernel_of(info->uname));
	run->collector = arena_copy(&c->sheet.arena, info->collector);
	run->cpu_count = info->cpu_count;

	json_t *capture = json_capture(s);
	json_put(capture, "verdict", verdict_json(s));
	json_array_append_new(c->captures[side], capture);
	warn_of_losses(c, s);
	if (samples)
		warn_of_symbols(c, f, info->source);
	if (!c->keeps_stacks)
		return 0;
	if (!samples)
		return error_set(err, ENOENT,
				 "there are no PC samples to fold; record with -r normal -u yes");
	return add_stacks(c, samples, side) ? 0 : error_no_memory(err);
}

static int read_run(struct diff_comparison *c, size_t index, const struct narrowing *narrowing,
		    const char *symfs, struct error *err)
{
	const char *folder = c->runs.items[index].folder;
	struct saved_reading r = { 0 };
	struct figures f = { 0 };
	int rc = reading_open(&r, folder, narrowing, true, err);
	if (rc == 0)
		rc = figures_open(&f, &r, true, symfs, err);
	if (rc == 0)
		rc = reading_run(&r, NULL, 0, err);
	if (rc == 0)
		rc = figures_put(&f, &r, &c->sheet, err);
	if (rc == 0)
		rc = remember(c, index, r.stream, &f, err);
	if (rc < 0 && !strstr(err->text, folder))
		error_prefix(err, "%s", folder);
	figures_close(&f);
	reading_close(&r);
	return rc;
}

double comparison_span_ns(const struct diff_comparison *c, enum diff_side side)
{
	struct spread s = { 0 };
	for (size_t i = comparison_first(c, side); i < comparison_end(c, side); i++)
		spread_add(&s, c->sheet.spans_ns.items[i], 0);
	return s.mean;
}

static void warn_of_machines(struct diff_comparison *c)
{
	const struct diff_run *first = c->runs.items;
	bool cpus = false, kernel = false, collector = false;
	for (const struct diff_run *run = first + 1; run < first + c->runs.count; run++) {
		if (!cpus && (cpus = run->cpu_count != first->cpu_count))
			comparison_warn(c, "the number of CPUs differs: %u in %s, %u in %s",
					first->cpu_count, first->folder, run->cpu_count,
					run->folder);
		if (!kernel && (kernel = !text_equal(run->kernel, first->kernel)))
			comparison_warn(c, "the kernel differs: \"%s\" in %s, \"%s\" in %s",
					first->kernel, first->folder, run->kernel, run->folder);
		if (!collector && (collector = !text_equal(run->collector, first->collector)))
			comparison_warn(c, "the collector differs: \"%s\" in %s, \"%s\" in %s",
					first->collector, first->folder, run->collector,
					run->folder);
	}

	double before = comparison_span_ns(c, BEFORE), after = comparison_span_ns(c, AFTER);
	if (fabs(sheet_change(before, after)) > DURATIONS_DIFFER_PERCENT)
		comparison_warn(c,
				"the duration differs: %s before, %s after; unless each did the "
				"same work, compare rates and not totals",
				sheet_show(before, "ns").text, sheet_show(after, "ns").text);
}

static bool warn_of_definition(struct diff_comparison *c, const struct subject *s, size_t one,
			       size_t other)
{
	const char *a = s->in[one].definition, *b = s->in[other].definition;
	while (a && b && *a && *b) {
		int a_length = (int)strcspn(a, "\n"), b_length = (int)strcspn(b, "\n");
		if (a_length != b_length || memcmp(a, b, (size_t)a_length) != 0) {
			comparison_warn(c, "the definition of %s differs: %.*s in %s, %.*s in %s",
					s->name, a_length, a, c->runs.items[one].folder, b_length,
					b, c->runs.items[other].folder);
			return true;
		}
		a += a_length + !!a[a_length];
		b += b_length + !!b[b_length];
	}
	return false;
}

static void warn_of_subject(struct diff_comparison *c, const struct subject *s)
{
	size_t first = 0;
	while (!s->in[first].is_there)
		first++;
	for (size_t i = first + 1; i < c->runs.count && !warn_of_definition(c, s, first, i);)
		i++;

	for (size_t i = 0; i < c->runs.count; i++) {
		enum diff_side side = i < c->before_count ? BEFORE : AFTER;
		if (!s->in[i].is_there &&
		    sheet_has(s, comparison_first(c, side), comparison_end(c, side))) {
			comparison_warn(c, "%s lacks %s, which others of its side have",
					c->runs.items[i].folder, s->name);
			return;
		}
	}
}

static const char *why_not_narrowed(const struct diff_comparison *c, const struct subject *s)
{
	for (size_t i = 0; i < c->runs.count; i++)
		if (s->in[i].has_only_totals)
			return s->in[i].why_inexact;
	return NULL;
}

/* Most counters of a default capture have no threads, so there is one warning for each reason. */
static void warn_of_narrowing(struct diff_comparison *c)
{
	struct string_map said = { 0 };
	for (size_t i = 0; i < c->sheet.subjects.count; i++) {
		const char *why = why_not_narrowed(c, c->sheet.subjects.items[i]);
		if (!why || string_map_find(&said, why))
			continue;
		size_t others = 0;
		for (size_t j = i + 1; j < c->sheet.subjects.count; j++)
			others += text_equal(why, why_not_narrowed(c, c->sheet.subjects.items[j]));
		struct number more = { "" };
		if (others)
			text_format(more.text, sizeof(more.text), " (and %zu more)", others);
		comparison_warn(c, "%s%s cannot be narrowed exactly: %s",
				c->sheet.subjects.items[i]->name, more.text, why);
		c->sheet.arena.failed |= !string_map_put(&said, why, 0);
	}
	string_map_free(&said);
}

int comparison_read(struct diff_comparison *c, const struct narrowing *narrowing, const char *symfs,
		    struct error *err)
{
	c->sheet.column_count = c->runs.count;
	c->captures[BEFORE] = json_array();
	c->captures[AFTER] = json_array();
	for (size_t i = 0; i < c->runs.count; i++) {
		int rc = read_run(c, i, narrowing, symfs, err);
		if (rc < 0)
			return rc;
	}
	warn_of_machines(c);
	warn_of_narrowing(c);
	for (size_t i = 0; i < c->sheet.subjects.count; i++)
		if (!*c->sheet.subjects.items[i]->group)
			warn_of_subject(c, c->sheet.subjects.items[i]);

	struct buffer part = { 0 };
	narrowing_describe(narrowing, &part);
	c->part = arena_copy(&c->sheet.arena, buffer_text(&part));
	bool failed = part.failed || sheet_failed(&c->sheet);
	buffer_free(&part);
	return failed ? error_no_memory(err) : 0;
}

void comparison_free(struct diff_comparison *c)
{
	for (enum diff_side side = BEFORE; side <= AFTER; side++) {
		json_decref(c->captures[side]);
		free(c->only[side].items);
	}
	free(c->runs.items);
	free(c->warnings.items);
	free(c->stacks.items);
	free(c->changes.items);
	string_map_free(&c->stack_places);
	limits_free(&c->limits);
	sheet_free(&c->sheet);
}
