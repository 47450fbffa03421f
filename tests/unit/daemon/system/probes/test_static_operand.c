/* The operands that compilers write into static probes' notes, for each instruction set. */
#include "daemon/system/probes/static_operand.h"
#include "support/text.h"
#include "tests/unit/unit.h"

struct operand_case {
	unsigned machine;
	const char *arguments; /* the last one is fetched */
	const char *result;    /* PLACE:TYPE, or a part of the refusal */
};

static const struct operand_case cases[] = {
	{ EM_X86_64, "8@%rdi -4@%r13d", "%r13:s32" },
	{ EM_X86_64, "1@%sil", "%si:u8" },
	{ EM_X86_64, "%rax", "%ax:u64" },
	{ EM_X86_64, "-2@-0x14(%rbp)", "-20(%bp):s16" },
	{ EM_X86_64, "8@(%rax)", "+0(%ax):u64" },
	{ EM_X86_64, "-4@$-1", "\\-1:s32" },
	{ EM_X86_64, "8@$18446744073709551615", "\\-1:u64" },
	{ EM_X86_64, "4@8(%rax,%rdx,4)", "needs an index register" },
	{ EM_X86_64, "4@table(%rax)", "a register and a symbol" },
	{ EM_X86_64, "8@%fs:40", "thread-local" },
	{ EM_X86_64, "1@%ah", "not in a general register" },
	{ EM_X86_64, "8@%xmm0", "not in a general register" },
	{ EM_X86_64, "8f@%rax", "floating-point" },
	{ EM_X86_64, "16@%rax", "up to 64 bits" },
	{ EM_X86_64, "8@$.LC0", "only the linker knew" },
	{ EM_X86_64, "4@count(%rip)", "the file lacks that symbol" },
	{ EM_386, "-4@12(%esp)", "+12(%sp):s32" },
	{ EM_AARCH64, "8@[sp, 24] -4@x19", "%x19:s32" },
	{ EM_AARCH64, "4@w0 8@[sp, 24]", "+24(%sp):u64" },
	{ EM_AARCH64, "-1@[x29, #-3]", "-3(%x29):s8" },
	{ EM_AARCH64, "8@[x1]", "+0(%x1):u64" },
	{ EM_AARCH64, "8@sp", "%sp:u64" },
	{ EM_AARCH64, "-4@-5", "\\-5:s32" },
	{ EM_AARCH64, "8@xzr", "\\0:u64" },
	{ EM_AARCH64, "4@[x0, x1, lsl 2]", "two registers" },
	{ EM_AARCH64, "4@[x0, #:lo12:count]", "a register and a symbol" },
	{ EM_AARCH64, "8@v0", "not in a general register" },
	{ EM_ARM, "4@r3", "%r3:u32" },
	{ EM_ARM, "4@sl", "%r10:u32" },
	{ EM_ARM, "4@r12", "%ip:u32" },
	{ EM_ARM, "-8@[fp, #-16]", "-16(%fp):s64" },
	{ EM_ARM, "4@#4294967295", "\\-1:u32" },
	{ EM_ARM, "-8@r2", "takes two registers" },
	{ EM_RISCV, "8@a0", "only the arguments of x86 and Arm" },
};

static void operands_become_fetches_or_causes(void **state)
{
	(void)state;
	for (const struct operand_case *c = cases; c < cases + ARRAY_SIZE(cases); c++) {
		const struct elf_file file = { .wide = c->machine != EM_ARM && c->machine != EM_386,
					       .header.e_machine = (Elf64_Half)c->machine };
		const struct static_site site = { .arguments = c->arguments };
		struct probe_fetch fetch;
		struct error err;
		if (static_argument_fetch(&fetch, &file, &site,
					  static_argument_count(c->arguments) - 1, false,
					  &err) < 0) {
			assert_contains(err.text, c->result);
			continue;
		}
		text_format(err.text, sizeof(err.text), "%s:%s", fetch.place, fetch.type);
		assert_string_equal(err.text, c->result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(operands_become_fetches_or_causes) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
