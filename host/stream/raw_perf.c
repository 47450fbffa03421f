#include "host/stream/raw_perf.h"

#include <stdlib.h>
#include <string.h>

#include "events/decode/perf_record.h"
#include "protocol/perf_data.h"
#include "support/text.h"

#define LIMIT_EVENTS 16384
#define LIMIT_IDS (1U << 20)

/* What prev_state would be for a thread that went to sleep. */
#define STATE_SLEEPING 1

/* The bits of prev_state that any kernel has used for a thread's last switch. */
#define STATES_DEAD 0xf0U

/* Those of sched_switch without the priorities. */
#define SWITCH_FIELDS 3

enum event_use {
	USE_NOTHING,
	USE_TRACEPOINT, /* each sample goes through the engine */
	USE_COUNT,	/* differences of its running count, or its sampling periods */
	USE_FREQUENCY,	/* power/cpu_frequency, for a cluster's _freq counter */
	USE_SCHEDULER,
	USE_SWITCH_STACK, /* in application mode, a sample before each switch record */
};

struct raw_event {
	struct perf_layout layout;
	uint32_t key;
	bool inherit;
	bool has_switch_records;
	bool has_priorities;
	uint64_t period;
	enum event_use use;
	size_t channel;
	uint32_t series;
	const struct field *fields[5];
	bool is_sampled; /* its samples say where a CPU was */
	const struct counter *counter;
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
		.has_switch_records = attr.context_switch,
		.period = attr.freq ? 0 : attr.sample_period,
	};
	if (p->events.count == LIMIT_EVENTS ||
	    !perf_layout_from_attr(&event.layout, message->bytes, message->length))
		dispatcher_damage(p->dispatcher, "perf attributes");
	else if (!array_push(&p->events, event) ||
		 !map_put(&p->by_key, event.key, p->events.count - 1))
		dispatcher_out_of_memory(p->dispatcher);
}

void raw_perf_add_keys(struct raw_perf *p, struct attrs_message *message)
{
	for (struct attrs_key key; attrs_next_key(message, &key);) {
		const uint64_t *place = map_find(&p->by_key, key.key);
		if (place && p->by_id.count < LIMIT_IDS && !map_put(&p->by_id, key.perf_id, *place))
			dispatcher_out_of_memory(p->dispatcher);
	}
}

static bool find_fields(const struct raw_perf *p, struct raw_event *event, const char *const *names,
			size_t count)
{
	if (event->layout.type != PERF_TYPE_TRACEPOINT)
		return false;
	const struct format *format =
		formats_with_id(p->dispatcher->formats, (uint32_t)event->layout.config);
	for (size_t i = 0; i < count; i++) {
		event->fields[i] = format ? format_field(format, names[i], NULL) : NULL;
		if (!event->fields[i])
			return false;
	}
	return true;
}

static enum event_use choose_use(struct raw_perf *p, struct raw_event *event)
{
	static const char *const of_switch[] = { "prev_pid", "next_pid", "prev_state", "prev_prio",
						 "next_prio" };
	static const char *const of_frequency[] = { "state", "cpu_id" };
	struct dispatcher *o = p->dispatcher;

	const struct counter *counter = definitions_select_key(&o->definitions, event->key);
	event->counter = counter;
	event->is_sampled = event->layout.type != PERF_TYPE_TRACEPOINT &&
			    event->layout.sample_type & PERF_SAMPLE_IP &&
			    !event->has_switch_records;
	if (event->has_switch_records) {
		/* Only an event of an application has the thread in every record, as the ring's
		 * owner shows. */
		o->info.has_switches = true;
		o->info.is_system_wide = !(p->events.items[0].layout.sample_type & PERF_SAMPLE_TID);
		return USE_SWITCH_STACK;
	}
	if (!counter) {
		if (!find_fields(p, event, of_switch, SWITCH_FIELDS))
			return USE_NOTHING;
		event->has_priorities = find_fields(p, event, of_switch, ARRAY_SIZE(of_switch));
		o->info.has_switches = o->info.is_system_wide = true;
		return USE_SCHEDULER;
	}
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
	event->series = dispatcher_plain_series(o, counter);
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
		dispatcher_sample(p->dispatcher, &(struct sample){ .time_ns = now_ns,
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
			dispatcher_out_of_memory(p->dispatcher);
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

struct sample_source raw_perf_sample_source(const struct raw_perf *p, uint32_t source)
{
	const struct raw_event *event = &p->events.items[source];
	return (struct sample_source){ event->counter, event->period };
}

/* Fills in what every event has. */
static void pass_on(struct dispatcher *o, struct sched_event *event,
		    const struct perf_record *record, uint64_t now_ns, bool with_stack)
{
	event->time_ns = now_ns;
	event->cpu = record->cpu;
	event->pid = record->pid;
	/* A record's size is 16 bits, so its stack's depth fits. */
	event->depth = with_stack ? (uint16_t)record->sample.depth : 0;
	if (!sched_merge_add(&o->merge, event, with_stack ? record->sample.stack : NULL))
		dispatcher_out_of_memory(o);
}

static void take_tracepoint_switch(struct raw_perf *p, const struct raw_event *event,
				   const struct perf_record *record, uint64_t now_ns)
{
	int64_t v[ARRAY_SIZE(event->fields)] = { 0 };
	if (!read_fields(event, record, v, event->has_priorities ? ARRAY_SIZE(v) : SWITCH_FIELDS))
		return;
	struct sched_event change = {
		.kind = SCHED_EVENT_SWITCH,
		.tid = (int32_t)v[0],
		.change = { .next_tid = (int32_t)v[1],
			    .state = (uint32_t)v[2],
			    .priority = (int16_t)v[3],
			    .next_priority = (int16_t)v[4],
			    .has_state = true },
	};
	/* In a pid namespace the tracepoint has the machine's ids, and all other records have ours.
	 */
	bool may_have_no_id = record->tid < 0 || change.change.state & STATES_DEAD;
	p->has_foreign_ids |= event->layout.sample_type & PERF_SAMPLE_TID && !may_have_no_id &&
			      record->tid != change.tid;
	if (p->has_foreign_ids) {
		change.tid = record->tid;
		change.change.next_tid = v[1] ? TID_UNNAMED : 0;
	}
	pass_on(p->dispatcher, &change, record, now_ns,
		p->dispatcher->merge.watcher.wants_switch_stacks);
}

static void take_scheduler_sample(struct raw_perf *p, const struct raw_event *event,
				  const struct perf_record *record, uint64_t now_ns)
{
	struct dispatcher *o = p->dispatcher;
	const struct sched_watcher *watcher = &o->merge.watcher;
	struct sched_event seen = { .kind = SCHED_EVENT_STACK, .tid = record->tid };
	if (event->use == USE_SCHEDULER) {
		take_tracepoint_switch(p, event, record, now_ns);
	} else if (event->use == USE_SWITCH_STACK && watcher->wants_switch_stacks) {
		pass_on(o, &seen, record, now_ns, true);
	} else if (event->is_sampled) {
		unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
		seen.kind = SCHED_EVENT_SAMPLE;
		seen.sample.address = record->sample.ip;
		seen.sample.source = (uint32_t)(event - p->events.items);
		seen.sample.in_kernel = mode == PERF_RECORD_MISC_KERNEL;
		pass_on(o, &seen, record, now_ns, watcher->wants_samples);
	}
}

static void take_sample(struct raw_perf *p, const struct raw_event *event,
			const struct perf_record *record, uint64_t now_ns)
{
	struct dispatcher *o = p->dispatcher;
	int64_t v[ARRAY_SIZE(event->fields)];
	if (p->feeds_counters)
		take_counts(p, record, now_ns);
	o->info.has_samples |= event->is_sampled;
	if (o->merge.watcher.on_event)
		take_scheduler_sample(p, event, record, now_ns);

	if (event->use == USE_TRACEPOINT && p->evaluator.is_running) {
		struct record hit = perf_record_hit(record, &event->layout);
		lane_record(evaluator_lane(&p->evaluator, event->channel, record->cpu), &hit);
	} else if (event->use == USE_COUNT && !(event->layout.sample_type & PERF_SAMPLE_READ)) {
		emit(p, event, record, now_ns,
		     record->sample.period ? record->sample.period : event->period);
	} else if (event->use == USE_FREQUENCY && read_fields(event, record, v, 2)) {
		/* The tracepoint gives kHz, and the counter is in Hz. */
		dispatcher_sample(o, &(struct sample){ .time_ns = now_ns,
						       .series = event->series,
						       .cpu = (uint32_t)v[1],
						       .value = (int64_t)(uint32_t)v[0] * 1000 });
	}
}

static void take_switch(struct dispatcher *o, const struct perf_record *record, uint64_t now_ns)
{
	const struct perf_switch *s = &record->context_switch;
	bool names_both = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (names_both && !s->is_out)
		return;
	int32_t other = names_both ? s->other_tid : TID_UNWATCHED;
	struct sched_event event = {
		.kind = SCHED_EVENT_SWITCH,
		.tid = s->is_out ? record->tid : other,
		.change = { .next_tid = s->is_out ? other : record->tid,
			    .state = s->is_out && !s->preempted ? STATE_SLEEPING : 0 },
	};
	pass_on(o, &event, record, now_ns, false);
}

static void take_task(struct dispatcher *o, const struct perf_record *record, uint64_t now_ns)
{
	struct sched_event event = { .kind = SCHED_EVENT_EXIT, .tid = record->tid };
	if (record->type == PERF_RECORD_COMM) {
		tasks_set_name(o->tasks, record->pid, record->tid, now_ns, record->comm.name,
			       strlen(record->comm.name));
		if (record->comm.is_exec && o->keep_symbols)
			tasks_exec(o->tasks, record->pid, now_ns);
		event.kind = record->comm.is_exec ? SCHED_EVENT_EXEC : SCHED_EVENT_NAME;
		text_format(event.name, sizeof(event.name), "%s", record->comm.name);
	} else if (record->type == PERF_RECORD_FORK) {
		tasks_fork(o->tasks, record->pid, record->tid, record->task.parent_pid,
			   record->task.parent_tid, now_ns);
		event.kind = SCHED_EVENT_FORK;
		event.parent.pid = record->task.parent_pid;
		event.parent.tid = record->task.parent_tid;
	} else {
		tasks_exit(o->tasks, record->tid, now_ns);
	}
	pass_on(o, &event, record, now_ns, false);
}

static void take_mapping(struct dispatcher *o, const struct perf_record *record, uint64_t now_ns)
{
	const struct perf_mapping *m = &record->mapping;
	struct mapping mapping = {
		.start = m->start,
		.end = m->start + m->length,
		.offset = m->offset,
		.path = m->path,
		.inode = m->inode,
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
	struct dispatcher *o = p->dispatcher;
	if (record->type == PERF_RECORD_LOST &&
	    !sched_merge_loss(&o->merge, record->cpu, record->lost))
		dispatcher_out_of_memory(o);
	if (o->info.extended)
		return;
	if (record->type == PERF_RECORD_THROTTLE)
		dispatcher_report(o, NOTICE_THROTTLED, record->cpu, 1, "");
	else if (p->evaluator.is_running)
		dispatcher_report(o, NOTICE_LOST_EVENTS, record->cpu, record->lost,
				  "the count includes scheduler records, which shared the buffer");
	else
		dispatcher_report(o, NOTICE_LOST_SCHEDULER, record->cpu, record->lost, "");
}

static void take_record(struct raw_perf *p, const struct raw_event *event,
			const struct perf_record *record)
{
	struct dispatcher *o = p->dispatcher;
	uint64_t now_ns = dispatcher_since_origin(o, record->time_ns);
	if (!o->info.extended)
		dispatcher_saw_time(o, now_ns);

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(p, event, record, now_ns);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_task(o, record, now_ns);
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
		dispatcher_damage(p->dispatcher, "perf records");
		return;
	}
	record.cpu = cpu;
	take_record(p, event, &record);
}

void raw_perf_read(struct raw_perf *p, struct cursor *frame)
{
	uint32_t cpu;
	if (perf_data_read(frame, &cpu, &p->words) < 0 || cpu >= p->dispatcher->info.cpu_count) {
		dispatcher_damage(p->dispatcher, "frames of perf records");
		return;
	}
	if (p->prepared < p->events.count)
		prepare(p);
	if (!sched_merge_seam(&p->dispatcher->merge, cpu))
		dispatcher_out_of_memory(p->dispatcher);

	const uint64_t *words = (const void *)p->words.data;
	for (size_t left = p->words.length / sizeof(*words); left;) {
		size_t count = perf_record_words(words, left);
		if (!count) {
			dispatcher_damage(p->dispatcher, "frames of perf records");
			return;
		}
		read_record(p, cpu, words, count);
		words += count;
		left -= count;
	}
}
