/* What --check says about histogram, group_by and span_match. */
#include "events/catalogue/catalogue.h"
#include "support/array.h"
#include "support/text.h"
#include "tests/unit/unit.h"

#define POINT "counter='ftrace_x' tracepoint='a/b' "
#define LINES "counter='ftrace_x' regex='^b: op=(\\w+) n=([0-9]+)' "
#define SPAN POINT "span_end='a/c' "
#define WAKE                                                                                \
	"counter='ftrace_x' tracepoint='sched/sched_waking' span_end='sched/sched_switch' " \
	"span_match='pid=next_pid' "

/* text is part of the fault or of the warning; NULL if there is to be neither. */
static void expect(const char *attributes, const char *text)
{
	char xml[512];
	struct catalogue *c;
	text_format(xml, sizeof(xml), "<events><category name='C'><event %s/></category></events>",
		    attributes);
	assert_int_equal(catalogue_open(&c, NULL), 0);
	assert_int_equal(catalogue_add_text(c, ORIGIN_APPENDED, "f.xml", xml, strlen(xml), NULL),
			 0);

	const struct counter *counter = catalogue_next(c, NULL);
	const char *warning = catalogue_entry_of(counter)->warning;
	if (text)
		assert_contains(counter->fault ? counter->fault : warning ? warning : "", text);
	else if (counter->fault || warning)
		fail_msg("%s: %s", attributes, counter->fault ? counter->fault : warning);
	catalogue_close(c);
}

static void good_entries_get_no_remark(void **state)
{
	static const char *const entries[] = {
		POINT "arg='n' histogram='yes' group_by=' a , @comm,@cgroup @cpu'",
		POINT "histogram='no'",
		POINT "regex='op=(\\w+)' group_by='$1' filter='n > 1'",
		LINES "group_by='1,@pid' histogram='yes' class='absolute'",
		LINES "group_by='\\1,$2'",
		"counter='ftrace_x' tracepoint='ftrace/print' group_by='@comm'",
		"counter='filesystem_x' path='/a' class='absolute' histogram='yes'",
		SPAN "span_match='a = b, @tid=c, cpu=d, @cpu'",
		WAKE "group_by='comm'",
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		expect(entries[i], NULL);
}

static void each_misuse_is_explained(void **state)
{
	static const char *const cases[][2] = {
		{ POINT "histogram='yes'", "each hit is worth 1; add arg" },
		{ LINES "group_by='$1,$2' histogram='yes'", "histogram needs values" },
		{ POINT "regex='n=([0-9]+)' filter='a' histogram='yes'", "histogram needs values" },
		{ SPAN "histogram='yes'", "always has its distribution" },
		{ POINT "group_by='@name'", "no key @name; beside fields there are @comm" },
		{ POINT "group_by='a,b,c,d,e'", "at most 4 keys" },
		{ POINT "group_by='a,a'", "has a twice" },
		{ POINT "group_by=','", "names no key" },
		{ POINT "group_by='$1'", "there is no regex" },
		{ LINES "group_by='$0'", "$1 to $9" },
		{ LINES "group_by='$'", "$1 to $9" },
		{ LINES "group_by='$3'", "a group that it lacks; it has 2" },
		{ LINES "group_by='op'", "lines of text have none" },
		{ LINES "tracepoint='a/b' group_by='$1' arg='n'", "arg needs records" },
		{ LINES "tracepoint='a/b' group_by='@comm'", "regex is not used" },
		{ SPAN "span_match='a='", "a name on each side" },
		{ SPAN "span_match='a=b=c'", "a name on each side" },
		{ SPAN "span_match='pid=@pid'", "but not @pid" },
		{ SPAN "span_match='a,b,c=d,e'", "at most 3 fields" },
		{ WAKE "group_by='@comm'", "the thread that does the waking" },
		{ WAKE "proc='yes'", "the thread that does the waking" },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect(cases[i][0], cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(good_entries_get_no_remark),
		cmocka_unit_test(each_misuse_is_explained),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
