#include <limits.h>
#include <stdio.h>

#include "daemon/system/machine/hotplug.h"
#include "support/buffer.h"
#include "support/text.h"
#include "tests/unit/daemon/tree.h"
#include "tests/unit/unit.h"

#define CPUS "sys/devices/system/cpu/"

static void note(void *argument, unsigned cpu, bool online, uint64_t since_ns)
{
	(void)since_ns;
	buffer_printf(argument, "%u %s;", cpu, online ? "on" : "off");
}

static void a_cpu_that_came_back_unannounced_is_noticed(void **state)
{
	(void)state;
	struct tree tree;
	assert_int_equal(tree_make(&tree), 0);
	tree_put(&tree, CPUS "online", "0-1\n");
	tree_put(&tree, CPUS "cpu0/topology/core_id", "0\n");
	tree_put(&tree, CPUS "cpu1/topology/core_id", "1\n");
	const struct machine machine = { .root = tree.root, .cpu_count = 2 };
	struct hotplug *h;
	struct buffer changes = { 0 };
	assert_int_equal(hotplug_open(&h, &machine, NULL), 0);
	hotplug_check(h, true, note, &changes);
	assert_string_equal(buffer_text(&changes), "");

	char folder[PATH_MAX], gone[PATH_MAX];
	text_format(folder, sizeof(folder), "%s/" CPUS "cpu1/topology", tree.root);
	text_format(gone, sizeof(gone), "%s/gone", tree.root);
	assert_int_equal(rename(folder, gone), 0);
	tree_put(&tree, CPUS "cpu1/topology/core_id", "1\n");
	hotplug_check(h, true, note, &changes);
	hotplug_check(h, true, note, &changes);
	assert_string_equal(buffer_text(&changes), "1 off;1 on;");

	buffer_free(&changes);
	hotplug_close(h);
	assert_int_equal(tree_remove(&tree), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cpu_that_came_back_unannounced_is_noticed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
