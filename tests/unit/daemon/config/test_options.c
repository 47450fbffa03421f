#include "tests/unit/unit.h"

#include "daemon/config/merge.h"
#include "support/clock.h"

/* What the last call of merge() made. */
struct fixture {
	struct options options;
	struct merged merged;
};

static int make_fixture(void **state)
{
	*state = test_calloc(1, sizeof(struct fixture));
	return 0;
}

static int free_fixture(void **state)
{
	struct fixture *f = *state;
	options_free(&f->options);
	test_free(f);
	return 0;
}

/* NULL if the session is refused. */
static const struct settings *merge_argv(struct fixture *f, const struct session *session,
					 char *const *argv)
{
	int argc = 0;
	while (argv[argc])
		argc++;
	options_free(&f->options);
	assert_int_equal(options_parse(&f->options, argc, argv, NULL), 0);
	return merge_settings(&f->merged, &f->options, session, false, NULL) == 0
		       ? &f->merged.settings
		       : NULL;
}

#define merge(session, ...) \
	merge_argv(*state, (session), (char *const[]){ "gatord", __VA_ARGS__, NULL })

static void defaults_watch_the_whole_machine(void **state)
{
	const struct settings *s = merge(NULL, "-d");
	assert_true(s->target.system_wide && s->efficient_ftrace && s->scheduler_trace);
	assert_true(s->call_stacks && s->kernel_annotations);
	assert_false(s->exclude_kernel || s->off_cpu || s->extended || s->target.stop_on_exit);
	assert_int_equal(s->sample_rate_hz, 1009);
	assert_int_equal(s->resolution_ns, NS_PER_MS);
	assert_int_equal(s->collector, COLLECTOR_AUTO);
	assert_int_equal(s->duration_ns, 0);

	s = merge(&(struct session){ 0 }, "-D");
	assert_true(s->efficient_ftrace);
	assert_false(s->call_stacks || s->kernel_annotations);
}

static void naming_a_process_means_one_application(void **state)
{
	const struct settings *s = merge(NULL, "-x", "no", "-i", "5, 6", "-i7", "-I", "no");
	assert_true(!s->target.system_wide && s->exclude_kernel && s->target.stop_on_exit);
	assert_int_equal(s->target.pid_count, 3);
	assert_int_equal(s->target.pids[2], 7);
	assert_int_equal(s->target.inherit, INHERIT_NO);

	s = merge(NULL, "-I", "experimental", "-k", "no", "-Q", "name");
	assert_true(s->target.inherit == INHERIT_YES && !s->exclude_kernel);

	s = merge(NULL, "-S", "yes", "-Q", "name");
	assert_true(s->target.system_wide && !s->exclude_kernel && s->target.stop_on_exit);
	assert_false(merge(NULL, "-S", "yes", "-x", "no", "-Q", "name")->target.stop_on_exit);
}

static const struct session opinionated = {
	.buffer_mode = SESSION_BUFFER_SMALL,
	.sample_rate = SESSION_RATE_HIGH,
	.call_stack_unwinding = SESSION_YES,
	.use_efficient_ftrace = SESSION_NO,
	.stop_gator = SESSION_YES,
	.exclude_kernel_events = SESSION_YES,
	.off_cpu_profiling = SESSION_YES,
	.duration_s = 7,
	.live_rate_ms = 100,
	.has_resolution = true,
	.resolution_ns = 5,
	.scheduler_trace = SESSION_NO,
	.collector = SESSION_COLLECTOR_PERF,
};

static void a_session_wins_over_the_defaults(void **state)
{
	const struct settings *s = merge(&opinionated, "-d");
	assert_true(s->call_stacks && s->target.stop_on_exit && s->exclude_kernel && s->off_cpu);
	assert_false(s->efficient_ftrace || s->scheduler_trace);
	assert_int_equal(s->sample_rate_hz, 10007);
	assert_int_equal(s->duration_ns, 7 * NS_PER_S);
	assert_int_equal(s->live_rate_ns, 100 * NS_PER_MS);
	assert_int_equal(s->one_shot_bytes, 16 << 20);
	assert_int_equal(s->resolution_ns, 5);
	assert_int_equal(s->collector, COLLECTOR_PERF);
}

static void flags_win_over_a_session_even_with_their_default_value(void **state)
{
	const struct settings *s =
		merge(&opinionated, "-rnone", "-uno", "-fyes", "-xno", "-kno", "-Yno", "-t0",
		      "--resolution=0", "--scheduler-trace=yes", "--collector=auto", "-o", "x");
	assert_false(s->call_stacks || s->target.stop_on_exit || s->exclude_kernel || s->off_cpu);
	assert_true(s->efficient_ftrace && s->scheduler_trace && s->extended);
	assert_int_equal(s->sample_rate_hz + s->duration_ns + s->resolution_ns + s->live_rate_ns,
			 0);
	assert_int_equal(s->collector, COLLECTOR_AUTO);
}

static void a_sessions_command_and_pids_need_permission(void **state)
{
	const struct session command = { .capture_command = "a | b", .capture_user = "nobody" };
	assert_null(merge(&command, "-d"));
	assert_null(merge(&command, "--stdio"));
	const struct settings *s = merge(&command, "-a");
	assert_string_equal(s->target.argv[2], "a | b");
	assert_string_equal(s->target.user, "nobody");
	assert_true(s->target.system_wide);
	assert_string_equal(merge(&command, "-o", "x", "-A", "mine")->target.argv[0], "mine");

	const struct session pids = { .pids = &(pid_t){ 9 },
				      .pid_count = 1,
				      .pids_await_exec = true };
	assert_null(merge(&pids, "-a"));
	s = merge(&pids, "--stdio");
	assert_true(!s->target.system_wide && s->target.pids_await_exec);
}

#define fixture_test(name) cmocka_unit_test_setup_teardown(name, make_fixture, free_fixture)

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(defaults_watch_the_whole_machine),
		fixture_test(naming_a_process_means_one_application),
		fixture_test(a_session_wins_over_the_defaults),
		fixture_test(flags_win_over_a_session_even_with_their_default_value),
		fixture_test(a_sessions_command_and_pids_need_permission),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
