#include <stdlib.h>

#include "host/text/json.h"
#include "tests/unit/unit.h"

static void assert_prints(json_t *value, enum json_layout layout, const char *expected)
{
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	assert_int_equal(json_print(out, value, layout, NULL), 0);
	fclose(out);
	assert_int_equal(text[length - 1], '\n');
	text[length - 1] = '\0';
	assert_string_equal(text, expected);
	free(text);
}

static void the_text_is_what_jansson_would_write(void **state)
{
	(void)state;
	for (int is_indented = 0; is_indented < 2; is_indented++) {
		json_t *value = json_loads(
			"{\"a\\\"\\u00e9\": [1, -2, 0.5, 1e30, null, true, false, [], {}, \"\"],"
			" \"\": {\"b\": [\"\\\\/\\b\\f\\n\\r\\t\\u001b\\u007f\\u009b\\u20ac"
			"\\ud83d\\ude00\"]}}",
			0, NULL);
		assert_non_null(value);
		char *expected =
			json_dumps(value, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15) |
						  (is_indented ? JSON_INDENT(2) : JSON_COMPACT));
		assert_prints(value, is_indented ? JSON_INDENTED : JSON_ONE_LINE, expected);
		free(expected);
	}
}

static json_t *shorter_list(const void *context, size_t index)
{
	return json_list(index, shorter_list, context);
}

static void lists_are_made_as_they_are_printed(void **state)
{
	(void)state;
	assert_prints(json_list(3, shorter_list, NULL), JSON_ONE_LINE, "[[],[[]],[[],[[]]]]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_text_is_what_jansson_would_write),
		cmocka_unit_test(lists_are_made_as_they_are_printed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
