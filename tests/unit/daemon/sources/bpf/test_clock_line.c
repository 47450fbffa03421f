/* Clocks that are slewed in ways that no test may try on a real machine. */
#include "daemon/sources/bpf/clock_line.h"
#include "support/array.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

#define ROUND_NS (100 * NS_PER_MS)

static const struct clock_pair start = { 900 * NS_PER_S, 870 * NS_PER_S };

static struct clock_pair after(struct clock_pair from, uint64_t span_ns, int64_t ppm)
{
	return (struct clock_pair){ from.monotonic_ns + span_ns,
				    from.raw_ns + span_ns +
					    (uint64_t)((int64_t)span_ns / 1000 * ppm / 1000) };
}

static void assert_placed(const struct clock_line *line, struct clock_pair truth, uint64_t error_ns)
{
	assert_in_range(clock_line_raw_ns(line, truth.monotonic_ns), truth.raw_ns - error_ns,
			truth.raw_ns + error_ns);
}

static void a_steady_slew_costs_nothing(void **state)
{
	(void)state;
	static const int64_t rates_ppm[] = { 0, 500, -500, 83333, -83333 };

	for (size_t i = 0; i < ARRAY_SIZE(rates_ppm); i++) {
		struct clock_line line = { .last = start };
		for (uint64_t round = 1; round < 4; round++) {
			uint64_t end_ns = round * ROUND_NS;
			assert_in_range(
				clock_line_extend(&line, after(start, end_ns, rates_ppm[i])), 0, 2);
			assert_placed(&line, after(start, end_ns - ROUND_NS / 3, rates_ppm[i]),
				      100);
		}
	}
}

static void a_change_of_rate_is_bounded_and_told(void **state)
{
	(void)state;
	struct clock_line line = { .last = start };
	struct clock_pair corner = after(start, ROUND_NS + ROUND_NS / 2, 0);

	clock_line_extend(&line, after(start, ROUND_NS, 0));
	uint64_t error_ns = clock_line_extend(&line, after(corner, ROUND_NS / 2, 4000));
	assert_int_equal(error_ns, 200 * NS_PER_US);
	assert_placed(&line, corner, error_ns);
}

static void jitter_over_a_short_span_raises_no_alarm(void **state)
{
	(void)state;
	struct clock_line line = { .last = start };
	struct clock_pair jittery = after(start, NS_PER_MS, 0);

	jittery.raw_ns += NS_PER_US;
	clock_line_extend(&line, jittery);
	assert_in_range(clock_line_extend(&line, after(start, NS_PER_S, 0)), 0, NS_PER_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_slew_costs_nothing),
		cmocka_unit_test(a_change_of_rate_is_bounded_and_told),
		cmocka_unit_test(jitter_over_a_short_span_raises_no_alarm),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
