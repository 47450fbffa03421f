#include "events/decode/page.h"
#include "support/array.h"
#include "tests/unit/unit.h"

#define ENTRY(type, delta) ((uint32_t)(delta) << PAGE_TYPE_BITS | (type))
#define HEADER(length) 1000, 0, (length), 0

static void expect_record(struct page_walk *walk, uint64_t time_ns, int32_t tid, uint32_t length)
{
	struct record record = { 0 };
	assert_true(page_next(walk, &record));
	assert_int_equal(record.time_ns, time_ns);
	assert_int_equal(record.event_id, 77);
	assert_int_equal(record.tid, tid);
	assert_int_equal(record.length, length);
}

static void expect_end(struct page_walk *walk, bool damaged)
{
	struct record record;
	assert_false(page_next(walk, &record));
	assert_int_equal(walk->damaged, damaged);
}

static void every_kind_of_entry_is_followed(void **state)
{
	/* clang-format off */
	static const uint32_t page[] = {
		HEADER(21 * 4),
		ENTRY(2, 5), 77, 11,
		ENTRY(30, 1), 2,		/* extends the time */
		ENTRY(0, 1), 16, 77, 12, 0,	/* a length of its own */
		ENTRY(29, 4), 8, 0,		/* discarded by a filter */
		ENTRY(2, 0), 77, 13,
		ENTRY(31, 9), 1,		/* sets the time */
		ENTRY(2, 0), 77, 14,
	};
	/* clang-format on */
	struct page_walk walk;
	(void)state;
	page_open(&walk, (const uint8_t *)page, sizeof(page), 8);
	expect_record(&walk, 1005, 11, 8);
	expect_record(&walk, 1007 + (2U << 27), 12, 12);
	expect_record(&walk, 1011 + (2U << 27), 13, 8);
	expect_record(&walk, 9 + (1U << 27), 14, 8);
	expect_end(&walk, false);
	assert_false(walk.follows_loss);
}

static void a_32_bit_kernels_page_and_its_lost_count_are_read(void **state)
{
	static const uint32_t page[] = { 1000, 0, 3U << 30 | 12, ENTRY(2, 1), 77, 5, 9398 };
	struct page_walk walk;
	(void)state;
	page_open(&walk, (const uint8_t *)page, sizeof(page), 4);
	assert_true(walk.follows_loss);
	assert_int_equal(walk.lost_count, 9398);
	expect_record(&walk, 1001, 5, 8);
	expect_end(&walk, false);
}

static void lengths_that_leave_the_page_are_damage(void **state)
{
	static const uint32_t pages[][7] = {
		{ HEADER(13), ENTRY(2, 0), 77, 1 },   { HEADER(12), ENTRY(3, 0), 77, 1 },
		{ HEADER(12), ENTRY(0, 0), 4000, 1 }, { HEADER(12), ENTRY(29, 1), 0, 1 },
		{ HEADER(8), ENTRY(1, 0), 77, 0 },    { HEADER(4), ENTRY(30, 0), 0, 0 },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		struct page_walk walk;
		page_open(&walk, (const uint8_t *)pages[i], sizeof(pages[i]), 8);
		expect_end(&walk, true);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_entry_is_followed),
		cmocka_unit_test(a_32_bit_kernels_page_and_its_lost_count_are_read),
		cmocka_unit_test(lengths_that_leave_the_page_are_damage),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
