#include "host/cli/cli.h"
#include "host/cli/target_address.h"
#include "support/array.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

#define PARSE(cli, shared, ...) parse((cli), (shared), (char *[]){ "test", __VA_ARGS__, NULL })

/* The result points into the words, which last as long as the caller's block. */
static int parse(struct cli *cli, unsigned shared, char **words)
{
	const struct cli_spec spec = {
		.usage = "", .purpose = "", .examples = "", .shared = shared
	};
	int count = 0;
	while (words[count])
		count++;
	return cli_parse(cli, &spec, NULL, count, words);
}

static void options_after_the_dashes_are_the_commands(void **state)
{
	(void)state;
	struct cli cli;
	int status =
		PARSE(&cli, CLI_LIVE, "--duration=1.5", "--resolution", "0", "--", "ls", "--json");
	assert_int_equal(status, STATUS_CONTINUE);
	assert_int_equal(cli.duration_ns, 1500 * NS_PER_MS);
	assert_true(cli.has_resolution && !cli.resolution_ns && !cli.json);
	assert_string_equal(cli.command[1], "--json");
	assert_null(cli.command[2]);
}

static void interval_and_count_come_off_the_end(void **state)
{
	(void)state;
	struct cli cli;
	unsigned shared = CLI_LIVE | CLI_INTERVAL | CLI_OPERANDS;
	assert_int_equal(PARSE(&cli, shared, "vfs_read", "0.5", "--json", "3"), STATUS_CONTINUE);
	assert_int_equal(cli.operand_count, 1);
	assert_int_equal(cli.interval_ns, 500 * NS_PER_MS);
	assert_int_equal(cli.interval_count, 3);

	assert_int_equal(PARSE(&cli, shared, "7z:main"), STATUS_CONTINUE);
	assert_int_equal(cli.operand_count, 1);
	assert_int_equal(cli.interval_ns, 0);
}

static void mistakes_are_usage_errors(void **state)
{
	(void)state;
	struct cli cli;
	unsigned shared = CLI_LIVE | CLI_INTERVAL;
	assert_int_equal(PARSE(&cli, shared, "0"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, shared, "1", "0"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, shared, "make"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, shared, "--"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, shared, "--duration"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, shared, "--resolution", "5"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, shared, "--collector", "dtrace"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, CLI_JSON, "--target", "board"), STATUS_USAGE);
}

static void flags_for_a_target_need_one_that_fits(void **state)
{
	(void)state;
	struct cli cli;
	assert_int_equal(PARSE(&cli, CLI_LIVE, "--target", "board", "--on-target"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, CLI_LIVE, "--copy-gatord"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, CLI_LIVE, "--copy-gatord", "--target", "board"), STATUS_USAGE);
	assert_int_equal(PARSE(&cli, CLI_LIVE, "--copy-gatord", "--target", "adb:///gatord"),
			 STATUS_USAGE);
	assert_int_equal(PARSE(&cli, CLI_LIVE, "--on-target", "--", "true"), STATUS_CONTINUE);
	assert_false(cli.on_target);
}

static void a_later_flag_leaves_an_abbreviation_its_meaning(void **state)
{
	(void)state;
	struct cli cli;
	assert_int_equal(PARSE(&cli, CLI_LIVE | CLI_INTERVAL, "1", "--co", "perf", "--target",
			       "adb://", "--cop", "2"),
			 STATUS_CONTINUE);
	assert_int_equal(cli.collector, SESSION_COLLECTOR_PERF);
	assert_true(cli.copy_gatord);
	assert_int_equal(cli.interval_count, 2);
}

static void targets_split_into_their_parts(void **state)
{
	(void)state;
	static const char *const cases[][5] = {
		{ "board", "", "board", "", "" },
		{ "board:81", "", "board", "81", "" },
		{ "::1", "", "::1", "", "" },
		{ "[fe80::1%eth0]:9", "", "fe80::1%eth0", "9", "" },
		{ "ssh://board/", "", "board", "", "" },
		{ "adb://", "", "", "", "" },
		{ "adb://10.0.0.2:5555/data/gatord", "", "10.0.0.2:5555", "", "/data/gatord" },
		{ "ssh://me@corp@[::1]:22/opt/a b/gatord", "me@corp", "::1", "22",
		  "/opt/a b/gatord" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct target_address a;
		assert_int_equal(target_address_parse(&a, cases[i][0], NULL), 0);
		assert_string_equal(a.user, cases[i][1]);
		assert_string_equal(a.host, cases[i][2]);
		assert_string_equal(a.port, cases[i][3]);
		assert_string_equal(a.path, cases[i][4]);
	}
}

static void a_target_cannot_become_an_option_or_shell_text(void **state)
{
	(void)state;
	static const char *const bad[] = { "",
					   "board:",
					   "board:0",
					   "board:65536",
					   "board:0x50",
					   "[::1",
					   "http://board",
					   "me@board",
					   "ssh://",
					   "ssh://-oBatchMode=yes",
					   "ssh://a;b",
					   "adb://-d",
					   "ssh://-l@board",
					   "ssh://@board" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct target_address a;
		if (target_address_parse(&a, bad[i], NULL) == 0)
			fail_msg("\"%s\" was accepted", bad[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_after_the_dashes_are_the_commands),
		cmocka_unit_test(interval_and_count_come_off_the_end),
		cmocka_unit_test(mistakes_are_usage_errors),
		cmocka_unit_test(flags_for_a_target_need_one_that_fits),
		cmocka_unit_test(a_later_flag_leaves_an_abbreviation_its_meaning),
		cmocka_unit_test(targets_split_into_their_parts),
		cmocka_unit_test(a_target_cannot_become_an_option_or_shell_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
