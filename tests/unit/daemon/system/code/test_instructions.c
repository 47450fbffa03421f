#include <endian.h>
#include <string.h>

#include "daemon/system/code/instruction.h"
#include "tests/unit/unit.h"

#define HERE 0x10000

/* The words are the GNU assembler's. */
static void arm64_words_fall_into_their_classes(void **state)
{
	(void)state;
	static const struct {
		uint32_t word;
		enum flow flow;
		enum probing probing;
		bool exclusive;
		uint64_t reaches;
	} cases[] = {
		{ 0xd65f03c0, FLOW_RETURN, PROBING_WORKS, false, 0 },		/* ret */
		{ 0xd65f0bff, FLOW_RETURN, PROBING_FAILS, false, 0 },		/* retaa */
		{ 0xd65f0fff, FLOW_RETURN, PROBING_FAILS, false, 0 },		/* retab */
		{ 0xd65f01e0, FLOW_TAIL_CALL, PROBING_WORKS, false, 0 },	/* ret x15 */
		{ 0xd61f0200, FLOW_TAIL_CALL, PROBING_WORKS, false, 0 },	/* br x16 */
		{ 0xd61f0060, FLOW_COMPUTED, PROBING_WORKS, false, 0 },		/* br x3 */
		{ 0xd71f0822, FLOW_COMPUTED, PROBING_FAILS, false, 0 },		/* braa */
		{ 0xd73f0822, FLOW_CALL, PROBING_FAILS, false, 0 },		/* blraa */
		{ 0xd4000001, FLOW_CALL, PROBING_FAILS, false, 0 },		/* svc */
		{ 0x54fffdf0, FLOW_BRANCH, PROBING_FAILS, false, HERE - 0x44 }, /* bc.eq */
		{ 0x371ffdc0, FLOW_BRANCH, PROBING_WORKS, false, HERE - 0x48 }, /* tbnz */
		{ 0x9cfffea0, FLOW_NEXT, PROBING_FAILS, false, HERE - 0x2c },	/* ldr q0 */
		{ 0xc85ffc01, FLOW_NEXT, PROBING_FAILS, true, 0 },		/* ldaxr */
		{ 0xc87f0801, FLOW_NEXT, PROBING_FAILS, true, 0 },		/* ldxp */
		{ 0xc8dffc01, FLOW_NEXT, PROBING_WORKS, false, 0 },		/* ldar */
		{ 0xc8e1fc02, FLOW_NEXT, PROBING_WORKS, false, 0 },		/* casal */
		{ 0x19010440, FLOW_NEXT, PROBING_FAILS, false, 0 },		/* cpyfp */
		{ 0xd503233f, FLOW_NEXT, PROBING_VARIES, false, 0 },		/* paciasp */
		{ 0xd503245f, FLOW_NEXT, PROBING_VARIES, false, 0 },		/* bti c */
		{ 0xd53bd040, FLOW_NEXT, PROBING_WORKS, false, 0 },		/* mrs tpidr_el0 */
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint32_t word = htole32(cases[i].word);
		struct instruction in =
			instruction_arm64(HERE, (const uint8_t *)&word, sizeof(word));
		assert_int_equal(in.flow, cases[i].flow);
		assert_int_equal(in.probing, cases[i].probing);
		assert_int_equal(in.exclusive, cases[i].exclusive);
		assert_int_equal(in.target | in.data, cases[i].reaches);
	}
}

static void x86_instructions_that_the_kernel_mishandles_are_known(void **state)
{
	(void)state;
	static const struct {
		const char *bytes;
		enum probing probing;
	} cases[] = {
		{ "\xf3\x0f\x1e\xfa", PROBING_WORKS },	       /* endbr64 */
		{ "\xf3\xc3", PROBING_WORKS },		       /* rep ret */
		{ "\x64\x48\x8b\x07", PROBING_WORKS },	       /* mov %fs:(%rdi), %rax */
		{ "\x0f\x1f\x44\x01\x01", PROBING_VARIES },    /* nopl */
		{ "\x2e\xc3", PROBING_FAILS },		       /* cs ret */
		{ "\x3e\xff\xe0", PROBING_FAILS },	       /* notrack jmp *%rax */
		{ "\x66\xf0\xff\x07", PROBING_FAILS },	       /* lock incw (%rdi) */
		{ "\xf3\x48\xab", PROBING_FAILS },	       /* rep stosq */
		{ "\xc5\xf9\x74\xc0", PROBING_FAILS },	       /* vpcmpeqb */
		{ "\x62\xe2\x7d\x28\x7a\xc6", PROBING_FAILS }, /* vpbroadcastb */
	};
	const struct code_image image = { .machine = EM_X86_64 };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *bytes = cases[i].bytes;
		assert_int_equal(
			instruction_x86(&image, HERE, (const uint8_t *)bytes, strlen(bytes))
				.probing,
			cases[i].probing);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arm64_words_fall_into_their_classes),
		cmocka_unit_test(x86_instructions_that_the_kernel_mishandles_are_known),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
