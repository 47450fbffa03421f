#include "events/decode/pattern_value.h"

#include <pthread.h>
#include <regex.h>
#include <stdlib.h>

#include "events/text/pattern_syntax.h"
#include "support/array.h"
#include "tests/unit/unit.h"

static struct pattern *compile(const char *regex)
{
	struct pattern *p = NULL;
	struct error err;
	if (pattern_compile(&p, regex, &err) < 0)
		fail_msg("%s", err.text);
	return p;
}

/* A %c prints a NUL for a field that is 0. */
static void a_nul_does_not_end_the_text(void **state)
{
	static const char text[] = "key: code=\0 n=42 last=\0";
	static const struct {
		const char *regex;
		enum pattern_result result;
	} cases[] = {
		{ "^key: .* n=([0-9]+)", PATTERN_MATCH },
		{ "code=. n=([0-9]+) last=[^a]$", PATTERN_MATCH },
		{ "n=([0-9]+) last=\\s?$", PATTERN_NO_MATCH },
		{ "code=$", PATTERN_NO_MATCH },
	};
	(void)state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pattern *p = compile(cases[i].regex);
		struct pattern_reader reader = pattern_reader_for(p, NULL);
		int64_t value;
		assert_int_equal(pattern_value(&reader, text, sizeof(text) - 1, &value, NULL),
				 cases[i].result);
		if (cases[i].result == PATTERN_MATCH)
			assert_int_equal(value, 42);
		pattern_free(p);
	}
}

/* The text is handed over with no NUL after it, so that a sanitizer sees any read past its end. */
static enum pattern_result evaluate(const char *regex, const char *text, int64_t *value)
{
	struct pattern *p = compile(regex);
	size_t length = strlen(text);
	char *exact = test_malloc(length);
	mempcpy(exact, text, length);
	struct pattern_reader reader = pattern_reader_for(p, NULL);
	enum pattern_result result = pattern_value(&reader, exact, length, value, NULL);
	test_free(exact);
	pattern_free(p);
	return result;
}

static void matches_give_their_values(void **state)
{
	static const struct {
		const char *regex;
		const char *text;
		int64_t value;
	} cases[] = {
		{ "cpu_idle", "cpu_idle: state=4 cpu_id=0", 1 },
		{ "cpu_idle:.*", "cpu_idle: state=4 cpu_id=0", 1 },
		{ "cpu_idle:.*state=([0-9]+).*", "cpu_idle: state=4294967295 cpu_id=0",
		  4294967295 },
		{ "e:.*n=([0-9]+).*", "e: n=1 n=2 n=x", 2 },
		{ "n=([0-9]+)", "e: n=x n=1 n=2", 1 },
		{ "n=([0-9]+)", "n=010", 10 },
		{ "n=(-?\\d+)", "n=-9223372036854775808", INT64_MIN },
		{ "n=(\\d+)", "n=18446744073709551615", -1 },
		{ "n=(0x[0-9a-f]+)", "n=0x3e8,", 1000 },
		{ "n=(\\w+)", "n=0XFF,", 255 },
		{ "offset: ([0-9]+)", "sys_fadvise64(fd: 3, offset: 0x3e8, len: 0)", 1000 },
		{ "n=([0-9]+)", "n=0xyz", 0 },
		{ "n=([0-9]{2})[0-9]*", "n=1234", 12 },
		{ "n=([\\d\\s]+)", "n=  42 k", 42 },
		{ "[\\w\\-.]+=(\\S+)", "a-b.c=+7 d", 7 },
		{ "a(=[0-9]+)?", "a", 1 },
		{ "a.{1,255}b", "a b", 1 },
		{ "^tracing_mark_write: ([0-9]+)\\s$", "tracing_mark_write: 42", 42 },
		{ "^tracing_mark_write: ([0-9]+)\\s$", "tracing_mark_write: 42 ", 42 },
		{ "comm=.* pid=(\\d+)", "e: comm=a\nb\xff pid=9", 9 },
		{ "comm=.+ pid=(\\d+)", "e: comm=a\nb\xff pid=9", 9 },
		{ "sys_read -\\> (\\w+)", "sys_read -> 0x10", 16 },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t value = 0;
		if (evaluate(cases[i].regex, cases[i].text, &value) != PATTERN_MATCH ||
		    value != cases[i].value)
			fail_msg("%s on %s gave %lld", cases[i].regex, cases[i].text,
				 (long long)value);
	}
}

static void what_is_not_a_number_is_told_from_no_match(void **state)
{
	int64_t value;
	(void)state;
	assert_int_equal(evaluate("^a: (\\d+)$", "a: 1 ", &value), PATTERN_NO_MATCH);
	assert_int_equal(evaluate("^a: (\\d+)\\s$", "a: 1  ", &value), PATTERN_NO_MATCH);
	assert_int_equal(evaluate("(\\d+)", "18446744073709551616", &value), PATTERN_TOO_LARGE);
	assert_int_equal(evaluate("(-\\d+)", "-9223372036854775809", &value), PATTERN_TOO_LARGE);
	assert_int_equal(evaluate("=(.*)", "=12ab", &value), PATTERN_BAD_NUMBER);
	assert_int_equal(evaluate("=(.*)", "=1.5", &value), PATTERN_BAD_NUMBER);
	assert_int_equal(evaluate("=(.*)", "=", &value), PATTERN_BAD_NUMBER);
}

static void the_usual_forms_need_no_regexec(void **state)
{
	static const char *const forms[] = {
		"cpu_idle",
		"name:.*",
		"name:.*arg=([0-9]+).*",
		"name:.*arg=(-?\\d+).*",
		"^kmalloc:.* bytes_alloc=([0-9]+) ",
		"^f2fs_write_end:.* len ([0-9]+), ",
		"^block_rq_issue: ",
		"^tracing_mark_write: ([0-9]+)$",
		"^tracing_mark_write: ([0-9]+)\\s$",
		"sys_fadvise64\\(.*offset: ([0-9a-fx]+),",
		"sys_read -> (0x[0-9a-f]+)",
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct pattern *p = compile(forms[i]);
		if (!pattern_is_direct(p))
			fail_msg("%s is left to regexec", forms[i]);
		pattern_free(p);
	}
}

static void a_regex_names_its_event(void **state)
{
	static const char *const cases[][2] = {
		{ "^kmalloc:.* bytes_alloc=([0-9]+) ", "kmalloc" },
		{ "sched_switch:.*", "sched_switch" },
		{ ".*sched_switch.*", "sched_switch" },
		{ "cpu_idle", "cpu_idle" },
		{ "^tracing_mark_write: (\\d+)\\s$", "tracing_mark_write" },
		{ "^sys_fadvise64", "sys_enter_fadvise64" },
		{ "sys_read\\(fd: 3", "sys_enter_read" },
		{ "sys_read -> (.*)", "sys_exit_read" },
		{ "sys_read\\s->", "sys_exit_read" },
		{ "sys_exit\\(", "sys_enter_exit" },
		{ "sys_exit_group\\(", "sys_enter_exit_group" },
		{ "sys_exit: NR 0", "sys_exit" },
		{ "sys_enter", "sys_enter" },
		{ "a: (x|y)", "a" },
		{ "a:|b:", "" },
		{ "softirq_(entry|exit)", "" },
		{ "timers?:", "" },
		{ "vec=([0-9]+)", "" },
		{ "", "" },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pattern *p = compile(cases[i][0]);
		assert_string_equal(pattern_event(p) ? pattern_event(p) : "", cases[i][1]);
		pattern_free(p);
	}
}

static void only_a_minus_in_group_one_makes_it_signed(void **state)
{
	static const char *const is_signed[] = { "(-?\\d+)", "([-0-9]+)", "(.*)", "((-)?[0-9])" };
	static const char *const is_unsigned[] = { "a-([0-9]+)-", "(\\w+)(-1)", "-" };
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(is_signed) + ARRAY_SIZE(is_unsigned); i++) {
		bool expected = i < ARRAY_SIZE(is_signed);
		struct pattern *p =
			compile(expected ? is_signed[i] : is_unsigned[i - ARRAY_SIZE(is_signed)]);
		assert_int_equal(pattern_reader_for(p, NULL).is_signed, expected);
		pattern_free(p);
	}
}

static void assert_refused(const char *regex, int code, const char *reason)
{
	struct pattern *p;
	struct error err;
	assert_int_equal(pattern_compile(&p, regex, &err), -code);
	assert_contains(err.text, reason);
}

static void malformed_and_costly_regexes_are_refused(void **state)
{
	char too_long[PATTERN_MAX_BYTES + 2] = { 0 };
	memset(too_long, 'a', sizeof(too_long) - 1);
	(void)state;

	assert_refused("sys_read(", EINVAL, "regex \"sys_read(\": \"(\" is never closed");
	assert_refused("[a", EINVAL, "never closed");
	assert_refused("[[:alpha", EINVAL, "never closed");
	assert_refused("[z-a]", EINVAL, "range");
	assert_refused("[\\D]", EINVAL, "inside brackets");
	assert_refused("a\\", EINVAL, "backslash");
	assert_refused("\\p{L}", EINVAL, "\\p means nothing");
	assert_refused("*a", EINVAL, "nothing to repeat");
	assert_refused("a{x}", EINVAL, "starts no repeat");
	assert_refused("a.*?(\\d+)", EINVAL, "lazy");
	assert_refused("(?:a)", EINVAL, "not POSIX");
	assert_refused("(a)\\1", E2BIG, "back-references");
	assert_refused("a{1,256}", E2BIG, "limit of 255");
	assert_refused("a{99999999999999999999}", E2BIG, "limit of 255");
	assert_refused("((a{200}){200}){200}", E2BIG, "limit of 1024 items");
	assert_refused("((((((((((((a+)+)+)+)+)+)+)+)+)+)+)+)", E2BIG, "limit of 32 groups");
	assert_refused("(a|b)*a(a|b){200}c", E2BIG, "limit of 32 groups");
	assert_refused("[ab]*a[ab]{255}c", E2BIG, "limit of 64");
	assert_refused("(a*|b)*", E2BIG, "empty text");
	assert_refused("(((((((((((((((((a)))))))))))))))))", E2BIG, "limit of 16");
	assert_refused("(^|$)(^|$)(^|$)(^|$)(^|$)", E2BIG, "limit of 8");
	assert_refused(too_long, E2BIG, "aaa...\": it is longer than the limit of 1024");
}

static void add_random(struct buffer *b, const char *const *words, size_t word_count, size_t most,
		       unsigned *seed)
{
	for (size_t n = (size_t)rand_r(seed) % (most + 1); n > 0; n--)
		buffer_add_text(b, words[(size_t)rand_r(seed) % word_count]);
}

static const char *random_regex(struct buffer *b, unsigned *seed)
{
	static const char *const starts[] = { "^" };
	static const char *const middles[] = {
		"a", "=", "=", " ", "-", "1", "x", "\\.", ".*", ".*"
	};
	static const char *const groups[] = { "([0-9]+)", "(-?\\d+)", "(0x[0-9a-f]+)",
					      "([0-9a-fx]+)", "(-?0x[[:xdigit:]]+)" };
	static const char *const ends[] = { "$", "\\s$", ".*" };

	buffer_clear(b);
	add_random(b, starts, ARRAY_SIZE(starts), 1, seed);
	add_random(b, middles, ARRAY_SIZE(middles), 4, seed);
	if (rand_r(seed) % 4)
		buffer_add_text(b, groups[(size_t)rand_r(seed) % ARRAY_SIZE(groups)]);
	add_random(b, middles, ARRAY_SIZE(middles), 3, seed);
	add_random(b, ends, ARRAY_SIZE(ends), 1, seed);
	return buffer_text(b);
}

/* Returns how many of the texts matched. */
static unsigned compare_with_regexec(const char *regex, const struct pattern *p, unsigned *seed)
{
	static const char *const words[] = { "a", "=",	 "=", " ",  "-",  "1",	  "23",
					     "x", "0x1", ".", "\n", "=1", "=0xa", "\xff" };
	struct pattern_syntax syntax = { 0 };
	struct buffer text = { 0 };
	regex_t reference;
	unsigned matches = 0;

	assert_int_equal(pattern_syntax_read(&syntax, regex, NULL), 0);
	assert_int_equal(regcomp(&reference, buffer_text(&syntax.posix), REG_EXTENDED), 0);
	for (int i = 0; i < 100; i++) {
		buffer_clear(&text);
		add_random(&text, words, ARRAY_SIZE(words), 14, seed);
		regmatch_t found[2];
		struct pattern_group group;
		bool expected = regexec(&reference, buffer_text(&text), 2, found, 0) == 0;
		bool same = pattern_search(p, buffer_text(&text), text.length, &group) == expected;
		if (same && expected && syntax.has_group)
			same = group.found && group.offset == (size_t)found[1].rm_so &&
			       group.offset + group.length == (size_t)found[1].rm_eo;
		if (!same)
			fail_msg("\"%s\" differs on \"%s\"", regex, buffer_text(&text));
		matches += expected;
	}
	regfree(&reference);
	buffer_free(&syntax.posix);
	buffer_free(&text);
	return matches;
}

static void the_scanner_equals_regexec(void **state)
{
	struct buffer regex = { 0 };
	unsigned seed = 1, direct = 0, matches = 0;
	(void)state;

	for (int i = 0; i < 6000; i++) {
		struct pattern *p = compile(random_regex(&regex, &seed));
		if (pattern_is_direct(p)) {
			direct++;
			matches += compare_with_regexec(buffer_text(&regex), p, &seed);
		}
		pattern_free(p);
	}
	buffer_free(&regex);
	assert_true(direct > 2000);
	assert_true(matches > 20000);
}

static void *sum_many(void *pattern)
{
	static const char text[] = "event: padding that soon renews the matcher, count=3 end";
	int64_t sum = 0;
	for (int i = 0; i < 5000; i++) {
		int64_t value = 0;
		struct pattern_reader reader = pattern_reader_for(pattern, NULL);
		pattern_value(&reader, text, strlen(text), &value, NULL);
		sum += value;
	}
	return sum == 15000 ? pattern : NULL;
}

static void threads_share_a_pattern(void **state)
{
	struct pattern *p = compile("\\w+=(\\d+)\\s");
	pthread_t other;
	void *result;
	(void)state;

	assert_false(pattern_is_direct(p));
	assert_int_equal(pthread_create(&other, NULL, sum_many, p), 0);
	assert_non_null(sum_many(p));
	pthread_join(other, &result);
	assert_non_null(result);
	pattern_free(p);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_nul_does_not_end_the_text),
		cmocka_unit_test(matches_give_their_values),
		cmocka_unit_test(what_is_not_a_number_is_told_from_no_match),
		cmocka_unit_test(the_usual_forms_need_no_regexec),
		cmocka_unit_test(a_regex_names_its_event),
		cmocka_unit_test(only_a_minus_in_group_one_makes_it_signed),
		cmocka_unit_test(malformed_and_costly_regexes_are_refused),
		cmocka_unit_test(the_scanner_equals_regexec),
		cmocka_unit_test(threads_share_a_pattern),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
