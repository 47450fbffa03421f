#include "events/decode/perf_record.h"
#include "support/array.h"
#include "tests/unit/unit.h"

#define TRAILER \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER)
#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct made {
	uint64_t words[64];
	size_t count;
};

static const struct perf_layout with_trailer = { .sample_type = TRAILER, .sample_id_all = true };

static void add(struct made *m, uint64_t word)
{
	m->words[m->count++] = word;
}

static void add_bytes(struct made *m, const void *bytes, size_t length)
{
	memcpy(m->words + m->count, bytes, length);
	m->count += (length + 7) / 8;
}

static void add_pair(struct made *m, int32_t first, int32_t second)
{
	add_bytes(m, (int32_t[]){ first, second }, 8);
}

static void add_trailer(struct made *m)
{
	add_pair(m, 1, 2);
	add(m, 5000);
	add(m, 99);
	add(m, 7);
}

static void seal(struct made *m, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { type, misc, (uint16_t)(m->count * 8) };
	memcpy(m->words, &header, sizeof(header));
}

static struct perf_record decode(struct made *m, const struct perf_layout *layout, uint32_t type,
				 uint16_t misc)
{
	struct perf_record record;

	seal(m, type, misc);
	assert_true(perf_record_decode(&record, layout, m->words, m->count));
	return record;
}

static const struct perf_layout everything = {
	.config = 319,
	.sample_type = TRAILER | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
		       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ |
		       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW,
	.read_format = TIMES | PERF_FORMAT_ID | PERF_FORMAT_GROUP,
};

static struct made full_sample(void)
{
	static const uint64_t group[] = { 2, 100, 90, 11, 7, 22, 8 };
	static const uint64_t stack[] = { 2, PERF_CONTEXT_USER, 0x401000 };
	static const uint32_t raw[] = { 12, 319, 4321, 77 };
	struct made m = { .count = 1 };

	add(&m, 7);
	add(&m, 0x401000);
	add_pair(&m, 40, 41);
	add(&m, 5000);
	add(&m, 0xadd);
	add(&m, 7);
	add(&m, 99);
	add_pair(&m, 3, 0);
	add(&m, 1234);
	add_bytes(&m, group, sizeof(group));
	add_bytes(&m, stack, sizeof(stack));
	add_bytes(&m, raw, sizeof(raw));
	return m;
}

static void a_sample_gives_each_of_its_parts(void **state)
{
	(void)state;
	struct made m = full_sample();
	struct perf_record r = decode(&m, &everything, PERF_RECORD_SAMPLE, 0);
	uint64_t id;

	assert_true(perf_record_identifier(m.words, m.count, &id));
	assert_int_equal(id, 7);
	assert_int_equal(r.cpu, 3);
	assert_int_equal(r.sample.ip, 0x401000);
	assert_int_equal(r.sample.period, 1234);
	assert_int_equal(r.sample.values.count, 2);
	assert_int_equal(r.sample.values.running_ns, 90);
	assert_int_equal(perf_values_at(&r.sample.values, 1).value, 22);
	assert_int_equal(perf_values_at(&r.sample.values, 1).id, 8);

	struct record hit = perf_record_hit(&r, &everything);
	assert_int_equal(hit.time_ns, 5000);
	assert_int_equal(hit.event_id, 319);
	assert_int_equal(hit.pid, 40);
	assert_int_equal(hit.tid, 41);
	assert_int_equal(hit.depth, 2);
	assert_int_equal(hit.stack[1], 0x401000);
	assert_int_equal(hit.length, 12);
	assert_memory_equal(hit.data + 8, &(uint32_t){ 77 }, 4);
}

static void a_sample_cut_anywhere_is_refused(void **state)
{
	(void)state;
	struct perf_record record;

	for (struct made m = full_sample(); --m.count;) {
		seal(&m, PERF_RECORD_SAMPLE, 0);
		assert_false(perf_record_decode(&record, &everything, m.words, m.count));
	}
}

static void huge_inner_lengths_are_refused(void **state)
{
	(void)state;
	const uint64_t types[] = { PERF_SAMPLE_READ, PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_RAW };
	const uint64_t lengths[] = { UINT64_MAX, UINT64_C(0x8000000080000001) };
	struct perf_record record;

	for (size_t i = 0; i < ARRAY_SIZE(types) * ARRAY_SIZE(lengths); i++) {
		struct perf_layout layout = { .sample_type = types[i / 2],
					      .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID };
		struct made m = { .words[1] = lengths[i % 2], .count = 6 };
		seal(&m, PERF_RECORD_SAMPLE, 0);
		assert_false(perf_record_decode(&record, &layout, m.words, m.count));
	}
}

static void a_header_must_fit_what_is_there(void **state)
{
	(void)state;
	struct made m = { .count = 3 };

	assert_int_equal(perf_record_words(m.words, 3), 0);
	seal(&m, PERF_RECORD_LOST, 0);
	assert_int_equal(perf_record_words(m.words, 9), 3);
	assert_int_equal(perf_record_words(m.words, 2), 0);
	assert_int_equal(perf_record_words(NULL, 0), 0);
	memcpy(m.words, &(struct perf_event_header){ .size = 20 }, 8);
	assert_int_equal(perf_record_words(m.words, 3), 0);
}

static void without_tid_the_thread_comes_from_the_raw_data(void **state)
{
	(void)state;
	const struct perf_layout layout = { .sample_type = PERF_SAMPLE_RAW };
	struct made m = { .count = 1 };

	add_bytes(&m, (uint32_t[]){ 12, 319, 4321, 0 }, 16);
	struct perf_record r = decode(&m, &layout, PERF_RECORD_SAMPLE, 0);
	assert_int_equal(perf_record_hit(&r, &layout).tid, 4321);
}

static void a_lone_count_has_its_value_first(void **state)
{
	(void)state;
	const uint64_t words[] = { 500, 100, 90, 7, 3 };
	const uint64_t format = TIMES | PERF_FORMAT_ID | PERF_READ_LOST;
	struct perf_values values;

	assert_int_equal(perf_values_decode(&values, format, words, 4), 0);
	assert_int_equal(perf_values_decode(&values, format, words, 5), 5);
	assert_int_equal(values.enabled_ns, 100);
	assert_int_equal(perf_values_at(&values, 0).value, 500);
	assert_int_equal(perf_values_at(&values, 0).id, 7);
	assert_int_equal(perf_values_at(&values, 0).lost, 3);
}

static void comm_names_its_own_task_and_not_the_writer(void **state)
{
	(void)state;
	struct made m = { .count = 1 };
	uint64_t id;

	add_pair(&m, 40, 41);
	add_bytes(&m, "worker one", 11);
	add_trailer(&m);
	struct perf_record r =
		decode(&m, &with_trailer, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
	assert_string_equal(r.comm.name, "worker one");
	assert_true(r.comm.is_exec);
	assert_int_equal(r.tid, 41);
	assert_int_equal(r.time_ns, 5000);
	assert_true(perf_record_identifier(m.words, m.count, &id));
	assert_int_equal(id, 7);
	assert_int_equal(r.id, 7);

	/* The trailer has zero bytes, but a name must end before it. */
	memset(m.words + 2, 'x', 16);
	assert_false(perf_record_decode(&r, &with_trailer, m.words, m.count));
}

static void fork_names_child_and_parent(void **state)
{
	(void)state;
	struct made m = { .count = 1 };

	add_pair(&m, 50, 40);
	add_pair(&m, 51, 41);
	add(&m, 4000);
	add_trailer(&m);
	struct perf_record r = decode(&m, &with_trailer, PERF_RECORD_FORK, 0);
	assert_int_equal(r.pid, 50);
	assert_int_equal(r.tid, 51);
	assert_int_equal(r.task.parent_pid, 40);
	assert_int_equal(r.task.parent_tid, 41);
	assert_int_equal(r.time_ns, 4000);
}

static struct made mapping(bool second_kind)
{
	const uint8_t file[32] = { 4, 0, 0, 0, 0xde, 0xad, 0xbe, 0xef };
	struct made m = { .count = 1 };

	add_pair(&m, 40, 41);
	add_bytes(&m, (uint64_t[]){ 0x400000, 0x2000, 0x1000 }, 24);
	add_bytes(&m, file, second_kind ? sizeof(file) : 0);
	add_bytes(&m, "/bin/sh", 8);
	add_trailer(&m);
	return m;
}

static void mappings_have_a_build_id_only_when_flagged(void **state)
{
	(void)state;
	struct made m = mapping(false);
	struct perf_record r = decode(&m, &with_trailer, PERF_RECORD_MMAP, 0);
	assert_string_equal(r.mapping.path, "/bin/sh");
	assert_int_equal(r.mapping.start, 0x400000);
	assert_int_equal(r.mapping.length, 0x2000);
	assert_int_equal(r.mapping.offset, 0x1000);

	m = mapping(true);
	assert_null(decode(&m, &with_trailer, PERF_RECORD_MMAP2, 0).mapping.build_id);
	r = decode(&m, &with_trailer, PERF_RECORD_MMAP2, PERF_MISC_BUILD_ID);
	assert_string_equal(r.mapping.path, "/bin/sh");
	assert_int_equal(r.mapping.build_id_length, 4);
	assert_memory_equal(r.mapping.build_id, "\xde\xad\xbe\xef", 4);
}

static void switches_say_which_way_and_to_whom(void **state)
{
	(void)state;
	struct made m = { .count = 1 };

	add_pair(&m, 60, 61);
	add_trailer(&m);
	struct perf_record r =
		decode(&m, &with_trailer, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT);
	assert_true(r.context_switch.is_out);
	assert_false(r.context_switch.preempted);
	assert_int_equal(r.context_switch.other_tid, 61);
	assert_int_equal(r.tid, 2);
}

static void loss_and_throttling_need_no_layout(void **state)
{
	(void)state;
	const struct perf_layout bare = { 0 };
	struct made m = { .words = { 0, 7, 12345, 99 }, .count = 4 };

	assert_int_equal(decode(&m, &bare, PERF_RECORD_LOST, 0).lost, 12345);
	assert_int_equal(decode(&m, &bare, PERF_RECORD_THROTTLE, 0).id, 12345);
}

static void an_attr_of_any_version_gives_a_layout(void **state)
{
	(void)state;
	const struct perf_event_attr attr = { .type = 2,
					      .config = 319,
					      .sample_type = 0x10716,
					      .read_format = 15,
					      .sample_id_all = 1 };
	struct perf_layout layout;

	assert_false(perf_layout_from_attr(&layout, &attr, PERF_ATTR_SIZE_VER0 - 1));
	assert_true(perf_layout_from_attr(&layout, &attr, PERF_ATTR_SIZE_VER0));
	assert_int_equal(layout.config, 319);
	assert_int_equal(layout.sample_type, 0x10716);
	assert_int_equal(layout.read_format, 15);
	assert_true(layout.sample_id_all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_gives_each_of_its_parts),
		cmocka_unit_test(a_sample_cut_anywhere_is_refused),
		cmocka_unit_test(huge_inner_lengths_are_refused),
		cmocka_unit_test(a_header_must_fit_what_is_there),
		cmocka_unit_test(without_tid_the_thread_comes_from_the_raw_data),
		cmocka_unit_test(a_lone_count_has_its_value_first),
		cmocka_unit_test(comm_names_its_own_task_and_not_the_writer),
		cmocka_unit_test(fork_names_child_and_parent),
		cmocka_unit_test(mappings_have_a_build_id_only_when_flagged),
		cmocka_unit_test(switches_say_which_way_and_to_whom),
		cmocka_unit_test(loss_and_throttling_need_no_layout),
		cmocka_unit_test(an_attr_of_any_version_gives_a_layout),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
