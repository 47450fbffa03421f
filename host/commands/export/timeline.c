#include "host/commands/export/timeline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/commands/export/page_waits.h"
#include "support/clock.h"

/* With those of activity.c, these keep a page to a size that a browser opens in a second or so. */
#define LIMIT_CPU_CELLS 850000
#define LIMIT_BUCKET_CELLS 400000
#define LIMIT_DISTRIBUTIONS 400
#define LIMIT_THREAD_CELLS 150000
#define LIMIT_THREAD_LANES 20000
#define LIMIT_OWN_COUNTERS 200
#define LIMIT_MARKS 2000

#define FINEST_CELL_NS NS_PER_US
#define MARK_GAP_NS NS_PER_MS

void *timeline_open(const struct export_job *job)
{
	struct timeline *t = malloc(sizeof(*t));
	if (!t)
		return NULL;
	*t = (struct timeline){
		.job = job,
		.cpus.limit_cells = LIMIT_CPU_CELLS,
		.buckets.limit_cells = LIMIT_BUCKET_CELLS,
		.threads.limit_cells = LIMIT_THREAD_CELLS,
		.waits = { .stream = job->stream, .most = PAGE_WAITS },
	};
	uint64_t width_ns = job->choice->bin_ns ? job->choice->bin_ns : FINEST_CELL_NS;
	activity_init(&t->activity, job->choice->from_ns, width_ns);
	phase_cells_init(&t->phases, width_ns);
	t->out_of_memory = waits_attach(&t->waits, NULL) < 0;
	return t;
}

/* A capture gives its resolution just before its first data. */
static void choose_width(struct timeline *t)
{
	if (t->cpus.width_ns)
		return;
	uint64_t width_ns = export_bin_ns(t->job);
	if (!width_ns)
		width_ns = stream_info(t->job->stream)->has_resolution ? FINEST_CELL_NS : NS_PER_MS;
	t->cpus.width_ns = t->buckets.width_ns = t->threads.width_ns = width_ns;
}

static uint64_t thread_key(const struct timeline *t, uint32_t series, int32_t thread)
{
	uint64_t key = grid_key(series, (uint32_t)thread);
	if (t->threads.lanes.count < LIMIT_THREAD_LANES || map_find(&t->threads.index, key))
		return key;
	return grid_key(series, (uint32_t)TASKS_OTHER_THREADS);
}

/* NULL if memory ran out. */
static struct timeline_series *series_of(struct timeline *t, const struct row *row)
{
	uint32_t id = row->series->series.id;
	while (t->series.count <= id && !t->out_of_memory)
		t->out_of_memory = !array_push(&t->series, (struct timeline_series){ 0 });
	return t->out_of_memory ? NULL : &t->series.items[id];
}

void timeline_values(void *context, const struct row *row)
{
	struct timeline *t = context;
	const struct distribution *d = row->durations;
	struct timeline_series *own = series_of(t, row);
	if (!own || !d->count)
		return;
	if (!own->has_buckets && t->distribution_count == LIMIT_DISTRIBUTIONS) {
		own->lacks_buckets = true;
		return;
	}
	t->distribution_count += !own->has_buckets;
	own->has_buckets = true;
	own->is_coarse |= d->is_coarse;

	choose_width(t);
	uint32_t id = row->series->series.id;
	uint64_t time_ns = row->place_ns - t->job->choice->from_ns;
	struct grid_cell extremes = {
		.count = (double)d->count,
		.min = wide_to_double(distribution_percentile(d, 0)),
		.max = wide_to_double(distribution_percentile(d, 1000)),
	};
	/* The page takes a lane of single values from its sums. */
	extremes.sum = d->count == 1 ? extremes.max : 0;
	grid_add(&t->buckets, grid_key(id, TIMELINE_EXTREMES), time_ns, extremes);
	for (size_t i = 0; i < d->bucket_count; i++)
		grid_add(&t->buckets, grid_key(id, (uint32_t)d->buckets[i].key), time_ns,
			 (struct grid_cell){ .sum = (double)d->buckets[i].count });
}

void timeline_row(void *context, const struct row *row)
{
	struct timeline *t = context;
	const struct series *series = &row->series->series;
	struct timeline_series *own = series_of(t, row);
	if (!own)
		return;
	wide_add(&own->total, row->value);

	/* A zero says where a polled reading begins, or stands for values that add up to it. */
	if (series->kind == SERIES_AMOUNT && wide_is_zero(row->value) &&
	    !row->series->counter->histogram && !series_is_polled_delta(row->series))
		return;

	own->has_cells = true;
	choose_width(t);
	uint64_t time_ns = row->place_ns - t->job->choice->from_ns;
	struct grid_cell cell = { .count = (double)row->count, .sum = wide_to_double(row->value) };
	if (series->kind == SERIES_LEVEL) {
		grid_set_level(&t->cpus, grid_key(series->id, row->cpu), time_ns, cell.sum);
		return;
	}
	cell.min = row->count == 1 ? cell.sum : wide_to_double(row->min);
	cell.max = row->count == 1 ? cell.sum : wide_to_double(row->max);
	grid_add(&t->cpus, grid_key(series->id, row->cpu), time_ns, cell);
	if (row->tid && !series->part[0])
		grid_add(&t->threads,
			 thread_key(t, series->id,
				    stream_thread_key(t->job->stream, series->id, row->tid,
						      row->time_ns)),
			 time_ns, cell);
	if (row->durations)
		timeline_values(t, row);
}

static bool continues(const struct notice *last, const struct notice *notice)
{
	return notice->from_ns <= last->to_ns + MARK_GAP_NS && !strcmp(notice->text, last->text);
}

void timeline_notice(void *context, const struct notice *notice)
{
	struct timeline *t = context;
	/* An estimate is marked on its own counter. */
	if (notice->kind == NOTICE_REMARK || notice->kind == NOTICE_ESTIMATED)
		return;

	/* Past the limit marks grow instead of multiplying, so no loss goes unmarked. */
	uint64_t key = grid_key(notice->kind, notice->cpu);
	const uint64_t *index = map_find(&t->last_mark, key);
	if (index &&
	    (t->marks.count >= LIMIT_MARKS || continues(&t->marks.items[*index].notice, notice))) {
		notice_join(&t->marks.items[*index].notice, notice);
		return;
	}

	struct timeline_mark mark = { *notice, strdup(notice->text) };
	mark.notice.text = mark.text;
	if (!mark.text || !array_push(&t->marks, mark)) {
		free(mark.text);
		t->out_of_memory = true;
		return;
	}
	t->out_of_memory |= !map_put(&t->last_mark, key, t->marks.count - 1);
}

void timeline_stretch(void *context, const struct sched_stretch *stretch)
{
	struct timeline *t = context;
	uint64_t origin_ns = t->job->choice->from_ns;
	activity_add_stretch(&t->activity, stretch);
	if (stretch->state != SCHED_RUNNING)
		return;
	choose_width(t);
	grid_add_stretch(&t->cpus, grid_key(TIMELINE_RUNNING, stretch->cpu),
			 stretch->from_ns - origin_ns, stretch->to_ns - origin_ns);
}

void timeline_stack(void *context, const struct timed_stack *stack)
{
	struct timeline *t = context;
	activity_add_stack(&t->activity, stack, t->job->symbols);
}

static const struct string_entry *add_own_counter(struct timeline *t, const struct phase *phase,
						  const struct buffer *key)
{
	const struct string_entry *entry =
		string_map_put_bytes(&t->own_places, key->data, key->length, t->own_counters.count);
	const char *name = entry ? strchr(entry->key, ':') + 1 : NULL;
	if (name && array_push(&t->own_counters,
			       (struct own_counter){ name, name + strlen(name) + 1, phase->pid,
						     phase->divisor, phase->kind == PHASE_LEVEL }))
		return entry;
	t->out_of_memory = true;
	return NULL;
}

static const struct string_entry *find_own_counter(struct timeline *t, const struct phase *phase)
{
	struct buffer key = { 0 };
	buffer_printf(&key, "%" PRId32 " %" PRIu32 " %d:%s%c%s", phase->pid, phase->divisor,
		      (int)phase->kind, phase->name, '\0', phase->channel);
	t->out_of_memory |= key.failed;
	const struct string_entry *entry =
		key.failed ? NULL : string_map_find_bytes(&t->own_places, key.data, key.length);
	if (!entry && t->own_counters.count == LIMIT_OWN_COUNTERS)
		t->has_more_own_counters = true;
	else if (!entry && !key.failed)
		entry = add_own_counter(t, phase, &key);
	buffer_free(&key);
	return entry;
}

void timeline_phase(void *context, const struct phase *phase)
{
	struct timeline *t = context;
	const struct time_range range = { t->job->choice->from_ns, t->job->choice->to_ns };
	if (phase->kind == PHASE_SPAN || phase->kind == PHASE_MARKER) {
		phase_cells_add(&t->phases, phase, range);
		return;
	}

	const struct string_entry *place = find_own_counter(t, phase);
	if (!place || phase->from_ns < range.from_ns)
		return;
	choose_width(t);
	uint64_t key = grid_key(TIMELINE_FIRST_OWN - (uint32_t)place->value, 0);
	if (phase->kind == PHASE_LEVEL)
		grid_set_level(&t->cpus, key, phase->from_ns - range.from_ns, (double)phase->value);
	else
		grid_add(&t->cpus, key, phase->from_ns - range.from_ns,
			 grid_value((double)phase->value));
}

int timeline_settle(struct timeline *t, struct error *err)
{
	choose_width(t);
	struct grid *grids[] = { &t->cpus, &t->buckets, &t->threads };
	for (size_t i = 0; i < ARRAY_SIZE(grids); i++) {
		grid_settle(grids[i]);
		t->out_of_memory |= grids[i]->out_of_memory;
	}
	t->out_of_memory |= !activity_settle(&t->activity);
	t->out_of_memory |= !phase_cells_settle(&t->phases);
	return t->out_of_memory ? error_no_memory(err) : 0;
}

void timeline_close(void *context)
{
	struct timeline *t = context;
	grid_free(&t->cpus);
	grid_free(&t->buckets);
	grid_free(&t->threads);
	for (size_t i = 0; i < t->marks.count; i++)
		free(t->marks.items[i].text);
	free(t->marks.items);
	map_free(&t->last_mark);
	activity_free(&t->activity);
	phase_cells_free(&t->phases);
	waits_free(&t->waits);
	free(t->own_counters.items);
	string_map_free(&t->own_places);
	free(t->series.items);
	free(t);
}
