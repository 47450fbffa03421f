#include "host/views/export/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "support/clock.h"

/* Together these keep a page to about 15 MB, which a browser opens in a second or so. */
#define LIMIT_CPU_CELLS 1000000
#define LIMIT_DETAIL_CELLS 150000
#define LIMIT_THREAD_LANES 20000
#define LIMIT_MARKS 2000

#define FINEST_CELL_NS NS_PER_US
#define MARK_GAP_NS NS_PER_MS

void *timeline_open(const struct export_job *job)
{
	struct timeline *t = malloc(sizeof(*t));
	struct cpu_run *runs = calloc(stream_info(job->stream)->cpu_count, sizeof(*runs));
	if (!t || !runs) {
		free(t);
		free(runs);
		return NULL;
	}
	*t = (struct timeline){
		.job = job,
		.cpus.limit_cells = LIMIT_CPU_CELLS,
		.buckets.limit_cells = LIMIT_DETAIL_CELLS,
		.threads.limit_cells = LIMIT_DETAIL_CELLS,
		.runs = runs,
	};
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

static uint64_t thread_key(const struct timeline *t, uint32_t series, int32_t tid)
{
	uint64_t key = timeline_key(series, (uint32_t)tid);
	if (t->threads.lanes.count < LIMIT_THREAD_LANES || map_find(&t->threads.index, key))
		return key;
	return timeline_key(series, (uint32_t)TIMELINE_OTHER_THREADS);
}

static void add_to_histogram(struct timeline *t, uint32_t series, uint64_t time_ns,
			     const struct distribution *d)
{
	unsigned last = distribution_bucket(d->max_ns);
	for (unsigned i = distribution_bucket(d->min_ns); i <= last; i++)
		if (d->buckets[i])
			grid_add(&t->buckets, timeline_key(series, i), time_ns,
				 (struct cell){ .sum = (double)d->buckets[i] });
}

void timeline_row(void *context, const struct row *row)
{
	struct timeline *t = context;
	const struct series *series = &row->series->series;
	while (t->totals.count <= series->id && !t->out_of_memory)
		t->out_of_memory = !array_push(&t->totals, (struct wide){ 0 });
	if (t->out_of_memory)
		return;
	wide_add(&t->totals.items[series->id], row->value);

	/* Zeros say where a polled reading's stretch begins; elsewhere they would only take room.
	 */
	if (series->kind == SERIES_AMOUNT && wide_is_zero(row->value) &&
	    !series_is_polled_delta(row->series))
		return;

	choose_width(t);
	uint64_t time_ns = row->place_ns - t->job->choice->from_ns;
	struct cell cell = { .count = (double)row->count, .sum = wide_to_double(row->value) };
	cell.last = cell.sum;
	cell.min = row->count == 1 ? cell.sum : wide_to_double(row->min);
	cell.max = row->count == 1 ? cell.sum : wide_to_double(row->max);
	grid_add(&t->cpus, timeline_key(series->id, row->cpu), time_ns, cell);
	if (row->tid && series->kind != SERIES_LEVEL && !series->part[0])
		grid_add(&t->threads, thread_key(t, series->id, row->tid), time_ns, cell);
	if (row->durations)
		add_to_histogram(t, series->id, time_ns, row->durations);
}

static bool continues(const struct notice *last, const struct notice *notice)
{
	return notice->from_ns <= last->to_ns + MARK_GAP_NS && !strcmp(notice->text, last->text);
}

void timeline_notice(void *context, const struct notice *notice)
{
	struct timeline *t = context;
	if (notice->kind == NOTICE_REMARK)
		return;

	/* Past the limit marks grow instead of multiplying, so no loss goes unmarked. */
	uint64_t key = timeline_key(notice->kind, notice->cpu);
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

static void end_run(struct timeline *t, uint32_t cpu, uint64_t time_ns)
{
	const struct choice *choice = t->job->choice;
	const struct cpu_run *run = &t->runs[cpu];
	uint64_t from_ns = run->since_ns > choice->from_ns ? run->since_ns : choice->from_ns;
	uint64_t to_ns = time_ns < choice->to_ns ? time_ns : choice->to_ns;
	if (!run->is_known || run->tid <= 0 || from_ns >= to_ns)
		return;

	choose_width(t);
	from_ns -= choice->from_ns;
	to_ns -= choice->from_ns;
	grid_add_stretch(&t->cpus, timeline_key(TIMELINE_RUNNING, cpu), from_ns, to_ns);
	grid_add_stretch(&t->threads, thread_key(t, TIMELINE_RUNNING, run->tid), from_ns, to_ns);
}

void timeline_switch(void *context, const struct task_switch *change)
{
	struct timeline *t = context;
	struct cpu_run *run = &t->runs[change->cpu];
	if (change->time_ns < run->since_ns)
		return;
	end_run(t, change->cpu, change->time_ns);
	*run = (struct cpu_run){ true, change->next_tid, change->time_ns };
}

int timeline_settle(struct timeline *t, struct error *err)
{
	choose_width(t);
	for (uint32_t cpu = 0; cpu < stream_info(t->job->stream)->cpu_count; cpu++)
		end_run(t, cpu, export_end_ns(t->job));

	struct grid *grids[] = { &t->cpus, &t->buckets, &t->threads };
	for (size_t i = 0; i < ARRAY_SIZE(grids); i++) {
		grid_settle(grids[i]);
		t->out_of_memory |= grids[i]->out_of_memory;
	}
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
	free(t->totals.items);
	free(t->runs);
	free(t);
}
