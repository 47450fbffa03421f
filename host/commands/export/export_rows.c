#include "host/views/export/sieve.h"

#include <stdlib.h>

#include "support/map.h"

/* Past this many open bins all are written, and a bin may then come out in two rows. */
#define LIMIT_HELD_ROWS 400000

/* Rows that wait, found by time, series, CPU and thread. */
struct held {
	ARRAY(struct row) rows;
	struct map index;
};

struct sieve {
	struct stream *stream;
	const struct choice *choice;
	struct row_sink sink;
	ARRAY(const struct stream_series *) series; /* NULL where not chosen */

	struct held bins;
	uint64_t first_bin_ns; /* the earliest of them */
	struct held levels;    /* the last of each before the range, which hold into it */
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
	return (a->tid > b->tid) - (a->tid < b->tid);
}

/* The index of the held row with this one's identity, or NULL; *key is then free for it. */
static const uint64_t *find_held(const struct held *h, const struct row *row, uint64_t *key)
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

static void replace(struct row *into, const struct row *row)
{
	*into = *row;
}

/* Keeps the row, or combines it with the one that has its identity. */
static void hold(struct sieve *s, struct held *h, const struct row *row,
		 void (*combine)(struct row *into, const struct row *row))
{
	uint64_t key;
	const uint64_t *index = find_held(h, row, &key);
	if (index)
		combine(&h->rows.items[*index], row);
	else if (!array_push(&h->rows, *row) || !map_put(&h->index, key, h->rows.count - 1))
		s->out_of_memory = true;
}

/* Writes the bins that start before time_ns, in order. */
static void write_bins(struct sieve *s, uint64_t time_ns)
{
	struct held *h = &s->bins;
	size_t count = h->rows.count;
	if (!count || s->first_bin_ns >= time_ns)
		return;

	qsort(h->rows.items, count, sizeof(struct row), compare_rows);
	size_t written = 0;
	while (written < count && h->rows.items[written].time_ns < time_ns)
		s->sink.row(s->sink.context, &h->rows.items[written++]);

	map_clear(&h->index);
	h->rows.count = 0;
	for (size_t i = written; i < count; i++) {
		struct row kept = h->rows.items[i];
		hold(s, h, &kept, merge);
	}
	s->first_bin_ns = h->rows.count ? h->rows.items[0].time_ns : UINT64_MAX;
}

static void pass_on(struct sieve *s, struct row *row)
{
	const struct choice *c = s->choice;
	if (!c->bin_ns) {
		s->sink.row(s->sink.context, row);
		return;
	}

	row->place_ns -= (row->place_ns - c->from_ns) % c->bin_ns;
	row->time_ns = row->place_ns;
	row->from_cpu = NO_CPU;
	row->durations = NULL;
	hold(s, &s->bins, row, merge);
	if (row->time_ns < s->first_bin_ns)
		s->first_bin_ns = row->time_ns;
	if (s->bins.rows.count >= LIMIT_HELD_ROWS)
		write_bins(s, UINT64_MAX);
}

static void keep_level(struct sieve *s, struct row *row)
{
	row->time_ns = row->place_ns = s->choice->from_ns;
	row->tid = 0;
	hold(s, &s->levels, row, replace);
}

static void release_level(struct sieve *s, struct row *kept)
{
	if (!kept->count)
		return;
	struct row row = *kept;
	kept->count = 0;
	pass_on(s, &row);
}

/* A level that changes inside the range first gets its starting value, if it needs one. */
static void release_level_before(struct sieve *s, const struct row *row)
{
	struct row identity = *row;
	identity.time_ns = s->choice->from_ns;
	identity.tid = 0;

	uint64_t key;
	const uint64_t *index = find_held(&s->levels, &identity, &key);
	if (!index)
		return;
	struct row *kept = &s->levels.rows.items[*index];
	if (row->time_ns == identity.time_ns)
		kept->count = 0;
	release_level(s, kept);
}

static void release_levels(struct sieve *s)
{
	for (size_t i = 0; i < s->levels.rows.count; i++)
		release_level(s, &s->levels.rows.items[i]);
	s->levels.rows.count = 0;
	map_clear(&s->levels.index);
}

static void take(struct sieve *s, struct row *row)
{
	const struct stream_series *series = row->series;
	bool is_level = series->series.kind == SERIES_LEVEL;
	bool is_delta = series->series.kind == SERIES_AMOUNT && !series->series.part[0] &&
			series->counter->class == COUNTER_DELTA;
	row->place_ns = row->time_ns - (is_delta && row->time_ns);
	if (!series_is_per_cpu(series))
		row->cpu = 0;

	if (row->place_ns < s->choice->from_ns) {
		if (is_level)
			keep_level(s, row);
	} else if (row->place_ns < s->choice->to_ns) {
		if (is_level && s->levels.rows.count)
			release_level_before(s, row);
		pass_on(s, row);
	}
}

static void on_series(void *context, const struct series *announced)
{
	struct sieve *s = context;
	const struct stream_series *series = stream_series(s->stream, announced->id);
	if (!s->out_of_memory &&
	    !array_push(&s->series, choice_includes(s->choice, series) ? series : NULL))
		s->out_of_memory = true;
}

/* Starts a row, or is false if its series is not wanted. */
static bool begin_row(const struct sieve *s, struct row *row, uint32_t series, uint64_t time_ns,
		      uint32_t cpu, int32_t tid)
{
	if (s->out_of_memory || !s->series.items[series])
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

static void on_hit(void *context, const struct hit *hit)
{
	struct row row;
	if (!begin_row(context, &row, hit->series, hit->time_ns, hit->cpu, hit->tid))
		return;
	row.value = row.min = row.max = wide_from_u64(1);
	take(context, &row);
}

static void on_notice(void *context, const struct notice *notice)
{
	const struct sieve *s = context;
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
	struct sieve *s = context;
	const struct choice *c = s->choice;
	/* In other daemons' captures values can come late, so their bins stay open. */
	if (!stream_info(s->stream)->extended || time_ns <= c->from_ns)
		return;
	release_levels(s);
	/* A bin is complete once the deltas stamped at its end are past too. */
	if (c->bin_ns && time_ns > c->bin_ns)
		write_bins(s, time_ns - c->bin_ns);
}

int sieve_open(struct sieve **out, struct stream *stream, const struct choice *choice,
	       struct row_sink sink, struct error *err)
{
	static const struct sink_ops ops = {
		.series = on_series,
		.sample = on_sample,
		.timing = on_timing,
		.hit = on_hit,
		.notice = on_notice,
		.progress = on_progress,
	};
	struct sieve *s = malloc(sizeof(*s));
	if (!s)
		return error_no_memory(err);
	*s = (struct sieve){
		.stream = stream,
		.choice = choice,
		.sink = sink,
		.first_bin_ns = UINT64_MAX,
	};

	int rc = stream_add_sink(stream, (struct sink){ &ops, s }, err);
	if (rc < 0) {
		sieve_close(s);
		return rc;
	}
	*out = s;
	return 0;
}

int sieve_finish(struct sieve *s, struct error *err)
{
	if (s->choice->from_ns < stream_info(s->stream)->duration_ns)
		release_levels(s);
	write_bins(s, UINT64_MAX);
	return s->out_of_memory ? error_no_memory(err) : 0;
}

void sieve_close(struct sieve *s)
{
	if (!s)
		return;
	free(s->series.items);
	free(s->bins.rows.items);
	map_free(&s->bins.index);
	free(s->levels.rows.items);
	map_free(&s->levels.index);
	free(s);
}
