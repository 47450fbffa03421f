#include "daemon/output/history/raw_replay.h"

#include <inttypes.h>
#include <stdlib.h>

/* /proc counts priorities from here, and the tracepoint from 0. */
#define FIRST_NORMAL_PRIORITY 100

/* A record of the first event ends with its time, its stream's id and its id. */
#define TRAILER_WORDS 3

/* In `bases`, under a group's first id: what its time enabled was. No id has this bit. */
#define TIMES_KEY (UINT64_C(1) << 63)

/* What the count of this id starts from. The first that is proposed stays. */
static uint64_t base_of(struct raw_replay *r, uint64_t id, uint64_t proposed)
{
	const uint64_t *known = map_find(&r->bases, id);
	if (known)
		return *known;
	r->failed |= !map_put(&r->bases, id, proposed);
	return proposed;
}

static uint64_t less(uint64_t value, uint64_t amount)
{
	return value > amount ? value - amount : 0;
}

/* A client takes a count's first value for a gain, so each must start again from 0. */
static const uint64_t *restart_counts(struct raw_replay *r, const struct kept_event *event,
				      const struct perf_record *record, const uint64_t *words,
				      size_t count)
{
	const struct perf_values *values = &record->sample.values;
	buffer_clear(&r->copy);
	buffer_add(&r->copy, words, count * sizeof(*words));
	if (r->copy.failed) {
		r->failed = true;
		return words;
	}

	/* Either the count or the size of the group, then the two times, then ids and counts. */
	uint64_t *read = (uint64_t *)(void *)r->copy.data + (values->words - words);
	bool is_group = values->read_format & PERF_FORMAT_GROUP;
	size_t stride = values->read_format & PERF_READ_LOST ? 3 : 2;
	uint64_t idle_ns = base_of(r, perf_values_at(values, 0).id | TIMES_KEY,
				   less(values->enabled_ns, record->time_ns - r->from_ns));
	read[1] = less(read[1], idle_ns);
	read[2] = less(read[2], idle_ns);

	for (size_t i = 0; i < values->count; i++) {
		struct perf_value v = perf_values_at(values, i);
		uint64_t period = v.id == record->id ? event->attr.sample_period : 0;
		read[is_group ? 3 + i * stride : 0] =
			less(v.value, base_of(r, v.id, less(v.value, period)));
	}
	return (const void *)r->copy.data;
}

static void on_record(void *context, uint32_t cpu, const uint64_t *words, size_t count)
{
	struct raw_replay *r = context;
	struct perf_record record;
	const struct kept_event *event = record_guide_decode(&r->guide, cpu, words, count, &record);

	if (!event || record.time_ns >= r->to_ns)
		return;
	if (!r->has_begun && record.time_ns < r->from_ns)
		record_guide_follow(&r->guide, cpu, event, &record);
	if (!r->has_begun || record.time_ns < r->from_ns)
		return;
	if (record.type == PERF_RECORD_SAMPLE && record.sample.values.count)
		words = restart_counts(r, event, &record, words, count);
	raw_call(r->to->raw, perf_record, cpu, words, count);
}

/* A history's groups have no counters. */
static void on_switch(void *context, uint32_t cpu, const struct cpu_switch *change)
{
	struct raw_replay *r = context;
	const struct kept_cpu *state = record_guide_cpu(&r->guide, cpu);

	if (!r->has_begun && change->time_ns < r->from_ns)
		record_guide_switch(&r->guide, cpu, change);
	if (!r->has_begun || change->time_ns < r->from_ns || change->time_ns >= r->to_ns ||
	    !state || !state->has_group)
		return;
	struct cpu_switch restarted = *change;
	restarted.number -= base_of(r, state->group.ids[0], change->number - 1);
	raw_call(r->to->raw, cpu_switch, cpu, &restarted);
}

void raw_replay_init(struct raw_replay *r, const struct receiver *to,
		     const struct selection *selection, unsigned cpu_count,
		     const struct excerpt_range *range)
{
	*r = (struct raw_replay){
		.to = to,
		.selection = selection,
		.origin_ns = range->origin_ns + range->from_ns,
		.from_ns = range->origin_ns + range->detail_ns,
		.to_ns = range->origin_ns + range->to_ns,
		.tasks.read_ns = range->tasks_read_ns,
		.compact = { .on_record = on_record, .on_switch = on_switch, .context = r },
	};
	r->failed = !record_guide_start(&r->guide, cpu_count);
}

void raw_replay_free(struct raw_replay *r)
{
	free(r->formats.items);
	record_guide_free(&r->guide);
	task_table_free(&r->tasks);
	compact_reader_free(&r->compact);
	map_free(&r->bases);
	buffer_free(&r->copy);
}

static void end_pass(struct raw_replay *r, unsigned cpu)
{
	r->failed |= raw_call(r->to->raw, perf_pass_end, cpu) > 0;
}

static void read_records(struct raw_replay *r, const struct tape_entry *entry)
{
	struct cursor frame;
	frame_open(&frame, entry->bytes, entry->length);
	struct cursor head = frame;
	uint32_t cpu = frame_unpack_cpu(&head);
	r->failed |= compact_expand(&r->compact, &frame) < 0;
	end_pass(r, cpu);
}

static bool is_before(const struct raw_replay *r, const struct tape_entry *cpu)
{
	return ((const struct kept_cpu *)cpu->bytes)->told_ns < r->from_ns;
}

static void start(struct raw_replay *r, struct raw_start kept)
{
	kept.origin_ns = r->origin_ns;
	r->failed |= !raw_call(r->to->raw, start, &kept);
}

/* The range begins in the excerpt's first whole block. */
void raw_replay_learn(struct raw_replay *r, const struct tape_entry *entry)
{
	const struct raw_sink *raw = r->to->raw;
	if (r->failed)
		return;
	r->blocks += entry->kind == TAPE_RUNNING;
	r->has_events |= entry->kind == TAPE_RUNNING;

	if (entry->kind == TAPE_CARRY)
		raw_call(raw, carry, &r->selection->items[*(const size_t *)entry->bytes]);
	else if (entry->kind == TAPE_NAME_KERNEL)
		raw_call(raw, name_kernel, *(const bool *)entry->bytes);
	else if (entry->kind == TAPE_START)
		start(r, *(const struct raw_start *)entry->bytes);
	else if (entry->kind == TAPE_FORMAT)
		r->failed = !array_push(&r->formats, (struct format){ .text = entry->bytes });
	else if (entry->kind == TAPE_EVENT || (entry->kind == TAPE_RUNNING && r->blocks == 1) ||
		 (entry->kind == TAPE_CPU && is_before(r, entry)))
		r->failed = !record_guide_take(&r->guide, entry);
	else if (entry->kind == TAPE_RECORDS && r->blocks == 1)
		read_records(r, entry);
	else if (entry->kind == TAPE_TASK &&
		 ((const struct kept_change *)entry->bytes)->time_ns < r->from_ns)
		task_table_take(&r->tasks, entry);
}

static void tell_events(struct raw_replay *r)
{
	ARRAY(struct raw_perf_event) events = { 0 };
	ARRAY(const struct format *) formats = { 0 };

	for (size_t i = 0; i < r->guide.events.count; i++) {
		const struct kept_event *e = &r->guide.events.items[i];
		r->failed |= !array_push(
			&events, (struct raw_perf_event){ &e->attr, e->key, e->joins_group });
	}
	for (size_t i = 0; i < r->formats.count; i++)
		r->failed |= !array_push(&formats, &r->formats.items[i]);

	const struct raw_perf_events all = { events.items, events.count, formats.items,
					     formats.count };
	r->failed |= !raw_call(r->to->raw, perf_events, &all);
	free(events.items);
	free(formats.items);
}

static void tell_cpu(struct raw_replay *r, const struct kept_cpu *kept, uint64_t time_ns)
{
	struct switch_group group = kept->group;
	if (kept->has_group) {
		uint64_t age_ns = switch_group_age_ns(&group, r->from_ns);
		group.since_ns += age_ns;
		base_of(r, group.ids[0] | TIMES_KEY, age_ns);
		if (group.has_clock)
			base_of(r, group.ids[1], age_ns);
	}
	const struct raw_cpu cpu = { .cpu = kept->cpu,
				     .online = kept->online,
				     .time_ns = time_ns,
				     .ids = kept->ids,
				     .id_count = kept->id_count,
				     .group = kept->has_group ? &group : NULL };
	r->failed |= !raw_call(r->to->raw, cpu, &cpu);
}

static void tell_task(void *argument, const struct proc_task *task)
{
	struct raw_replay *r = argument;
	r->failed |= !raw_call(r->to->raw, task, task);
}

/* A CPU with a ring, and the id of the first event there. */
static bool find_ring(const struct raw_replay *r, unsigned *cpu, uint64_t *id)
{
	for (*cpu = 0; *cpu < r->guide.cpu_count; ++*cpu) {
		const struct kept_cpu *state = record_guide_cpu(&r->guide, *cpu);
		for (size_t i = 0; state && i < state->id_count; i++) {
			*id = state->ids[i].id;
			if (state->ids[i].key == r->guide.events.items->key)
				return true;
		}
	}
	return false;
}

/* As a record, and not as a line of maps, it keeps its build id. */
static void tell_mapping(void *argument, int32_t pid, const uint64_t *words, size_t count)
{
	struct raw_replay *r = argument;
	const int32_t thread[] = { pid, pid };
	unsigned cpu;
	uint64_t id;
	if (!find_ring(r, &cpu, &id))
		return;

	const uint64_t trailer[TRAILER_WORDS] = { r->origin_ns, id, id };
	buffer_clear(&r->copy);
	buffer_add(&r->copy, words, sizeof(*words));
	buffer_add(&r->copy, thread, sizeof(thread));
	buffer_add(&r->copy, words + 2, (count - 2 - TRAILER_WORDS) * sizeof(*words));
	buffer_add(&r->copy, trailer, sizeof(trailer));
	r->failed |= r->copy.failed;
	if (!r->copy.failed)
		raw_call(r->to->raw, perf_record, cpu, (const void *)r->copy.data, count);
}

/* The history's own lines still hold for a CPU that has not switched since. */
static void tell_running(struct raw_replay *r, const char *lines)
{
	struct buffer text = { 0 };
	for (unsigned cpu = 0; cpu < r->guide.cpu_count; cpu++) {
		struct kept_runner runner = r->guide.cpus[cpu].runner;
		if (runner.tid > 0)
			buffer_printf(&text, "%u %" PRId32 " %" PRId32 "\n", cpu, runner.tid,
				      runner.priority - FIRST_NORMAL_PRIORITY);
	}
	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
		unsigned long cpu = strtoul(lines, NULL, 10);
		if (cpu < r->guide.cpu_count && r->guide.cpus[cpu].runner.tid < 0)
			buffer_add(&text, lines, (size_t)(end + 1 - lines));
	}
	sink_call(&r->to->values, fact, FACT_RUNNING, buffer_text(&text));
	r->failed |= text.failed;
	buffer_free(&text);
}

void raw_replay_begin(struct raw_replay *r, const char *running)
{
	r->has_begun = true;
	if (!r->has_events || r->failed)
		return;

	tell_events(r);
	for (unsigned cpu = 0; cpu < r->guide.cpu_count; cpu++) {
		const struct kept_cpu *state = record_guide_cpu(&r->guide, cpu);
		if (state && state->online)
			tell_cpu(r, state, r->origin_ns);
	}
	task_table_advance(&r->tasks, r->from_ns);
	task_table_visit(&r->tasks, tell_task, r);
	tell_task(r, NULL);
	task_table_visit_mappings(&r->tasks, tell_mapping, r);
	for (unsigned cpu = 0; cpu < r->guide.cpu_count; cpu++)
		end_pass(r, cpu);
	if (running)
		tell_running(r, running);
	r->failed |= r->tasks.failed;
}

void raw_replay_pass(struct raw_replay *r, const struct tape_entry *entry)
{
	if (entry->kind == TAPE_RECORDS) {
		read_records(r, entry);
	} else if (entry->kind == TAPE_CPU && !is_before(r, entry)) {
		const struct kept_cpu *cpu = entry->bytes;
		r->failed |= !record_guide_take(&r->guide, entry);
		if (cpu->time_ns < r->to_ns)
			tell_cpu(r, cpu, cpu->time_ns);
	}
}
