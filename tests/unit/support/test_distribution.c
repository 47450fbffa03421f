#include <math.h>
#include <stdlib.h>

#include "support/distribution.h"
#include "tests/unit/unit.h"

static int64_t percentile(const struct distribution *d, unsigned thousandths)
{
	return (int64_t)distribution_percentile(d, thousandths).low;
}

static void buckets_cover_every_value_once(void **state)
{
	(void)state;
	for (int32_t key = -DISTRIBUTION_MAX_KEY; key < DISTRIBUTION_MAX_KEY; key++) {
		struct wide next = distribution_key_greatest(key);
		wide_add(&next, wide_from_u64(1));
		struct wide least = distribution_key_least(key + 1);
		assert_memory_equal(&next, &least, sizeof(next));
		if (key < distribution_key((uint64_t)INT64_MIN, true))
			continue;
		assert_int_equal(distribution_key(next.low, key < 0), key + 1);
		assert_int_equal(distribution_key(next.low - 1, key < 0), key);
	}
	assert_int_equal(distribution_key(UINT64_MAX, false), DISTRIBUTION_MAX_KEY);
}

static void small_and_round_numbers_are_exact(void **state)
{
	(void)state;
	struct distribution d = { .is_signed = true };
	assert_int_equal(percentile(&d, 500), 0);
	for (int64_t value = 100; value > -100; value--)
		distribution_add(&d, (uint64_t)value);
	assert_int_equal(percentile(&d, 0), -99);
	assert_int_equal(percentile(&d, 100), -80);
	assert_int_equal(percentile(&d, 500), 0);
	assert_int_equal(percentile(&d, 501), 1);
	assert_int_equal(percentile(&d, 990), 98);

	distribution_clear(&d);
	for (uint64_t pages = 1; pages <= 100; pages++)
		distribution_add(&d, pages * 4096);
	assert_int_equal(percentile(&d, 990), 99 * 4096);
	distribution_free(&d);
}

static int compare(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static void merged_percentiles_are_near_the_sorted_values(void **state)
{
	(void)state;
	unsigned short seed[3] = { 16 };
	int64_t values[3000];
	struct distribution all = { 0 }, part = { .is_signed = true };
	for (size_t i = 0; i < 3000; i++) {
		uint64_t bits = (uint64_t)jrand48(seed) << 32 | (uint32_t)jrand48(seed);
		values[i] = i ? (int64_t)bits >> nrand48(seed) % 64 : INT64_MIN;
		distribution_add(&part, (uint64_t)values[i]);
		if (i % 100 < 99)
			continue;
		void *flat = malloc(distribution_flat_bytes(&part));
		distribution_flatten(&part, flat);
		distribution_clear(&part);
		struct distribution view = distribution_view(flat);
		assert_true(distribution_merge(&all, &view));
		free(flat);
	}
	qsort(values, 3000, sizeof(*values), compare);
	assert_int_equal(percentile(&all, 0), INT64_MIN);
	assert_int_equal(percentile(&all, 1000), values[2999]);
	for (unsigned i = 1; i < 1000; i++) {
		double truth = (double)values[3 * i - 1];
		assert_true(fabs((double)percentile(&all, i) - truth) <=
			    fabs(truth) * distribution_error(&all));
	}
	distribution_free(&all);
	distribution_free(&part);
}

static void a_batch_gives_the_same_buckets(void **state)
{
	(void)state;
	unsigned short seed[3] = { 17 };
	for (int is_signed = 0; is_signed < 2; is_signed++) {
		struct distribution one_by_one = { .is_signed = is_signed };
		struct distribution_batch batch = { .distribution.is_signed = is_signed };
		const struct distribution *d = &batch.distribution;
		for (int i = 0; i < 5000; i++) {
			int64_t bits = (int64_t)((uint64_t)jrand48(seed) << 32);
			uint64_t value =
				(uint64_t)(i == 300 ? INT64_MIN : bits >> nrand48(seed) % 64);
			assert_true(distribution_add(&one_by_one, value));
			assert_true(distribution_batch_add(&batch, value));
		}
		assert_true(distribution_batch_settle(&batch));
		assert_memory_equal(d, &one_by_one, 4 * sizeof(uint64_t));
		assert_int_equal(d->bucket_count, one_by_one.bucket_count);
		for (size_t i = 0; i < d->bucket_count; i++) {
			assert_int_equal(d->buckets[i].key, one_by_one.buckets[i].key);
			assert_int_equal(d->buckets[i].count, one_by_one.buckets[i].count);
		}
		distribution_free(&one_by_one);
		distribution_free(&batch.distribution);
	}
}

static void octaves_keep_the_signs_apart(void **state)
{
	(void)state;
	const int64_t values[] = { -1000, -512, -3, -2, -1, 0, 1, 511, 512 };
	const int64_t octaves[][3] = { { -1023, -512, 2 }, { -3, -2, 2 },   { -1, -1, 1 },
				       { 0, 1, 2 },	   { 256, 511, 1 }, { 512, 1023, 1 } };
	struct distribution d = { .is_signed = true };
	for (size_t i = 0; i < 9; i++)
		distribution_add(&d, (uint64_t)values[i]);

	size_t place = 0;
	struct distribution_octave o;
	for (size_t i = 0; i < 6; i++) {
		assert_true(distribution_next_octave(&d, &place, &o));
		assert_int_equal(o.least.low, octaves[i][0]);
		assert_int_equal(o.greatest.low, octaves[i][1]);
		assert_int_equal(o.count, octaves[i][2]);
	}
	assert_false(distribution_next_octave(&d, &place, &o));
	distribution_free(&d);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_cover_every_value_once),
		cmocka_unit_test(small_and_round_numbers_are_exact),
		cmocka_unit_test(merged_percentiles_are_near_the_sorted_values),
		cmocka_unit_test(a_batch_gives_the_same_buckets),
		cmocka_unit_test(octaves_keep_the_signs_apart),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
