#include "host/stream/raw_perf.h"

#include <stdlib.h>
#include <string.h>

#include "events/perf_record.h"
#include "protocol/perf_data.h"
#include "support/text.h"

#define LIMIT_EVENTS 16384
#define LIMIT_IDS (1U << 20)

/* What prev_state would be for a thread that went to sleep. */
#define STATE_SLEEPING 1

enum event_use {
	USE_NOTHING,
	USE_TRACEPOINT, /* each sample goes through the engine */
	USE_COUNT,	/* differences of its running count, or its sampling periods */
	USE_FREQUENCY,	/* power/cpu_frequency, for a cluster's _freq counter */
	USE_SCHEDULER,
};

struct raw_event {
	struct perf_layout layout;
	uint32_t key;
	bool inherit;
	uint64_t period;
	enum event_use use;
	size_t channel;
	uint32_t series;
	const struct field *fields[3];
};

void raw_perf_free(struct raw_perf *p)
{
	evaluator_free(&p->evaluator);
	free(p->events.items);
	map_free(&p->by_key);
	map_free(&p->by_id);
	map_free(&p->last_counts);
	buffer_free(&p->words);
}

bool raw_perf_has_key(const struct raw_perf *p, uint32_t key)
{
	return map_find(&p->by_key, key) != NULL;
}

void raw_perf_add_attr(struct raw_perf *p, const struct attrs_message *message)
{
	struct perf_event_attr attr = { 0 };
	memcpy(&attr, message->bytes,
	       message->length < sizeof(attr) ? message->length : sizeof(attr));
	struct raw_event event = {
		.key = message->key,
		.inherit = attr.inherit,
		.period = attr.freq ? 0 : attr.sample_period,
	};
	if (p->events.count == LIMIT_EVENTS ||
	    !perf_layout_from_attr(&event.layout, message->bytes, message->length))
		outlet_damage(p->outlet, "perf attributes");
	else if (!array_push(&p->events, event) ||
		 !map_put(&p->by_key, event.key, p->events.count - 1))
		outlet_out_of_memory(p->outlet);
}

void raw_perf_add_keys(struct raw_perf *p, struct attrs_message *message)
{
	for (struct attrs_key key; attrs_next_key(message, &key);) {
		const uint64_t *place = map_find(&p->by_key, key.key);
		if (place && p->by_id.count < LIMIT_IDS && !map_put(&p->by_id, key.perf_id, *place))
			outlet_out_of_memory(p->outlet);
	}
}

static bool find_fields(const struct raw_perf *p, struct raw_event *event, const char *const *names,
			size_t count)
{
	if (event->layout.type != PERF_TYPE_TRACEPOINT)
		return false;
	const struct format *format =
		formats_with_id(p->outlet->formats, (uint32_t)event->layout.config);
	for (size_t i = 0; i < count; i++) {
		event->fields[i] = format ? format_field(format, names[i], NULL) : NULL;
		if (!event->fields[i])
			return false;
	}
	return true;
}

static enum event_use choose_use(struct raw_perf *p, struct raw_event *event)
{
	static const char *const of_switch[] = { "prev_pid", "next_pid", "prev_state" };
	static const char *const of_frequency[] = { "state", "cpu_id" };
	struct outlet *o = p->outlet;

	const struct counter *counter = definitions_select_key(&o->definitions, event->key);
	if (!counter)
		return o->on_switch && find_fields(p, event, of_switch, ARRAY_SIZE(of_switch))
			       ? USE_SCHEDULER
			       : USE_NOTHING;
	/* Gavial's daemon reads perf's counts itself, and sends them in extension frames. */
	if (o->info.extended &&
	    (counter->source != COUNTER_TRACE || map_find(&o->announced, (uintptr_t)counter)))
		return USE_NOTHING;

	p->feeds_counters = true;
	if (counter->source == COUNTER_TRACE) {
		event->channel = evaluator_add(&p->evaluator, o, counter,
					       &(struct engine_route){ .own_channel = true });
		return event->channel == NO_CHANNEL ? USE_NOTHING : USE_TRACEPOINT;
	}
	/* Such an event is never read, and a total of 0 would be wrong. */
	if (!(event->layout.sample_type & PERF_SAMPLE_READ) && !event->period)
		return USE_NOTHING;
	event->series = outlet_plain_series(o, counter);
	if (counter->class != COUNTER_ABSOLUTE)
		return USE_COUNT;
	return find_fields(p, event, of_frequency, ARRAY_SIZE(of_frequency)) ? USE_FREQUENCY
									     : USE_NOTHING;
}

/* Several Attr messages may share a key; ids then lead to the last, which alone is used. */
static void prepare(struct raw_perf *p)
{
	for (; p->prepared < p->events.count; p->prepared++) {
		struct raw_event *event = &p->events.items[p->prepared];
		const uint64_t *last = map_find(&p->by_key, event->key);
		if (last && *last == p->prepared)
			event->use = choose_use(p, event);
	}
	evaluator_start(&p->evaluator);
}

static const struct raw_event *event_of(const struct raw_perf *p, uint64_t id)
{
	const uint64_t *place = map_find(&p->by_id, id);
	return place ? &p->events.items[*place] : NULL;
}

/* In what follows, a record's cpu is its ring's, and `now` is its time since the origin. */
static void emit(struct raw_perf *p, const struct raw_event *event,
		 const struct perf_record *record, uint64_t now_ns, uint64_t amount)
{
	if (amount)
		outlet_sample(p->outlet, &(struct sample){ .time_ns = now_ns,
							   .series = event->series,
							   .cpu = record->cpu,
							   .value = (int64_t)amount });
}

static void take_counts(struct raw_perf *p, const struct perf_record *record, uint64_t now_ns)
{
	for (size_t i = 0; i < record->sample.values.count; i++) {
		struct perf_value read = perf_values_at(&record->sample.values, i);
		const struct raw_event *event = event_of(p, read.id);
		if (!event || event->use != USE_COUNT)
			continue;

		/* Each thread has its own count of an inherited event. */
		uint64_t key =
			read.id ^ (event->inherit ? (uint64_t)(uint32_t)record->tid << 40 : 0);
		uint64_t *last = map_find(&p->last_counts, key);
		uint64_t amount = last && *last <= read.value ? read.value - *last : read.value;
		if (last)
			*last = read.value;
		else if (p->last_counts.count >= LIMIT_IDS ||
			 !map_put(&p->last_counts, key, read.value))
			outlet_out_of_memory(p->outlet);
		emit(p, event, record, now_ns, amount);
	}
}

static bool read_fields(const struct raw_event *event, const struct perf_record *record,
			int64_t *values, size_t count)
{
	struct record hit = perf_record_hit(record, &event->layout);
	for (size_t i = 0; i < count; i++)
		if (!field_integer(event->fields[i], &hit, &values[i]))
			return false;
	return true;
}

static void take_sample(struct raw_perf *p, const struct raw_event *event,
			const struct perf_record *record, uint64_t now_ns)
{
	struct outlet *o = p->outlet;
	int64_t v[ARRAY_SIZE(event->fields)];
	if (p->feeds_counters)
		take_counts(p, record, now_ns);

	if (event->use == USE_TRACEPOINT && p->evaluator.is_running) {
		struct record hit = perf_record_hit(record, &event->layout);
		lane_record(evaluator_lane(&p->evaluator, event->channel, record->cpu), &hit);
	} else if (event->use == USE_COUNT && !(event->layout.sample_type & PERF_SAMPLE_READ)) {
		emit(p, event, record, now_ns,
		     record->sample.period ? record->sample.period : event->period);
	} else if (event->use == USE_FREQUENCY && read_fields(event, record, v, 2)) {
		/* The tracepoint gives kHz, and the counter is in Hz. */
		outlet_sample(o, &(struct sample){ .time_ns = now_ns,
						   .series = event->series,
						   .cpu = (uint32_t)v[1],
						   .value = (int64_t)(uint32_t)v[0] * 1000 });
	} else if (event->use == USE_SCHEDULER && read_fields(event, record, v, 3)) {
		o->on_switch(o->switch_context,
			     &(struct task_switch){ now_ns, record->cpu, (int32_t)v[0],
						    (int32_t)v[1], v[2] });
	}
}

static void take_switch(const struct outlet *o, const struct perf_record *record, uint64_t now_ns)
{
	const struct perf_switch *s = &record->context_switch;
	bool names_both = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (!o->on_switch || (names_both && !s->is_out))
		return;
	int32_t other = names_both ? s->other_tid : -1;
	struct task_switch change = {
		.time_ns = now_ns,
		.cpu = record->cpu,
		.previous_tid = s->is_out ? record->tid : other,
		.next_tid = s->is_out ? other : record->tid,
		.previous_state = s->is_out && !s->preempted ? STATE_SLEEPING : 0,
	};
	o->on_switch(o->switch_context, &change);
}

static void take_mapping(struct outlet *o, const struct perf_record *record, uint64_t now_ns)
{
	const struct perf_mapping *m = &record->mapping;
	struct mapping mapping = {
		.start = m->start, .end = m->start + m->length, .offset = m->offset, .path = m->path
	};
	if (m->build_id_length && m->build_id_length <= BUILD_ID_MAX_BYTES) {
		mapping.build_id.length = m->build_id_length;
		memcpy(mapping.build_id.bytes, m->build_id, m->build_id_length);
	}
	tasks_add_mapping(o->tasks, record->pid, now_ns, &mapping);
}

/* Arm's daemon has one ring for everything, so any counter in it may have been hit. */
static void take_loss(struct raw_perf *p, const struct perf_record *record)
{
	struct outlet *o = p->outlet;
	if (o->info.extended)
		return;
	if (record->type == PERF_RECORD_THROTTLE)
		outlet_report(o, NOTICE_THROTTLED, record->cpu, 1, "");
	else if (p->evaluator.is_running)
		outlet_report(o, NOTICE_LOST_EVENTS, record->cpu, record->lost,
			      "the count includes scheduler records, which shared the buffer");
	else
		outlet_report(o, NOTICE_LOST_SCHEDULER, record->cpu, record->lost, "");
}

static void take_record(struct raw_perf *p, const struct raw_event *event,
			const struct perf_record *record)
{
	struct outlet *o = p->outlet;
	uint64_t now_ns = outlet_since_origin(o, record->time_ns);
	if (!o->info.extended)
		outlet_saw_time(o, now_ns);

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(p, event, record, now_ns);
		break;
	case PERF_RECORD_COMM:
		tasks_set_name(o->tasks, record->pid, record->tid, now_ns, record->comm.name,
			       strlen(record->comm.name));
		if (record->comm.is_exec && o->keep_symbols)
			tasks_exec(o->tasks, record->pid, now_ns);
		break;
	case PERF_RECORD_FORK:
		tasks_fork(o->tasks, record->pid, record->tid, record->task.parent_pid,
			   record->task.parent_tid, now_ns);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (o->keep_symbols)
			take_mapping(o, record, now_ns);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(o, record, now_ns);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
		take_loss(p, record);
		break;
	default:
		break;
	}
}

static void read_record(struct raw_perf *p, uint32_t cpu, const uint64_t *words, size_t count)
{
	uint64_t id;
	struct perf_record record;
	const struct raw_event *event =
		perf_record_identifier(words, count, &id) ? event_of(p, id) : NULL;
	if (!event || !perf_record_decode(&record, &event->layout, words, count)) {
		outlet_damage(p->outlet, "perf records");
		return;
	}
	record.cpu = cpu;
	take_record(p, event, &record);
}

void raw_perf_read(struct raw_perf *p, struct cursor *frame)
{
	uint32_t cpu;
	if (perf_data_read(frame, &cpu, &p->words) < 0 || cpu >= p->outlet->info.cpu_count) {
		outlet_damage(p->outlet, "frames of perf records");
		return;
	}
	if (p->prepared < p->events.count)
		prepare(p);

	const uint64_t *words = (const void *)p->words.data;
	for (size_t left = p->words.length / sizeof(*words); left;) {
		size_t count = perf_record_words(words, left);
		if (!count) {
			outlet_damage(p->outlet, "frames of perf records");
			return;
		}
		read_record(p, cpu, words, count);
		words += count;
		left -= count;
	}
}
