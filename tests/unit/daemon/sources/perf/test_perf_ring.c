#include "daemon/sources/perf/ring.h"
#include "tests/unit/unit.h"

#define RING_WORDS 16

/* A ring in ordinary memory, with the test in the kernel's place. */
struct fake {
	struct perf_event_mmap_page control;
	uint64_t words[RING_WORDS];
	uint64_t joined[RING_WORDS];
	struct perf_ring ring;
};

static void set_up(struct fake *f, uint64_t position)
{
	*f = (struct fake){ .control.data_head = position };
	f->ring = (struct perf_ring){ .control = &f->control,
				      .words = f->words,
				      .word_count = RING_WORDS,
				      .tail = position,
				      .joined = f->joined };
}

static void write_record(struct fake *f, size_t count, uint64_t seed)
{
	const struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, (uint16_t)(count * 8) };

	for (size_t i = 0; i < count; i++, f->control.data_head += 8) {
		uint64_t *word = &f->words[f->control.data_head / 8 % RING_WORDS];
		*word = seed + i;
		if (i == 0)
			memcpy(word, &header, sizeof(header));
	}
}

static void expect_record(struct fake *f, size_t count, uint64_t seed)
{
	size_t got = 0;
	const uint64_t *words = perf_ring_next(&f->ring, &got);

	assert_non_null(words);
	assert_int_equal(got, count);
	for (size_t i = 1; i < count; i++)
		assert_int_equal(words[i], seed + i);
}

static void records_come_whole_wherever_the_ring_ends(void **state)
{
	(void)state;
	struct fake f;
	size_t count;

	for (uint64_t start = 0; start < RING_WORDS; start++) {
		set_up(&f, start * 8);
		write_record(&f, 5, 100);
		write_record(&f, 7, 200);
		perf_ring_begin(&f.ring);
		write_record(&f, 3, 300);
		expect_record(&f, 5, 100);
		expect_record(&f, 7, 200);
		assert_null(perf_ring_next(&f.ring, &count));
		assert_int_equal(f.control.data_tail, 0);
		perf_ring_release(&f.ring);
		assert_int_equal(f.control.data_tail, (start + 12) * 8);

		perf_ring_begin(&f.ring);
		expect_record(&f, 3, 300);
	}
}

static void the_head_of_a_32_bit_kernel_may_wrap(void **state)
{
	(void)state;
	struct fake f;

	set_up(&f, UINT32_MAX - 15);
	write_record(&f, 5, 100);
	f.control.data_head &= UINT32_MAX;
	perf_ring_begin(&f.ring);
	expect_record(&f, 5, 100);
	assert_int_equal(f.ring.left_words, 0);
}

static void a_malformed_header_ends_the_pass_and_not_the_ring(void **state)
{
	(void)state;
	struct fake f;
	size_t count;

	set_up(&f, 0);
	write_record(&f, 5, 100);
	f.words[0] = 0;
	perf_ring_begin(&f.ring);
	assert_null(perf_ring_next(&f.ring, &count));

	write_record(&f, 4, 200);
	perf_ring_begin(&f.ring);
	expect_record(&f, 4, 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_whole_wherever_the_ring_ends),
		cmocka_unit_test(the_head_of_a_32_bit_kernel_may_wrap),
		cmocka_unit_test(a_malformed_header_ends_the_pass_and_not_the_ring),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
