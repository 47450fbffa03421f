#include <linux/btf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/bpf/btf.h"
#include "support/file.h"
#include "support/text.h"
#include "tests/unit/unit.h"

#define INFO(kind, items) ((uint32_t)(kind) << 24 | (items))
#define NAMES "\0task\0pid\0flag\0tasks"

enum {
	TASK = 1,
	PID = 6,
	FLAG = 10,
	TASKS = 15,
};

struct sample_file {
	struct btf_header header;
	struct {
		struct btf_type integer;
		uint32_t encoding;
		struct btf_type forward, other;
		struct btf_member other_pid;
		struct btf_type task;
		struct btf_member flag, pid;
	} types;
	char names[sizeof(NAMES)];
};

static struct sample_file sample(void)
{
	struct sample_file s = {
		.types = { .integer.info = INFO(BTF_KIND_INT, 0),
			   .forward = { .name_off = TASK, .info = INFO(BTF_KIND_FWD, 0) },
			   .other = { .name_off = TASKS, .info = INFO(BTF_KIND_STRUCT, 1) },
			   .other_pid = { .name_off = PID, .offset = 8 },
			   .task = { .name_off = TASK,
				     .info = 1U << 31 | INFO(BTF_KIND_STRUCT, 2) },
			   .flag = { .name_off = FLAG, .offset = 1U << 24 | 64 },
			   .pid = { .name_off = PID, .offset = 8 * 1234 } },
		.names = NAMES
	};
	s.header = (struct btf_header){ .magic = BTF_MAGIC,
					.hdr_len = sizeof(s.header),
					.type_len = sizeof(s.types),
					.str_off = sizeof(s.types),
					.str_len = sizeof(s.names) };
	return s;
}

/* The offset, or a negative errno. */
static int64_t look_up(struct sample_file s, size_t size, const char *member)
{
	char path[64];
	uint32_t offset = 0;
	int fd = memfd_create("btf", MFD_CLOEXEC);
	assert_int_equal(file_write_all(fd, &s, size), 0);
	text_format(path, sizeof(path), "/proc/self/fd/%d", fd);

	int rc = btf_member_offset(path, "task", member, &offset, NULL);
	close(fd);
	return rc < 0 ? rc : (int64_t)offset;
}

static void only_a_whole_member_of_the_named_structure_is_found(void **state)
{
	(void)state;
	assert_int_equal(look_up(sample(), sizeof(struct sample_file), "pid"), 1234);
	assert_int_equal(look_up(sample(), sizeof(struct sample_file), "pi"), -ENOENT);
	assert_int_equal(look_up(sample(), sizeof(struct sample_file), "flag"), -ENOENT);
}

static void a_file_that_is_not_understood_gives_no_guess(void **state)
{
	struct sample_file s = sample();
	(void)state;
	for (size_t size = 0; size < offsetof(struct sample_file, names) + FLAG; size++)
		assert_int_equal(look_up(s, size, "pid"), -ENOENT);

	s.types.forward.info = INFO(31, 0);
	assert_int_equal(look_up(s, sizeof(s), "pid"), -ENOENT);

	s = sample();
	s.header.magic = 0;
	assert_int_equal(look_up(s, sizeof(s), "pid"), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_whole_member_of_the_named_structure_is_found),
		cmocka_unit_test(a_file_that_is_not_understood_gives_no_guess),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
