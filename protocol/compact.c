#include "protocol/compact.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/perf_data.h"

/* A code below MESSAGE_GROUP is a switch, and its bits say which fields follow. */
enum code {
	HAS_PID = 1,
	HAS_STATE = 2,
	HAS_LOSS = 4,
	MESSAGE_GROUP = 8,
	MESSAGE_TASK,
	MESSAGE_RUNNING,
	MESSAGE_RECORD,
};

/* A thread can be in any of so many slots, lest two busy ones drive each other out. */
#define WAYS 4

#define SWITCH_MAX_BYTES (2 + (4 + SWITCH_MAX_COUNTERS) * PACK_MAX_BYTES)

/* A record's size is 16 bits. */
#define RECORD_MAX_WORDS 8191

/* No daemon's frame comes near it. */
#define EXPANDED_MAX_BYTES (16U << 20)

struct compact_cpu {
	struct compact_memory memory;
	struct switch_builder builder;
};

void compact_begin(struct buffer *out, uint32_t cpu)
{
	pack_i32(out, FRAME_COMPACT_PERF);
	pack_u32(out, cpu);
}

void compact_add_record(struct buffer *out, const uint64_t *words, size_t count)
{
	pack_i32(out, MESSAGE_RECORD);
	pack_u64(out, count);
	perf_data_add(out, words, count * sizeof(*words));
}

static void start_memory(struct compact_memory *m, const struct switch_group *group)
{
	memset(m, 0, sizeof(*m));
	m->group = *group;
	m->time_ns = group->since_ns;
}

static void write_group(struct buffer *out, const struct switch_group *group)
{
	pack_i32(out, MESSAGE_GROUP);
	pack_u32(out, group->tracepoint_id);
	pack_u32(out, group->has_wide_state);
	pack_u32(out, group->has_clock);
	pack_u64(out, group->counter_count);
	pack_u64(out, group->since_ns);
	for (size_t i = 0; i < switch_group_members(group); i++)
		pack_u64(out, group->ids[i]);
}

static void write_slot(struct buffer *out, enum code code, uint8_t slot)
{
	const uint8_t bytes[] = { (uint8_t)code, slot };
	buffer_add(out, bytes, sizeof(bytes));
}

static void write_task(struct buffer *out, uint8_t slot, const struct switch_task *task)
{
	size_t length = sizeof(task->name);
	while (length && !task->name[length - 1])
		length--;

	write_slot(out, MESSAGE_TASK, slot);
	pack_i32(out, task->tid);
	pack_i32(out, task->priority);
	pack_bytes(out, task->name, length);
}

static bool holds(const struct compact_memory *m, size_t slot, const struct switch_task *task)
{
	return memcmp(&m->slots[slot].task, task, sizeof(*task)) == 0;
}

/* Tells the reader of the task, unless it has it. The running task keeps its slot. */
static uint8_t find_slot(struct compact_writer *w, struct buffer *out,
			 const struct switch_task *task)
{
	struct compact_memory *m = &w->memory;
	size_t first = (uint32_t)task->tid % (COMPACT_SLOTS / WAYS) * WAYS;
	size_t slot;

	for (slot = first; slot < first + WAYS; slot++)
		if (holds(m, slot, task))
			return (uint8_t)slot;
	do
		slot = first + w->turn++ % WAYS;
	while (slot == m->running);
	m->slots[slot].task = *task;
	write_task(out, (uint8_t)slot, task);
	return (uint8_t)slot;
}

static uint8_t *write_fields(struct compact_memory *m, uint8_t *out, uint8_t next,
			     const struct cpu_switch *change)
{
	struct compact_slot *previous = &m->slots[m->running];
	uint64_t lost = change->number - m->number - 1;
	unsigned code = (change->previous_pid != previous->pid ? HAS_PID : 0) |
			(change->previous_state != previous->state ? HAS_STATE : 0) |
			(lost ? HAS_LOSS : 0);

	*out++ = (uint8_t)code;
	*out++ = next;
	out = pack_at(out, (int64_t)(change->time_ns - m->time_ns));
	if (code & HAS_PID)
		out = pack_at(out, change->previous_pid);
	if (code & HAS_STATE)
		out = pack_at(out, (int32_t)change->previous_state);
	if (code & HAS_LOSS)
		out = pack_at(out, (int64_t)lost);
	for (size_t i = 0; i < m->group.counter_count; i++) {
		out = pack_at(out, (int64_t)(change->counts[i] - m->counts[i]));
		m->counts[i] = change->counts[i];
	}
	previous->pid = change->previous_pid;
	previous->state = change->previous_state;
	m->time_ns = change->time_ns;
	m->number = change->number;
	m->running = next;
	return out;
}

void compact_add_switch(struct compact_writer *w, struct buffer *out,
			const struct switch_group *group, const struct cpu_switch *change)
{
	struct compact_memory *m = &w->memory;

	if (!w->is_known) {
		start_memory(m, group);
		write_group(out, group);
		w->is_known = true;
	}
	if (!holds(m, m->running, &change->previous)) {
		m->running = find_slot(w, out, &change->previous);
		write_slot(out, MESSAGE_RUNNING, m->running);
	}

	uint8_t next = find_slot(w, out, &change->next);
	uint8_t *room = buffer_room(out, SWITCH_MAX_BYTES);
	if (room)
		out->length += (size_t)(write_fields(m, room, next, change) - room);
}

static uint8_t read_slot(struct cursor *c)
{
	if (cursor_left(c))
		return *c->next++;
	cursor_fail(c);
	return 0;
}

static struct compact_cpu *find_cpu(const struct compact_reader *r, uint32_t cpu)
{
	const uint64_t *address = map_find(&r->by_cpu, cpu);
	return address ? (struct compact_cpu *)(uintptr_t)*address : NULL;
}

/* NULL if the message is damaged, or memory runs out. */
static struct compact_cpu *read_group(struct compact_reader *r, struct cursor *c, uint32_t cpu)
{
	struct switch_group group = { .tracepoint_id = (uint16_t)unpack_u32(c) };
	group.has_wide_state = unpack_u32(c);
	group.has_clock = unpack_u32(c);
	group.counter_count = unpack_u32(c);
	group.since_ns = unpack_u64(c);
	if (group.counter_count > SWITCH_MAX_COUNTERS)
		cursor_fail(c);
	for (size_t i = 0; !c->failed && i < switch_group_members(&group); i++)
		group.ids[i] = unpack_u64(c);
	if (c->failed)
		return NULL;

	struct compact_cpu *known = find_cpu(r, cpu);
	if (!known) {
		known = malloc(sizeof(*known));
		if (!known || !map_put(&r->by_cpu, cpu, (uintptr_t)known)) {
			free(known);
			return NULL;
		}
	}
	start_memory(&known->memory, &group);
	switch_builder_start(&known->builder, &group);
	return known;
}

static void read_task(struct compact_memory *m, struct cursor *c)
{
	struct switch_task *task = &m->slots[read_slot(c)].task;
	size_t length;

	*task = (struct switch_task){ .tid = unpack_i32(c) };
	task->priority = unpack_i32(c);
	const uint8_t *name = unpack_bytes(c, &length);
	if (c->failed || length > sizeof(task->name))
		cursor_fail(c);
	else
		memcpy(task->name, name, length);
}

static void expand_switch(struct compact_reader *r, struct compact_cpu *known, struct cursor *c,
			  uint32_t code, uint32_t cpu)
{
	struct compact_memory *m = &known->memory;
	struct compact_slot *previous = &m->slots[m->running];
	struct cpu_switch change;

	m->running = read_slot(c);
	change.time_ns = m->time_ns += unpack_u64(c);
	if (code & HAS_PID)
		previous->pid = unpack_i32(c);
	if (code & HAS_STATE)
		previous->state = unpack_u32(c);
	change.number = m->number += 1 + (code & HAS_LOSS ? unpack_u64(c) : 0);
	for (size_t i = 0; i < m->group.counter_count; i++)
		change.counts[i] = m->counts[i] += unpack_u64(c);
	change.previous = previous->task;
	change.previous_pid = previous->pid;
	change.previous_state = previous->state;
	change.next = m->slots[m->running].task;
	if (r->on_switch)
		r->on_switch(r->context, cpu, &change);
	else
		switch_add_sample(&r->whole, &known->builder, &change);
}

static void copy_record(struct compact_reader *r, struct cursor *c)
{
	uint32_t count = unpack_u32(c);
	const uint8_t *first = c->next;

	if (count > RECORD_MAX_WORDS)
		cursor_fail(c);
	for (uint32_t i = 0; i < count && !c->failed; i++)
		unpack_i64(c);
	buffer_add(&r->whole, first, (size_t)(c->next - first));
	buffer_add(&r->without_switches, first, (size_t)(c->next - first));
}

static void pass_record(struct compact_reader *r, struct cursor *c, uint32_t cpu)
{
	uint32_t count = unpack_u32(c);

	for (r->words.count = 0; r->words.count < count && !c->failed;)
		if (!array_push(&r->words, unpack_u64(c)))
			cursor_fail(c);
	if (!c->failed)
		r->on_record(r->context, cpu, r->words.items, count);
}

int compact_expand(struct compact_reader *r, struct cursor *c)
{
	struct buffer *out = &r->whole;
	uint32_t cpu = frame_unpack_cpu(c);
	struct compact_cpu *known = find_cpu(r, cpu);

	buffer_clear(out);
	buffer_clear(&r->without_switches);
	perf_data_begin(&r->without_switches, cpu);
	size_t begun = perf_data_begin(out, cpu);
	while (cursor_left(c)) {
		uint32_t code = unpack_u32(c);
		if (code == MESSAGE_GROUP) {
			known = read_group(r, c, cpu);
			if (!known)
				return frame_result(c, -ENOMEM);
		} else if (code == MESSAGE_RECORD && r->on_record) {
			pass_record(r, c, cpu);
		} else if (code == MESSAGE_RECORD) {
			copy_record(r, c);
		} else if (!known || code > MESSAGE_RECORD || out->length > EXPANDED_MAX_BYTES) {
			cursor_fail(c);
		} else if (code == MESSAGE_TASK) {
			read_task(&known->memory, c);
		} else if (code == MESSAGE_RUNNING) {
			known->memory.running = read_slot(c);
		} else {
			expand_switch(r, known, c, code, cpu);
		}
	}
	perf_data_end(out, begun);
	perf_data_end(&r->without_switches, begun);
	return frame_result(c, out->failed || r->without_switches.failed ? -ENOMEM : 0);
}

void compact_reader_free(struct compact_reader *r)
{
	for (size_t i = 0; i < r->by_cpu.capacity; i++)
		if (r->by_cpu.slots[i].used)
			free((void *)(uintptr_t)r->by_cpu.slots[i].value);
	map_free(&r->by_cpu);
	free(r->words.items);
	buffer_free(&r->whole);
	buffer_free(&r->without_switches);
}
