#include "daemon/modes/crash/survey.h"

#include <stdlib.h>

#include "tests/unit/unit.h"

#define PAGE_BYTES 4096
#define STAMP "stamp-07"
#define RECORD_WORDS 5
#define LOSS_FLAG (1U << 31)

struct made_ring {
	uint32_t pages[8][PAGE_BYTES / 4];
	size_t count;
	struct survey survey;
};

/* One record for each letter, 10 ns apart: s is our stamp, o another, r any other event. */
static uint32_t *add_page(struct made_ring *ring, uint32_t time_ns, const char *records)
{
	uint32_t *page = ring->pages[ring->count++];
	page[0] = time_ns;
	page[2] = (uint32_t)strlen(records) * RECORD_WORDS * 4;
	for (size_t i = 0; records[i]; i++) {
		uint32_t *record = page + 4 + i * RECORD_WORDS;
		record[0] = (i ? 10U : 0) << PAGE_TYPE_BITS | (RECORD_WORDS - 1);
		if (records[i] != 'r')
			memcpy(record + 3, records[i] == 's' ? STAMP : "stamp-06", 8);
	}
	return page;
}

static const struct survey *run(struct made_ring *ring, size_t cut_bytes)
{
	const struct page_layout layout = { 8, PAGE_BYTES };
	assert_true(survey_pages(&ring->survey, (const uint8_t *)ring->pages,
				 ring->count * PAGE_BYTES - cut_bytes, &layout, STAMP));
	return &ring->survey;
}

static void expect_page(const struct survey *s, size_t index, enum gap_cause gap, uint64_t first_ns,
			uint64_t last_ns)
{
	assert_true(index < s->pages.count);
	assert_int_equal(s->pages.items[index].gap_before, gap);
	assert_int_equal(s->pages.items[index].first_ns, first_ns);
	assert_int_equal(s->pages.items[index].last_ns, last_ns);
}

static void expect_end(const struct survey *s, size_t count, enum gap_cause gap)
{
	assert_int_equal(s->pages.count, count);
	assert_int_equal(s->gap_after, gap);
}

static void both_stamps_show_that_nothing_was_overwritten(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 200, "ssrr");
	add_page(*state, 230, "r");
	const struct survey *s = run(*state, 0);
	assert_true(s->has_stamp);
	expect_page(s, 0, GAP_NONE, 220, 230);
	expect_page(s, 1, GAP_NONE, 230, 230);
	expect_end(s, 2, GAP_NONE);
}

static void a_quiet_cpu_lacks_nothing(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 200, "ss");
	expect_end(run(*state, 0), 0, GAP_NONE);
}

static void a_ring_that_the_kernel_emptied_is_not_quiet(void **state)
{
	expect_end(run(*state, 0), 0, GAP_EMPTIED);
}

static void one_stamp_shows_that_the_ring_went_round(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 900, "rr");
	const struct survey *s = run(*state, 0);
	assert_true(s->has_stamp);
	expect_page(s, 0, GAP_OVERWRITTEN, 900, 910);
	expect_end(s, 1, GAP_NONE);
}

static void the_stamps_of_another_recording_do_not_count(void **state)
{
	add_page(*state, 100, "ooo");
	add_page(*state, 200, "oorr");
	assert_false(run(*state, 0)->has_stamp);
}

static void a_torn_last_page_keeps_the_records_before_the_tear(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 200, "ssr");
	add_page(*state, 300, "rrr")[2] -= 4;
	const struct survey *s = run(*state, 0);
	expect_page(s, 1, GAP_NONE, 300, 310);
	expect_end(s, 2, GAP_DAMAGED);
}

static void a_file_that_was_cut_short_is_damaged(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 200, "ssr");
	add_page(*state, 300, "rrr");
	expect_end(run(*state, 1), 1, GAP_DAMAGED);
}

static void a_stale_page_and_one_that_the_kernel_skipped_are_gaps(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 200, "ssr");
	add_page(*state, 150, "rr");
	add_page(*state, 400, "r");
	add_page(*state, 500, "r")[2] |= LOSS_FLAG;
	const struct survey *s = run(*state, 0);
	expect_page(s, 1, GAP_DAMAGED, 400, 400);
	expect_page(s, 2, GAP_DAMAGED, 500, 500);
	expect_end(s, 3, GAP_NONE);
}

static void a_rescue_that_was_taken_up_again_counts_no_page_twice(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 200, "ssr");
	add_page(*state, 300, "r");
	add_page(*state, 0, "");
	add_page(*state, 200, "ssr");
	add_page(*state, 300, "r");
	add_page(*state, 400, "rr");
	const struct survey *s = run(*state, 0);
	expect_page(s, 2, GAP_INTERRUPTED, 400, 410);
	expect_end(s, 3, GAP_NONE);
}

static void a_first_stamp_that_came_twice_is_not_the_second(void **state)
{
	add_page(*state, 100, "sss");
	add_page(*state, 0, "");
	add_page(*state, 100, "sss");
	add_page(*state, 900, "r");
	expect_page(run(*state, 0), 0, GAP_INTERRUPTED, 900, 900);
}

static int make_ring(void **state)
{
	*state = calloc(1, sizeof(struct made_ring));
	return *state ? 0 : -1;
}

static int free_ring(void **state)
{
	struct made_ring *ring = *state;
	free(ring->survey.pages.items);
	free(ring);
	return 0;
}

#define WITH_RING(test) cmocka_unit_test_setup_teardown(test, make_ring, free_ring)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RING(both_stamps_show_that_nothing_was_overwritten),
		WITH_RING(a_quiet_cpu_lacks_nothing),
		WITH_RING(a_ring_that_the_kernel_emptied_is_not_quiet),
		WITH_RING(one_stamp_shows_that_the_ring_went_round),
		WITH_RING(the_stamps_of_another_recording_do_not_count),
		WITH_RING(a_torn_last_page_keeps_the_records_before_the_tear),
		WITH_RING(a_file_that_was_cut_short_is_damaged),
		WITH_RING(a_stale_page_and_one_that_the_kernel_skipped_are_gaps),
		WITH_RING(a_rescue_that_was_taken_up_again_counts_no_page_twice),
		WITH_RING(a_first_stamp_that_came_twice_is_not_the_second),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
