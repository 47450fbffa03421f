/* Which fields have names, and what a print format calls their values. */
#include "events/decode/value_names.h"
#include "support/array.h"
#include "tests/unit/unit.h"

#define HEAD                                                                   \
	"name: made\nID: 7\nformat:\n"                                         \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
	"\tfield:unsigned int isa;\toffset:12;\tsize:4;\tsigned:0;\n"          \
	"\tfield:unsigned int other;\toffset:12;\tsize:4;\tsigned:0;\n\tfield:"

struct naming_case {
	const char *declaration; /* of the field, whose name is the last word */
	const char *print;
	int32_t value;
	const char *name; /* "" for none */
};

#define REASON                                                                                  \
	"\"reason %s%s%s\", (REC->isa == 1) ? __print_symbolic(REC->v & 0xffff, { 48, "         \
	"\"EPT_VIOLATION\" }) : __print_symbolic(REC->v, { 48, \"write_dr0\" }), (REC->isa == " \
	"1 && REC->v & ~0xffff) ? \" \" : \"\", (REC->isa == 1) ? __print_flags(REC->v & "      \
	"~0xffff, \" \", { 0x40000000, \"FAILED\" }) : \"\""
#define FLAGS                                                                                   \
	"\"n=%u flags=%s\", REC->other, REC->v ? __print_flags(REC->v, \"|\", {1, \"A\"}, {4, " \
	"\"C\"}) : \"none\""

static const struct naming_case cases[] = {
	{ "int v", REASON, 48, "EPT_VIOLATION" },
	{ "int v", REASON, 0x40000030, "EPT_VIOLATION FAILED" },
	{ "int v", REASON, 49, "" },
	{ "int v", FLAGS, 13, "A|C|0x8" },
	{ "int v", FLAGS, 0, "none" },
	{ "int v", "\"a=%s b=%s\", REC->v & 1 ? \"x\" : \"y\", REC->v & 2 ? \"p\" : \"q\"", 2,
	  "y p" },
	{ "int v", "\"v=%s b=%s\", REC->v & 1 ? \"x\" : \"y\", REC->v & 2 ? \"p\" : \"q\"", 2,
	  "y" },
	{ "int v", "\"%s\", REC->other ? __print_symbolic(REC->v, { 1, \"A\" }) : \"B\"", 1, "" },
	{ "int v", "\"%pS\", (void *)REC->v", 4096, "start+0x10" },
	{ "int v", "\"%p\", (void *)REC->v", 4096, "" },
	{ "int ret", "\"%d\", REC->ret", -2, "ENOENT" },
	{ "int ret", "\"%d\", REC->ret", 2, "" },
	{ "int delta", "\"%d\", REC->delta", -2, "" },
	{ "int sig", "\"%d\", REC->sig", 2, "SIGINT" },
	{ "dev_t dev", "\"%d\", REC->dev", 2, "my disk" },
	{ "dev_t dev", "\"%d\", REC->dev", 3, "" },
};

static void values_get_their_names(void **state)
{
	static const char *const facts[] = {
		"errno 2 ENOENT",	"signal 2 SIGINT", "device 2 my disk", "device 2 later",
		"code 4096 start+0x10", "device 3 ",	   "nonsense"
	};
	struct formats *formats;
	(void)state;
	assert_int_equal(formats_open(&formats, NULL, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		assert_int_equal(formats_add_value_name(formats, facts[i], NULL), 0);
	const struct name_source source = formats_value_names(formats);

	for (const struct naming_case *c = cases; c < cases + ARRAY_SIZE(cases); c++) {
		const int32_t words[] = { 7, 0, c->value, 1 };
		const struct record record = { .data = (const uint8_t *)words,
					       .length = sizeof(words) };
		const struct format *format;
		struct buffer text = { 0 };
		buffer_printf(&text, HEAD "%s;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: %s\n",
			      c->declaration, c->print);
		assert_int_equal(formats_add(formats, "g", buffer_text(&text), &format, NULL), 0);

		buffer_clear(&text);
		const struct field *field = &format->fields[format->field_count - 1];
		bool named = value_name(&source, format, field, &record, &text);
		assert_string_equal(buffer_text(&text), c->name);
		assert_int_equal(named, *c->name != 0);
		buffer_free(&text);
	}
	formats_close(formats);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(values_get_their_names) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
