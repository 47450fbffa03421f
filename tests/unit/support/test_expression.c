#include <math.h>
#include <string.h>

#include "support/buffer.h"
#include "support/expression.h"
#include "support/text.h"
#include "tests/unit/unit.h"

static double read_name(void *context, const struct expression_step *step)
{
	(void)context;
	if (text_equal(step->name, "none"))
		return NAN;
	if (text_equal(step->name, "a-b") && text_equal(step->group, "x[0], y"))
		return text_equal(step->member, "count") ? 100 : 200;
	return text_equal(step->name, "a") ? 6 : 4;
}

static double value_of(const char *text)
{
	struct expression e = { 0 };
	struct error err;
	if (expression_parse(&e, text, NULL, &err) < 0)
		fail_msg("%s: %s", text, err.text);
	double value = expression_value(&e, 2e9, read_name, NULL);
	expression_free(&e);
	return value;
}

static void known_values(void **state)
{
	static const struct {
		const char *text;
		double value;
	} cases[] = {
		{ "a / b", 1.5 },
		{ "a-b-1", 1 },
		{ "a/b/2", 0.75 },
		{ " 1 +\n a * b ", 25 },
		{ "(1 + a) * -b", -28 },
		{ "- -a", 6 },
		{ "min(a, b) + MAX(1, a, b)", 10 },
		{ "minimum + max_x", 8 },
		{ "a / elapsed_s", 3 },
		{ "elapsed_ns / 1ms", 2000 },
		{ ".5 + 1e3 + 0x10 + 2us + 1ns + 1s", 1000003017.5 },
		{ "'a-b'[x[0], y].count / 'a-b'[x[0], y]", 0.5 },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (value_of(cases[i].text) != cases[i].value)
			fail_msg("%s is %g", cases[i].text, value_of(cases[i].text));
	assert_false(signbit(value_of("-0 * a")));
}

static void no_value_spreads(void **state)
{
	static const char *const texts[] = {
		"a / 0",	"0 / 0",    "1 / (1 / 0)",	  "min(1, a / 0)",
		"max(none, 1)", "0 * none", "1 / (1e300 * 1e300)"
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_true(isnan(value_of(texts[i])));
}

static void expect_refusal(const char *text, const char *words)
{
	struct expression e = { 0 };
	struct error err;
	assert_true(expression_parse(&e, text, NULL, &err) < 0);
	if (!strstr(err.text, words))
		fail_msg("%.50s: %s", text, err.text);
	expression_free(&e);
}

static void mistakes_are_named(void **state)
{
	(void)state;
	expect_refusal("", "expected a name, a number or ( at the end");
	expect_refusal("a b", "expected +, -, * or / at \"b\"");
	expect_refusal("(a", "or ) at the end");
	expect_refusal("a % b", "at \"% b\"");
	expect_refusal("1,5", "at \",5\"");
	expect_refusal("10kB", "a number such as");
	expect_refusal("1e999", "a number such as");
	expect_refusal("min(a)", "a second value");
	expect_refusal("sqrt(a)", "sqrt is no function");
	expect_refusal("a[b", "a group and ]");
	expect_refusal("'a", "a closing '");

	struct buffer deep = { 0 }, wide = { 0 };
	for (int i = 0; i < 10000; i++) {
		buffer_add_text(&deep, "-(");
		buffer_add_text(&wide, "a+");
	}
	expect_refusal(buffer_text(&deep), "nested more than");
	expect_refusal(buffer_text(&wide), "more than 512");
	buffer_free(&deep);
	buffer_free(&wide);
}

static void it_can_begin_a_longer_text(void **state)
{
	struct expression e = { 0 };
	const char *rest;
	(void)state;
	assert_int_equal(expression_parse(&e, "a[NET_RX].p99 > +10%", &rest, NULL), 0);
	assert_string_equal(rest, "> +10%");
	assert_string_equal(e.steps.items[0].member, "p99");
	expression_free(&e);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_values),
		cmocka_unit_test(no_value_spreads),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(it_can_begin_a_longer_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
