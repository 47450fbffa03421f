#include "daemon/output/history/record_guide.h"

#include <stdlib.h>

#define USUAL_PRIORITY 120

bool record_guide_start(struct record_guide *g, unsigned cpu_count)
{
	g->cpus = aligned_alloc(_Alignof(struct guide_cpu), cpu_count * sizeof(*g->cpus));
	for (; g->cpus && g->cpu_count < cpu_count; g->cpu_count++)
		g->cpus[g->cpu_count] = (struct guide_cpu){ .runner.tid = -1 };
	return g->cpus;
}

void record_guide_free(struct record_guide *g)
{
	for (unsigned cpu = 0; cpu < g->cpu_count; cpu++)
		buffer_free(&g->cpus[cpu].state);
	free(g->cpus);
	free(g->events.items);
}

bool record_guide_take(struct record_guide *g, const struct tape_entry *entry)
{
	if (entry->kind == TAPE_EVENT)
		return array_push(&g->events, *(const struct kept_event *)entry->bytes);
	if (entry->kind == TAPE_RUNNING) {
		for (unsigned cpu = 0; cpu < g->cpu_count; cpu++)
			g->cpus[cpu].runner = ((const struct kept_runner *)entry->bytes)[cpu];
		return true;
	}

	struct buffer *state = &g->cpus[((const struct kept_cpu *)entry->bytes)->cpu].state;
	buffer_clear(state);
	buffer_add(state, entry->bytes, entry->length);
	return !state->failed;
}

static const struct kept_event *event_of(const struct record_guide *g, unsigned cpu, uint64_t id)
{
	const struct kept_cpu *state = record_guide_cpu(g, cpu);
	for (size_t i = 0; state && i < state->id_count; i++)
		for (size_t k = 0; state->ids[i].id == id && k < g->events.count; k++)
			if (g->events.items[k].key == state->ids[i].key)
				return &g->events.items[k];
	return NULL;
}

const struct kept_event *record_guide_decode(const struct record_guide *g, unsigned cpu,
					     const uint64_t *words, size_t count,
					     struct perf_record *out)
{
	uint64_t id;
	const struct kept_event *event =
		perf_record_identifier(words, count, &id) ? event_of(g, cpu, id) : NULL;
	if (!event)
		return NULL;
	const struct perf_layout layout = { .sample_type = event->attr.sample_type,
					    .read_format = event->attr.read_format,
					    .sample_id_all = true };
	return perf_record_decode(out, &layout, words, count) ? event : NULL;
}

static void read_field(const struct perf_sample *sample, uint32_t offset, int32_t *value)
{
	if (offset && offset + sizeof(*value) <= sample->raw_length)
		memcpy(value, sample->raw + offset, sizeof(*value));
}

void record_guide_follow(struct record_guide *g, unsigned cpu, const struct kept_event *event,
			 const struct perf_record *record)
{
	struct kept_runner *runner = &g->cpus[cpu].runner;
	if (record->type == PERF_RECORD_SAMPLE) {
		read_field(&record->sample, event->next_tid_offset, &runner->tid);
		read_field(&record->sample, event->next_priority_offset, &runner->priority);
	} else if (record->type == PERF_RECORD_SWITCH_CPU_WIDE && record->context_switch.is_out) {
		*runner = (struct kept_runner){ record->context_switch.other_tid, USUAL_PRIORITY };
	}
}
