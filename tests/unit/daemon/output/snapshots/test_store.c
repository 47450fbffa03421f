#include "daemon/output/snapshots/store.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/output/snapshots/listing.h"
#include "protocol/folder.h"
#include "support/text.h"
#include "tests/unit/daemon/tree.h"
#include "tests/unit/unit.h"

#define DATA_BYTES (1U << 20)
#define NAME(number, cause) "00000" #number "-19700102T000000Z-" cause ".apc"

struct rig {
	struct tree tree;
	struct log log;
	char folder[PATH_MAX];
	struct snapshot_store store;
	struct error err;
	int failure; /* of the next capture, once it is half written */
};

static int set_up(void **state)
{
	struct rig *r = *state = calloc(1, sizeof(*r));
	if (!r || tree_make(&r->tree) < 0)
		return -1;
	text_format(r->folder, sizeof(r->folder), "%s/var/kept", r->tree.root);
	/* Room for three. */
	r->store = (struct snapshot_store){ r->folder, DATA_BYTES * 7 / 2, &r->log, 0 };
	return snapshot_store_prepare(&r->store, &r->err);
}

static int tear_down(void **state)
{
	struct rig *r = *state;
	int rc = tree_remove(&r->tree);
	free(r);
	return rc;
}

static int write_capture(void *context, const char *path, struct error *err)
{
	const struct rig *r = context;
	struct folder_writer *w;
	char *data = calloc(1, DATA_BYTES);
	assert_int_equal(folder_writer_open(&w, path, err), 0);
	assert_int_equal(folder_writer_put(w, FOLDER_DATA, data, DATA_BYTES, err), 0);
	assert_int_equal(folder_writer_put(w, FOLDER_CAPTURED, "<captured/>", 11, err), 0);
	assert_int_equal(folder_writer_finish(w, err), 0);
	folder_writer_close(w);
	free(data);
	return r->failure ? error_errno(err, r->failure, "cannot write") : 0;
}

static int add(struct rig *r, const char *causes)
{
	const struct snapshot_info about = { .unix_s = 86400, .causes = causes, .summary = "<&>" };
	return snapshot_store_add(&r->store, &about, write_capture, r, &r->err);
}

static const char *path_of(const struct rig *r, char path[PATH_MAX], const char *name)
{
	text_format(path, PATH_MAX, "%s/%s", r->folder, name);
	return path;
}

/* Hidden entries too. */
static void assert_holds(const struct rig *r, const char *expected)
{
	char pattern[PATH_MAX];
	struct buffer names = { 0 };
	glob_t found = { 0 };
	glob(path_of(r, pattern, ".[!.]*"), 0, NULL, &found);
	glob(path_of(r, pattern, "*"), GLOB_APPEND, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		buffer_printf(&names, "%s%s", i ? " " : "", strrchr(found.gl_pathv[i], '/') + 1);
	assert_string_equal(buffer_text(&names), expected);
	globfree(&found);
	buffer_free(&names);
}

static void a_frequent_cause_makes_room_before_a_rare_one(void **state)
{
	struct rig *r = *state;
	assert_int_equal(add(r, "rare"), 0);
	for (int i = 0; i < 4; i++)
		assert_int_equal(add(r, "a/b"), 0);
	assert_holds(r, NAME(1, "rare") " " NAME(4, "a_b") " " NAME(5, "a_b"));
	assert_int_equal(r->store.deleted, 2);
}

static void only_its_own_snapshots_are_deleted(void **state)
{
	struct rig *r = *state;
	char from[PATH_MAX], to[PATH_MAX];
	for (int i = 0; i < 3; i++)
		assert_int_equal(add(r, "x"), 0);
	assert_int_equal(rename(path_of(r, from, NAME(1, "x")), path_of(r, to, "mine.apc")), 0);
	tree_put(&r->tree, "var/kept/" NAME(2, "x") "/notes.txt", "look at CPU 3");
	tree_put(&r->tree, "var/kept/" NAME(0, "x") "/" FOLDER_DATA, "made by hand");
	assert_int_equal(symlink("mine.apc", path_of(r, to, "link.apc")), 0);

	r->store.cap_bytes = DATA_BYTES * 3 / 2;
	assert_int_equal(add(r, "x"), 0);
	assert_holds(r, NAME(0, "x") " " NAME(2, "x") " " NAME(4, "x") " link.apc mine.apc");

	struct snapshot_listing l;
	assert_int_equal(snapshot_listing_read(&l, r->folder, &r->err), 0);
	assert_int_equal(l.list.count, 3);
	assert_string_equal(l.list.items[0].info.name, "mine.apc");
	assert_true(l.list.items[0].info.is_kept && l.list.items[1].info.is_kept);
	assert_false(l.list.items[2].info.is_kept);
	assert_string_equal(l.list.items[2].info.summary, "<&>");
	assert_int_equal(l.list.items[2].info.bytes, DATA_BYTES + 11);
	snapshot_listing_free(&l);
}

static void a_snapshot_that_fails_leaves_nothing_and_costs_no_other(void **state)
{
	struct rig *r = *state;
	assert_int_equal(add(r, "x"), 0);
	r->failure = ENOSPC;
	assert_int_equal(add(r, "x"), -ENOSPC);
	r->failure = 0;
	r->store.cap_bytes = DATA_BYTES / 2;
	assert_int_equal(add(r, "x"), -EFBIG);
	assert_contains(r->err.text, "--snapshot-cap");
	assert_holds(r, NAME(1, "x"));
}

static void leftovers_go_at_the_start(void **state)
{
	struct rig *r = *state;
	tree_put(&r->tree, "var/kept/.gavial-unfinished/new.apc/" FOLDER_DATA, "half");
	tree_put(&r->tree, "var/kept/.other/file", "someone else's");
	assert_int_equal(snapshot_store_prepare(&r->store, &r->err), 0);
	assert_holds(r, ".other");
}

static int ask(struct rig *r, const char *snapshot, const char *file, struct buffer *out)
{
	struct request request = { .type = REQUEST_SNAPSHOT_FILE, .offset = 1 };
	text_format(request.snapshot, sizeof(request.snapshot), "%s", snapshot);
	text_format(request.file, sizeof(request.file), "%s", file);
	return snapshot_answer(r->folder, &request, out, &r->err);
}

static void a_host_reads_only_a_snapshots_capture(void **state)
{
	struct rig *r = *state;
	char path[PATH_MAX];
	struct buffer out = { 0 };
	assert_int_equal(add(r, "x"), 0);
	tree_put(&r->tree, "var/" FOLDER_CAPTURED, "outside");
	tree_put(&r->tree, "var/kept/plain.apc/" FOLDER_CAPTURED, "no label");
	tree_put(&r->tree, "var/kept/" NAME(1, "x") "/notes.txt", "private");
	assert_int_equal(symlink("notes.txt", path_of(r, path, NAME(1, "x") "/" FOLDER_LOG)), 0);
	assert_int_equal(symlink(NAME(1, "x"), path_of(r, path, "link.apc")), 0);

	const char *const refused[][2] = {
		{ "..", FOLDER_CAPTURED },
		{ "", FOLDER_CAPTURED },
		{ "plain.apc", FOLDER_CAPTURED },
		{ "link.apc", FOLDER_CAPTURED },
		{ "plain.apc/../" NAME(1, "x"), FOLDER_CAPTURED },
		{ NAME(1, "x"), "notes.txt" },
		{ NAME(1, "x"), FOLDER_LOG },
		{ NAME(1, "x"), "../../" FOLDER_CAPTURED },
	};
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_true(ask(r, refused[i][0], refused[i][1], &out) < 0);
	assert_int_equal(ask(r, NAME(1, "x"), FOLDER_CAPTURED, &out), 0);
	assert_string_equal(buffer_text(&out), "captured/>");
	buffer_free(&out);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_frequent_cause_makes_room_before_a_rare_one),
		TEST(only_its_own_snapshots_are_deleted),
		TEST(a_snapshot_that_fails_leaves_nothing_and_costs_no_other),
		TEST(leftovers_go_at_the_start),
		TEST(a_host_reads_only_a_snapshots_capture),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
