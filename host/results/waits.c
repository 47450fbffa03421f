#include "host/results/waits.h"

#include <stdlib.h>

#include "support/text.h"

/* The later ones share a row. */
#define LIMIT_THREADS 32768

static const char *part_of(const struct waits *w, uint32_t series)
{
	const struct stream_series *s = stream_series(w->stream, series);
	return text_equal(s->counter->id, WAKEUP_COUNTER) ? s->series.part : NULL;
}

static struct thread_waits *thread_of(struct waits *w, uint32_t series, int32_t tid,
				      uint64_t time_ns)
{
	int32_t key =
		tid ? stream_thread_key(w->stream, series, tid, time_ns) : TASKS_OTHER_THREADS;
	if (w->threads.count >= LIMIT_THREADS && !map_find(&w->places, (uint32_t)key))
		key = TASKS_OTHER_THREADS;
	const uint64_t *place = map_find(&w->places, (uint32_t)key);
	if (place)
		return &w->threads.items[*place];
	if (!array_push(&w->threads, (struct thread_waits){ .key = key }) ||
	    !map_put(&w->places, (uint32_t)key, w->threads.count - 1))
		return NULL;
	return &w->threads.items[w->threads.count - 1];
}

static void on_timing(void *context, const struct timing *timing)
{
	static const char *const parts[WAITS_MEASURES] = {
		[WAIT_WAKEUP] = "",
		[WAIT_TIMER] = WAIT_PART_TIMER_TOTAL,
		[WAIT_PREEMPTED] = WAIT_PART_PREEMPTED,
		[WAIT_LOST] = WAIT_PART_LOST,
		[WAITS_TIMER_LATE] = WAIT_PART_TIMER,
	};
	struct waits *w = context;
	const char *part = part_of(w, timing->series);
	size_t i = 0;
	while (i < WAITS_MEASURES && !text_equal(part, parts[i]))
		i++;
	if (i == WAITS_MEASURES)
		return;

	struct thread_waits *thread = thread_of(w, timing->series, timing->tid, timing->time_ns);
	if (!thread || !distribution_merge(&thread->of[i], timing->durations) ||
	    !distribution_merge(&w->all[i], timing->durations))
		stream_out_of_memory(w->stream);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct waits *w = context;
	const char *part = part_of(w, sample->series);
	uint64_t *count = text_equal(part, PART_UNMATCHED_BEGINS) ? &w->unfinished
			  : text_equal(part, PART_UNMATCHED_ENDS) ? &w->unwoken
			  : text_equal(part, PART_DROPPED)	  ? &w->dropped
			  : text_equal(part, PART_UNTIMED)	  ? &w->untimed
								  : NULL;
	if (count)
		*count += (uint64_t)sample->value;
	if (count != &w->unfinished && count != &w->unwoken)
		return;

	struct thread_waits *thread = thread_of(w, sample->series, sample->tid, sample->time_ns);
	if (thread)
		thread->not_timed += (uint64_t)sample->value;
	else
		stream_out_of_memory(w->stream);
}

/* Gives back what has no place: the newcomer, the one that it pushed out, or NULL. */
static struct found_wait *place_wait(struct waits *w, struct found_wait *found)
{
	__typeof__(w->worst[0]) *worst = &w->worst[found->wait.kind];
	if (!array_push(worst, found)) {
		stream_out_of_memory(w->stream);
		return found;
	}
	size_t i = worst->count - 1;
	for (; i && worst->items[i - 1]->wait.length_ns < found->wait.length_ns; i--)
		worst->items[i] = worst->items[i - 1];
	worst->items[i] = found;
	return worst->count > w->most ? worst->items[--worst->count] : NULL;
}

/* The target learns a task's name at a switch, so not of one that has run since before the start.
 */
static void complete_name(const struct waits *w, struct holder *holder, uint64_t time_ns)
{
	if (holder->kind != HOLDER_TASK || holder->name[0])
		return;
	const char *name = tasks_name(stream_tasks(w->stream), holder->tid, time_ns);
	text_format(holder->name, sizeof(holder->name), "%s", name ? name : "");
}

static void on_hit(void *context, const struct hit *hit)
{
	struct waits *w = context;
	if (!text_equal(part_of(w, hit->series), WAIT_PART_WORST))
		return;
	struct found_wait *found = malloc(sizeof(*found));
	if (!found) {
		stream_out_of_memory(w->stream);
	} else if (!wait_read(&found->wait, hit->data, hit->length)) {
		stream_report(w->stream, NOTICE_LIMIT,
			      "the details of a wake-up are damaged, or need a newer gavial");
	} else if (found->wait.length_ns >= w->floor_ns) {
		uint64_t length_ns = found->wait.length_ns;
		found->from_ns = hit->time_ns > length_ns ? hit->time_ns - length_ns : 0;
		found->cpu = hit->cpu;
		found->thread_key =
			stream_thread_key(w->stream, hit->series, hit->tid, hit->time_ns);
		complete_name(w, &found->wait.waker, found->from_ns);
		for (size_t i = 0; i < found->wait.cause_count; i++)
			complete_name(w, &found->wait.causes[i].holder, hit->time_ns);
		found = place_wait(w, found);
	}
	free(found);
}

int waits_attach(struct waits *w, struct error *err)
{
	static const struct sink_ops ops = { .sample = on_sample,
					     .timing = on_timing,
					     .hit = on_hit };
	return stream_add_sink(w->stream, (struct sink){ &ops, w }, err);
}

void waits_free(struct waits *w)
{
	for (size_t measure = 0; measure < WAITS_MEASURES; measure++) {
		for (size_t i = 0; i < w->threads.count; i++)
			distribution_free(&w->threads.items[i].of[measure]);
		distribution_free(&w->all[measure]);
	}
	for (size_t kind = 0; kind < WAIT_KINDS; kind++) {
		for (size_t i = 0; i < w->worst[kind].count; i++)
			free(w->worst[kind].items[i]);
		free(w->worst[kind].items);
	}
	free(w->threads.items);
	map_free(&w->places);
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_waits *a = left, *b = right;
	uint64_t a_ns = a->of[WAIT_WAKEUP].max_ns, b_ns = b->of[WAIT_WAKEUP].max_ns;
	if (a_ns != b_ns)
		return a_ns > b_ns ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

void waits_sort(struct waits *w)
{
	if (w->threads.count)
		qsort(w->threads.items, w->threads.count, sizeof(*w->threads.items),
		      compare_threads);
}

bool waits_apply(const struct stream *stream)
{
	for (size_t i = 0; i < stream_counter_count(stream); i++)
		if (text_equal(stream_counter(stream, i)->id, WAKEUP_COUNTER))
			return true;
	return false;
}

const char *waits_why_inexact(const struct waits *w)
{
	for (uint32_t id = 0; id < stream_series_count(w->stream); id++)
		if (part_of(w, id) && stream_series(w->stream, id)->narrowed.why_inexact)
			return stream_series(w->stream, id)->narrowed.why_inexact;
	return NULL;
}

uint64_t waits_unlisted(const struct waits *w, enum wait_kind kind)
{
	size_t count = w->worst[kind].count;
	struct found_wait *const *listed = w->worst[kind].items;
	if (!w->most)
		return 0;

	/* The distribution tells exactly how many lie in the buckets above the list's end. */
	int32_t end = distribution_key(
		count == w->most ? listed[count - 1]->wait.length_ns : w->floor_ns, false);
	uint64_t above = 0;
	for (size_t i = 0; i < w->all[kind].bucket_count; i++)
		if (w->all[kind].buckets[i].key > end)
			above += w->all[kind].buckets[i].count;

	for (size_t i = 0; i < count; i++) {
		bool is_above = distribution_key(listed[i]->wait.length_ns, false) > end;
		above -= above && is_above && !listed[i]->wait.is_unfinished;
	}
	return above < w->most ? above : w->most;
}
