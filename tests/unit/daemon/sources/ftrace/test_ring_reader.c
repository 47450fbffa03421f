#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/sources/ftrace/rings.h"
#include "support/clock.h"
#include "support/text.h"

#define PAGE_BYTES 4096

/* Two CPUs, of which the first has a reader. Its ring is a pipe. */
struct made_rings {
	struct formats *formats;
	struct machine machine;
	struct source_env env;
	struct ftrace_ring cpus[2];
	struct ftrace_rings rings;
	int writer_fd;
};

static void set_entries(struct made_rings *m, unsigned cpu, uint64_t entries)
{
	char text[96] = "";
	text_format(text, sizeof(text), "entries: %llu\noverrun: 5\n", (unsigned long long)entries);
	assert_int_equal(pwrite(m->cpus[cpu].stats_fd, text, sizeof(text), 0), sizeof(text));
}

static int set_up(void **state)
{
	static const struct sink_ops ignore;
	struct made_rings *m = calloc(1, sizeof(*m));
	int ends[2];
	*state = m;
	if (!m || pipe2(ends, O_NONBLOCK) < 0 || formats_open(&m->formats, NULL, NULL) < 0)
		return -1;

	m->machine.cpu_count = 2;
	m->env = (struct source_env){ .machine = &m->machine, .ring_bytes = 1 << 20 };
	m->rings =
		(struct ftrace_rings){ .env = &m->env, .cpus = m->cpus, .read_bytes = PAGE_BYTES };
	m->writer_fd = ends[1];
	for (unsigned cpu = 0; cpu < 2; cpu++) {
		m->cpus[cpu].fd = cpu ? -1 : ends[0];
		m->cpus[cpu].stats_fd = memfd_create("stats", 0);
		set_entries(m, cpu, 0);
	}
	const struct engine_config config = { .cpu_count = 2,
					      .formats = m->formats,
					      .sink.ops = &ignore };
	return engine_open(&m->env.engine, &config, NULL);
}

static int tear_down(void **state)
{
	struct made_rings *m = *state;
	engine_close(m->env.engine);
	formats_close(m->formats);
	close(m->writer_fd);
	close(m->cpus[0].fd);
	close(m->cpus[0].stats_fd);
	close(m->cpus[1].stats_fd);
	free(m);
	return 0;
}

static void add_page(struct made_rings *m)
{
	static const char page[PAGE_BYTES];
	assert_int_equal(write(m->writer_fd, page, sizeof(page)), sizeof(page));
}

static size_t take(struct made_rings *m)
{
	uint8_t bytes[FTRACE_READ_BYTES];
	return ftrace_rings_read(&m->rings, 0, bytes);
}

/* Ten rounds that find nothing, over two seconds. */
static void stay_empty(struct made_rings *m)
{
	for (int round = 0; round < 10; round++) {
		assert_int_equal(take(m), 0);
		m->cpus[0].suspected_ns -= 200 * NS_PER_MS;
	}
}

static void a_running_ring_is_read_only_for_what_it_promises(void **state)
{
	struct made_rings *m = *state;
	add_page(m);
	add_page(m);
	assert_int_equal(take(m), 0);
	set_entries(m, 0, 10);
	assert_int_equal(take(m), PAGE_BYTES);
	set_entries(m, 0, 0);
	assert_int_equal(take(m), 0);

	m->rings.stopped = true;
	assert_int_equal(take(m), PAGE_BYTES);
	assert_int_equal(take(m), 0);
	assert_int_equal(ftrace_rings_lost(&m->rings, 0), 5);
}

static void records_that_stay_unread_in_an_empty_ring_are_lost(void **state)
{
	struct made_rings *m = *state;
	set_entries(m, 0, 68);
	stay_empty(m);
	assert_int_equal(ftrace_rings_lost(&m->rings, 0), 5 + 68);

	add_page(m);
	assert_int_equal(take(m), 0);
	set_entries(m, 0, 68 + 3);
	assert_int_equal(take(m), PAGE_BYTES);
	m->rings.stopped = true;
	assert_int_equal(take(m), 0);
	assert_int_equal(ftrace_rings_lost(&m->rings, 0), 5 + 68 + 3);
}

static void records_that_are_being_written_are_not(void **state)
{
	struct made_rings *m = *state;
	for (int stall = 0; stall < 20; stall++) {
		set_entries(m, 0, 1);
		for (int round = 0; round < 4; round++) {
			assert_int_equal(take(m), 0);
			m->cpus[0].suspected_ns -= NS_PER_S;
		}
		set_entries(m, 0, 0);
		assert_int_equal(take(m), 0);
	}
	assert_int_equal(ftrace_rings_lost(&m->rings, 0), 5);
}

static void an_impossible_figure_stops_no_reading_and_is_no_loss(void **state)
{
	struct made_rings *m = *state;
	set_entries(m, 0, UINT32_MAX);
	add_page(m);
	assert_int_equal(take(m), PAGE_BYTES);
	stay_empty(m);
	assert_int_equal(ftrace_rings_lost(&m->rings, 0), 5);
}

static void a_merged_reader_finds_the_cpu_that_skipped(void **state)
{
	struct made_rings *m = *state;
	m->rings.is_merged = m->rings.stopped = true;
	set_entries(m, 1, 7);
	assert_int_equal(take(m), 0);
	assert_int_equal(ftrace_rings_lost(&m->rings, 0), 5);
	assert_int_equal(ftrace_rings_lost(&m->rings, 1), 5 + 7);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_running_ring_is_read_only_for_what_it_promises),
		TEST(records_that_stay_unread_in_an_empty_ring_are_lost),
		TEST(records_that_are_being_written_are_not),
		TEST(an_impossible_figure_stops_no_reading_and_is_no_loss),
		TEST(a_merged_reader_finds_the_cpu_that_skipped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
