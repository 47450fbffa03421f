#include "daemon/bpf/tally.h"
#include "tests/unit/unit.h"

#define BINS 8

static const struct tally_shape shape = { .sum_count = 1, .bin_count = BINS, .width_ns = 100 };

/* A tally in ordinary memory, with the test in the program's place. */
struct fake {
	struct tally tally;
	struct fake_bin {
		uint64_t first_ns, last_ns, hits, sum;
	} bins[BINS];
	struct tally_reader reader;
	struct sums taken[BINS];
	size_t taken_count;
};

static struct fake_bin *newest(struct fake *f)
{
	return &f->bins[f->tally.head % BINS];
}

static void add_bin(struct fake *f, struct fake_bin bin)
{
	f->tally.head++;
	*newest(f) = bin;
}

static void keep(void *argument, const struct sums *sums)
{
	struct fake *f = argument;
	f->taken[f->taken_count++] = *sums;
}

static size_t take(struct fake *f)
{
	f->taken_count = 0;
	tally_take(&f->tally, &shape, &f->reader, keep, f);
	assert_int_equal(f->tally.tail, f->tally.head);
	return f->taken_count;
}

static void expect(const struct sums *sums, struct fake_bin wanted)
{
	assert_int_equal(sums->first_ns, wanted.first_ns);
	assert_int_equal(sums->last_ns, wanted.last_ns);
	assert_int_equal(sums->hits, wanted.hits);
	assert_int_equal(sums->values[0], wanted.sum);
}

static void bins_come_once_and_in_order_around_the_ring(void **state)
{
	struct fake f = { 0 };
	(void)state;
	assert_int_equal(take(&f), 0);

	for (uint64_t n = 1; n < 5 * (uint64_t)BINS; n += BINS - 1) {
		for (uint64_t i = n; i < n + BINS - 1; i++)
			add_bin(&f, (struct fake_bin){ 100 * i, 100 * i + 9, i, -i });
		assert_int_equal(take(&f), BINS - 1);
		for (uint64_t i = n; i < n + BINS - 1; i++)
			expect(&f.taken[i - n], (struct fake_bin){ 100 * i, 100 * i + 9, i, -i });
		assert_int_equal(take(&f), 0);
	}
}

static void a_bin_that_is_read_while_it_grows_gives_the_rest_later(void **state)
{
	struct fake f = { 0 };
	(void)state;

	add_bin(&f, (struct fake_bin){ 110, 120, 2, 7 });
	assert_int_equal(take(&f), 1);

	/* The third hit is caught between its count and its value. */
	*newest(&f) = (struct fake_bin){ 110, 130, 3, 7 };
	assert_int_equal(take(&f), 1);
	expect(&f.taken[0], (struct fake_bin){ 120, 130, 1, 0 });

	newest(&f)->sum = 12;
	add_bin(&f, (struct fake_bin){ 900, 900, 1, 0 });
	assert_int_equal(take(&f), 2);
	expect(&f.taken[0], (struct fake_bin){ 130, 130, 0, 5 });
	expect(&f.taken[1], (struct fake_bin){ 900, 900, 1, 0 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bins_come_once_and_in_order_around_the_ring),
		cmocka_unit_test(a_bin_that_is_read_while_it_grows_gives_the_rest_later),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
