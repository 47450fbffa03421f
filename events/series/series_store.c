#include "events/series/series_store.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "support/buffer.h"

typedef ARRAY(struct sample) sample_list;
typedef ARRAY(struct notice) notice_list;

struct series_store {
	pthread_mutex_t lock;
	ARRAY(struct track *) tracks;
	size_t announced;
	notice_list notices; /* which own their texts */
	sample_list samples;
	struct buffer names; /* facts, each ended by a NUL */
	atomic_bool out_of_memory;
};

struct series_store *series_store_new(void)
{
	struct series_store *l = calloc(1, sizeof(*l));
	if (l)
		pthread_mutex_init(&l->lock, NULL);
	return l;
}

static void free_notices(notice_list *notices)
{
	for (size_t i = 0; i < notices->count; i++)
		free((char *)notices->items[i].text);
	free(notices->items);
}

void series_store_free(struct series_store *l)
{
	if (!l)
		return;
	series_store_drop_tracks(l, 0);
	free(l->tracks.items);
	free_notices(&l->notices);
	free(l->samples.items);
	buffer_free(&l->names);
	pthread_mutex_destroy(&l->lock);
	free(l);
}

void series_store_out_of_memory(struct series_store *l)
{
	atomic_store(&l->out_of_memory, true);
}

const struct track *series_store_add_track(struct series_store *l, const struct track *track)
{
	size_t group_bytes = strlen(track->series.group) + 1;
	size_t part_bytes = strlen(track->series.part) + 1;
	const char *name = track->series.group_name;
	size_t name_bytes = name ? strlen(name) + 1 : 0;
	struct track *copy = malloc(sizeof(*copy) + group_bytes + part_bytes + name_bytes);
	bool added = false;

	if (copy) {
		char *names = (char *)(copy + 1);
		*copy = *track;
		copy->series.group = memcpy(names, track->series.group, group_bytes);
		copy->series.part = memcpy(names + group_bytes, track->series.part, part_bytes);
		if (name)
			copy->series.group_name =
				memcpy(names + group_bytes + part_bytes, name, name_bytes);

		pthread_mutex_lock(&l->lock);
		copy->series.id = (uint32_t)l->tracks.count;
		added = array_push(&l->tracks, copy);
		pthread_mutex_unlock(&l->lock);
	}
	if (added)
		return copy;
	free(copy);
	series_store_out_of_memory(l);
	return NULL;
}

static bool merge_notice(struct notice *into, const struct notice *notice)
{
	if (into->kind != notice->kind || into->cpu != notice->cpu ||
	    strcmp(into->text, notice->text) != 0)
		return false;
	notice_join(into, notice);
	return true;
}

void series_store_add_notice(struct series_store *l, const struct notice *notice)
{
	pthread_mutex_lock(&l->lock);
	size_t i = 0;
	while (i < l->notices.count && !merge_notice(&l->notices.items[i], notice))
		i++;
	if (i == l->notices.count) {
		struct notice copy = *notice;
		char *text = strdup(notice->text);
		copy.text = text;
		if (!text || !array_push(&l->notices, copy)) {
			free(text);
			series_store_out_of_memory(l);
		}
	}
	pthread_mutex_unlock(&l->lock);
}

void series_store_report(struct series_store *l, enum notice_kind kind, uint64_t time_ns,
			 uint64_t count, const char *format, ...)
{
	char text[512];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	series_store_add_notice(l, &(struct notice){ .kind = kind,
						     .cpu = NO_CPU,
						     .from_ns = time_ns,
						     .to_ns = time_ns,
						     .count = count,
						     .text = text });
}

void series_store_add_sample(struct series_store *l, const struct sample *sample)
{
	pthread_mutex_lock(&l->lock);
	if (sample->series < l->tracks.count && !array_push(&l->samples, *sample))
		series_store_out_of_memory(l);
	pthread_mutex_unlock(&l->lock);
}

size_t series_store_track_count(const struct series_store *l)
{
	return l->tracks.count;
}

void series_store_drop_tracks(struct series_store *l, size_t count)
{
	while (l->tracks.count > count)
		free(l->tracks.items[--l->tracks.count]);
}

const struct track *series_store_track(const struct series_store *l, uint32_t id)
{
	return l->tracks.items[id];
}

void series_store_take_samples(struct series_store *l,
			       void (*visit)(void *argument, const struct sample *s),
			       void *argument)
{
	pthread_mutex_lock(&l->lock);
	sample_list samples = l->samples;
	l->samples = (sample_list){ 0 };
	pthread_mutex_unlock(&l->lock);

	for (size_t i = 0; i < samples.count; i++)
		visit(argument, &samples.items[i]);
	free(samples.items);
}

void series_store_add_name(struct series_store *l, const char *fact)
{
	pthread_mutex_lock(&l->lock);
	buffer_add(&l->names, fact, strlen(fact) + 1);
	pthread_mutex_unlock(&l->lock);
}

void series_store_emit_series(struct series_store *l, const struct sink *sink)
{
	const char *names = (const char *)l->names.data;
	for (size_t at = 0; at < l->names.length; at += strlen(names + at) + 1)
		sink_call(sink, fact, FACT_VALUE_NAME, names + at);
	buffer_clear(&l->names);
	for (; l->announced < l->tracks.count; l->announced++)
		sink_call(sink, series, &l->tracks.items[l->announced]->series);
}

void series_store_take_notices(struct series_store *l,
			       void (*visit)(void *argument, const struct notice *n),
			       void *argument)
{
	pthread_mutex_lock(&l->lock);
	notice_list notices = l->notices;
	l->notices = (notice_list){ 0 };
	pthread_mutex_unlock(&l->lock);

	for (size_t i = 0; i < notices.count; i++)
		visit(argument, &notices.items[i]);
	free_notices(&notices);

	if (atomic_exchange(&l->out_of_memory, false)) {
		struct notice notice = {
			.kind = NOTICE_SOURCE_FAILED,
			.cpu = NO_CPU,
			.text = "memory ran out, and some values were not counted"
		};
		visit(argument, &notice);
	}
}
