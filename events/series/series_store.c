#include "events/ledger.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"

typedef ARRAY(struct sample) sample_list;
typedef ARRAY(struct notice) notice_list;

struct ledger {
	pthread_mutex_t lock;
	ARRAY(struct track *) tracks;
	size_t announced;
	notice_list notices; /* which own their texts */
	sample_list samples;
	atomic_bool out_of_memory;
};

struct ledger *ledger_new(void)
{
	struct ledger *l = calloc(1, sizeof(*l));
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

void ledger_free(struct ledger *l)
{
	if (!l)
		return;
	ledger_drop_tracks(l, 0);
	free(l->tracks.items);
	free_notices(&l->notices);
	free(l->samples.items);
	pthread_mutex_destroy(&l->lock);
	free(l);
}

void ledger_out_of_memory(struct ledger *l)
{
	atomic_store(&l->out_of_memory, true);
}

const struct track *ledger_add_track(struct ledger *l, const struct track *track)
{
	size_t group_bytes = strlen(track->series.group) + 1;
	size_t part_bytes = strlen(track->series.part) + 1;
	struct track *copy = malloc(sizeof(*copy) + group_bytes + part_bytes);
	bool added = false;

	if (copy) {
		char *names = (char *)(copy + 1);
		*copy = *track;
		copy->series.group = memcpy(names, track->series.group, group_bytes);
		copy->series.part = memcpy(names + group_bytes, track->series.part, part_bytes);

		pthread_mutex_lock(&l->lock);
		copy->series.id = (uint32_t)l->tracks.count;
		added = array_push(&l->tracks, copy);
		pthread_mutex_unlock(&l->lock);
	}
	if (added)
		return copy;
	free(copy);
	ledger_out_of_memory(l);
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

void ledger_add_notice(struct ledger *l, const struct notice *notice)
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
			ledger_out_of_memory(l);
		}
	}
	pthread_mutex_unlock(&l->lock);
}

void ledger_add_sample(struct ledger *l, const struct sample *sample)
{
	pthread_mutex_lock(&l->lock);
	if (sample->series < l->tracks.count && !array_push(&l->samples, *sample))
		ledger_out_of_memory(l);
	pthread_mutex_unlock(&l->lock);
}

size_t ledger_track_count(const struct ledger *l)
{
	return l->tracks.count;
}

void ledger_drop_tracks(struct ledger *l, size_t count)
{
	while (l->tracks.count > count)
		free(l->tracks.items[--l->tracks.count]);
}

const struct track *ledger_track(const struct ledger *l, uint32_t id)
{
	return l->tracks.items[id];
}

void ledger_take_samples(struct ledger *l, void (*visit)(void *argument, const struct sample *s),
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

void ledger_emit_series(struct ledger *l, const struct sink *sink)
{
	for (; l->announced < l->tracks.count; l->announced++)
		sink_call(sink, series, &l->tracks.items[l->announced]->series);
}

void ledger_take_notices(struct ledger *l, void (*visit)(void *argument, const struct notice *n),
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
