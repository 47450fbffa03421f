#include "tests/unit/unit.h"

#include "support/array.h"
#include "support/xml/writer.h"

#define BYTES(literal) (literal), sizeof(literal) - 1

static struct arena arena;

static int free_arena(void **state)
{
	(void)state;
	arena_free(&arena);
	return 0;
}

static const struct xml_element *parse_bytes(const void *bytes, size_t length)
{
	const struct xml_element *roots;
	struct error err;
	if (xml_parse(&roots, &arena, "f.xml", bytes, length, &err) < 0)
		fail_msg("%s", err.text);
	return roots;
}

static const struct xml_element *parse(const char *text)
{
	return parse_bytes(text, strlen(text));
}

static void expect_refusal(const void *bytes, size_t length, const char *message)
{
	const struct xml_element *roots;
	struct error err;
	assert_true(xml_parse(&roots, &arena, "f.xml", bytes, length, &err) < 0);
	assert_contains(err.text, message);
}

static void values_are_read_as_people_mean_them(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "<a v=x/>", "x" },
		{ "<a v=x></a>", "x" },
		{ "<a v=irq/softirq_entry w=1 />", "irq/softirq_entry" },
		{ "<a v = 'say \"x\"'/>", "say \"x\"" },
		{ "<a w=\"1\"v=\"2\"/>", "2" },
		{ "<a v=\"a && b < 3 & c > 1\"/>", "a && b < 3 & c > 1" },
		{ "<a v=\"&amp;&lt;&#65;&#x42;&amp;amp;\"/>", "&<AB&amp;" },
		{ "<a v=\" x\t \"/>", " x\t " },
		{ "<a v=\"x\r\ny\"/>", "x y" },
		{ "<a v=\"<!-- x -->\"/>", "<!-- x -->" },
		{ "<a v=\"\"/>", "" },
		{ "<a v=\"\xe9 \x93q\x94\"/>", "é “q”" },
		{ "<?xml version=1.0 encoding=US-ASCII ?> \n<a v=1> \n</a> ", "1" },
		{ "<?xml version=\"1.0\" encoding=\"KOI8-R\"?><a v=\"ascii\"/>", "ascii" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(xml_get(parse(cases[i][0]), "v"), cases[i][1]);
	assert_string_equal(parse_bytes(BYTES("<a/>\0"))->name, "a");
	assert_string_equal(
		xml_get(parse_bytes(BYTES("<\0a\0 \0v\0=\0\x3d\xd8\x00\xde/\0>\0")), "v"),
		"\xf0\x9f\x98\x80");
	assert_null(parse("<!-- <a/> -->"));
}

static void an_element_has_the_line_where_its_tag_begins(void **state)
{
	(void)state;
	const struct xml_element *a =
		parse("\r\n\r<?xml version=\"1.0\"\n?><!-- x\n-- y -->\n"
		      "<a\nv=\"1\n2\"\n><b/>\n<![CDATA[\n]]><c\n/></a>\n<d/>");
	assert_int_equal(a->line, 6);
	assert_int_equal(a->children->line, 9);
	assert_int_equal(a->children->next->line, 11);
	assert_int_equal(a->next->line, 13);

	struct buffer text = { 0 };
	for (int i = 0; i < 70000; i++)
		buffer_add_byte(&text, '\n');
	buffer_add_text(&text, "<a/>");
	assert_int_equal(parse(buffer_text(&text))->line, 70001);
	buffer_free(&text);
}

static void mistakes_are_reported_with_line_and_cause(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ " \n", "f.xml is empty" },
		{ "\nhello\n\n", "f.xml:2: this is not XML" },
		{ "<a>\n<b v=\"1/>\n<c v=\"2\"/></a>",
		  "f.xml:2: the value of v lacks its closing quote" },
		{ "<a>\n<b v=“1”/></a>", "f.xml:2: the value of v is in curly quotes" },
		{ "<a>\n<b v=two words/></a>", "f.xml:2: the attribute words has no value" },
		{ "<a>\n<b v= w=1/></a>", "f.xml:2: the attribute v has no value" },
		{ "<a>\n<b v=\"1\"\n<c/></a>", "f.xml:2: the tag <b lacks its closing >" },
		{ "<a>\n<b>\n</a>", "f.xml:2: <b> is still open at the </a> of line 3" },
		{ "\n<a>\n<b/>\n", "f.xml:2: <a> is never closed" },
		{ "<a/>\n</b>", "f.xml:2: </b> closes nothing" },
		{ "<a>\n<!-- x\n</a>", "f.xml:2: <!-- lacks its closing -->" },
		{ "<a>\n<b v=\"1\" v=\"2\"/></a>", "f.xml:2: bad XML: Attribute v redefined" },
		{ "<a>\n<b v=\"&nbsp;\"/></a>", "f.xml:2: bad XML: Entity 'nbsp' not defined" },
		{ "<?xml encoding='Klingon'?>\n<a v=\"\x83\x65\"/>",
		  "f.xml:2: the encoding Klingon is not supported" },
		{ "\n<!DOCTYPE a [<!ENTITY e SYSTEM \"f\">]><a>&e;</a>", "f.xml:2: entities" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	expect_refusal(BYTES("<a>\n\0</a>"), "f.xml:2: holds a NUL byte");
	expect_refusal(BYTES("\xff\xfe<\0a"), "UTF-16 but is damaged");
	expect_refusal(BYTES("\xff\xfe<\0\x3d\xd8>\0"), "UTF-16 but is damaged");
}

/* With `after`, each repeat also has its number. */
static void repeat(struct buffer *text, const char *before, const char *after, int count)
{
	for (int i = 0; i < count; i++) {
		buffer_add_text(text, before);
		if (after)
			buffer_printf(text, "%d%s", i, after);
	}
}

static void each_limit_is_exact(void **state)
{
	(void)state;
	for (int over = 0; over <= 1; over++) {
		struct buffer texts[4] = { 0 };
		repeat(&texts[0], "<a>", NULL, XML_LIMIT_DEPTH + over);
		repeat(&texts[0], "</a>", NULL, XML_LIMIT_DEPTH + over);
		repeat(&texts[1], "<a/>", NULL, XML_LIMIT_ELEMENTS + over);
		buffer_add_text(&texts[2], "<a");
		repeat(&texts[2], " v", "=''", XML_LIMIT_ATTRIBUTES + over);
		buffer_add_text(&texts[2], "/>");
		buffer_add_text(&texts[3], "<a v=");
		repeat(&texts[3], "&", NULL, XML_LIMIT_VALUE_BYTES + over);
		buffer_add_text(&texts[3], "/>");
		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			if (over)
				expect_refusal(texts[i].data, texts[i].length, "than the limit of");
			else
				assert_non_null(parse_bytes(texts[i].data, texts[i].length));
			buffer_free(&texts[i]);
		}
	}
}

static void typed_attributes_are_lenient_but_checked(void **state)
{
	(void)state;
	static const char *const words[] = { "low", "high", NULL };
	const struct xml_element *e = parse("<a b=' True ' n=' 0x10' w=HIGH blank=' ' bad=-1/>");
	struct error err;
	bool flag = false;
	uint64_t number = 0;
	unsigned word = 0;
	assert_int_equal(xml_get_bool(e, "b", &flag, &err), 0);
	assert_int_equal(xml_get_u64(e, "n", 16, &number, &err), 0);
	assert_int_equal(xml_get_u64(e, "blank", 16, &number, &err), 0);
	assert_int_equal(xml_get_word(e, "w", words, &word, &err), 0);
	assert_true(flag && number == 16 && word == 1);
	assert_null(xml_get_trimmed(e, "blank", &arena));

	assert_int_equal(xml_get_u64(e, "n", 15, &number, &err), -EINVAL);
	assert_int_equal(xml_get_bool(e, "bad", &flag, &err), -EINVAL);
	assert_int_equal(xml_get_word(e, "bad", words, &word, &err), -EINVAL);
	assert_string_equal(err.text, "f.xml:1: bad=\"-1\" must be one of: low, high");
}

static void any_text_stays_text_when_written(void **state)
{
	(void)state;
	const char *hostile = "\"/><b c='&amp;'>]]>\t\r\n é \x01\xff\xef\xbf\xbf";
	const char *expected = "\"/><b c='&amp;'>]]>\t\r\n é \\x01\\xff\\xef\\xbf\\xbf";
	struct buffer text = { 0 };
	struct xml_writer w = { .out = &text };
	xml_declare(&w);
	xml_open(&w, "a");
	xml_put(&w, "v", hostile);
	xml_put(&w, "absent", NULL);
	xml_put_text(&w, hostile);
	xml_close(&w, "a");

	const struct xml_element *a = parse(buffer_text(&text));
	assert_int_equal(a->attribute_count, 1);
	assert_string_equal(xml_get(a, "v"), expected);
	assert_string_equal(a->text, expected);
	buffer_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_read_as_people_mean_them),
		cmocka_unit_test(an_element_has_the_line_where_its_tag_begins),
		cmocka_unit_test(mistakes_are_reported_with_line_and_cause),
		cmocka_unit_test(each_limit_is_exact),
		cmocka_unit_test(typed_attributes_are_lenient_but_checked),
		cmocka_unit_test(any_text_stays_text_when_written),
	};
	return cmocka_run_group_tests(tests, NULL, free_arena);
}
