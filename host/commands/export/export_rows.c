#include "host/commands/export/export_rows.h"

#include <math.h>
#include <stdlib.h>

#include "host/stream/formula_feed.h"
#include "support/map.h"

/* Past this many open bins all are written, and a bin may then come out in two rows. */
#define LIMIT_HELD_ROWS 400000

/* Rows that wait, found by time, series, CPU and thread. */
struct held_rows {
	ARRAY(struct row) rows;
	struct map index;
};

struct export_rows {
	struct stream *stream;
	const struct choice *choice;
	struct row_sink sink;
	ARRAY(const struct stream_series *) series; /* NULL where not chosen */

	struct held_rows bins;
	uint64_t first_bin_ns; /* the earliest of them */
	struct formula_feed formulas;
	bool out_of_memory;
};

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	if (a->series != b->series)
		return a->series->series.id < b->series->series.id ? -1 : 1;
	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return a->is_values - b->is_values;
}

/* The index of the held row with this one's identity, or NULL; *key is then free for it. */
static const uint64_t *find_held(const struct held_rows *h, const struct row *row, uint64_t *key)
{
	const uint64_t parts[] = { row->time_ns, (uint64_t)row->series->series.id << 32 | row->cpu,
				   (uint32_t)row->tid };
	for (*key = map_hash(parts, sizeof(parts));; ++*key) {
		const uint64_t *index = map_find(&h->index, *key);
		if (!index || !compare_rows(&h->rows.items[*index], row))
			return index;
	}
}

static void merge(struct row *into, const struct row *row)
{
	if (row->series->series.kind == SERIES_LEVEL)
		into->value = row->value;
	else
		wide_add(&into->value, row->value);
	into->count += row->count;
	if (wide_less(row->min, into->min))
		into->min = row->min;
	if (wide_less(into->max, row->max))
		into->max = row->max;
}

/* Keeps the row, or combines it with the one that has its identity. */
static void hold(struct export_rows *s, struct held_rows *h, const struct row *row)
{
	uint64_t key;
	const uint64_t *index = find_held(h, row, &key);
	if (index)
		merge(&h->rows.items[*index], row);
	else if (!array_push(&h->rows, *row) || !map_put(&h->index, key, h->rows.count - 1))
		s->out_of_memory = true;
}

static void write_row(const struct export_rows *s, const struct row *row)
{
	(row->is_values ? s->sink.values : s->sink.row)(s->sink.context, row);
}

/* A bin that is held owns its distribution. */
static struct distribution *distribution_of_bin(const struct row *bin)
{
	return (struct distribution *)(uintptr_t)bin->durations;
}

static void free_bin(const struct row *bin)
{
	if (bin->durations)
		distribution_free(distribution_of_bin(bin));
	free(distribution_of_bin(bin));
}

static void add_to_bin(struct export_rows *s, const struct row *row,
		       const struct distribution *more)
{
	uint64_t key;
	const uint64_t *index = find_held(&s->bins, row, &key);
	if (!index)
		return;
	struct row *bin = &s->bins.rows.items[*index];
	if (!bin->durations)
		bin->durations = calloc(1, sizeof(*bin->durations));
	s->out_of_memory |= !bin->durations || !distribution_merge(distribution_of_bin(bin), more);
}

/* Writes the bins that start before time_ns, in order. */
static void write_bins(struct export_rows *s, uint64_t time_ns)
{
	struct held_rows *h = &s->bins;
	size_t count = h->rows.count;
	if (!count || s->first_bin_ns >= time_ns)
		return;

	qsort(h->rows.items, count, sizeof(struct row), compare_rows);
	size_t written = 0;
	for (; written < count && h->rows.items[written].time_ns < time_ns; written++) {
		if (!s->out_of_memory)
			write_row(s, &h->rows.items[written]);
		free_bin(&h->rows.items[written]);
	}

	map_clear(&h->index);
	h->rows.count = 0;
	for (size_t i = written; i < count; i++) {
		struct row kept = h->rows.items[i];
		hold(s, h, &kept);
	}
	s->first_bin_ns = h->rows.count ? h->rows.items[0].time_ns : UINT64_MAX;
}

static void pass_on(struct export_rows *s, struct row *row)
{
	const struct choice *c = s->choice;
	if (!c->bin_ns) {
		write_row(s, row);
		return;
	}

	row->place_ns -= (row->place_ns - c->from_ns) % c->bin_ns;
	row->time_ns = row->place_ns;
	row->from_cpu = NO_CPU;
	const struct distribution *more = s->sink.values ? row->durations : NULL;
	row->durations = NULL;
	hold(s, &s->bins, row);
	if (more)
		add_to_bin(s, row, more);
	if (row->time_ns < s->first_bin_ns)
		s->first_bin_ns = row->time_ns;
	if (s->bins.rows.count >= LIMIT_HELD_ROWS)
		write_bins(s, UINT64_MAX);
}

static uint64_t place_of(const struct row *row)
{
	const struct stream_series *series = row->series;
	bool is_delta = series->series.kind == SERIES_AMOUNT && !series->series.part[0] &&
			series->counter->class == COUNTER_DELTA;
	return row->time_ns - (is_delta && row->time_ns);
}

static void take(struct export_rows *s, struct row *row)
{
	const struct stream_series *series = row->series;
	row->place_ns = place_of(row);
	if (!series_is_per_cpu(series))
		row->cpu = 0;
	pass_on(s, row);
}

static void on_series(void *context, const struct series *announced)
{
	struct export_rows *s = context;
	const struct stream_series *series = stream_series(s->stream, announced->id);
	if (!s->out_of_memory &&
	    !array_push(&s->series, choice_includes(s->choice, series) ? series : NULL))
		s->out_of_memory = true;
}

/* Starts a row, or is false if its series is not wanted. */
static bool begin_row(const struct export_rows *s, struct row *row, uint32_t series,
		      uint64_t time_ns, uint32_t cpu, int32_t tid)
{
	if (s->out_of_memory || !s->series.items[series] ||
	    s->series.items[series]->narrowed.is_withheld)
		return false;
	*row = (struct row){
		.time_ns = time_ns,
		.series = s->series.items[series],
		.cpu = cpu,
		.tid = tid,
		.count = 1,
		.from_cpu = NO_CPU,
	};
	return true;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct row row;
	if (!begin_row(context, &row, sample->series, sample->time_ns, sample->cpu, sample->tid))
		return;
	row.value = row.min = row.max = wide_from(sample->value, row.series->series.is_unsigned);
	take(context, &row);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct row row;
	if (!begin_row(context, &row, timing->series, timing->time_ns, timing->cpu, timing->tid))
		return;
	row.durations = timing->durations;
	row.from_cpu = timing->from_cpu;
	row.count = row.durations->count;
	row.value = wide_from_u64(row.durations->sum_ns);
	row.min = wide_from_u64(row.durations->min_ns);
	row.max = wide_from_u64(row.durations->max_ns);
	take(context, &row);
}

static void on_values(void *context, const struct values *values)
{
	struct export_rows *s = context;
	struct row row;
	if (!s->sink.values ||
	    !begin_row(s, &row, values->series, values->time_ns, values->cpu, values->tid))
		return;
	row.durations = values->distribution;
	row.is_values = true;
	take(s, &row);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct row row;
	if (!begin_row(context, &row, hit->series, hit->time_ns, hit->cpu, hit->tid))
		return;
	row.value = row.min = row.max = wide_from_u64(1);
	take(context, &row);
}

/* Unless it is binned, the row is stamped where its window ends, as a delta is. */
static void on_formula(void *context, const struct formula_reading *r)
{
	struct row row;
	if (isnan(r->value) || !begin_row(context, &row, r->series->series.id, r->to_ns, r->cpu, 0))
		return;
	row.place_ns = r->from_ns;
	row.real = r->value;
	pass_on(context, &row);
}

static void on_notice(void *context, const struct notice *notice)
{
	const struct export_rows *s = context;
	const struct choice *c = s->choice;
	struct notice part = *notice;
	if (part.to_ns < part.from_ns)
		part.to_ns = part.from_ns;
	if (!s->sink.notice || part.to_ns < c->from_ns || part.from_ns >= c->to_ns)
		return;
	if (part.from_ns < c->from_ns)
		part.from_ns = c->from_ns;
	if (part.to_ns > c->to_ns)
		part.to_ns = c->to_ns;
	s->sink.notice(s->sink.context, &part);
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct export_rows *s = context;
	const struct choice *c = s->choice;
	/* In other daemons' captures values can come late, so their bins stay open. */
	if (!stream_info(s->stream)->extended || time_ns <= c->from_ns)
		return;
	/* A bin is complete once the deltas stamped at its end are past too. */
	if (c->bin_ns && time_ns > c->bin_ns)
		write_bins(s, time_ns - c->bin_ns);
}

int export_rows_open(struct export_rows **out, struct stream *stream, const struct choice *choice,
		     struct row_sink sink, struct error *err)
{
	static const struct sink_ops ops = {
		.series = on_series,
		.sample = on_sample,
		.timing = on_timing,
		.values = on_values,
		.hit = on_hit,
		.notice = on_notice,
		.progress = on_progress,
	};
	struct export_rows *s = malloc(sizeof(*s));
	if (!s)
		return error_no_memory(err);
	*s = (struct export_rows){
		.stream = stream,
		.choice = choice,
		.sink = sink,
		.first_bin_ns = UINT64_MAX,
		.formulas = { .from_ns = choice->from_ns,
			      .to_ns = choice->to_ns,
			      .width_ns = sink.formula_bin_ns,
			      .read = on_formula,
			      .context = s },
	};

	/* First, so that a window's rows are there when its bin is written. */
	int rc = sink.takes_formulas ? formula_feed_attach(&s->formulas, stream, err) : 0;
	if (rc == 0)
		rc = stream_add_sink(stream, (struct sink){ &ops, s }, err);
	if (rc < 0) {
		export_rows_close(s);
		return rc;
	}
	*out = s;
	return 0;
}

int export_rows_finish(struct export_rows *s, struct error *err)
{
	formula_feed_finish(&s->formulas);
	write_bins(s, UINT64_MAX);
	return s->out_of_memory ? error_no_memory(err) : 0;
}

void export_rows_close(struct export_rows *s)
{
	if (!s)
		return;
	free(s->series.items);
	formula_feed_free(&s->formulas);
	for (size_t i = 0; i < s->bins.rows.count; i++)
		free_bin(&s->bins.rows.items[i]);
	free(s->bins.rows.items);
	map_free(&s->bins.index);
	free(s);
}
