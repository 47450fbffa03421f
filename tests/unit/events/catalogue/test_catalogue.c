#include "tests/unit/unit.h"

#include <glob.h>

#include "events/catalogue/attributes.h"
#include "events/catalogue/bound.h"
#include "events/catalogue/catalogue.h"
#include "support/array.h"
#include "support/file.h"
#include "support/text.h"

#define SOURCE FIXTURES "/../.."

static int open_catalogue(void **state)
{
	return catalogue_open((struct catalogue **)state, NULL);
}

static int close_catalogue(void **state)
{
	catalogue_close(*state);
	return 0;
}

static void add(struct catalogue *c, enum catalogue_origin origin, const char *text)
{
	struct error err;
	if (catalogue_add_text(c, origin, "f.xml", text, strlen(text), &err) < 0)
		fail_msg("%s", err.text);
}

static void expect_ids(const struct catalogue *c, const char *expected)
{
	struct buffer ids = { 0 };
	for (const struct counter *k = catalogue_next(c, NULL); k; k = catalogue_next(c, k))
		buffer_printf(&ids, "%s%s", ids.length ? " " : "", k->id);
	assert_string_equal(buffer_text(&ids), expected);
	buffer_free(&ids);
}

static void expect_remark(const struct catalogue *c, size_t index, bool is_fault, const char *text)
{
	const struct catalogue_remark *remarks;
	assert_true(catalogue_remarks(c, &remarks) > index);
	assert_contains(remarks[index].text, text);
	assert_int_equal(remarks[index].is_fault, is_fault);
}

/* As a user's files, they get every check that start-up spares them. */
static void shipped_files_are_free_of_mistakes(void **state)
{
	struct error err;
	assert_int_equal(
		catalogue_add_path(*state, ORIGIN_APPENDED, SOURCE "/events/catalogue", &err), 0);
	assert_int_equal(catalogue_add_path(*state, ORIGIN_APPENDED, SOURCE "/examples", &err), 0);
	const struct catalogue_remark *remarks;
	if (catalogue_remarks(*state, &remarks))
		fail_msg("%s", remarks[0].text);

	size_t count = 0;
	for (const struct counter *k = catalogue_next(*state, NULL); k;
	     k = catalogue_next(*state, k)) {
		if (k->fault || catalogue_entry_of(k)->warning || !*k->description)
			fail_msg("%s: %s", k->id,
				 k->fault ? k->fault : "a warning, or no description");
		count++;
	}
	assert_true(count > 50);
}

static void builtin_entries_are_read_in_full(void **state)
{
	assert_int_equal(catalogue_add_builtin(*state, NULL), 0);
	const struct counter *k = catalogue_find(*state, "FTRACE_softirq_DELAY");
	assert_true(k->builtin && k->per_cpu && k->source == COUNTER_TRACE);
	assert_true(k->class == COUNTER_INCIDENT && k->span_repeat == REPEAT_FIRST);
	assert_true(k->measure == MEASURE_TIME && k->max_groups == 0);
	assert_string_equal(k->span_end, "irq/softirq_entry");
	assert_string_equal(k->units, "ns");
	assert_true(catalogue_find(*state, "ftrace_ipi_latency")->meter == METER_IPI);
	assert_true(catalogue_find(*state, "PERF_COUNT_SW_PAGE_FAULTS")->per_cpu);
	assert_true(catalogue_find(*state, "Linux_cpu_wait_io")->multiplier == 0.0001);
}

static void describe_file(const char *path, struct buffer *out)
{
	struct catalogue *c;
	struct error err;
	assert_int_equal(catalogue_open(&c, &err), 0);
	if (catalogue_add_path(c, ORIGIN_APPENDED, path, &err) < 0)
		fail_msg("%s", err.text);
	const struct counter *sum = catalogue_find(c, "ftrace_form_sum");
	const struct counter *text = catalogue_find(c, "ftrace_form_text");
	assert_true(sum && text && !sum->fault && !text->fault && !catalogue_next(c, text));
	buffer_printf(out, "%s|%s|%s|%s|%s|%s|%d%d%d|%s|%s|%s|%d", sum->category, sum->title,
		      sum->name, sum->units, sum->tracepoint, sum->arg, sum->source, sum->class,
		      sum->per_cpu, text->enable, text->regex, sum->filter, text->per_cpu);
	catalogue_close(c);
}

static void every_form_of_a_file_means_the_same(void **state)
{
	(void)state;
	glob_t forms;
	assert_int_equal(glob(FIXTURES "/events/clean.xml", 0, NULL, &forms), 0);
	assert_int_equal(glob(FIXTURES "/events/forms/*.xml", GLOB_APPEND, NULL, &forms), 0);
	for (size_t i = 0; i < forms.gl_pathc; i++) {
		struct buffer meaning = { 0 };
		describe_file(forms.gl_pathv[i], &meaning);
		if (!text_equal(buffer_text(&meaning),
				"Forms|Café|Sum|µs|signal/signal_generate|errno|111|signal/"
				"signal_generate|"
				" errno=([0-9]+) |sig == 23 && errno < 100000|0"))
			fail_msg("%s: %s", forms.gl_pathv[i], buffer_text(&meaning));
		buffer_free(&meaning);
	}
	globfree(&forms);
}

static void a_later_entry_replaces_by_counter_or_by_label(void **state)
{
	add(*state, ORIGIN_BUILTIN,
	    "<category name=A><event counter=a title=T name=1/><event counter=b title=T name=2/>"
	    "<event counter=c title=T name=3/></category>");
	add(*state, ORIGIN_APPENDED,
	    "<category name=B><event counter=A title=U name=9/><event counter=d title=T name=3/>"
	    "</category><category name=C><event counter=e/><event counter=f/></category>"
	    "<category name=A><event counter=g title=T name=2/></category>");
	expect_ids(*state, "c g A d e f");
	assert_null(catalogue_find(*state, "b"));
	assert_string_equal(catalogue_find(*state, "a")->title, "U");
}

static void replacing_within_one_file_is_remarked_on(void **state)
{
	add(*state, ORIGIN_APPENDED,
	    "<event counter=a title=T name=1/>\n<event counter=b title=T name=1/>\n<event "
	    "counter=b/>");
	expect_ids(*state, "b");
	expect_remark(*state, 0, false, "f.xml:2: replaces a of line 1, which has the same title");
	expect_remark(*state, 1, false,
		      "f.xml:3: replaces b of line 2, which has the same counter");
}

static void only_appended_entries_replace_by_label(void **state)
{
	add(*state, ORIGIN_REPLACEMENT, "<event counter=a title=T/><event counter=b title=T/>");
	add(*state, ORIGIN_GENERATED,
	    "<event counter=a title=Generated/><event counter=c title=T/>");
	add(*state, ORIGIN_HOST, "<event counter=d title=T/>");
	add(*state, ORIGIN_CAPTURE, "<event counter=e title=T/>");
	expect_ids(*state, "a b c d e");
	assert_string_equal(catalogue_find(*state, "a")->title, "T");
}

static void an_entry_keeps_the_default_of_the_category_it_came_in(void **state)
{
	add(*state, ORIGIN_BUILTIN, "<category name=A><event counter=a/></category>");
	add(*state, ORIGIN_APPENDED, "<category name=A per_cpu=yes><event counter=b/></category>");
	assert_false(catalogue_find(*state, "a")->per_cpu);
	assert_true(catalogue_find(*state, "b")->per_cpu);
	assert_string_equal(catalogue_attribute(catalogue_find(*state, "b"), "per_cpu"), "yes");
}

static void clusters_get_a_copy_each(void **state)
{
	add(*state, ORIGIN_APPENDED,
	    "<event counter='${cluster}_f' title=T name=F/><event counter=Mid_f title=Own/>");
	const char *const ids[] = { "Big", "Mid", "Little" };
	assert_int_equal(catalogue_expand_clusters(*state, ids, 3, NULL), 0);
	expect_ids(*state, "Mid_f Big_f Little_f");
	assert_string_equal(catalogue_attribute(catalogue_find(*state, "Big_f"), "counter"),
			    "Big_f");
}

static void faults_name_their_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "ftrace_x", "needs tracepoint, regex, function or meter" },
		{ "ftrace_x arg=a regex=b", "arg needs tracepoint" },
		{ "ftrace_x enable=a/b", "enable needs regex" },
		{ "ftrace_x tracepoint=sched_switch", "must have the form group/event" },
		{ "ftrace_x tracepoint=../x", "must have the form group/event" },
		{ "ftrace_x tracepoint=a/b span_end=a/b/c", "span_end=\"a/b/c\"" },
		{ "ftrace_x tracepiont=a/b",
		  "unknown attribute tracepiont; did you mean tracepoint?" },
		{ "ftrace_x tracepoint=a/b per-cpu=yes", "did you mean per_cpu?" },
		{ "ftrace_x tracepoint=a/b Arg=c", "did you mean arg?" },
		{ "ftrace_x tracepoint=a/b agr=c", "did you mean arg?" },
		{ "ftrace_x tracepoint=a/b per_cpu=maybe", "per_cpu=\"maybe\" must be yes or no" },
		{ "ftrace_x tracepoint=a/b class=gauge", "one of: delta, incident, absolute" },
		{ "ftrace_x tracepoint=a/b multiplier=0,5", "multiplier=\"0,5\"" },
		{ "ftrace_x tracepoint=a/b group_by=c max_groups=0", "from 1 to 4096" },
		{ "ftrace_x tracepoint=a/b span_match=cpu", "span_match needs span_end" },
		{ "ftrace_x tracepoint=a/b span_end=a/c arg=d", "span_end and arg cannot" },
		{ "ftrace_x tracepoint=a/b span_end=a/c class=absolute", "does not suit" },
		{ "ftrace_x tracepoint=a/b measure=time", "needs span_end or function or meter" },
		{ "ftrace_x tracepoint=a/b exclude_irqs=yes", "exclude_irqs needs" },
		{ "ftrace_x tracepoint=a/b function=f", "function and tracepoint cannot" },
		{ "ftrace_x meter=hardirq measure=latency", "needs meter=\"ipi\"" },
		{ "ftrace_x regex=a enable=a/b filter=c", "filter needs tracepoint" },
		{ "ftrace_x regex=a log=fields", "log needs" },
		{ "ftrace_x regex='a('", "a(" },
		{ "ftrace_x path=/a", "filesystem_" },
		{ "filesystem_x", "needs a path" },
		{ "filesystem_x path=/a regex='(a)\\1'", "(a)\\1" },
		{ "filesystem_x path=/a arg=b", "starts with ftrace_" },
		{ "mine tracepoint=a/b", "starts with ftrace_" },
		{ "/mine", "must not start with /" },
		{ "'' tracepoint=a/b", "has no counter attribute" },
	};
	const struct catalogue_entry *entry = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[128];
		text_format(text, sizeof(text), "<category><event counter=%s /></category>",
			    cases[i][0]);
		add(*state, ORIGIN_APPENDED, text);
		entry = catalogue_next_entry(*state, entry);
		assert_non_null(entry->counter.fault);
		assert_contains(entry->counter.fault, cases[i][1]);
	}
}

static void a_trigger_alone_is_added_to_the_earlier_entry(void **state)
{
	double bound;
	add(*state, ORIGIN_APPENDED,
	    "<event counter='ftrace_a' tracepoint='x/a' span_end='x/e' trigger_above='1'/>\n"
	    "<event counter='ftrace_a' trigger_above=' 1.5ms '/>\n"
	    "<event counter='ftrace_a' trigger_below='soon'/>\n"
	    "<event counter='ftrace_z' trigger_above='0'/>\n"
	    "<event counter='ftrace_b' tracepoint='x/b' trigger_below='5ms'/>\n"
	    "<event counter='ftrace_c' tracepoint='x/c' triger_above='5'/>");
	const struct counter *a = catalogue_find(*state, "ftrace_a");
	assert_true(!a->fault && a->span_end);
	assert_true(trigger_bound(a, false, &bound) && bound == 1.5e6);
	assert_false(trigger_bound(a, true, &bound));
	expect_remark(*state, 0, true, "f.xml:3: trigger_below=\"soon\" must be a number");
	expect_remark(*state, 1, true, "f.xml:4: no earlier entry is called \"ftrace_z\"");
	assert_contains(catalogue_find(*state, "ftrace_b")->fault, "is not a time");
	assert_contains(catalogue_find(*state, "ftrace_c")->fault, "did you mean trigger_above?");
}

static void unknown_attributes_pass_through(void **state)
{
	add(*state, ORIGIN_APPENDED, "<event counter=ftrace_x tracepoint=a/b unit=B owner=' me'/>");
	const struct counter *k = catalogue_find(*state, "ftrace_x");
	assert_null(k->fault);
	assert_contains(catalogue_entry_of(k)->warning, "did you mean units?");
	assert_string_equal(catalogue_attribute(k, "owner"), " me");
}

static void an_attribute_with_no_effect_gets_a_warning(void **state)
{
	add(*state, ORIGIN_APPENDED,
	    "<event counter=ftrace_x tracepoint=a/b regex=c filter=d/>"
	    "<event counter=ftrace_y enable=a/b regex=c arg=d/>");
	const struct catalogue_entry *first = catalogue_next_entry(*state, NULL);
	assert_contains(first->warning, "regex is not used");
	assert_contains(first->next->warning, "arg is not used");
}

static void the_cpu_frequency_entry_needs_no_arg(void **state)
{
	add(*state, ORIGIN_APPENDED,
	    "<event counter=ftrace_power_cpu_frequency tracepoint=power/cpu_frequency/>"
	    "<event counter=ftrace_changes tracepoint=power/cpu_frequency/>");
	const struct counter *k = catalogue_next(*state, NULL);
	assert_true(text_equal(k->arg, "state") && k->multiplier == 1000);
	assert_null(catalogue_next(*state, k)->arg);
}

static void entries_are_never_left_out_in_silence(void **state)
{
	add(*state, ORIGIN_APPENDED,
	    "<events><spe id=x/><category name=A>\n<Event counter=a/>\n<counter counter=b/>\n"
	    "<event counter=c>\n<event counter=d/></event><option_set/></category></events>");
	expect_ids(*state, "c");
	expect_remark(*state, 0, true, "f.xml:2: unknown element <Event>; did you mean <event>?");
	expect_remark(*state, 1, true, "f.xml:3: unknown element <counter>");
	expect_remark(*state, 2, true, "f.xml:5: <event> cannot stand here");
	assert_string_equal(catalogue_categories(*state)->extras->name, "option_set");
}

static void a_refused_document_adds_nothing(void **state)
{
	struct buffer many = { 0 };
	for (int i = 0; i <= CATALOGUE_LIMIT_COUNTERS; i++)
		buffer_printf(&many, "<event counter=c%d/>", i);
	const char *const cases[][2] = {
		{ "<event counter=a/><session/>", "this is not events XML" },
		{ "<event counter=a/><event counter=filesystem_b path=/a/>",
		  "may not name a path" },
		{ "<event counter=a/><event counter=ftrace_b initial_path=/a/>",
		  "may not name a path" },
		{ buffer_text(&many), "more counters than the limit of 10000" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;
		const char *text = cases[i][0];
		assert_true(catalogue_add_text(*state, ORIGIN_HOST, "f", text, strlen(text), &err) <
			    0);
		assert_contains(err.text, cases[i][1]);
	}
	add(*state, ORIGIN_HOST, "<event counter=z/>");
	expect_ids(*state, "z");
	buffer_free(&many);
}

static void expect_every_attribute(const char *path, const char *before, const char *after)
{
	struct buffer page = { 0 };
	assert_int_equal(file_read(path, 1 << 20, &page, NULL), 0);
	for (const struct attribute *a = event_attributes; a->name; a++) {
		char mention[64];
		text_format(mention, sizeof(mention), "%s%s%s", before, a->name, after);
		if (!strstr(buffer_text(&page), mention))
			fail_msg("%s lacks the attribute %s", path, a->name);
	}
	buffer_free(&page);
}

static void the_manual_has_every_attribute(void **state)
{
	(void)state;
	expect_every_attribute(SOURCE "/docs/man/gatord-events.5", "\n.It Ic ", "\n");
	expect_every_attribute(SOURCE "/docs/events-xml.md", "`", "`");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_catalogue, close_catalogue)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(shipped_files_are_free_of_mistakes),
		TEST(builtin_entries_are_read_in_full),
		TEST(every_form_of_a_file_means_the_same),
		TEST(a_later_entry_replaces_by_counter_or_by_label),
		TEST(replacing_within_one_file_is_remarked_on),
		TEST(only_appended_entries_replace_by_label),
		TEST(an_entry_keeps_the_default_of_the_category_it_came_in),
		TEST(clusters_get_a_copy_each),
		TEST(faults_name_their_cause),
		TEST(a_trigger_alone_is_added_to_the_earlier_entry),
		TEST(unknown_attributes_pass_through),
		TEST(an_attribute_with_no_effect_gets_a_warning),
		TEST(the_cpu_frequency_entry_needs_no_arg),
		TEST(entries_are_never_left_out_in_silence),
		TEST(a_refused_document_adds_nothing),
		TEST(the_manual_has_every_attribute),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
