#include "daemon/output/plain.h"
#include "daemon/output/pressure.h"
#include "events/engine/engine.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS

static void expect(struct plain *p, const struct value *values, size_t count)
{
	struct cursor frame;
	struct block_reader reader;
	assert_int_equal(frame_open(&frame, p->writer.frame.data, p->writer.frame.length),
			 FRAME_BLOCK_COUNTER);
	block_open(&reader, &frame);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(block_read(&reader), 1);
		assert_int_equal(reader.value.time_ns, values[i].time_ns);
		assert_int_equal(reader.value.core, values[i].core);
		assert_int_equal(reader.value.value, values[i].value);
	}
	assert_int_equal(block_read(&reader), 0);
	plain_free(p);
}

static void cpus_fold_onto_core_0_unless_the_counter_is_per_cpu(void **state)
{
	struct counter counter = { .class = COUNTER_INCIDENT };
	struct plain p = { .cpu_count = 2, .bin_ns = MS };
	struct plain_key *folded = plain_add_key(&p, 4, &counter);
	(void)state;
	counter.per_cpu = true;
	struct plain_key *apart = plain_add_key(&p, 6, &counter);

	plain_add(&p, folded, MS, 0, 0, 3);
	plain_add(&p, apart, MS, 1, 0, 50);
	plain_add(&p, folded, MS, 1, 0, 4);
	plain_settle(&p, 2 * MS);
	expect(&p, (struct value[]){ { MS, .value = 7 }, { MS, .core = 1, .value = 50 } }, 2);
}

static void zeros_fence_a_delta_in_and_go_on_while_it_is_quiet(void **state)
{
	struct counter counter = { .class = COUNTER_DELTA, .source = COUNTER_TRACE };
	struct plain p = { .cpu_count = 2, .bin_ns = MS };
	struct plain_key *key = plain_add_key(&p, 4, &counter);
	(void)state;

	plain_add(&p, key, 40 * MS, 0, 0, 3);
	plain_add(&p, key, 41 * MS, 1, 0, 4);
	plain_settle(&p, 100 * MS);
	plain_settle(&p, 200 * MS);
	expect(&p,
	       (struct value[]){ { 39 * MS, .value = 0 },
				 { 40 * MS, .value = 3 },
				 { 41 * MS, .value = 4 },
				 { 200 * MS, .value = 0 } },
	       4);
}

static void bins_widen_as_the_outbox_fills_and_recover_once_it_is_empty(void **state)
{
	(void)state;
	assert_int_equal(pressure_width_ns(49, 0, 0), 0);
	assert_int_equal(pressure_width_ns(50, 0, 0), MS);
	assert_int_equal(pressure_width_ns(50, MS, 0), 4 * MS);
	assert_int_equal(pressure_width_ns(89, MS, 0), 1024 * MS);
	assert_int_equal(pressure_width_ns(90, MS, 0), BINS_HOLD_NS);
	assert_int_equal(pressure_width_ns(30, MS, BINS_HOLD_NS), 4 * MS);
	assert_int_equal(pressure_width_ns(19, MS, 4 * MS), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpus_fold_onto_core_0_unless_the_counter_is_per_cpu),
		cmocka_unit_test(zeros_fence_a_delta_in_and_go_on_while_it_is_quiet),
		cmocka_unit_test(bins_widen_as_the_outbox_fills_and_recover_once_it_is_empty),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
