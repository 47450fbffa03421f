#include "tests/unit/unit.h"

#include <stdlib.h>

#include "daemon/sources/polled/hwmon.h"
#include "daemon/sources/polled/readings.h"
#include "daemon/sources/polled/tables.h"
#include "daemon/sources/polled/value_file.h"
#include "tests/unit/daemon/tree.h"

#define NET_HEADING "Inter-|   Receive    |  Transmit\n face |bytes    packets|bytes\n"
#define NET(name, in, out) name ":" #in " 1 0 0 0 0 0 0 " #out " 1 0 0 0 0 0 0\n"
#define DISK(name, in, out) "   8  0 " name " 1 2 " #in " 4 5 6 " #out " 8 9 10 11\n"
#define HWMON "sys/class/hwmon/"

struct board {
	struct tree tree;
	struct readings *readings;
};

static int set_up(void **state)
{
	struct board *b = calloc(1, sizeof(*b));
	*state = b;
	return !b || tree_make(&b->tree) < 0 ? -1 : readings_open(&b->readings, b->tree.root, NULL);
}

static int tear_down(void **state)
{
	struct board *b = *state;
	int rc = tree_remove(&b->tree);
	readings_close(b->readings);
	free(b);
	return rc;
}

static void add(struct board *b, const char *id)
{
	assert_int_equal(readings_add(b->readings, &(struct counter){ .id = id }, NULL), 0);
}

static void refresh(struct board *b, const char *name, const char *text)
{
	tree_put(&b->tree, name, text);
	readings_refresh(b->readings);
}

static int64_t value(struct board *b, size_t index)
{
	int64_t result = -1;
	assert_int_equal(readings_value(b->readings, index, &result, NULL), 0);
	return result;
}

static void memory_rows_are_matched_whole(void **state)
{
	struct board *b = *state;
	tree_put(&b->tree, "proc/meminfo",
		 "MemTotal: 8388608 kB\nMemFree:  1024 kB\nSwapCached: 5 kB\nCached: 7 kB\n");
	add(b, "Linux_meminfo_memused2");
	add(b, "Linux_meminfo_cached");
	add(b, "Linux_meminfo_slab");
	readings_refresh(b->readings);

	assert_int_equal(value(b, 0), (INT64_C(8) << 30) - (1 << 20));
	assert_int_equal(value(b, 1), 7 * 1024);
	assert_int_equal(readings_value(b->readings, 2, &(int64_t){ 0 }, NULL), -ENOENT);
}

static void interfaces_that_come_and_go_make_no_jump(void **state)
{
	struct board *b = *state;
	tree_put(&b->tree, "proc/net/dev", NET_HEADING NET("  lo", 10, 10) NET("eth0", 9000, 500));
	add(b, "Linux_net_rx");
	add(b, "Linux_net_tx");
	readings_refresh(b->readings);
	assert_int_equal(value(b, 0), 0);

	refresh(b, "proc/net/dev", NET_HEADING NET("eth0", 9100, 530) NET("  lo", 11, 11));
	assert_int_equal(value(b, 0), 101);
	assert_int_equal(value(b, 1), 31);

	refresh(b, "proc/net/dev", NET_HEADING NET("  lo", 15, 15) NET("lan0", 9100, 530));
	assert_int_equal(value(b, 0), 4);
	refresh(b, "proc/net/dev", NET_HEADING NET("  lo", 15, 15) NET("lan0", 9107, 530));
	assert_int_equal(value(b, 0), 7);
}

static void each_byte_on_a_disk_is_counted_once(void **state)
{
	static const char *const names[] = { "sda",    "sda1",	  "sdaa",      "loop1",
					     "loop10", "mmcblk0", "mmcblk0p1", "dm-0" };
	struct board *b = *state;
	struct buffer idle = { 0 };
	struct buffer busy = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		buffer_printf(&idle, DISK("%s", 100, 200), names[i]);
		buffer_printf(&busy, DISK("%s", 101, 203), names[i]);
	}
	tree_put(&b->tree, "sys/block/dm-0/slaves/sda1", "");
	tree_put(&b->tree, "proc/diskstats", buffer_text(&idle));
	add(b, "Linux_block_rq_rd");
	add(b, "Linux_block_rq_wr");
	add(b, "diskstats_dm-0_writes");
	readings_refresh(b->readings);

	refresh(b, "proc/diskstats", buffer_text(&busy));
	assert_int_equal(value(b, 0), 5 * 512);
	assert_int_equal(value(b, 1), 5 * 3 * 512);
	assert_int_equal(value(b, 2), 3 * 512);

	refresh(b, "proc/diskstats", DISK("sda", 101, 203));
	assert_int_equal(readings_value(b->readings, 2, &(int64_t){ 0 }, NULL), -ENODEV);
	buffer_free(&idle);
	buffer_free(&busy);
}

static void an_nvme_disk_is_counted_once_with_or_without_multipath(void **state)
{
	struct board *b = *state;
	tree_put(&b->tree, "proc/diskstats",
		 DISK("nvme0c0n1", 0, 0) DISK("nvme0n1", 0, 0) DISK("nvme0n1p1", 0, 0)
			 DISK("nvme0c1n1", 0, 0) DISK("nvme0n11", 0, 0) DISK("nvme1n1", 0, 0));
	add(b, "Linux_block_rq_rd");
	add(b, "diskstats_nvme0n1_reads");
	readings_refresh(b->readings);

	refresh(b, "proc/diskstats",
		DISK("nvme0c0n1", 1, 0) DISK("nvme0n1", 3, 0) DISK("nvme0n1p1", 3, 0)
			DISK("nvme0c1n1", 2, 0) DISK("nvme0n11", 10, 0) DISK("nvme1n1", 100, 0));
	assert_int_equal(value(b, 0), 113 * 512);
	assert_int_equal(value(b, 1), 3 * 512);
}

static void totals_may_wrap_or_be_reset(void **state)
{
	(void)state;
	assert_int_equal(total_advance(UINT32_MAX - 9, 5), 15);
	assert_int_equal(total_advance(1000000, 5), 5);
	assert_int_equal(total_advance(UINT64_C(1) << 40, 5), 5);
	assert_int_equal(total_advance(UINT32_MAX, UINT64_C(1) << 32), 1);
}

static void sensors_are_named_after_chip_and_feature(void **state)
{
	static const char *const files[][2] = {
		{ HWMON "hwmon2/name", "ina226\n" },
		{ HWMON "hwmon2/in0_input", "1200\n" },
		{ HWMON "hwmon2/in0_label", "VDD <core>\n" },
		{ HWMON "hwmon2/in0_max", "1300\n" },
		{ HWMON "hwmon2/intrusion0_alarm", "0\n" },
		{ HWMON "hwmon2/power1_average", "7\n" },
		{ HWMON "hwmon2/power1_input", "8\n" },
		{ HWMON "hwmon10/name", "ina226\n" },
		{ HWMON "hwmon10/power1_average", "9\n" },
		{ HWMON "hwmon11/device/name", "old, chip\n" },
		{ HWMON "hwmon11/device/temp1_input", "-5000\n" },
	};
	static const struct {
		const char *id;
		int64_t value;
	} expected[] = {
		{ "hwmon_ina226_0_in0", 1200 },
		{ "hwmon_ina226_0_power1", 8 },
		{ "hwmon_ina226_1_power1", 9 },
		{ "hwmon_old__chip_0_temp1", -5000 },
	};
	struct board *b = *state;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		tree_put(&b->tree, files[i][0], files[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		add(b, expected[i].id);
		assert_int_equal(value(b, i), expected[i].value);
	}

	struct hwmon hwmon = { 0 };
	struct buffer xml = { 0 };
	assert_int_equal(hwmon_scan(&hwmon, b->tree.root, NULL), 0);
	assert_int_equal(hwmon.sensors.count, ARRAY_SIZE(expected));
	hwmon_describe(&hwmon, &(struct xml_writer){ .out = &xml });
	assert_contains(buffer_text(&xml), "name=\"ina226 VDD &lt;core");
	assert_contains(buffer_text(&xml), "name=\"ina226 1 power1\"");
	buffer_free(&xml);
	hwmon_free(&hwmon);
}

static void energy_is_given_as_differences(void **state)
{
	struct board *b = *state;
	tree_put(&b->tree, HWMON "hwmon0/name", "meter\n");
	tree_put(&b->tree, HWMON "hwmon0/energy1_input", "5000000000\n");
	add(b, "hwmon_meter_0_energy1");
	readings_prime(b->readings);
	tree_put(&b->tree, HWMON "hwmon0/energy1_input", "5000000250\n");
	assert_int_equal(value(b, 0), 250);
	assert_int_equal(value(b, 0), 0);
}

static void a_file_holds_an_integer_or_matches_a_regex(void **state)
{
	static const struct {
		const char *text;
		const char *regex;
		int rc;
		int64_t value;
	} cases[] = {
		{ " 42 \r\nmore\n", NULL, 0, 42 },
		{ "010", NULL, 0, 10 },
		{ "-08\n", NULL, 0, -8 },
		{ " 0X10\n", NULL, 0, 16 },
		{ "12:09:30\n", ":([0-9]+):", 0, 9 },
		{ "4 2\n", NULL, -EINVAL, 0 },
		{ "1.5\n", NULL, -EINVAL, 0 },
		{ "high\n", NULL, -EINVAL, 0 },
		{ "9223372036854775808\n", NULL, VALUE_IS_LARGE, INT64_MIN },
		{ "18446744073709551616\n", NULL, -ERANGE, 0 },
		{ "-9223372036854775809\n", NULL, -ERANGE, 0 },
		{ "a 1\nb -0x10\n", "a.*b (-?0x[0-9a-f]+)", 0, -16 },
		{ "0x0100\n", "0x([0-9a-f]+)", 0, 256 },
		{ "mask 3e8\n", "mask ([[:xdigit:]]+)", 0, 1000 },
		{ "b\n", "(a)?b", 0, 1 },
		{ "b x\n", "b (.)", -EINVAL, 0 },
		{ "", "(a)", VALUE_IS_ABSENT, 0 },
		{ "off\n", "on", 0, 0 },
		{ "a: 1\nb: 2\nc: 3\n", "^b: ([0-9]+)$", 0, 2 },
		{ "t -15\n", "t .?([0-9]+)", 0, -15 },
		{ "cpu-15\n", "c.*([0-9]+)", 0, 15 },
		{ "0.75 2\n", "^([0-9.]+)", VALUE_IS_CUT, 0 },
		{ "16.32\n", "([0-9]+)", VALUE_IS_CUT, 16 },
		{ "16.32\n", "([0-9]+)\\.[0-9]+", 0, 16 },
		{ "16.00\n", "([0-9]+)", 0, 16 },
		{ "1,234,567\n", "([0-9,]+)", VALUE_IS_CUT, 1 },
		{ "1,23\n", "([0-9]+)", 0, 1 },
		{ "2e6\n", "([0-9e]+)", VALUE_IS_CUT, 2 },
	};
	(void)state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pattern *pattern = NULL;
		int64_t result = -1;
		if (cases[i].regex)
			assert_int_equal(pattern_compile(&pattern, cases[i].regex, NULL), 0);
		assert_int_equal(
			value_from_text(cases[i].text, strlen(cases[i].text), pattern, &result),
			cases[i].rc);
		if (cases[i].rc >= 0)
			assert_int_equal(result, cases[i].value);
		pattern_free(pattern);
	}

	static const char arguments[] = "make\0-j\0"
					"12";
	struct pattern *pattern;
	int64_t jobs;
	assert_int_equal(pattern_compile(&pattern, "-j.([0-9]+)$", NULL), 0);
	assert_int_equal(value_from_text(arguments, sizeof(arguments) - 1, pattern, &jobs), 0);
	assert_int_equal(jobs, 12);
	pattern_free(pattern);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(memory_rows_are_matched_whole),
		TEST(interfaces_that_come_and_go_make_no_jump),
		TEST(each_byte_on_a_disk_is_counted_once),
		TEST(an_nvme_disk_is_counted_once_with_or_without_multipath),
		TEST(sensors_are_named_after_chip_and_feature),
		TEST(energy_is_given_as_differences),
		cmocka_unit_test(totals_may_wrap_or_be_reset),
		cmocka_unit_test(a_file_holds_an_integer_or_matches_a_regex),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
