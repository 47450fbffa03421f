/* The profile's parts that need no capture: symbol tables, a hit's site, and the tally. */
#include "host/analyses/call_chain.h"

#include <stdio.h>

#include "host/analyses/symbol_table.h"
#include "host/analyses/tally.h"
#include "tests/unit/unit.h"

static const char *name_at(const struct symbol_table *t, uint64_t address)
{
	const struct symbol *symbol = symbol_table_at_address(t, address);
	return symbol ? symbol_table_text(t, symbol->name) : "";
}

static void kallsyms_gives_functions_and_modules(void **state)
{
	struct symbol_table t = { 0 };
	(void)state;
	symbol_table_read_kallsyms(&t, "ffffffffc0001000 t fire\t[vendor]\n"
				       "ffffffff81000100 T schedule\n"
				       "ffffffff81000100 t __alias\n"
				       "ffffffff81000000 T _text\n"
				       "ffffffff81000180 D some_data\n"
				       "\nnonsense\nffffffff81000200 t");
	assert_string_equal(name_at(&t, 0xffffffff810000ff), "_text");
	assert_string_equal(name_at(&t, 0xffffffff81000280), "schedule");
	assert_string_equal(name_at(&t, 0xffffffff90000000), "");
	assert_string_equal(name_at(&t, 0x1000), "");
	assert_string_equal(
		symbol_table_text(&t, symbol_table_at_address(&t, 0xffffffffc0001010)->module),
		"[vendor]");
	symbol_table_free(&t);

	symbol_table_read_kallsyms(&t, "0000000000000000 T hidden\n");
	assert_int_equal(t.symbols.count, 0);
	symbol_table_free(&t);
}

static void only_regular_elf_files_are_read(void **state)
{
	struct symbol_table t = { 0 };
	(void)state;
	assert_false(symbol_table_read_elf(&t, "", "/dev/zero"));
	assert_false(symbol_table_read_elf(&t, "", "/proc/self/status"));
	assert_true(symbol_table_read_elf(&t, "/proc", "/self/exe"));

	size_t mains = 0;
	for (size_t i = 0; i < t.symbols.count; i++)
		mains += strcmp(name_at(&t, t.symbols.items[i].start + 1), "main") == 0;
	assert_true(mains > 0);
	symbol_table_free(&t);
}

/* Names with a capital are user code. The list ends with NULL. */
static const char *site_of(bool in_interrupt, const char *const *names)
{
	struct call_chain chain = { .in_interrupt = in_interrupt };
	for (; *names; names++)
		chain.frames[chain.count++] =
			(struct place){ .symbol = *names, .in_kernel = **names > 'Z' };
	return call_chain_site(&chain)->symbol;
}

static void a_hit_in_an_interrupt_counts_for_what_it_interrupted(void **state)
{
	const char *const x86[] = { "handler",	     "asm_sysvec_reschedule_ipi",
				    "net_rx_action", "asm_common_interrupt",
				    "Main",	     NULL };
	const char *const arm64[] = { "handler", "el0t_64_irq_handler", "el0t_64_irq", "Main",
				      NULL };
	const char *const softirq_thread[] = { "handler", "run_ksoftirqd", NULL };
	(void)state;
	assert_string_equal(site_of(true, x86), "net_rx_action");
	assert_string_equal(site_of(false, x86), "handler");
	assert_string_equal(site_of(true, arm64), "Main");
	assert_string_equal(site_of(true, softirq_thread), "handler");
}

static void a_full_tally_keeps_its_total_and_its_known_keys(void **state)
{
	static char key[65536];
	struct tally t = { 0 };
	(void)state;
	for (unsigned i = 0; i < 1000; i++) {
		snprintf(key, sizeof(key), "%03u", i);
		tally_add(&t, key, sizeof(key));
	}
	snprintf(key, sizeof(key), "007");
	tally_add(&t, key, sizeof(key));
	tally_sort(&t);

	assert_int_equal(t.total, 1001);
	assert_int_equal(t.entries.count + t.left_out, 1000);
	assert_true(t.left_out > 0 && t.keys.length <= TALLY_LIMIT_BYTES);
	assert_string_equal(tally_key(&t, &t.entries.items[0]), "007");
	assert_int_equal(t.entries.items[0].count, 2);
	tally_free(&t);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kallsyms_gives_functions_and_modules),
		cmocka_unit_test(only_regular_elf_files_are_read),
		cmocka_unit_test(a_hit_in_an_interrupt_counts_for_what_it_interrupted),
		cmocka_unit_test(a_full_tally_keeps_its_total_and_its_known_keys),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
