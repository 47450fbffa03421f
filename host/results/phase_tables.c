#include "host/results/phase_tables.h"

#include <stdlib.h>

#include "host/stream/phases.h"
#include "host/text/json.h"
#include "support/string_map.h"

/* Programs often number their phases, as in "frame 1234". */
#define LIMIT_ROWS 16384
#define ROWS_SHOWN 30
#define OTHER_NAMES "(other names)"

struct phase_row {
	enum phase_kind kind;
	const char *name;
	const char *units;
	uint32_t divisor;
	struct distribution durations; /* of the spans that ended */
	uint64_t count;
	uint64_t unfinished;
	uint64_t first_ns;
	uint64_t last_ns;
	int64_t least;
	int64_t greatest;
	int64_t last;
	struct wide sum;
};

struct phase_tables {
	struct stream *stream;
	ARRAY(struct phase_row) rows;
	struct string_map places; /* a name and what else tells rows apart -> index in rows */
	struct buffer key;
};

static struct phase_row *row_of(struct phase_tables *t, const struct phase *phase, const char *name)
{
	buffer_clear(&t->key);
	buffer_add(&t->key, name, strlen(name) + 1);
	const char *units = phase->kind == PHASE_SPAN ? "" : phase->channel;
	buffer_add(&t->key, units, strlen(units) + 1);
	buffer_add(&t->key, &phase->kind, sizeof(phase->kind));
	buffer_add(&t->key, &phase->divisor, sizeof(phase->divisor));
	if (t->key.failed)
		return NULL;

	const struct string_entry *place =
		string_map_find_bytes(&t->places, t->key.data, t->key.length);
	if (place)
		return &t->rows.items[place->value];
	if (t->rows.count >= LIMIT_ROWS && name == phase->name)
		return row_of(t,
			      &(struct phase){ .kind = phase->kind, .channel = "", .divisor = 1 },
			      OTHER_NAMES);

	if (!array_reserve(&t->rows.items, &t->rows.capacity, t->rows.count + 1,
			   sizeof(struct phase_row)) ||
	    !(place = string_map_put_bytes(&t->places, t->key.data, t->key.length, t->rows.count)))
		return NULL;
	t->rows.items[t->rows.count] = (struct phase_row){
		.kind = phase->kind,
		.name = place->key,
		.units = place->key + strlen(name) + 1,
		.divisor = phase->divisor,
		.first_ns = UINT64_MAX,
		.least = INT64_MAX,
		.greatest = INT64_MIN,
	};
	return &t->rows.items[t->rows.count++];
}

static void on_phase(void *context, const struct phase *phase)
{
	struct phase_tables *t = context;
	struct phase_row *row = row_of(t, phase, phase->name);
	if (!row || (phase->kind == PHASE_SPAN && !phase->is_unfinished &&
		     !distribution_add(&row->durations, phase->to_ns - phase->from_ns))) {
		stream_out_of_memory(t->stream);
		return;
	}
	row->count += !phase->is_unfinished;
	row->unfinished += phase->is_unfinished;
	row->first_ns = phase->from_ns < row->first_ns ? phase->from_ns : row->first_ns;
	row->least = phase->value < row->least ? phase->value : row->least;
	row->greatest = phase->value > row->greatest ? phase->value : row->greatest;
	wide_add(&row->sum, wide_from(phase->value, false));
	if (phase->to_ns >= row->last_ns) {
		row->last_ns = phase->to_ns;
		row->last = phase->value;
	}
}

int phase_tables_open(struct phase_tables **out, struct stream *stream, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return error_no_memory(err);
	(*out)->stream = stream;
	return stream_watch_phases(stream, on_phase, *out, err);
}

void phase_tables_close(struct phase_tables *t)
{
	if (!t)
		return;
	for (size_t i = 0; i < t->rows.count; i++)
		distribution_free(&t->rows.items[i].durations);
	free(t->rows.items);
	string_map_free(&t->places);
	buffer_free(&t->key);
	free(t);
}

const struct distribution *phase_tables_next_span(const struct phase_tables *t, size_t *place,
						  const char **name)
{
	while (*place < t->rows.count) {
		const struct phase_row *row = &t->rows.items[(*place)++];
		*name = row->name;
		if (row->kind == PHASE_SPAN)
			return &row->durations;
	}
	return NULL;
}

static void add_span_cells(struct table *table, const struct phase_row *row)
{
	const struct distribution *d = &row->durations;
	const uint64_t figures[] = { d->sum_ns,
				     distribution_mean_ns(d),
				     d->min_ns,
				     distribution_percentile_ns(d, 500),
				     distribution_percentile_ns(d, 990),
				     d->max_ns };
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		table_cell(table, "%s", d->count ? number_duration(figures[i]).text : "-");
	table_cell(table, "%s", number_u64(row->unfinished).text);
}

static void add_marker_cells(struct table *table, const struct phase_row *row)
{
	table_cell(table, "%s", number_duration(row->first_ns).text);
	table_cell(table, "%s", number_duration(row->last_ns).text);
}

static struct number scaled(const struct phase_row *row, struct wide value)
{
	return row->divisor == 1 ? number_wide(value)
				 : number_real(wide_to_double(value) / row->divisor);
}

static void add_counter_cells(struct table *table, const struct phase_row *row)
{
	const int64_t figures[] = { row->least, row->greatest, row->last };
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		table_cell(table, "%s", scaled(row, wide_from(figures[i], false)).text);
	table_cell(table, "%s", row->kind == PHASE_AMOUNT ? scaled(row, row->sum).text : "-");
	table_cell(table, "%s", row->units);
}

static void put_span(json_t *object, const struct phase_row *row)
{
	json_t *durations = json_distribution(&row->durations);
	json_object_update(object, durations);
	json_decref(durations);
	json_put(object, "unfinished", json_u64(row->unfinished));
}

static json_t *scaled_json(const struct phase_row *row, struct wide value)
{
	return row->divisor == 1 ? json_wide(value)
				 : json_double(wide_to_double(value) / row->divisor);
}

static void put_counter(json_t *object, const struct phase_row *row)
{
	json_put(object, "units", json_text(row->units));
	json_put(object, "min", scaled_json(row, wide_from(row->least, false)));
	json_put(object, "max", scaled_json(row, wide_from(row->greatest, false)));
	json_put(object, "last", scaled_json(row, wide_from(row->last, false)));
	json_put(object, "total",
		 row->kind == PHASE_AMOUNT ? scaled_json(row, row->sum) : json_null());
}

static const struct phase_table {
	const char *member;
	const char *headings[10];
	void (*add_cells)(struct table *table, const struct phase_row *row);
	void (*put)(json_t *object, const struct phase_row *row);
} tables[] = {
	[PHASE_SPAN] = { "phases",
			 { "Phase", "Count", "Total", "Mean", "Min", "p50", "p99", "Max",
			   "Unfinished" },
			 add_span_cells,
			 put_span },
	[PHASE_MARKER] = { "markers",
			   { "Marker", "Count", "First", "Last" },
			   add_marker_cells,
			   NULL },
	[PHASE_LEVEL] = { "program_counters",
			  { "Program's counter", "Values", "Min", "Max", "Last", "Total", "Units" },
			  add_counter_cells,
			  put_counter },
};

static const struct phase_table *table_of(const struct phase_row *row)
{
	return &tables[row->kind == PHASE_AMOUNT ? PHASE_LEVEL : row->kind];
}

/* The longest phases come first, and the rest in order of time. */
static int compare_rows(const void *left, const void *right)
{
	const struct phase_row *a = left, *b = right;
	uint64_t a_ns = a->durations.sum_ns, b_ns = b->durations.sum_ns;
	if (a_ns != b_ns)
		return a_ns > b_ns ? -1 : 1;
	if (a->first_ns != b->first_ns)
		return a->first_ns < b->first_ns ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void sort_rows(const struct phase_tables *t)
{
	if (t->rows.count)
		qsort(t->rows.items, t->rows.count, sizeof(*t->rows.items), compare_rows);
}

static void print_table(const struct phase_tables *t, const struct phase_table *kind, FILE *out)
{
	struct table table = { 0 };
	size_t count = 0;
	for (size_t i = 0; i < t->rows.count; i++) {
		const struct phase_row *row = &t->rows.items[i];
		if (table_of(row) != kind || count++ >= ROWS_SHOWN)
			continue;
		for (size_t column = 0; count == 1 && kind->headings[column]; column++)
			table_column(&table, column ? TABLE_RIGHT : TABLE_LEFT, "%s",
				     kind->headings[column]);
		table_cell(&table, "%s", row->name);
		table_cell(&table, "%s", number_u64(row->count).text);
		kind->add_cells(&table, row);
	}
	if (!count)
		return;
	fputc('\n', out);
	table_print(&table, out);
	if (count > ROWS_SHOWN)
		fprintf(out, "... and %s more, which --json lists.\n",
			number_u64(count - ROWS_SHOWN).text);
}

void phase_tables_print(const struct phase_tables *t, FILE *out)
{
	sort_rows(t);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		print_table(t, &tables[i], out);
}

void phase_tables_put(const struct phase_tables *t, json_t *object)
{
	sort_rows(t);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		json_put(object, tables[i].member, json_array());
	for (size_t i = 0; i < t->rows.count; i++) {
		const struct phase_row *row = &t->rows.items[i];
		json_t *item = json_object();
		json_put(item, "name", json_text(row->name));
		json_put(item, "count", json_u64(row->count));
		json_put(item, "first_ns", json_u64(row->first_ns));
		json_put(item, "last_ns", json_u64(row->last_ns));
		if (table_of(row)->put)
			table_of(row)->put(item, row);
		json_array_append_new(json_object_get(object, table_of(row)->member), item);
	}
}
