/* Fields by their declared types, records as text, and the numbers that a regex finds in it. */
#include "tests/unit/unit.h"

#include "events/decode/pattern_value.h"
#include "events/decode/syscall.h"
#include "support/array.h"
#include "support/text.h"

#define FIELD(declaration, offset, size, sign) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #sign ";\n"
#define FIELDS                               \
	FIELD("int i", 8, 4, 1)              \
	FIELD("unsigned int zero", 12, 4, 0) \
	FIELD("const char * p", 16, 8, 0)    \
	FIELD("u8 bytes[4]", 24, 4, 0) FIELD("__data_loc char[] s", 28, 4, 0)
#define CALL FIELD("int __syscall_nr", 8, 4, 1)
#define NEW "Linux board 6.18.2 #1 SMP aarch64 GNU/Linux"
#define OLD "Linux board 6.1.0-9 #1 SMP aarch64 GNU/Linux"

static const struct {
	uint16_t id, flags;
	int32_t tid, i;
	uint32_t zero;
	uint64_t p;
	uint8_t bytes[4];
	uint32_t where;
	char s[8];
} sample = { 7, 0, 1, -5, 0, 0x5eedffffff9c, { 10, 0, 0, 255 }, 4 << 16 | 32, "abc" };
static const struct record record = { .event_id = 7,
				      .data = (const uint8_t *)&sample,
				      .length = sizeof(sample) };

struct kernel {
	struct formats *formats;
	const struct format *format;
};

static struct kernel load(const char *uname, const char *event, const char *fields,
			  const char *print)
{
	struct kernel k;
	struct buffer text = { 0 };
	buffer_printf(&text, "name: %s\nID: 7\nformat:\n%s\n%s\nprint fmt: %s\n", event,
		      FIELD("unsigned short common_type", 0, 2, 0), fields, print);
	assert_int_equal(formats_open(&k.formats, NULL, NULL), 0);
	formats_set_kernel(k.formats, uname);
	assert_int_equal(formats_add(k.formats, "test", buffer_text(&text), &k.format, NULL), 0);
	assert_int_equal(formats_add_strings(k.formats, "0x5eedffffff9c : \"a \\\"b\\\"\"\n", NULL),
			 0);
	buffer_free(&text);
	return k;
}

/* Closes the formats. `expected` is NULL for a record that must be refused. */
static struct rendering check_text(struct kernel k, const char *expected)
{
	struct buffer out = { 0 };
	struct rendering rendering;
	bool is_printed = formats_render(k.formats, &record, &out, &rendering);
	assert_string_equal(is_printed ? buffer_text(&out) : "(refused)",
			    expected ? expected : "(refused)");
	buffer_free(&out);
	formats_close(k.formats);
	return rendering;
}

static void records_are_printed_as_by_the_kernel(void **state)
{
	static const char *const cases[][2] = {
		{ "\"%#x %#o %#06x %X\", REC->zero, REC->zero, 10, 255", "e: 0x0 0 0x000a FF" },
		{ "\"%d %u %hhu %llx\", REC->i, REC->i, REC->i, (u64)REC->i",
		  "e: -5 4294967291 251 fffffffffffffffb" },
		{ "\"%-4d|%4s|%03d|%.*s%%\", REC->i, \"a\" \"b\", REC->i, 2, __get_str(s)",
		  "e: -5  |  ab|-05|ab%" },
		{ "\"%s %d %d\", REC->i < 0 ? \"neg\" : \"pos\", REC->i / 2, REC->i < 1U",
		  "e: neg -2 0" },
		{ "\"%d %d %c\", 9 - 3 - 2 * 2, REC->i >> 1, REC->zero ? 'y' : 'n'", "e: 2 -3 n" },
		{ "\"%s %px %ps\", REC->p, REC->p, (void *)REC->zero",
		  "e: a \"b\" 00005eedffffff9c 0x0" },
		{ "\"%pI4 %u %s %s\", REC->bytes, REC->bytes[3], __print_hex(REC->bytes, 2), "
		  "__print_array(REC->bytes, 2, 2)",
		  "e: 10.0.0.255 255 0a 00 {0xa,0xff00}" },
		{ "\"%s %s\", __print_symbolic(REC->i, { -5, \"EIO\" }), "
		  "__print_flags(7, \"|\", { 1, \"A\" }, { (flag_t)4, \"C\" }, { })",
		  "e: EIO A|C|0x2" },
		{ "\"%s %*pbl\", __get_bitmask(s), 8, REC->bytes", "e: 00636261 1,3" },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_false(
			check_text(load(NEW, "e", FIELDS, cases[i][0]), cases[i][1]).approximate);
}

static void a_long_has_the_kernels_size(void **state)
{
	static const char print[] = "\"%ld %lx %p\", REC->i, REC->i, (void *)16";
	(void)state;
	check_text(load(NEW, "e", FIELD("unsigned long i", 8, 4, 0), print),
		   "e: -5 fffffffb 00000010");
	check_text(load("Linux b 6.1.0 #1 armv7l GNU/Linux", "e", FIELD("int i", 8, 4, 1), print),
		   "e: -5 fffffffb 00000010");
}

static void what_only_the_kernel_knows_is_marked(void **state)
{
	struct kernel k = load(NEW, "e", FIELDS,
			       "\"%d fn=%ps mode=%s %u %d\", 1, REC->p, __print_symbolic(1, { ONE, "
			       "\"one\" }), ({ jiffies; }), REC->i");
	static const struct {
		const char *regex;
		uint64_t read;
	} cases[] = { { "^e: .* (-?[0-9]+)$", 0 },
		      { "fn=.* mode=one", 4 },
		      { "e: .*my_work", 14 } };
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pattern *p;
		assert_int_equal(pattern_compile(&p, cases[i].regex, NULL), 0);
		struct pattern_reader reader = pattern_reader_for(p, k.format);
		assert_int_equal(pattern_conversions_read(&reader) & 14, cases[i].read);
		pattern_free(p);
	}
	struct rendering r = check_text(k, "e: 1 fn=0x5eedffffff9c mode=0x1 ? -5");
	assert_true(r.approximate == 14 && r.lacks_values);
}

static void no_print_format_does_harm(void **state)
{
	static const char *const cases[][2] = {
		{ "\"%d\", REC->i / (u8)256", "e: ?" },
		{ "\"%d %d\", REC->i % REC->zero, 1 / 0", "e: ? ?" },
		{ "\"%lld\", (-9223372036854775807 - 1) / -1", "e: -9223372036854775808" },
		{ "\"%d %d\", 1 << 99, 1 << REC->i", "e: ? ?" },
		{ "\"%999999999d %*d %.*d\", 1, 1 << 30, 1, 1 << 30, 1", "e: ? ? ?" },
		{ "\"%s %n %d %\", __print_flags(), 1", "e: ? ? ? ?" },
		{ "\"%d\", REC->bytes[4]", NULL },
		{ "\"%d\", REC->bytes[REC->i]", NULL },
		{ "\"%s\", __print_hex(REC->bytes, REC->i)", NULL },
		{ "\"%s\", __print_array(REC->bytes, 1ULL << 62, 0)", NULL },
		{ "\"%pI6c\", REC->bytes", NULL },
		{ "\"%9999d%9999d\", 1, 1", NULL },
		{ "\"never closed", NULL },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_text(load(NEW, "e", FIELDS, cases[i][0]), cases[i][1]);
	struct kernel k = load(NEW, "e", FIELDS, "\"\"");
	assert_int_equal(formats_add(k.formats, "g", "name: e\nID: 1\nformat:\n\tfield:int \x01",
				     NULL, NULL),
			 -EPROTO);
	formats_close(k.formats);
	check_text(load(NEW, "e", FIELD("int i", 4000000, 4, 1), "\"%d\", REC->i"), NULL);

	static const char *const nestings[] = { "(", "-", "1?", "REC->i+", "f(" };
	for (size_t i = 0; i < ARRAY_SIZE(nestings); i++) {
		struct buffer deep = { 0 };
		buffer_add_text(&deep, "\"%d\", ");
		while (deep.length < 100000)
			buffer_add_text(&deep, nestings[i]);
		buffer_add_text(&deep, "1");
		check_text(load(NEW, "e", FIELDS, buffer_text(&deep)), "e: ?");
		buffer_free(&deep);
	}
}

static void a_call_is_printed_as_by_its_kernel(void **state)
{
	static const char fields[] = CALL FIELD("int fd", 16, 8, 0);
	static const char print[] = "\"fd: 0x%08lx\", ((unsigned long)(REC->fd))";
	(void)state;
	check_text(load(NEW, "sys_enter_f", fields, print), "sys_f(fd: 0x5eedffffff9c)");
	check_text(load(OLD, "sys_enter_f", fields, print), "sys_f(fd: 5eedffffff9c)");
}

static void an_argument_has_its_declared_type(void **state)
{
	static const struct {
		const char *type;
		unsigned register_size;
		int64_t value;
	} cases[] = {
		{ "int", 8, -100 },
		{ "const clockid_t", 8, -100 },
		{ "key_serial_t", 8, -100 },
		{ "const enum landlock_rule_type", 8, -100 },
		{ "__s32", 8, -100 },
		{ "unsigned", 8, 0xffffff9c },
		{ "uid_t", 8, 0xffffff9c },
		{ "umode_t", 8, 0xff9c },
		{ "loff_t", 8, 0x5eedffffff9c },
		{ "int *", 8, 0x5eedffffff9c },
		{ "unheard_of_t", 8, 0x5eedffffff9c },
		{ "long", 4, -100 },
		{ "off_t", 4, -100 },
		{ "size_t", 4, 0xffffff9c },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char fields[256];
		int64_t value = 0;
		text_format(fields, sizeof(fields),
			    CALL "\tfield:%s a;\toffset:16;\tsize:%u;\tsigned:0;\n", cases[i].type,
			    cases[i].register_size);
		struct kernel k = load(NEW, "sys_enter_f", fields, "\"\"");
		assert_true(field_integer(format_field(k.format, "a", NULL), &record, &value));
		if (value != cases[i].value)
			fail_msg("%s gave %lld", cases[i].type, (long long)value);
		formats_close(k.formats);
	}
}

static void what_cannot_be_right_is_refused(void **state)
{
	struct kernel k = load(OLD, "sys_enter_f",
			       CALL FIELD("unsigned int fd", 12, 4, 0) FIELD("loff_t pos", 16, 4, 0)
				       FIELD("int flags", 20, 4, 0),
			       "\"\"");
	static const char *const filters[][2] = { { "fd < 0", "declared unsigned int" },
						  { "fd >= -1", "from 0 to 4294967295" },
						  { "pos == 1", "32-bit kernel" },
						  { "flags & 1", "32-bit kernel" } };
	struct arena arena = { 0 };
	struct error err;
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		const char *filter = filters[i][0];
		assert_int_equal(syscall_filter(k.format, &filter, &arena, &err), -EINVAL);
		assert_contains(err.text, filters[i][1]);
	}
	const char *filter = "comm == \"fd < 0\" && fd == -1";
	assert_int_equal(syscall_filter(k.format, &filter, &arena, &err), 0);
	assert_string_equal(filter, "comm == \"fd < 0\" && ((fd==0xffffffff))");
	arena_free(&arena);
	formats_close(k.formats);
}

struct reading {
	const char *regex;
	const char *text;
	enum pattern_result result;
	int64_t value;
};

static void check_readings(const struct format *format, const struct reading *cases, size_t count)
{
	for (const struct reading *c = cases; c < cases + count; c++) {
		struct pattern *p;
		int64_t value;
		assert_int_equal(pattern_compile(&p, c->regex, NULL), 0);
		struct pattern_reader reader = pattern_reader_for(p, format);
		enum pattern_result result =
			pattern_value(&reader, c->text, strlen(c->text), &value, NULL);
		if (result != c->result || (c->value && value != c->value))
			fail_msg("%s on %s: result %d, value %lld", c->regex, c->text, result,
				 (long long)value);
		pattern_free(p);
	}
}

static void the_format_gives_a_numbers_base(void **state)
{
	static const char line[] = "e: comm=a x=9 n=100 x=100 o=0644 (-12  , 1f) t=3.500";
	static const struct reading cases[] = {
		{ " n=([0-9]+)", line, PATTERN_MATCH, 100 },
		{ " n=([0-9a-f]+)", line, PATTERN_MATCH, 100 },
		{ ".* x=([0-9]+)", line, PATTERN_MATCH, 0x100 },
		{ "a x=([0-9]+)", line, PATTERN_MATCH, 9 },
		{ "o=([0-9]+)", line, PATTERN_MATCH, 0644 },
		{ "o=0([0-7]+)", line, PATTERN_MATCH, 0644 },
		{ ", ([0-9]+)", line, PATTERN_MATCH, 0x1f },
		{ ", ([0-9]+)\\)", line, PATTERN_MATCH, 0x1f },
		{ "\\((-?[0-9]+)", line, PATTERN_MATCH, -12 },
		{ "\\(([0-9]+)", line, PATTERN_NEGATIVE_SKIPPED, 0 },
		{ " n=0x([0-9a-f]+)", line, PATTERN_NO_MATCH, 0 },
		{ "t=([0-9]+)", line, PATTERN_NUMBER_CUT, 3 },
		{ "t=([0-9]+)\\.", line, PATTERN_MATCH, 3 },
	};
	struct kernel k =
		load(NEW, "e", FIELDS, "\"comm=%s n=%u x=%x o=0%o (%-5d, %lx) t=%u.%03u\"");
	(void)state;
	check_readings(k.format, cases, ARRAY_SIZE(cases));
	formats_close(k.formats);
}

static void an_argument_is_read_however_it_is_spelt(void **state)
{
	static const struct reading cases[] = {
		{ "fd: ([0-9]+)", "sys_f(fd: 100, n: 1)", PATTERN_MATCH, 256 },
		{ "fd: ([0-9]+),", "sys_f(fd: 3e8, n: 1)", PATTERN_MATCH, 1000 },
		{ "fd: ([0-9]+),", "sys_f(fd: 0x3e8, n: 1)", PATTERN_MATCH, 1000 },
		{ "fd: ([0-9]+)", "sys_f(fd: ffffff9c, n: 1)", PATTERN_MATCH, -100 },
		{ "fd: ([0-9]+)", "sys_f(fd: 4294967196, n: 1 \"/\")", PATTERN_MATCH, -100 },
		{ "fd: 0x([0-9a-f]+)", "sys_f(fd: 7, n: 1)", PATTERN_MATCH, 7 },
		{ "fd: 0x([0-9a-f]+)", "sys_f(fd: 10, n: 1)", PATTERN_MATCH, 16 },
		{ "n: (.*)\\)", "sys_f(fd: 1, n: ffffffffffffffff)", PATTERN_MATCH, -1 },
	};
	struct kernel k = load(OLD, "sys_enter_f",
			       CALL FIELD("int fd", 16, 8, 0) FIELD("size_t n", 24, 8, 0), "\"\"");
	(void)state;
	check_readings(k.format, cases, ARRAY_SIZE(cases));
	formats_close(k.formats);
}

static void a_number_with_no_format_is_read_whole_or_reported(void **state)
{
	static const struct reading cases[] = {
		{ "n=0x([0-9a-f]+)", "n=0x100", PATTERN_MATCH, 256 },
		{ "n=0x0*([0-9]+)", "n=0x0010", PATTERN_MATCH, 16 },
		{ "n=([[:xdigit:]]+)", "n=100", PATTERN_MATCH, 256 },
		{ "x([0-9]+)", "640x480", PATTERN_MATCH, 480 },
		{ "n=.*([0-9]+)", "n=1234", PATTERN_MATCH, 1234 },
		{ "n=.*(-?[0-9]+)", "n=-12", PATTERN_MATCH, -12 },
		{ "n=.*([0-9]+)", "n=-12", PATTERN_SIGN_LEFT_OUT, 0 },
		{ "n=-?([0-9]+)", "n=-12", PATTERN_MATCH, 12 },
		{ "w.([0-9]+)", "w-12", PATTERN_MATCH, 12 },
		{ "n=([0-9]+)[0-9]{3}", "n=12000", PATTERN_MATCH, 12 },
		{ "n=([0-9]{2})", "n=1234", PATTERN_NUMBER_CUT, 12 },
		{ "n=([0-9]+)$", "n=1.5", PATTERN_NUMBER_CUT, 1 },
		{ "n=([0-9]+)", "n=2.00.", PATTERN_MATCH, 2 },
		{ "n=([0-9]+)$", "n=face", PATTERN_NO_MATCH, 0 },
		{ "n=(-?[0-9]+)", "n=9223372036854775808", PATTERN_TOO_LARGE, 0 },
		{ "sys_f -> 0x([0-9a-f]+)", "sys_f -> 0xfffffffffffffff5", PATTERN_MATCH, -11 },
	};
	(void)state;
	check_readings(NULL, cases, ARRAY_SIZE(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_are_printed_as_by_the_kernel),
		cmocka_unit_test(a_long_has_the_kernels_size),
		cmocka_unit_test(what_only_the_kernel_knows_is_marked),
		cmocka_unit_test(no_print_format_does_harm),
		cmocka_unit_test(a_call_is_printed_as_by_its_kernel),
		cmocka_unit_test(an_argument_has_its_declared_type),
		cmocka_unit_test(what_cannot_be_right_is_refused),
		cmocka_unit_test(the_format_gives_a_numbers_base),
		cmocka_unit_test(an_argument_is_read_however_it_is_spelt),
		cmocka_unit_test(a_number_with_no_format_is_read_whole_or_reported),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
