/* The profile's parts that need no capture: symbol tables, a hit's site, and the counts. */
#include "host/symbols/call_chain.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "host/results/string_counts.h"
#include "host/symbols/symbol_table.h"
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

static void an_elf_file_gives_its_functions(void **state)
{
	struct symbol_table t = { 0 };
	struct elf_file file;
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	(void)state;
	assert_true(elf_file_open(&file, fd));
	symbol_table_read_elf(&t, &file, &(struct elf_file){ 0 });
	elf_file_close(&file);
	close(fd);

	size_t mains = 0;
	for (size_t i = 0; i < t.symbols.count; i++)
		mains += strcmp(name_at(&t, t.symbols.items[i].start + 1), "main") == 0;
	assert_true(mains > 0);
	symbol_table_free(&t);
}

static void a_jit_map_gives_the_latest_code_at_an_address(void **state)
{
	struct symbol_table t = { 0 };
	(void)state;
	symbol_table_read_jit_map(&t,
				  "1000 20 old\n0x2000 0x10 LazyCompile:*f a.js:1\r\n\nnonsense\n"
				  "3000\n3000 10\n1000 10 new");
	assert_string_equal(name_at(&t, 0x1008), "new");
	assert_string_equal(name_at(&t, 0x200f), "LazyCompile:*f a.js:1");
	assert_string_equal(name_at(&t, 0x2010), "");
	assert_string_equal(name_at(&t, 0x3000), "");
	symbol_table_free(&t);
}

static void a_stack_is_whole_if_it_reaches_a_start(void **state)
{
	static const char app[] = "/bin/app", libc[] = "/lib/libc.so.6";
	const struct place kernel = { "[kernel]", "schedule", 0, true };
	const struct place work = { app, "work", 0, false }, start = { app, "main", 0, false };
	const struct place nameless = { libc, NULL, 0, false }, sort = { libc, "qsort", 0, false };
	const struct {
		struct place frames[2];
		bool is_cut_short;
	} cases[] = {
		{ { work, start }, false },	  { { work, nameless }, false },
		{ { kernel, kernel }, false },	  { { work, work }, true },
		{ { work, sort }, true },	  { { kernel, nameless }, true },
		{ { nameless, nameless }, true },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct call_chain chain = { { cases[i].frames[0], cases[i].frames[1] }, 2 };
		assert_int_equal(call_chain_is_cut_short(&chain), cases[i].is_cut_short);
	}
}

/* Names with a capital are user code. The list ends with NULL. */
static const char *site_of(bool in_interrupt, const char *const *names)
{
	struct call_chain chain = { 0 };
	for (; *names; names++)
		chain.frames[chain.count++] =
			(struct place){ .symbol = *names, .in_kernel = **names > 'Z' };
	return call_chain_site(&chain, in_interrupt)->symbol;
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

static void full_counts_keep_their_total_and_their_known_keys(void **state)
{
	static char key[65536];
	struct string_counts t = { 0 };
	(void)state;
	for (unsigned i = 0; i < 1000; i++) {
		snprintf(key, sizeof(key), "%03u", i);
		string_counts_add(&t, key, sizeof(key), 1, 1);
	}
	snprintf(key, sizeof(key), "007");
	string_counts_add(&t, key, sizeof(key), 1, 1);
	string_counts_sort(&t, false);

	assert_int_equal(t.total, 1001);
	assert_int_equal(t.entries.count + t.left_out, 1000);
	assert_true(t.left_out > 0 && t.keys.length <= STRING_COUNTS_LIMIT_BYTES);
	assert_string_equal(string_counts_key(&t, &t.entries.items[0]), "007");
	assert_int_equal(t.entries.items[0].count, 2);
	string_counts_free(&t);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kallsyms_gives_functions_and_modules),
		cmocka_unit_test(an_elf_file_gives_its_functions),
		cmocka_unit_test(a_jit_map_gives_the_latest_code_at_an_address),
		cmocka_unit_test(a_stack_is_whole_if_it_reaches_a_start),
		cmocka_unit_test(a_hit_in_an_interrupt_counts_for_what_it_interrupted),
		cmocka_unit_test(full_counts_keep_their_total_and_their_known_keys),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
