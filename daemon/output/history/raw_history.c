#include "daemon/output/history/raw_history.h"

#include <stdlib.h>

#include "protocol/compact.h"
#include "support/clock.h"

#define RECORDS_FRAME_BYTES (16U << 10)
#define BLOAT_BYTES (1U << 20)

/* What one CPU's pass has gathered. Only its own thread touches it. */
struct raw_lane {
	struct buffer frame;
	struct buffer changes; /* a tape */
	struct compact_writer compact;
};

bool raw_history_start(struct raw_history *r)
{
	r->lanes = calloc(r->cpu_count, sizeof(*r->lanes));
	return r->lanes && record_guide_start(&r->newest, r->cpu_count) &&
	       record_guide_start(&r->oldest, r->cpu_count);
}

void raw_history_free(struct raw_history *r)
{
	for (unsigned cpu = 0; r->lanes && cpu < r->cpu_count; cpu++) {
		buffer_free(&r->lanes[cpu].frame);
		buffer_free(&r->lanes[cpu].changes);
	}
	free(r->lanes);
	buffer_free(&r->set_up);
	record_guide_free(&r->newest);
	record_guide_free(&r->oldest);
	task_table_free(&r->tasks);
	task_table_free(&r->first_census);
	if (r->census)
		task_table_free(r->census);
	free(r->census);
}

static bool set_up(struct raw_history *r, enum tape_kind kind, const void *bytes, size_t length)
{
	pthread_mutex_lock(r->lock);
	tape_add(&r->set_up, kind, bytes, length, NULL, 0);
	r->failed |= r->set_up.failed;
	pthread_mutex_unlock(r->lock);
	return true;
}

static void on_carry(void *context, const struct selected *selected)
{
	struct raw_history *r = context;
	size_t index = (size_t)(selected - r->selection->items);
	set_up(r, TAPE_CARRY, &index, sizeof(index));
}

static void on_name_kernel(void *context, bool with_symbols)
{
	set_up(context, TAPE_NAME_KERNEL, &with_symbols, sizeof(with_symbols));
}

static bool on_start(void *context, const struct raw_start *start)
{
	struct raw_history *r = context;
	r->origin_ns = start->origin_ns;
	return set_up(r, TAPE_START, start, sizeof(*start));
}

static uint32_t offset_in_switch(const struct raw_perf_events *perf,
				 const struct perf_event_attr *attr, const char *name)
{
	for (size_t i = 0; attr->type == PERF_TYPE_TRACEPOINT && i < perf->format_count; i++) {
		const struct format *format = perf->formats[i];
		const struct field *field =
			format->id == attr->config && !strcmp(format->event, "sched_switch")
				? format_field(format, name, NULL)
				: NULL;
		if (field && field->size == sizeof(int32_t))
			return field->offset;
	}
	return 0;
}

static bool on_perf_events(void *context, const struct raw_perf_events *perf)
{
	struct raw_history *r = context;
	bool whole = true;

	for (size_t i = 0; i < perf->format_count; i++)
		set_up(r, TAPE_FORMAT, perf->formats[i]->text, strlen(perf->formats[i]->text) + 1);
	for (size_t i = 0; i < perf->count; i++) {
		const struct raw_perf_event *e = &perf->events[i];
		const struct kept_event kept = { *e->attr, e->key, e->joins_group,
						 offset_in_switch(perf, e->attr, "next_pid"),
						 offset_in_switch(perf, e->attr, "next_prio") };
		set_up(r, TAPE_EVENT, &kept, sizeof(kept));
		whole &= record_guide_take(&r->newest,
					   &(struct tape_entry){ TAPE_EVENT, &kept, sizeof(kept) });
	}
	pthread_mutex_lock(r->lock);
	r->has_tasks = r->awaits_tasks = true;
	raw_history_begin_block(r);
	pthread_mutex_unlock(r->lock);
	return whole;
}

static bool on_cpu(void *context, const struct raw_cpu *cpu)
{
	struct raw_history *r = context;
	struct kept_cpu kept = { .cpu = cpu->cpu,
				 .online = cpu->online,
				 .has_group = cpu->group,
				 .time_ns = cpu->time_ns,
				 .id_count = cpu->id_count };
	struct buffer tape = { 0 };
	struct tape_entry entry;

	/* Those of the start are known to a range that begins at the origin. */
	kept.told_ns = cpu->time_ns == r->origin_ns ? 0 : clock_now_ns();
	if (cpu->group)
		kept.group = *cpu->group;
	tape_add(&tape, TAPE_CPU, &kept, offsetof(struct kept_cpu, ids), cpu->ids,
		 cpu->id_count * sizeof(*cpu->ids));
	bool whole = tape_next(&(struct cursor){ tape.data, tape.data + tape.length, tape.failed },
			       &entry) &&
		     record_guide_take(&r->newest, &entry);
	compact_forget(&r->lanes[cpu->cpu].compact);

	pthread_mutex_lock(r->lock);
	if (whole)
		tape_copy(r->tape, &entry);
	pthread_mutex_unlock(r->lock);
	buffer_free(&tape);
	return whole;
}

static bool on_task(void *context, const struct proc_task *task)
{
	struct raw_history *r = context;
	if (task) {
		r->has_maps |= task->maps != NULL;
		task_table_add(&r->first_census, task);
		return true;
	}

	bool whole = !r->first_census.failed;
	pthread_mutex_lock(r->lock);
	r->tasks = r->first_census;
	r->first_census = (struct task_table){ 0 };
	r->census_bytes = r->tasks.bytes;
	r->awaits_tasks = false;
	pthread_mutex_unlock(r->lock);
	return whole;
}

static uint64_t on_perf_pass_end(void *context, unsigned cpu)
{
	struct raw_history *r = context;
	struct raw_lane *lane = &r->lanes[cpu];
	if (!lane->frame.length && !lane->frame.failed)
		return 0;

	pthread_mutex_lock(r->lock);
	tape_add_frame(r->tape, TAPE_RECORDS, &lane->frame);
	if (lane->changes.length)
		buffer_add(r->tape, lane->changes.data, lane->changes.length);
	r->failed |= lane->changes.failed;
	pthread_mutex_unlock(r->lock);
	buffer_clear(&lane->changes);
	return 0;
}

/* With room in its frame for one more record. */
static struct raw_lane *open_lane(struct raw_history *r, unsigned cpu)
{
	struct raw_lane *lane = &r->lanes[cpu];
	if (lane->frame.length >= RECORDS_FRAME_BYTES)
		on_perf_pass_end(r, cpu);
	if (!lane->frame.length)
		compact_begin(&lane->frame, cpu);
	return lane;
}

static void on_perf_record(void *context, unsigned cpu, const uint64_t *words, size_t count)
{
	struct raw_history *r = context;
	struct raw_lane *lane = open_lane(r, cpu);
	struct perf_record record;
	const struct kept_event *event =
		record_guide_decode(&r->newest, cpu, words, count, &record);

	compact_add_record(&lane->frame, words, count);
	if (event)
		record_guide_follow(&r->newest, cpu, event, &record);
	/* The group's leader repeats them. */
	if (event && event == r->newest.events.items)
		task_change_to_tape(&lane->changes, &record, words, count);
}

static void on_cpu_switch(void *context, unsigned cpu, const struct cpu_switch *change)
{
	struct raw_history *r = context;
	const struct kept_cpu *state = record_guide_cpu(&r->newest, cpu);
	if (!state)
		return;
	struct raw_lane *lane = open_lane(r, cpu);
	compact_add_switch(&lane->compact, &lane->frame, &state->group, change);
	record_guide_switch(&r->newest, cpu, change);
}

static uint64_t on_perf_progress(void *context, uint64_t time_ns)
{
	(void)context;
	(void)time_ns;
	return 0;
}

/* A history forwards nothing from ftrace and takes no annotations, so it has no streams. */
struct raw_sink raw_history_sink(struct raw_history *r)
{
	static const struct raw_sink_ops ops = {
		.carry = on_carry,
		.name_kernel = on_name_kernel,
		.start = on_start,
		.perf_events = on_perf_events,
		.cpu = on_cpu,
		.task = on_task,
		.perf_record = on_perf_record,
		.cpu_switch = on_cpu_switch,
		.perf_pass_end = on_perf_pass_end,
		.perf_progress = on_perf_progress,
	};
	return (struct raw_sink){ .ops = &ops, .context = r };
}

void raw_history_begin_block(struct raw_history *r)
{
	struct buffer runners = { 0 };
	for (unsigned cpu = 0; r->has_tasks && cpu < r->cpu_count; cpu++) {
		compact_forget(&r->lanes[cpu].compact);
		buffer_add(&runners, &r->newest.cpus[cpu].runner, sizeof(struct kept_runner));
	}
	tape_add_frame(r->tape, TAPE_RUNNING, &runners);
	buffer_free(&runners);
}

void raw_history_outlive(struct raw_history *r, struct cursor block, uint64_t end_ns)
{
	end_ns += r->origin_ns;
	for (struct tape_entry entry; r->has_tasks && tape_next(&block, &entry);) {
		if (entry.kind == TAPE_CPU)
			r->failed |= !record_guide_take(&r->oldest, &entry);
		if (entry.kind == TAPE_TASK)
			task_table_take(&r->tasks, &entry);
		if (entry.kind == TAPE_TASK && r->census)
			task_table_take(r->census, &entry);
	}
	if (r->census && r->census->read_ns <= end_ns) {
		task_table_free(&r->tasks);
		r->tasks = *r->census;
		free(r->census);
		r->census = NULL;
	}
	/* The next block may have a change from just before its opening, by a CPU drained earlier.
	 */
	task_table_advance(&r->tasks, end_ns - (end_ns > NS_PER_S ? NS_PER_S / 10 : 0));
	r->failed |= r->tasks.failed;
	r->tasks.failed = false;
}

bool raw_history_is_bloated(const struct raw_history *r)
{
	return r->tasks.bytes > 2 * r->census_bytes + BLOAT_BYTES;
}

void raw_history_add_census(struct raw_history *r, struct task_table *census)
{
	r->census = census;
	r->census_bytes = census->bytes;
}

size_t raw_history_bytes(const struct raw_history *r)
{
	return r->set_up.capacity + r->tasks.bytes + r->tasks.pending.capacity +
	       (r->census ? r->census->bytes : 0);
}

void raw_history_write(const struct raw_history *r, struct buffer *tape)
{
	buffer_add(tape, r->set_up.data, r->set_up.length);
	for (unsigned cpu = 0; cpu < r->cpu_count; cpu++) {
		const struct buffer *state = &r->oldest.cpus[cpu].state;
		if (state->length)
			tape_add(tape, TAPE_CPU, state->data, state->length, NULL, 0);
	}
}

const struct task_table *raw_history_tasks(const struct raw_history *r, uint64_t from_ns)
{
	return r->census && r->census->read_ns <= r->origin_ns + from_ns ? r->census : &r->tasks;
}
