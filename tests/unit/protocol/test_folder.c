#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include "protocol/folder.h"
#include "support/file.h"
#include "tests/unit/protocol/bytes.h"

#define DATA "x.apc/" FOLDER_DATA
#define SIDE "x.apc/" FOLDER_SIDE

/* Each test runs in an empty folder of its own. */
static int make_home(void **state)
{
	*state = strdup("/tmp/gavial-folder-XXXXXX");
	return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int remove_home(void **state)
{
	int rc = nftw(*state, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	free(*state);
	return rc;
}

static void put_file(const char *path, const char *text)
{
	assert_int_equal(file_replace(path, text, strlen(text), NULL), 0);
}

static size_t count_paths(const char *pattern)
{
	glob_t found;
	size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
	globfree(&found);
	return count;
}

/* Each letter is a frame; capitals are extension frames. */
static struct folder_writer *start(const char *letters)
{
	struct folder_writer *w;
	assert_int_equal(folder_writer_open(&w, "x/", NULL), 0);
	assert_int_equal(folder_writer_put(w, FOLDER_CAPTURED, letters, strlen(letters), NULL), 0);
	for (; *letters; letters++) {
		char frame[] = { *letters < 'a' ? FRAME_EXTENSION : FRAME_EXTERNAL, *letters };
		assert_int_equal(folder_writer_add(w, frame, sizeof(frame), NULL), 0);
	}
	return w;
}

static void finish(struct folder_writer *w)
{
	assert_int_equal(folder_writer_finish(w, NULL), 0);
	folder_writer_close(w);
}

/* The last byte of each frame, then "!" if the capture ended early. */
static void assert_frames(const char *expected)
{
	struct folder_reader *r;
	struct buffer letters = { 0 };
	assert_int_equal(folder_reader_open(&r, "x", NULL), 0);

	const uint8_t *frame;
	size_t length;
	int rc;
	while ((rc = folder_reader_next(r, &frame, &length, NULL)) > 0)
		buffer_add_byte(&letters, frame[length - 1]);
	assert_int_equal(rc, 0);
	buffer_add_text(&letters, folder_reader_ended_early(r) ? "!" : "");
	assert_string_equal(buffer_text(&letters), expected);
	buffer_free(&letters);
	folder_reader_close(r);
}

static void frames_come_back_in_order_across_both_files(void **state)
{
	(void)state;
	finish(start("ABcdEfGH"));
	assert_frames("ABcdEfGH");

	struct buffer b = { 0 };
	assert_int_equal(file_read(DATA, 100, &b, NULL), 0);
	assert_bytes(&b, "\2\0\0\0\nc\2\0\0\0\nd\2\0\0\0\nf");
	buffer_free(&b);
}

static void a_frame_larger_than_the_readers_window_comes_from_a_file(void **state)
{
	(void)state;
	const off_t size = 1000000;
	int fd = open("frame", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	assert_int_equal(pwrite(fd, "z", 1, size - 1), 1);

	struct folder_writer *w = start("Ab");
	assert_int_equal(folder_writer_add_file(w, fd, (size_t)size, NULL), 0);
	assert_int_equal(folder_writer_add(w, "\x3cY", 2, NULL), 0);
	finish(w);
	assert_frames("AbzY");
	close(fd);
}

static void a_large_frame_keeps_its_place(void **state)
{
	(void)state;
	/* An initialiser this long takes clang's analyser many minutes. */
	static uint8_t frame[100000];
	frame[0] = FRAME_EXTERNAL;
	frame[sizeof(frame) - 1] = 'z';

	struct folder_writer *w = start("AbC");
	assert_int_equal(folder_writer_add(w, frame, sizeof(frame), NULL), 0);
	assert_int_equal(folder_writer_add(w, "\x3cY", 2, NULL), 0);
	assert_int_equal(folder_writer_add(w, "\nx", 2, NULL), 0);
	finish(w);
	assert_frames("AbCzYx");
}

static void a_cut_off_capture_gives_a_true_beginning(void **state)
{
	(void)state;
	finish(start("AbCdE"));
	assert_int_equal(truncate(DATA, 11), 0);
	assert_frames("AbC!");
	assert_int_equal(truncate(DATA, 6), 0);
	assert_frames("AbC!");
	assert_int_equal(truncate(DATA, 4096), 0);
	assert_frames("AbC!");
	assert_int_equal(truncate(SIDE, 5), 0);
	assert_frames("b!");
}

static void an_old_capture_stays_until_the_new_one_starts(void **state)
{
	(void)state;
	finish(start("Old"));
	put_file("x.apc/notes.txt", "mine");
	assert_int_equal(mkdir("x.apc/db", 0700), 0);
	put_file("x.apc/db/index", "stale");
	assert_int_equal(symlink("../..", "x.apc/db/up"), 0);

	folder_writer_close(start("never"));
	assert_frames("Old");
	struct folder_writer *w = start("new");
	assert_frames("Old");
	assert_int_equal(folder_writer_publish(w, NULL), 0);
	assert_frames("new");
	finish(w);

	assert_int_equal(count_paths("x.apc/notes.txt"), 1);
	assert_int_equal(count_paths("x.apc/*"), 3);
	assert_int_equal(count_paths("x.apc/.g*"), 0);
}

static void what_is_not_a_capture_is_left_alone(void **state)
{
	(void)state;
	struct folder_writer *w;
	struct error err;
	put_file("file.apc", "mine");
	assert_int_equal(folder_writer_open(&w, "file", &err), -EEXIST);
	assert_int_equal(mkdir("x.apc", 0700), 0);
	put_file("x.apc/" FOLDER_EVENTS, "mine");
	assert_int_equal(folder_writer_open(&w, "x.apc", &err), -EEXIST);
	assert_contains(err.text, "x.apc exists and is not a capture");
	assert_int_equal(folder_writer_open(&w, "missing/x", &err), -ENOENT);
}

static void a_capture_in_progress_is_not_replaced(void **state)
{
	(void)state;
	struct folder_writer *w = start("a"), *second;
	assert_int_equal(folder_writer_publish(w, NULL), 0);
	assert_int_equal(folder_writer_open(&second, "x", NULL), -EBUSY);
	finish(w);
}

static void only_abandoned_stages_are_swept(void **state)
{
	(void)state;
	struct folder_writer *waiting = start("a");
	assert_int_equal(mkdir(".gavial-new-1", 0700), 0);
	put_file(".gavial-new-1/" FOLDER_DATA, "");

	glob_t stages;
	assert_int_equal(glob(".gavial-new-*", 0, NULL, &stages), 0);
	for (size_t i = 0; i < stages.gl_pathc; i++)
		assert_int_equal(utime(stages.gl_pathv[i], &(struct utimbuf){ 0 }), 0);
	globfree(&stages);

	folder_writer_close(start("b"));
	finish(waiting);
	assert_frames("a");
	assert_int_equal(count_paths(".gavial-new-*"), 0);
}

static void a_failed_write_is_reported_and_the_rest_is_readable(void **state)
{
	(void)state;
	struct folder_writer *w = start("ab");
	assert_int_equal(folder_writer_publish(w, NULL), 0);
	assert_int_equal(folder_writer_add(w, "\nc", 2, NULL), 0);

	struct rlimit before;
	struct error err;
	getrlimit(RLIMIT_FSIZE, &before);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 15, before.rlim_max });
	int rc = folder_writer_flush(w, NULL);
	setrlimit(RLIMIT_FSIZE, &before);

	assert_int_equal(rc, -EFBIG);
	assert_int_equal(folder_writer_add(w, "\nd", 2, &err), -EFBIG);
	assert_contains(err.text, "cannot write " DATA);
	folder_writer_close(w);
	assert_frames("ab!");
}

static void a_newer_or_foreign_side_file_is_refused(void **state)
{
	(void)state;
	struct folder_reader *r;
	struct error err;
	finish(start("a"));
	assert_int_equal(file_replace(SIDE, FOLDER_SIDE_MAGIC "\2\0\0\0", 12, NULL), 0);
	assert_int_equal(folder_reader_open(&r, "x.apc", &err), -ENOTSUP);
	assert_contains(err.text, "format version 2");
	put_file(SIDE, "something else entirely");
	assert_int_equal(folder_reader_open(&r, "x.apc", &err), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(frames_come_back_in_order_across_both_files,
						make_home, remove_home),
		cmocka_unit_test_setup_teardown(
			a_frame_larger_than_the_readers_window_comes_from_a_file, make_home,
			remove_home),
		cmocka_unit_test_setup_teardown(a_large_frame_keeps_its_place, make_home,
						remove_home),
		cmocka_unit_test_setup_teardown(a_cut_off_capture_gives_a_true_beginning, make_home,
						remove_home),
		cmocka_unit_test_setup_teardown(an_old_capture_stays_until_the_new_one_starts,
						make_home, remove_home),
		cmocka_unit_test_setup_teardown(what_is_not_a_capture_is_left_alone, make_home,
						remove_home),
		cmocka_unit_test_setup_teardown(a_capture_in_progress_is_not_replaced, make_home,
						remove_home),
		cmocka_unit_test_setup_teardown(only_abandoned_stages_are_swept, make_home,
						remove_home),
		cmocka_unit_test_setup_teardown(a_failed_write_is_reported_and_the_rest_is_readable,
						make_home, remove_home),
		cmocka_unit_test_setup_teardown(a_newer_or_foreign_side_file_is_refused, make_home,
						remove_home),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
