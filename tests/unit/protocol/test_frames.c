#include <linux/perf_event.h>

#include "protocol/attrs.h"
#include "protocol/perf_data.h"
#include "protocol/summary.h"
#include "protocol/values.h"
#include "support/array.h"
#include "tests/unit/protocol/bytes.h"

static void assert_text(struct frame_text text, const char *expected)
{
	assert_int_equal(text.length, strlen(expected));
	assert_memory_equal(text.bytes, expected, text.length);
}

static void the_protocol_decides_how_many_clocks_a_summary_has(void **state)
{
	(void)state;
	const struct summary_clocks clocks = { 1, 2, 3, 4 };
	const struct summary_attribute attribute = { "x", "" };
	struct buffer b = { 0 };
	summary_write(&b, 23, &clocks, &attribute, 1);
	assert_bytes(&b, "\1\1\x0b"
			 "1\n2\r\n3\r4\n\r5\1\2\3\1x\0\0");
	buffer_clear(&b);
	summary_write(&b, 950, &clocks, &attribute, 1);

	struct cursor c = open_frame(&b, FRAME_SUMMARY);
	struct summary_message m;
	struct frame_text name, value;
	assert_int_equal(summary_read(&c, 950, &m), 1);
	assert_memory_equal(&m.clocks, &clocks, sizeof(clocks));
	assert_true(summary_next_attribute(&m.attributes, &name, &value));
	assert_text(name, "x");
	assert_false(summary_next_attribute(&m.attributes, &name, &value));
	assert_int_equal(summary_read(&c, 950, &m), 0);

	b.data[4] = '\r';
	c = open_frame(&b, FRAME_SUMMARY);
	assert_int_equal(summary_read(&c, 950, &m), -EBADMSG);
	buffer_free(&b);
}

static void a_block_repeats_only_what_a_reader_needs(void **state)
{
	(void)state;
	struct block_writer w = { 0 };
	block_write(&w, &(struct value){ 5, 0, 0, 4, 10 });
	block_write(&w, &(struct value){ 5, 1, 9, 4, 11 });
	block_write(&w, &(struct value){ 5, 1, 9, 6, 12 });
	block_write(&w, &(struct value){ 6, 1, 9, 4, 13 });
	block_write(&w, &(struct value){ 7, 0, 0, 4, 14 });
	block_write(&w, &(struct value){ 8, 0, 0, 4, 15 });
	assert_bytes(&w.frame, "\5\0"
			       "\0\5\4\x0a"
			       "\2\1\1\x09\4\x0b"
			       "\6\x0c"
			       "\0\6\2\1\1\x09\4\x0d"
			       "\0\7\2\0\4\x0e"
			       "\0\x08\4\x0f");

	/* Half an hour in, on a high CPU, for a thread of its own. */
	size_t before = w.frame.length;
	block_write(&w, &(struct value){ 1800000000000, 63, 1000000, 4, 1 });
	assert_int_equal(w.frame.length - before, 15);
	buffer_free(&w.frame);
}

static void any_values_come_back_from_a_block(void **state)
{
	(void)state;
	unsigned short seed[3] = { 2 };
	struct block_writer w = { 0 };
	for (int round = 0; round < 200; round++) {
		struct value values[100];
		buffer_clear(&w.frame);
		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			values[i] = (struct value){ (uint64_t)nrand48(seed) % 2 << 40,
						    (uint32_t)nrand48(seed) % 3,
						    (int32_t)nrand48(seed) % 3,
						    3 + (uint32_t)nrand48(seed) % 200,
						    seeded_number(seed) };
			block_write(&w, &values[i]);
		}

		struct cursor c = open_frame(&w.frame, FRAME_BLOCK_COUNTER);
		struct block_reader r;
		block_open(&r, &c);
		for (const struct value *v = values; v < values + ARRAY_SIZE(values); v++) {
			assert_int_equal(block_read(&r), 1);
			assert_true(r.value.time_ns == v->time_ns && r.value.core == v->core &&
				    r.value.tid == v->tid && r.value.key == v->key &&
				    r.value.value == v->value);
		}
		assert_int_equal(block_read(&r), 0);
	}
	buffer_free(&w.frame);
}

static void damaged_blocks_are_refused(void **state)
{
	(void)state;
	const struct cursor frames[] = {
		LITERAL("\0\4\1"),	     /* no time */
		LITERAL("\0\0\1\4"),	     /* no value */
		LITERAL("\0\0\1\2\x7f\4\1"), /* CPU -1 */
		LITERAL(""),
	};
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		struct block_reader r;
		block_open(&r, &frames[i]);
		assert_int_equal(block_read(&r), -EBADMSG);
	}
}

static void a_counter_frame_is_read(void **state)
{
	(void)state;
	struct cursor c = LITERAL("\x09\1\4\x7f");
	struct value v;
	assert_int_equal(counter_frame_read(&c, &v), 1);
	assert_true(v.time_ns == 9 && v.core == 1 && v.key == 4 && v.value == -1);
	assert_int_equal(counter_frame_read(&c, &v), 0);
}

static struct attrs_message next_attrs(struct cursor *c, enum wire_attrs_message kind)
{
	struct attrs_message m;
	assert_int_equal(attrs_read(c, &m), 1);
	assert_int_equal(m.kind, kind);
	return m;
}

static void attrs_with_lists_come_back(void **state)
{
	(void)state;
	struct buffer b = { 0 };
	attrs_begin(&b);
	attrs_write_keys(
		&b, (const struct attrs_key[]){ { UINT64_MAX, 4 }, { 7, KEY_GROUP_LEADER } }, 2);
	attrs_write_counters(&b, 9, &(struct value){ .core = 1, .key = 6, .value = -5 }, 1);
	attrs_write_cpu(&b, 11, 3, false);

	struct cursor c = open_frame(&b, FRAME_PERF_ATTRS);
	attrs_open(&c);
	struct attrs_message m = next_attrs(&c, ATTRS_KEYS);
	struct attrs_key key;
	assert_true(attrs_next_key(&m, &key) && key.perf_id == UINT64_MAX);
	assert_true(attrs_next_key(&m, &key) && key.key == KEY_GROUP_LEADER);
	assert_false(attrs_next_key(&m, &key));

	m = next_attrs(&c, ATTRS_COUNTERS);
	struct value v;
	assert_true(attrs_next_counter(&m, &v) && v.time_ns == 9 && v.core == 1 && v.value == -5);
	assert_false(attrs_next_counter(&m, &v));
	assert_int_equal(next_attrs(&c, ATTRS_CPU_OFFLINE).cpu, 3);
	assert_int_equal(attrs_read(&c, &m), 0);
	buffer_free(&b);
}

static void attrs_with_text_and_bytes_come_back(void **state)
{
	(void)state;
	const struct perf_event_attr attr = { .size = PERF_ATTR_SIZE_VER1, .config = 42 };
	struct buffer b = { 0 };
	attrs_begin(&b);
	attrs_write_attr(&b, &attr, 8);
	attrs_write_text(&b, ATTRS_FORMAT, "name: x");
	attrs_write_comm(&b, 1, 2, "", "init");
	attrs_write_maps(&b, 1, 2, "maps");
	attrs_write_build_id(&b, "ext4", "\1\2", 2);

	struct cursor c = open_frame(&b, FRAME_PERF_ATTRS);
	attrs_open(&c);
	struct attrs_message m = next_attrs(&c, ATTRS_ATTR);
	assert_true(m.key == 8 && m.length == attr.size && !memcmp(m.bytes, &attr, m.length));
	assert_string_equal(next_attrs(&c, ATTRS_FORMAT).text, "name: x");
	assert_string_equal(next_attrs(&c, ATTRS_COMM).text, "init");
	assert_int_equal(next_attrs(&c, ATTRS_MAPS).tid, 2);

	struct cursor cut = cursor_over(c.next, cursor_left(&c) - 1);
	assert_int_equal(attrs_read(&cut, &m), -EBADMSG);
	m = next_attrs(&c, ATTRS_MODULE_BUILD_ID);
	assert_text(m.module, "ext4");
	assert_int_equal(m.length, 2);
	buffer_free(&b);
}

static void perf_words_come_back_across_the_rings_end(void **state)
{
	(void)state;
	static int64_t ring[8192];
	unsigned short seed[3] = { 3 };
	for (size_t i = 0; i < ARRAY_SIZE(ring); i++)
		ring[i] = seeded_number(seed);

	struct buffer b = { 0 }, records = { 0 };
	size_t begun = perf_data_begin(&b, 5);
	perf_data_add(&b, ring + 10, sizeof(ring) - 80);
	perf_data_add(&b, ring, 80);
	perf_data_end(&b, begun);

	uint32_t cpu;
	struct cursor c = open_frame(&b, FRAME_PERF_DATA);
	assert_int_equal(perf_data_read(&c, &cpu, &records), 0);
	assert_true(cpu == 5 && records.length == sizeof(ring));
	assert_memory_equal(records.data, ring + 10, sizeof(ring) - 80);
	assert_memory_equal(records.data + sizeof(ring) - 80, ring, 80);

	b.length--;
	c = open_frame(&b, FRAME_PERF_DATA);
	assert_int_equal(perf_data_read(&c, &cpu, &records), -EBADMSG);
	buffer_free(&b);
	buffer_free(&records);
}

static void names_links_and_streams_come_back(void **state)
{
	(void)state;
	struct buffer b = { 0 };
	name_begin(&b, 0);
	name_write_thread(&b, 9, 7, "sh");
	struct cursor c = open_frame(&b, FRAME_NAME);
	struct name_message name;
	name_open(&c);
	assert_int_equal(name_read(&c, &name), 1);
	assert_true(name.kind == NAME_THREAD && name.id == 7 && name.time_ns == 9);
	assert_text(name.name, "sh");

	buffer_clear(&b);
	activity_begin(&b);
	buffer_add_text(&b, "\3\1\1");
	activity_write_link(&b, &(struct activity_link){ 9, 3, 6, 7 });
	c = open_frame(&b, FRAME_ACTIVITY);
	struct activity_link link;
	assert_int_equal(activity_read_link(&c, &link), 1);
	assert_true(link.pid == 6 && link.tid == 7);

	buffer_clear(&b);
	external_write_close(&b, 4);
	assert_bytes(&b, "\x0a\x7f\4");
	c = open_frame(&b, FRAME_EXTERNAL);
	struct external piece;
	assert_true(external_read(&c, &piece) == 0 && piece.closed && piece.stream == 4);
	buffer_free(&b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_protocol_decides_how_many_clocks_a_summary_has),
		cmocka_unit_test(a_block_repeats_only_what_a_reader_needs),
		cmocka_unit_test(any_values_come_back_from_a_block),
		cmocka_unit_test(damaged_blocks_are_refused),
		cmocka_unit_test(a_counter_frame_is_read),
		cmocka_unit_test(attrs_with_lists_come_back),
		cmocka_unit_test(attrs_with_text_and_bytes_come_back),
		cmocka_unit_test(perf_words_come_back_across_the_rings_end),
		cmocka_unit_test(names_links_and_streams_come_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
