/* The names that only the target knows, on a made-up machine. */
#include <limits.h>
#include <signal.h>
#include <sys/syscall.h>

#include "daemon/system/names/target_names.h"
#include "support/text.h"
#include "tests/unit/daemon/tree.h"
#include "tests/unit/unit.h"

static void check(struct target_names *n, enum value_kind kind, uint64_t value, const char *name)
{
	struct buffer text = { 0 };
	assert_true(n->source.prepare(n, kind));
	assert_int_equal(n->source.find(n, kind, value, &text), *name != 0);
	assert_string_equal(buffer_text(&text), name);
	buffer_free(&text);
}

static void each_kind_is_named(void **state)
{
	struct tree tree;
	struct target_names n;
	char link[PATH_MAX];
	(void)state;
	assert_int_equal(tree_make(&tree), 0);
	tree_put(&tree, "proc/kallsyms",
		 "00000000 A hidden\n00101000 T first\n00101000 t alias\n00101040 t $x\n"
		 "00101100 T second\n00101200 D data\n00300000 t loaded\t[module]\n");
	tree_put(&tree, "sys/dev/block/folder", "");
	text_format(link, sizeof(link), "%s/sys/dev/block/259:1", tree.root);
	assert_int_equal(symlink("../../devices/nvme0n1/nvme0n1p1", link), 0);
	target_names_init(&n, tree.root);

	check(&n, VALUE_CODE, 0x101000, "first");
	check(&n, VALUE_CODE, 0x101044, "first+0x44");
	check(&n, VALUE_CODE, 0x300008, "loaded+0x8");
	check(&n, VALUE_CODE, 0x100fff, "");
	check(&n, VALUE_CODE, 0x101208, "");
	check(&n, VALUE_CODE, 0x400000, "");
	check(&n, VALUE_DEVICE, 259 << 20 | 1, "nvme0n1p1");
	check(&n, VALUE_DEVICE, 23, "0:23");
	check(&n, VALUE_ERROR, EAGAIN, "EAGAIN");
	check(&n, VALUE_ERROR, 512, "ERESTARTSYS");
	check(&n, VALUE_SIGNAL, SIGCHLD, "SIGCHLD");
	check(&n, VALUE_SIGNAL, 0, "");
	check(&n, VALUE_SYSTEM_CALL, SYS_openat, "openat");
	check(&n, VALUE_SYSTEM_CALL, UINT64_MAX, "");

	tree_put(&tree, "bin/sh", sizeof(long) == 8 ? "\177ELF\001" : "\177ELF\002");
	check(&n, VALUE_SYSTEM_CALL, SYS_openat, "");
	target_names_free(&n);
	assert_int_equal(tree_remove(&tree), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_kind_is_named) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
