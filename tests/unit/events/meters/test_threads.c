/* Following threads, where the kernel or /proc leaves a doubt. The model has the ordinary cases. */
#include "events/engine/engine.h"
#include "support/text.h"
#include "tests/unit/unit.h"

#define ORIGIN_NS 1000
#define A_THREAD 0x10000
#define INTO_CGROUP 0x200000000
#define FIELD "\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:1;\n%s"

enum event {
	HIT = 1,
	NEW,
	RENAME,
	FREE,
	MOVE
};

struct fired {
	uint16_t id;
	uint16_t flags;
	int32_t tid;
	int32_t pid;
	int32_t root;
	uint64_t clone_flags;
	char text[16];
	char old[16];
};

struct fixture {
	struct formats *formats;
	struct engine *engine;
	struct buffer seen; /* groups as they appear, and notices */
};

/* /proc has process 10, with the thread 11; and process 20, which is in /late by now. */
static bool look_up(int32_t tid, int32_t *pid, char name[THREAD_NAME_BYTES], struct buffer *cgroup)
{
	if (tid != 10 && tid != 11 && tid != 20)
		return false;
	*pid = tid / 10 * 10;
	if (cgroup)
		buffer_add_text(cgroup, tid == 20 ? "/late" : "/");
	return text_format(name, THREAD_NAME_BYTES, "t%d", (int)tid);
}

static bool is_domain(const char *cgroup)
{
	return !text_equal(cgroup, "/") && !text_equal(cgroup, "/threaded");
}

static int allow(bool with_cgroups, struct error *err)
{
	(void)with_cgroups, (void)err;
	return 0;
}

static void on_series(void *seen, const struct series *series)
{
	if (*series->group)
		buffer_printf(seen, "[%s] ", series->group);
}

static void on_notice(void *seen, const struct notice *notice)
{
	if (notice->kind == NOTICE_HIDDEN)
		buffer_printf(seen, "%s. ", notice->text);
}

static void add_format(struct fixture *f, const char *group, const char *name, enum event id,
		       bool has_pid)
{
	struct buffer text = { 0 };
	buffer_printf(&text, "name: %s\nID: %d\nformat:\n", name, id);

	buffer_printf(&text, FIELD, "int common_pid", 4, 4, "\n");
	buffer_printf(&text, FIELD, has_pid ? "pid_t pid" : "int unused", 8, 4, "");
	buffer_printf(&text, FIELD, "int dst_root", 12, 4, "");
	buffer_printf(&text, FIELD, "u64 clone_flags", 16, 8, "");
	buffer_printf(&text, FIELD, "char comm[16]", 24, 16, "");
	buffer_printf(&text, FIELD, "char oldcomm[16]", 40, 16, "");
	buffer_printf(&text, FIELD, "char newcomm[16]", 24, 16, "");
	buffer_printf(&text, FIELD, "char dst_path[16]", 24, 16, "\nprint fmt: \"\"\n");
	assert_int_equal(formats_add(f->formats, group, buffer_text(&text), NULL, NULL), 0);
	buffer_free(&text);
}

static void start(struct fixture *f, bool renames_have_pid)
{
	static const struct sink_ops ops = { .series = on_series, .notice = on_notice };
	static const struct thread_source source = { allow, look_up, is_domain };
	static const struct counter counter = { .id = "c",
						.tracepoint = "test/hit",
						.group_by = "@comm,@pid,@cgroup" };
	*f = (struct fixture){ 0 };
	assert_int_equal(formats_open(&f->formats, NULL, NULL), 0);
	add_format(f, "test", "hit", HIT, true);
	add_format(f, "task", "task_newtask", NEW, true);
	add_format(f, "task", "task_rename", RENAME, renames_have_pid);
	add_format(f, "sched", "sched_process_free", FREE, true);
	add_format(f, "cgroup", "cgroup_attach_task", MOVE, true);

	struct engine_config config = { .formats = f->formats,
					.cpu_count = 2,
					.sink = { &ops, &f->seen },
					.threads = &source };
	assert_int_equal(engine_open(&f->engine, &config, NULL), 0);
	assert_int_equal(engine_add(f->engine, &counter, &(struct engine_route){ 0 }, NULL, NULL),
			 0);
	assert_true(engine_channel(f->engine, 0)->follows_threads);
	engine_learn_thread(f->engine, 11);
	assert_int_equal(engine_start(f->engine, ORIGIN_NS, NULL), 0);
}

/* Odd times are on the other CPU. */
static void fire(struct fixture *f, uint64_t time_ns, struct fired fired)
{
	lane_record(engine_lane(f->engine, fired.id == HIT, time_ns % 2),
		    &(struct record){ .time_ns = time_ns,
				      .event_id = fired.id,
				      .tid = fired.tid,
				      .length = sizeof(fired),
				      .data = (const uint8_t *)&fired });
}

#define FIRE(f, time_ns, event, by, ...) \
	fire(f, time_ns, (struct fired){ .id = event, .tid = by, __VA_ARGS__ })
#define HIT_BY(f, time_ns, by) FIRE(f, time_ns, HIT, by, .pid = 0)

static void finish(struct fixture *f, const char *groups, const char *notice)
{
	engine_finish(f->engine, 5000);
	if (notice)
		assert_contains(buffer_text(&f->seen), notice);
	if (notice && f->seen.length > strlen(groups))
		f->seen.length = strlen(groups);
	assert_string_equal(buffer_text(&f->seen), groups);
	engine_close(f->engine);
	formats_close(f->formats);
	buffer_free(&f->seen);
}

static void changes_before_the_origin_keep_their_order(void **state)
{
	struct fixture f;
	(void)state;
	start(&f, true);
	FIRE(&f, 502, RENAME, 30, .pid = 30, .text = "later");
	FIRE(&f, 501, NEW, 10, .pid = 30, .text = "t10");
	HIT_BY(&f, 900, 10);
	HIT_BY(&f, 1100, 30);
	finish(&f, "[later,30,/] ", NULL);
}

static void the_late_freeing_of_a_thread_spares_its_ids_next_owner(void **state)
{
	struct fixture f;
	(void)state;
	start(&f, true);
	FIRE(&f, 1001, NEW, 10, .pid = 30, .text = "first");
	FIRE(&f, 1002, NEW, 10, .pid = 30, .text = "second", .clone_flags = A_THREAD);
	FIRE(&f, 1003, FREE, 0, .pid = 30);
	HIT_BY(&f, 1004, 30);
	FIRE(&f, 1005, FREE, 0, .pid = 30);
	HIT_BY(&f, 1006, 30);
	finish(&f, "[second,10,/] [(unknown),(unknown),(unknown)] ", "gone before");
}

static void a_cgroup_that_was_read_too_late_is_admitted(void **state)
{
	struct fixture f;
	(void)state;
	start(&f, true);
	FIRE(&f, 1001, NEW, 10, .pid = 20, .text = "t10", .clone_flags = INTO_CGROUP);
	HIT_BY(&f, 1002, 20);
	FIRE(&f, 1003, MOVE, 10, .pid = 20, .text = "/late");
	finish(&f, "[t10,20,/late] ", "left the cgroup that it was started in");
}

static void a_first_thread_may_move_alone_among_threaded_cgroups(void **state)
{
	struct fixture f;
	(void)state;
	start(&f, true);
	FIRE(&f, 1001, NEW, 10, .pid = 12, .text = "gone", .clone_flags = A_THREAD);
	FIRE(&f, 1002, MOVE, 10, .pid = 10, .text = "/threaded");
	HIT_BY(&f, 1003, 10);
	HIT_BY(&f, 1004, 11);
	HIT_BY(&f, 1005, 12);
	finish(&f, "[t10,10,/threaded] [t11,10,/] ", "were gone before");

	/* Both moved, and were back by the time that /proc was read. */
	start(&f, true);
	FIRE(&f, 1001, MOVE, 10, .pid = 10, .text = "/threaded");
	HIT_BY(&f, 1002, 11);
	FIRE(&f, 1003, MOVE, 10, .pid = 10, .text = "/");
	finish(&f, "[t11,10,/] ", "before that could be read");
}

static void a_loss_is_admitted_and_threads_are_looked_up_again(void **state)
{
	struct fixture f;
	(void)state;
	start(&f, true);
	FIRE(&f, 1002, RENAME, 10, .pid = 11, .text = "stale");
	lane_lost(engine_lane(f.engine, 0, 0), 1);
	HIT_BY(&f, 1003, 11);
	finish(&f, "[t11,10,/] ", "were missed");
}

static void a_rename_that_names_no_thread_is_worked_out_or_doubted(void **state)
{
	struct fixture f;
	(void)state;
	start(&f, false);
	FIRE(&f, 1001, RENAME, 20, .old = "t20", .text = "alone");
	HIT_BY(&f, 1002, 20);
	/* By 10, of a new thread that /proc knows. */
	FIRE(&f, 1003, NEW, 10, .pid = 11, .text = "t10", .clone_flags = A_THREAD);
	FIRE(&f, 1004, NEW, 10, .pid = 12, .text = "t10", .clone_flags = A_THREAD);
	FIRE(&f, 1005, RENAME, 10, .old = "t10", .text = "t11");
	HIT_BY(&f, 1006, 11);
	/* By one that has gone, whose only namesake still has its name. */
	FIRE(&f, 1007, RENAME, 12, .old = "t10", .text = "brief");
	HIT_BY(&f, 1008, 12);
	HIT_BY(&f, 1009, 10);
	finish(&f, "[alone,20,/late] [t11,10,/] [brief,10,/] [t10,10,/] ", NULL);

	for (int has_hit = 0; has_hit < 2; has_hit++) {
		start(&f, false);
		FIRE(&f, 1001, NEW, 10, .pid = 12, .text = "t10", .clone_flags = A_THREAD);
		FIRE(&f, 1002, NEW, 10, .pid = 13, .text = "t10", .clone_flags = A_THREAD);
		FIRE(&f, 1003, RENAME, 12, .old = "t10", .text = "which");
		HIT_BY(&f, 1004, has_hit ? 13 : 10);
		finish(&f, "[t10,10,/] ", has_hit ? "does not say which thread" : NULL);
	}
}

static void an_exec_by_another_thread_than_the_first_is_admitted(void **state)
{
	struct fixture f;
	(void)state;
	for (int has_pid = 0; has_pid < 2; has_pid++) {
		start(&f, has_pid);
		HIT_BY(&f, 1001, 10);
		FIRE(&f, 1002, RENAME, 10, .pid = 10, .old = "t11", .text = "next");
		finish(&f, "[t10,10,/] ", "called exec");

		/* With no hit before, the new name is right or else doubted. */
		start(&f, has_pid);
		FIRE(&f, 1001, RENAME, 10, .pid = 10, .old = "t11", .text = "next");
		HIT_BY(&f, 1002, 10);
		if (has_pid)
			finish(&f, "[next,10,/] ", NULL);
		else
			finish(&f, "", "does not say which thread");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(changes_before_the_origin_keep_their_order),
		cmocka_unit_test(the_late_freeing_of_a_thread_spares_its_ids_next_owner),
		cmocka_unit_test(a_cgroup_that_was_read_too_late_is_admitted),
		cmocka_unit_test(a_first_thread_may_move_alone_among_threaded_cgroups),
		cmocka_unit_test(a_loss_is_admitted_and_threads_are_looked_up_again),
		cmocka_unit_test(a_rename_that_names_no_thread_is_worked_out_or_doubted),
		cmocka_unit_test(an_exec_by_another_thread_than_the_first_is_admitted),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
