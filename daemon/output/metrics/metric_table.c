#include "daemon/output/metrics/metric_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/clock.h"
#include "support/text.h"

static void *duplicate(const void *items, size_t bytes)
{
	void *copy = malloc(bytes + 1);
	return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

bool metric_table_copy(struct metric_table *copy, const struct metric_table *t)
{
	*copy = *t;
	copy->families.items =
		duplicate(t->families.items, t->families.count * sizeof(struct family));
	copy->rows.items = duplicate(t->rows.items, t->rows.count * sizeof(struct metric_row));
	copy->words.items = duplicate(t->words.items, t->words.count * sizeof(uint64_t));
	return copy->families.items && copy->rows.items && copy->words.items;
}

void metric_table_free(struct metric_table *t)
{
	free(t->families.items);
	free(t->rows.items);
	free(t->words.items);
}

struct metric_cell {
	const struct family *family;
	const struct metric_row *row;
	unsigned cpu;
	const uint64_t *words;
};

void metric_row_add_labels(const struct metric_row *row, struct buffer *out)
{
	if (row->group[0])
		buffer_printf(out, ",group=\"%s\"", row->group);
	if (row->group_name[0])
		buffer_printf(out, ",group_name=\"%s\"", row->group_name);
}

void metric_end_labels(struct buffer *out, size_t start)
{
	if (out->length > start) {
		out->data[start] = '{';
		buffer_add_byte(out, '}');
	}
	buffer_add_byte(out, ' ');
}

/* Up to the value. `bound` is a bucket's, or NULL. */
static void begin_line(struct buffer *out, const struct metric_cell *c, const char *suffix,
		       const char *bound)
{
	buffer_printf(out, "%s%s", c->family->name, suffix);
	size_t start = out->length;
	if (c->family->per_cpu)
		buffer_printf(out, ",cpu=\"%u\"", c->cpu);
	metric_row_add_labels(c->row, out);
	if (bound)
		buffer_printf(out, ",le=\"%s\"", bound);
	metric_end_labels(out, start);
}

static void write_value(struct buffer *out, const struct metric_cell *c)
{
	const struct family *f = c->family;
	struct wide value = metric_table_cell_value(c->words);
	char digits[WIDE_TEXT_BYTES];

	begin_line(out, c, "", NULL);
	if (f->factor != 1)
		buffer_printf(out, "%.15g\n", f->factor * wide_to_double(value));
	else
		buffer_printf(out, "%s\n", wide_format(value, digits));
}

static void format_seconds(char *text, size_t size, struct wide ns)
{
	uint64_t fraction_ns;
	uint64_t seconds = wide_to_u64(wide_divide(ns, NS_PER_S, &fraction_ns));
	text_format(text, size, "%" PRIu64 ".%09" PRIu64, seconds, fraction_ns);
}

static void write_histogram(struct buffer *out, const struct metric_cell *c)
{
	char seconds[32];
	uint64_t count = 0;
	for (unsigned i = 0; i < TIMING_BUCKETS; i++) {
		count += c->words[VALUE_WORDS + i];
		format_seconds(
			seconds, sizeof(seconds),
			wide_from_u64(distribution_octave_greatest(TIMING_FIRST_BUCKET + i)));
		begin_line(out, c, "_bucket", i + 1 < TIMING_BUCKETS ? seconds : "+Inf");
		buffer_printf(out, "%" PRIu64 "\n", count);
	}

	format_seconds(seconds, sizeof(seconds), metric_table_cell_value(c->words));
	begin_line(out, c, "_sum", NULL);
	buffer_printf(out, "%s\n", seconds);
	begin_line(out, c, "_count", NULL);
	buffer_printf(out, "%" PRIu64 "\n", count);
}

/* Totals are served from zero on, or increase() would miss the first event. */
static void write_row(struct buffer *out, const struct metric_table *t,
		      const struct metric_row *row)
{
	const struct family *f = &t->families.items[row->family];
	for (unsigned cpu = 0; cpu < (f->per_cpu ? t->machine->cpu_count : 1); cpu++) {
		const struct metric_cell c = {
			.family = f,
			.row = row,
			.cpu = cpu,
			.words = t->words.items + row->first_word +
				 cpu * metric_table_cell_words(f->kind),
		};
		if (f->per_cpu && !t->machine->cpus[cpu].present)
			continue;
		if (f->kind == SERIES_TIMING)
			write_histogram(out, &c);
		else if (f->kind == SERIES_AMOUNT || c.words[VALUE_WORDS])
			write_value(out, &c);
	}
}

void metric_describe(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_own_metrics(const struct metric_table *t, struct buffer *out)
{
	metric_describe(out, "gavial_build_info", "gauge", "The version of gatord.");
	buffer_add_text(out, "gavial_build_info{version=\"" GAVIAL_VERSION "\"} 1\n");

	metric_describe(out, "gavial_start_time_seconds", "gauge",
			"When the totals were zero, since the epoch.");
	buffer_printf(out, "gavial_start_time_seconds %" PRIu64 "\n", t->start_s);

	metric_describe(out, "gavial_folded_groups_total", "counter",
			"Groups that are counted under \"other\" because of the limit on series.");
	buffer_printf(out, "gavial_folded_groups_total %" PRIu64 "\n", t->folded_groups);

	metric_describe(out, "gavial_notices_total", "counter",
			"Ways in which the totals may be incomplete, besides lost events.");
	for (enum notice_kind kind = NOTICE_LOST_EVENTS + 1; kind < NOTICE_KINDS; kind++)
		if (notice_meaning(kind)->harm == HARMS_TOTALS || kind == NOTICE_THROTTLED)
			buffer_printf(out, "gavial_notices_total{kind=\"%s\"} %" PRIu64 "\n",
				      notice_meaning(kind)->key, t->notices[kind]);
}

void metric_table_write(const struct metric_table *t, struct buffer *out)
{
	static const char *const types[] = {
		[SERIES_AMOUNT] = "counter",
		[SERIES_LEVEL] = "gauge",
		[SERIES_TIMING] = "histogram",
	};

	for (size_t i = 0; i < t->families.count; i++) {
		const struct family *f = &t->families.items[i];
		metric_describe(out, f->name, types[f->kind], f->help);
		for (size_t row = f->first_row; row != NO_ROW; row = t->rows.items[row].next_row)
			write_row(out, t, &t->rows.items[row]);
	}
	write_own_metrics(t, out);
}
