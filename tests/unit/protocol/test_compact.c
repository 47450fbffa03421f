/* The samples that are built for switches, and the compact form that stands for them. */
#include <linux/perf_event.h>

#include "protocol/compact.h"
#include "protocol/perf_data.h"
#include "support/array.h"
#include "support/text.h"
#include "tests/unit/unit.h"

#define CPU 3

static const struct switch_group usual = { .tracepoint_id = 361,
					   .has_wide_state = true,
					   .has_clock = true,
					   .counter_count = 1,
					   .since_ns = 5000000000000,
					   .ids = { 70, 71, 72 } };

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return *state >> 20;
}

static struct switch_task task_of(uint64_t number, uint64_t mood)
{
	struct switch_task task = { .tid = (int32_t)(number * 64),
				    .priority = mood % 16 ? 120 : -1 };
	text_format(task.name, sizeof(task.name), mood % 23 ? "t%d" : "\xff\xfe and renamed %d",
		    task.tid);
	return task;
}

static void a_sample_is_laid_out_as_perfs(void **state)
{
	(void)state;
	const struct cpu_switch change = { .time_ns = usual.since_ns + 900,
					   .number = 7,
					   .previous = { "fifteen letters", 1234, -1 },
					   .next = { "next", 99, 120 },
					   .previous_pid = 1200,
					   .previous_state = 0x100,
					   .counts = { UINT64_MAX - 5 } };

	for (size_t state_bytes = 4; state_bytes <= 8; state_bytes += 4) {
		static struct switch_builder builder;
		struct switch_group group = usual;
		struct buffer frame = { 0 }, words = { 0 }, raw = { 0 };
		struct cursor c;
		uint32_t cpu;

		group.has_wide_state = state_bytes == 8;
		switch_builder_start(&builder, &group);

		/* Nothing of the task's last switch may stay. */
		struct cpu_switch earlier = change;
		earlier.previous_pid += group.has_wide_state;
		earlier.previous_state += !group.has_wide_state;
		switch_add_sample(&frame, &builder, &earlier);
		buffer_clear(&frame);

		size_t begun = perf_data_begin(&frame, CPU);
		switch_add_sample(&frame, &builder, &change);
		perf_data_end(&frame, begun);
		assert_int_equal(frame_open(&c, frame.data, frame.length), FRAME_PERF_DATA);
		assert_int_equal(perf_data_read(&c, &cpu, &words), 0);

		pack_le32(&raw, state_bytes == 8 ? 68 : 60);
		pack_le32(&raw, 361 | 1 << 16);
		pack_le32(&raw, 1234);
		buffer_add(&raw, &change.previous, sizeof(change.previous));
		buffer_add(&raw, "\0\1\0\0\0\0\0", state_bytes);
		buffer_add(&raw, &change.next, sizeof(change.next));
		buffer_add(&raw, "\0\0\0", state_bytes - 4);
		uint64_t header =
			PERF_RECORD_SAMPLE | UINT64_C(1) << 32 | (uint64_t)words.length << 48;
		uint64_t thread = 1200 | UINT64_C(1234) << 32;
		const uint64_t head[] = {
			header, 70,  thread, change.time_ns, 70, 1, 3, 900, 900, 7,
			70,	900, 71,     UINT64_MAX - 5, 72
		};
		assert_int_equal(words.length, sizeof(head) + raw.length);
		assert_memory_equal(words.data, head, sizeof(head));
		assert_memory_equal(words.data + sizeof(head), raw.data, raw.length);
		buffer_free(&frame);
		buffer_free(&words);
		buffer_free(&raw);
	}
}

static void words_of_every_length_are_packed_as_any_other(void **state)
{
	(void)state;
	static struct switch_builder builder;

	switch_builder_start(&builder, &usual);
	for (unsigned i = 0; i < 128; i++) {
		const struct cpu_switch change = { .number = (UINT64_C(1) << i / 2) - i % 2 };
		struct buffer sample = { 0 }, repacked = { 0 };

		switch_add_sample(&sample, &builder, &change);
		struct cursor c = cursor_over(sample.data, sample.length);
		for (unsigned place = 0; cursor_left(&c); place++) {
			uint64_t word = unpack_u64(&c);
			assert_true(place != 9 || word == change.number);
			pack_u64(&repacked, word);
		}
		assert_int_equal(sample.length, repacked.length);
		assert_memory_equal(sample.data, repacked.data, sample.length);
		buffer_free(&sample);
		buffer_free(&repacked);
	}
}

static int expand(struct compact_reader *reader, const struct buffer *frame)
{
	struct cursor c;
	assert_int_equal(frame_open(&c, frame->data, frame->length), FRAME_COMPACT_PERF);
	return compact_expand(reader, &c);
}

static void assert_same(const struct buffer *a, const struct buffer *b)
{
	assert_int_equal(a->length, b->length);
	assert_memory_equal(a->data, b->data, a->length);
}

/* All threads compete for the same slots. Some are renamed, some lost, and some frames dropped. */
static void any_switches_expand_to_the_full_frames(void **state)
{
	(void)state;
	static struct compact_writer writer;
	static struct switch_builder builder;
	struct compact_reader reader = { 0 };
	struct buffer compact = { 0 }, full = { 0 }, others = { 0 };
	struct cpu_switch change = { .time_ns = usual.since_ns - 10 };
	uint64_t seed = 1;

	for (unsigned frame = 0; frame < 200; frame++) {
		buffer_clear(&compact);
		buffer_clear(&full);
		buffer_clear(&others);
		compact_begin(&compact, CPU);
		perf_data_begin(&others, CPU);
		size_t begun = perf_data_begin(&full, CPU);
		for (unsigned i = 0; i < 50; i++) {
			uint64_t r = next_random(&seed);
			change.time_ns += r >> r % 44;
			change.number += r % 31 ? 1 : r >> 30;
			change.previous = r % 7 ? change.next : task_of(r % 9, r >> 4);
			change.next = task_of((r >> 8) % 9, r >> 12);
			change.previous_pid = r % 13 ? change.previous.tid / 128 : -1;
			change.previous_state = r % 3 ? 1 : 1U << (r >> 16) % 9;
			change.counts[0] += r << r % 20;
			compact_add_switch(&writer, &compact, &usual, &change);
			/* A new builder has nothing stale to use. */
			switch_builder_start(&builder, &usual);
			switch_add_sample(&full, &builder, &change);
			if (r % 10)
				continue;
			const uint64_t record[] = { r, ~r, 0 };
			compact_add_record(&compact, record, ARRAY_SIZE(record));
			perf_data_add(&full, record, sizeof(record));
			perf_data_add(&others, record, sizeof(record));
		}
		perf_data_end(&full, begun);
		perf_data_end(&others, begun);
		if (frame % 17 == 5) {
			compact_forget(&writer);
			continue;
		}
		assert_int_equal(expand(&reader, &compact), 0);
		assert_same(&reader.whole, &full);
		assert_same(&reader.without_switches, &others);
	}
	compact_reader_free(&reader);
	buffer_free(&compact);
	buffer_free(&full);
	buffer_free(&others);
}

static void damaged_frames_are_refused(void **state)
{
	(void)state;
	static const struct {
		const char *bytes;
		size_t length;
	} damaged[] = {
		{ "\x3d\0\0\1\1", 5 },			  /* a switch before any group */
		{ "\x3d\0\x08\1\1\0\x21\0\1", 9 },	  /* 33 counters */
		{ "\x3d\0\x08\1\1\0\0\0\1\x0c", 10 },	  /* an unknown message */
		{ "\x3d\0\x08\1\1\0\0\0\1\x03\1\1", 12 }, /* a switch without its fields */
		{ "\x3d\0\x0b\2\1", 5 },		  /* half a record */
	};

	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
		struct compact_reader reader = { 0 };
		struct buffer frame = { 0 };
		buffer_add(&frame, damaged[i].bytes, damaged[i].length);
		assert_int_equal(expand(&reader, &frame), -EBADMSG);
		compact_reader_free(&reader);
		buffer_free(&frame);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_is_laid_out_as_perfs),
		cmocka_unit_test(words_of_every_length_are_packed_as_any_other),
		cmocka_unit_test(any_switches_expand_to_the_full_frames),
		cmocka_unit_test(damaged_frames_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
