/* The two formats that are one line for each row: CSV and JSON. */
#include <stdlib.h>
#include <string.h>

#include "host/commands/export/format.h"
#include "host/text/json.h"
#include "support/map.h"
#include "support/text.h"

struct lines {
	const struct export_job *job;
	void (*quote)(struct buffer *out, const char *text);
	struct buffer quoted; /* labels and thread names as they are written, each with a NUL */
	struct map quoted_at; /* from the address of the stream's text, which does not move */
	struct buffer line;
};

/* A spreadsheet would run a cell that starts like a formula; an apostrophe makes it text. */
static void quote_csv(struct buffer *out, const char *text)
{
	struct buffer shown = { 0 };
	char first = text[strspn(text, " ")];
	if (first && strchr("=+-@", first))
		buffer_add_byte(&shown, '\'');
	text_add_printable(&shown, text, strlen(text));

	const char *cell = buffer_text(&shown);
	const char *quote = strpbrk(cell, "\",;") ? "\"" : "";
	buffer_add_text(out, quote);
	for (; *cell; cell++) {
		if (*cell == '"')
			buffer_add_byte(out, '"');
		buffer_add(out, cell, 1);
	}
	buffer_add_text(out, quote);
	out->failed |= shown.failed;
	buffer_free(&shown);
}

static void quote_json(struct buffer *out, const char *text)
{
	json_t *string = json_text(text);
	char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	if (quoted)
		buffer_add_text(out, quoted);
	else
		out->failed = true;
	free(quoted);
	json_decref(string);
}

static void add_quoted(struct lines *l, const char *text)
{
	const uint64_t *known = map_find(&l->quoted_at, (uintptr_t)text);
	size_t offset = known ? (size_t)*known : l->quoted.length;
	if (!known) {
		l->quote(&l->quoted, text);
		buffer_add_byte(&l->quoted, '\0');
		l->quoted.failed |= !map_put(&l->quoted_at, (uintptr_t)text, offset);
	}
	if (!l->quoted.failed)
		buffer_add_text(&l->line, (const char *)l->quoted.data + offset);
}

/* printf() would take most of an export's time. */
static void add_number(struct lines *l, const char *before, struct wide value)
{
	char digits[WIDE_TEXT_BYTES];
	buffer_add_text(&l->line, before);
	if (value.high) {
		buffer_add_text(&l->line, wide_format(value, digits));
		return;
	}

	size_t start = sizeof(digits);
	uint64_t rest = value.low;
	do
		digits[--start] = (char)('0' + rest % 10);
	while (rest /= 10);
	buffer_add(&l->line, digits + start, sizeof(digits) - start);
}

/* Jansson writes a decimal point in any locale. */
static void add_value(struct lines *l, const char *before, const struct row *row)
{
	if (!row->series->formula) {
		add_number(l, before, row->value);
		return;
	}
	char digits[40];
	json_t *real = json_real(row->real);
	size_t length = real ? json_dumpb(real, digits, sizeof(digits),
					  JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))
			     : 0;
	json_decref(real);
	l->line.failed |= !length;
	buffer_add_text(&l->line, before);
	buffer_add(&l->line, digits, length);
}

static void add_optional(struct lines *l, const char *before, bool present, int64_t value,
			 const char *if_absent)
{
	buffer_add_text(&l->line, before);
	if (present)
		add_number(l, "", wide_from(value, false));
	else
		buffer_add_text(&l->line, if_absent);
}

static void end_line(struct lines *l, const char *ending)
{
	buffer_add_text(&l->line, ending);
	if (!l->line.failed && !l->quoted.failed)
		fwrite_unlocked(l->line.data, 1, l->line.length, l->job->out);
	l->line.length = 0;
}

static void write_csv(void *context, const struct row *row)
{
	struct lines *l = context;
	add_number(l, "", wide_from_u64(row->time_ns));
	buffer_add_byte(&l->line, ',');
	add_quoted(l, row->series->plain_label);
	add_optional(l, ",", series_is_per_cpu(row->series), row->cpu, "");
	add_optional(l, ",", row->tid, row->tid, "");
	add_value(l, ",", row);
	end_line(l, "\n");
}

static void add_percentiles(struct lines *l, const struct distribution *d)
{
#define ADD(name, thousandths) \
	add_number(l, ",\"" name "\":", distribution_percentile(d, thousandths));
	DISTRIBUTION_PERCENTILES(ADD)
#undef ADD
	if (d->is_coarse)
		buffer_add_text(&l->line, ",\"coarse\":true");
}

static void add_json_details(struct lines *l, const struct row *row)
{
	enum series_kind kind = row->series->series.kind;
	if (kind == SERIES_TIMING)
		add_number(l, ",\"count\":", wide_from_u64(row->count));
	if (kind == SERIES_TIMING || (kind == SERIES_LEVEL && l->job->choice->bin_ns)) {
		add_number(l, ",\"min\":", row->min);
		add_number(l, ",\"max\":", row->max);
	}
	if (row->durations && row->count > 1)
		add_percentiles(l, row->durations);
	if (row->from_cpu != NO_CPU)
		add_number(l, ",\"from_cpu\":", wide_from_u64(row->from_cpu));

	const char *name =
		row->tid ? tasks_name(stream_tasks(l->job->stream), row->tid, row->time_ns) : NULL;
	if (name) {
		buffer_add_text(&l->line, ",\"comm\":");
		add_quoted(l, name);
	}
}

static void begin_json(struct lines *l, const struct row *row)
{
	add_number(l, "{\"time_ns\":", wide_from_u64(row->time_ns));
	buffer_add_text(&l->line, ",\"counter\":");
	add_quoted(l, row->series->plain_label);
	if (row->series->series.group_name) {
		buffer_add_text(&l->line, ",\"group_name\":");
		add_quoted(l, row->series->series.group_name);
	}
	add_optional(l, ",\"cpu\":", series_is_per_cpu(row->series), row->cpu, "null");
	add_optional(l, ",\"tid\":", row->tid, row->tid, "null");
}

static void write_json_values(void *context, const struct row *row)
{
	struct lines *l = context;
	begin_json(l, row);
	add_number(l, ",\"values\":{\"count\":", wide_from_u64(row->durations->count));
	add_number(l, ",\"min\":", distribution_percentile(row->durations, 0));
	add_number(l, ",\"max\":", distribution_percentile(row->durations, 1000));
	add_percentiles(l, row->durations);
	end_line(l, "}}\n");
}

static void write_json(void *context, const struct row *row)
{
	struct lines *l = context;
	begin_json(l, row);
	add_value(l, ",\"value\":", row);
	if (!row->series->formula)
		add_json_details(l, row);
	end_line(l, "}\n");
}

static struct lines *open_lines(const struct export_job *job,
				void (*quote)(struct buffer *out, const char *text))
{
	struct lines *l = malloc(sizeof(*l));
	if (l)
		*l = (struct lines){ .job = job, .quote = quote };
	return l;
}

static void *open_csv(const struct export_job *job)
{
	struct lines *l = open_lines(job, quote_csv);
	/* It leaves with the first row, so that a refused export prints nothing. */
	if (l)
		buffer_add_text(&l->line, "time_ns,counter,cpu,tid,value\n");
	return l;
}

static void *open_json(const struct export_job *job)
{
	return open_lines(job, quote_json);
}

static int finish_lines(void *context, struct error *err)
{
	struct lines *l = context;
	end_line(l, "");
	return l->line.failed || l->quoted.failed ? error_no_memory(err) : 0;
}

static void close_lines(void *context)
{
	struct lines *l = context;
	buffer_free(&l->quoted);
	map_free(&l->quoted_at);
	buffer_free(&l->line);
	free(l);
}

const struct export_format export_csv = {
	.name = "csv",
	.suffixes = { ".csv" },
	.for_terminals = true,
	.takes_formulas = true,
	.open = open_csv,
	.row = write_csv,
	.finish = finish_lines,
	.close = close_lines,
};

const struct export_format export_json = {
	.name = "json",
	.suffixes = { ".json", ".jsonl", ".ndjson" },
	.for_terminals = true,
	.takes_formulas = true,
	.open = open_json,
	.row = write_json,
	.values = write_json_values,
	.finish = finish_lines,
	.close = close_lines,
};
