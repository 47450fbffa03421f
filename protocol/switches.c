#include "protocol/switches.h"

#include <endian.h>
#include <linux/perf_event.h>
#include <string.h>

/* From the header to the group's times. */
#define HEAD_WORDS 9

/* The tracepoint's record with its length, padded. */
#define WIDE_RAW_WORDS 9
#define NARROW_RAW_WORDS 8

#define SAMPLE_MAX_BYTES                                                           \
	((HEAD_WORDS + 2 * SWITCH_MAX_MEMBERS + WIDE_RAW_WORDS) * PACK_MAX_BYTES + \
	 sizeof(struct packed_words))

/* Of the record's common_flags, the one that holds at every switch. */
#define INTERRUPTS_OFF 1

_Static_assert(sizeof(struct switch_task) == 24, "a task is laid out as in the tracepoint");

/* As pack_at(), but with the first four bytes of a long word in one step. */
static inline uint8_t *pack_word(uint8_t *out, uint64_t word)
{
	if ((int64_t)word < 1 << 27)
		return pack_at(out, (int64_t)word);

	uint32_t bytes = (uint32_t)((word & 0x3fff) | (word << 2 & 0x3fff0000));
	bytes = htole32((bytes & 0x007f007f) | (bytes << 1 & 0x7f007f00) | 0x80808080);
	memcpy(out, &bytes, sizeof(bytes));
	return pack_at(out + sizeof(bytes), (int64_t)(word >> 28));
}

static uint64_t word_of(uint32_t first, uint32_t second)
{
	const uint32_t halves[] = { first, second };
	uint64_t word;

	memcpy(&word, halves, sizeof(word));
	return word;
}

static void prepare(struct packed_words *packed, const uint64_t *words, size_t count)
{
	uint8_t *out = packed->bytes;

	for (size_t i = 0; i < count; i++)
		out = pack_word(out, words[i]);
	packed->length = (uint8_t)(out - packed->bytes);
}

/* A copy of a fixed size is the quickest. What follows overwrites its excess. */
static uint8_t *put(uint8_t *out, const struct packed_words *packed)
{
	memcpy(out, packed, sizeof(*packed));
	return out + packed->length;
}

void switch_builder_start(struct switch_builder *b, const struct switch_group *group)
{
	size_t members = switch_group_members(group);
	size_t raw_words = group->has_wide_state ? WIDE_RAW_WORDS : NARROW_RAW_WORDS;
	const struct perf_event_header header = {
		PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
		(uint16_t)((HEAD_WORDS + 2 * members + raw_words) * 8)
	};
	const struct {
		uint32_t length;
		uint16_t type;
		uint8_t flags;
		uint8_t preempt_count;
	} raw_head = { (uint32_t)(raw_words * 8 - sizeof(uint32_t)), group->tracepoint_id,
		       INTERRUPTS_OFF, 0 };
	uint64_t head[] = { 0, group->ids[0] };
	uint64_t tail[] = { group->ids[members - 1], 0 };

	memset(b, 0, sizeof(*b));
	b->group = *group;
	memcpy(&head[0], &header, sizeof(header));
	memcpy(&tail[1], &raw_head, sizeof(raw_head));
	prepare(&b->head, head, 2);
	prepare(&b->middle, (uint64_t[]){ group->ids[0], 1, members }, 3);
	prepare(&b->tail, tail, 2);
}

/* The record goes on with a tid, the previous task, its state, and the next task. */
static void pack_task(const struct switch_builder *b, struct packed_task *packed,
		      const struct switch_task *task)
{
	uint64_t words[4] = { 0 };
	bool is_wide = b->group.has_wide_state;

	packed->task = *task;
	packed->thread.length = 0;
	memcpy((uint8_t *)words + (is_wide ? sizeof(int32_t) : 0), task, sizeof(*task));
	prepare(&packed->as_next, words, is_wide ? 4 : 3);
}

static void pack_leaving(struct packed_task *packed, int32_t pid, uint32_t state)
{
	const struct switch_task *task = &packed->task;
	const struct {
		int32_t tid;
		struct switch_task task;
		uint32_t state;
	} fields = { task->tid, *task, state };
	uint64_t words[4];
	uint8_t *end = pack_word(packed->thread.bytes, word_of((uint32_t)pid, (uint32_t)task->tid));

	packed->pid = pid;
	packed->state = state;
	packed->thread.length = (uint8_t)(end - packed->thread.bytes);
	memcpy(words, &fields, sizeof(words));
	prepare(&packed->as_previous, words, 4);
}

static inline struct packed_task *find_packed(struct switch_builder *b,
					      const struct switch_task *task)
{
	struct packed_task *packed = &b->tasks[(uint32_t)task->tid % SWITCH_PACKED_TASKS];

	if (!packed->as_next.length || memcmp(&packed->task, task, sizeof(*task)) != 0)
		pack_task(b, packed, task);
	return packed;
}

void switch_add_sample(struct buffer *frame, struct switch_builder *b,
		       const struct cpu_switch *change)
{
	const struct switch_group *group = &b->group;
	const uint64_t *id = group->ids;
	uint8_t *out = buffer_room(frame, SAMPLE_MAX_BYTES);
	if (!out)
		return;

	uint64_t age_ns = switch_group_age_ns(group, change->time_ns);
	struct packed_task *previous = find_packed(b, &change->previous);
	if (!previous->thread.length || previous->pid != change->previous_pid ||
	    previous->state != change->previous_state)
		pack_leaving(previous, change->previous_pid, change->previous_state);

	out = put(out, &b->head);
	memcpy(out, &previous->thread, sizeof(previous->thread));
	out = pack_word(out + previous->thread.length, change->time_ns);
	out = put(out, &b->middle);
	out = pack_word(pack_word(out, age_ns), age_ns);
	out = pack_word(out, change->number);
	if (group->has_clock)
		out = pack_word(pack_word(out, *id++), age_ns);
	for (size_t i = 0; i < group->counter_count; i++)
		out = pack_word(pack_word(out, *id++), change->counts[i]);
	out = put(out, &b->tail);
	out = put(out, &previous->as_previous);
	out = put(out, &find_packed(b, &change->next)->as_next);
	frame->length = (size_t)(out - frame->data);
}
