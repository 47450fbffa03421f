#include "daemon/metrics/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/clock.h"
#include "support/text.h"

static const char *const notice_names[NOTICE_KIND_LIMIT] = {
	[NOTICE_LOST_STACKS] = "lost_stacks",	  [NOTICE_THROTTLED] = "throttled",
	[NOTICE_BAD_RECORDS] = "bad_records",	  [NOTICE_CPU_GAP] = "cpu_gap",
	[NOTICE_MISSED_PROBES] = "missed_probes", [NOTICE_SOURCE_FAILED] = "source_failed",
};

static void *duplicate(const void *items, size_t bytes)
{
	void *copy = malloc(bytes + 1);
	return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

bool table_copy(struct table *copy, const struct table *t)
{
	*copy = *t;
	copy->families.items =
		duplicate(t->families.items, t->families.count * sizeof(struct family));
	copy->rows.items = duplicate(t->rows.items, t->rows.count * sizeof(struct row));
	copy->words.items = duplicate(t->words.items, t->words.count * sizeof(uint64_t));
	return copy->families.items && copy->rows.items && copy->words.items;
}

void table_free(struct table *t)
{
	free(t->families.items);
	free(t->rows.items);
	free(t->words.items);
}

struct cell {
	const struct family *family;
	const char *group;
	unsigned cpu;
	const uint64_t *words;
};

/* Up to the value. `bound` is a bucket's, or NULL. */
static void begin_line(struct buffer *out, const struct cell *c, const char *suffix,
		       const char *bound)
{
	buffer_printf(out, "%s%s", c->family->name, suffix);
	size_t start = out->length;
	if (c->family->per_cpu)
		buffer_printf(out, ",cpu=\"%u\"", c->cpu);
	if (c->group[0])
		buffer_printf(out, ",group=\"%s\"", c->group);
	if (bound)
		buffer_printf(out, ",le=\"%s\"", bound);
	if (out->length > start) {
		out->data[start] = '{';
		buffer_add_byte(out, '}');
	}
	buffer_add_byte(out, ' ');
}

static void write_value(struct buffer *out, const struct cell *c)
{
	const struct family *f = c->family;
	uint64_t word = c->words[0];

	begin_line(out, c, "", NULL);
	if (f->factor != 1)
		buffer_printf(out, "%.15g\n",
			      f->factor * (f->is_unsigned ? (double)word : (double)(int64_t)word));
	else if (f->is_unsigned)
		buffer_printf(out, "%" PRIu64 "\n", word);
	else
		buffer_printf(out, "%" PRId64 "\n", (int64_t)word);
}

static void format_seconds(char *text, size_t size, uint64_t ns)
{
	text_format(text, size, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S);
}

static void write_histogram(struct buffer *out, const struct cell *c)
{
	char seconds[32];
	uint64_t count = 0;
	for (unsigned i = 0; i < TIMING_BUCKETS; i++) {
		count += c->words[1 + i];
		format_seconds(seconds, sizeof(seconds),
			       distribution_greatest_ns(TIMING_FIRST_BUCKET + i));
		begin_line(out, c, "_bucket", i + 1 < TIMING_BUCKETS ? seconds : "+Inf");
		buffer_printf(out, "%" PRIu64 "\n", count);
	}

	format_seconds(seconds, sizeof(seconds), c->words[0]);
	begin_line(out, c, "_sum", NULL);
	buffer_printf(out, "%s\n", seconds);
	begin_line(out, c, "_count", NULL);
	buffer_printf(out, "%" PRIu64 "\n", count);
}

/* Totals are served from zero on, or increase() would miss the first event. */
static void write_row(struct buffer *out, const struct table *t, const struct row *row)
{
	const struct family *f = &t->families.items[row->family];
	for (unsigned cpu = 0; cpu < (f->per_cpu ? t->machine->cpu_count : 1); cpu++) {
		const struct cell c = {
			.family = f,
			.group = row->group,
			.cpu = cpu,
			.words = t->words.items + row->first_word + cpu * table_cell_words(f->kind),
		};
		if (f->per_cpu && !t->machine->cpus[cpu].present)
			continue;
		if (f->kind == SERIES_TIMING)
			write_histogram(out, &c);
		else if (f->kind == SERIES_AMOUNT || c.words[1])
			write_value(out, &c);
	}
}

static void describe(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_own_metrics(const struct table *t, struct buffer *out)
{
	describe(out, "gavial_build_info", "gauge", "The version of gatord.");
	buffer_add_text(out, "gavial_build_info{version=\"" GAVIAL_VERSION "\"} 1\n");

	describe(out, "gavial_start_time_seconds", "gauge",
		 "When the totals were zero, since the epoch.");
	buffer_printf(out, "gavial_start_time_seconds %" PRIu64 "\n", t->start_s);

	describe(out, "gavial_folded_groups_total", "counter",
		 "Groups that are counted under \"other\" because of the limit on series.");
	buffer_printf(out, "gavial_folded_groups_total %" PRIu64 "\n", t->folded_groups);

	describe(out, "gavial_notices_total", "counter",
		 "Ways in which the totals may be incomplete, besides lost events.");
	for (size_t kind = 0; kind < NOTICE_KIND_LIMIT; kind++)
		if (notice_names[kind])
			buffer_printf(out, "gavial_notices_total{kind=\"%s\"} %" PRIu64 "\n",
				      notice_names[kind], t->notices[kind]);
}

void table_write(const struct table *t, struct buffer *out)
{
	static const char *const types[] = {
		[SERIES_AMOUNT] = "counter",
		[SERIES_LEVEL] = "gauge",
		[SERIES_TIMING] = "histogram",
	};

	for (size_t i = 0; i < t->families.count; i++) {
		const struct family *f = &t->families.items[i];
		describe(out, f->name, types[f->kind], f->help);
		for (size_t row = f->first_row; row != NO_ROW; row = t->rows.items[row].next_row)
			write_row(out, t, &t->rows.items[row]);
	}
	write_own_metrics(t, out);
}
