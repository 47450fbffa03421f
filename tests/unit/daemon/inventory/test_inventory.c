/* The inventory of a made-up machine with two clusters, a made-up kernel and one provider. */
#include "tests/unit/unit.h"

#include "daemon/inventory/inventory.h"
#include "events/catalogue/catalogue.h"
#include "protocol/wire.h"
#include "support/text.h"

static unsigned kernel_checks;

/* These three stand in for those of daemon/tracing/, which the linker then leaves out. */
void tracing_checks_done(struct tracing *t)
{
	(void)t;
}

bool tracing_is_forwardable(const struct counter *counter)
{
	return !counter->group_by && !counter->span_end;
}

int tracing_check(struct tracing *t, const struct counter *counter, enum check_depth depth,
		  void (*on_group)(void *argument, const char *group), void *argument,
		  struct error *err)
{
	(void)t, (void)depth;
	static const char *const groups[] = { "NET_RX", "net-rx", "TIMER", "TIMER", "other" };
	kernel_checks++;
	if (text_equal(counter->tracepoint, "mce/mce_record"))
		return error_set(err, EACCES, "run as root");
	if (!counter->tracepoint || !text_starts_with(counter->tracepoint, "irq/"))
		return error_set(err, ENOENT, "no such tracepoint");
	for (size_t i = 0; on_group && i < ARRAY_SIZE(groups); i++)
		on_group(argument, groups[i]);
	return 0;
}

static void describe(void *state, const struct provider_env *env, struct xml_writer *w)
{
	(void)state, (void)env;
	xml_put_text(w, "");
	buffer_add_text(w->out, "<counter_set name=Big_cnt count=3/>"
				"<category name=Big counter_set=Big_cnt per_cpu=yes>"
				"<event counter=Big_ccnt event=0x11 title=Cycles name=All/>"
				"<event event=0x08 title=Instructions name=Retired/></category>");
}

static int check(void *state, const struct provider_env *env, const struct counter *counter,
		 struct error *err)
{
	(void)state, (void)env;
	if (text_equal(counter->id, "Big_cnt2") || text_equal(counter->id, "Big_freq"))
		return error_set(err, ENOENT, "it does not open");
	if (text_starts_with(counter->id, "Big_") || text_starts_with(counter->id, "Little_") ||
	    text_starts_with(counter->id, "Old_") || text_equal(counter->id, "Linux_net_rx"))
		return 0;
	return PROVIDER_NOT_MINE;
}

static const struct provider provider = { .describe = describe, .check = check };
static const struct source_type source = { .provider = &provider };
static const struct source_type *const sources[] = { &source, NULL };
static const struct log quiet = { .level = LOG_LEVEL_ERROR };
static struct cluster clusters[] = { { .id = "Big", .former_id = "Old" },
				     { .id = "Little", .former_id = "Old" } };
static struct machine_cpu cpus[] = { { true, 0, 0 }, { true, 1, 0 } };
static const struct machine machine = {
	.cpu_count = 2, .cpus = cpus, .cluster_count = 2, .clusters = clusters
};

static struct inventory *inv;
static struct buffer out;
static struct error err;
static struct settings settings;

static void open_inventory(unsigned protocol, bool forward_raw)
{
	const struct inventory_config config = {
		.env = { .machine = &machine, .protocol = protocol, .log = &quiet },
		.sources = sources,
		.forward_raw = forward_raw,
	};
	settings.protocol = protocol;
	assert_int_equal(inventory_open(&inv, &config, &err), 0);
	kernel_checks = 0;
}

static int close_inventory(void **state)
{
	(void)state;
	inventory_close(inv);
	buffer_free(&out);
	return 0;
}

static void define(const char *text)
{
	static struct arena trees;
	const struct xml_element *roots;
	assert_int_equal(xml_parse(&roots, &trees, "definitions", text, strlen(text), &err), 0);
	assert_int_equal(inventory_define(inv, roots, &err), 0);
}

/* NULL if it is refused. */
static const struct selection *choose(const char *list, bool required)
{
	struct configuration c = { 0 };
	const struct selection *s = NULL;
	assert_int_equal(configuration_add_list(&c, list, &err), 0);
	inventory_select(inv, required ? &c : NULL, required ? NULL : &c, &s, &err);
	configuration_free(&c);
	return s;
}

static const char *events(enum inventory_client client)
{
	buffer_clear(&out);
	assert_int_equal(inventory_events_xml(inv, client, &out, &err), 0);
	return buffer_text(&out);
}

static const char *counters(enum inventory_client client)
{
	buffer_clear(&out);
	assert_int_equal(inventory_counters_xml(inv, client, &out, &err), 0);
	return buffer_text(&out);
}

static const char *captured(const struct selection *s)
{
	buffer_clear(&out);
	assert_int_equal(inventory_captured_xml(inv, s, &settings, false, &out, &err), 0);
	return buffer_text(&out);
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;
	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void only_what_is_needed_is_checked_and_only_once(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	inventory_log_warnings(inv);
	assert_int_equal(kernel_checks, 0);
	assert_non_null(captured(choose("ftrace_softirq_count", true)));
	assert_non_null(choose("ftrace_softirq_count_timer", true));
	assert_int_equal(kernel_checks, 1);
}

static void a_plain_client_sees_groups_and_no_evaluation(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const char *text = events(CLIENT_PLAIN);
	assert_contains(
		text,
		"\"ftrace_softirq_count_net_rx\" title=\"Softirq count\" name=\"Runs (NET_RX)\"");
	assert_contains(
		text,
		"\"ftrace_softirq_count_net_rx_2\" title=\"Softirq count\" name=\"Runs (net-rx)\"");
	assert_int_equal(occurrences(text, "\"ftrace_softirq_count"), 4);
	assert_contains(text, "ftrace_kmem_kmalloc");
	assert_int_equal(occurrences(text, "tracepoint=") + occurrences(text, "regex=") +
				 occurrences(text, "span_") + occurrences(text, "${cluster}"),
			 0);

	text = counters(CLIENT_PLAIN);
	assert_contains(text, "\"ftrace_softirq_count_other\"");
	assert_int_equal(occurrences(text, "\"Big_cnt"), 2);
	assert_null(strstr(text, "ftrace_kmem_kmalloc"));
	assert_contains(text, "<setup_warnings>Some counters need more rights\nrun as root|<");
	assert_contains(text, "<cpu id=\"1\" cluster=\"1\" />");
}

static void a_plain_client_gets_no_entry_without_a_name(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	define("<event title=Nameless/><event counter=ftrace_faulty/>");
	assert_null(strstr(events(CLIENT_PLAIN), "Nameless"));
	assert_contains(events(CLIENT_PLAIN), "title=\"Ftrace\" name=\"ftrace_faulty\"");
}

static void an_extended_client_sees_everything(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const char *text = events(CLIENT_EXTENDED);
	assert_int_equal(occurrences(text, "\"ftrace_softirq_count"), 1);
	assert_contains(text, "span_repeat=\"first\"");
	assert_contains(text, "unavailable=\"run as root\"");
	assert_contains(counters(CLIENT_EXTENDED), "\"ftrace_softirq_count\"");
}

static void forwarded_counters_keep_their_attributes(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, true);
	assert_contains(events(CLIENT_PLAIN), "tracepoint=\"kmem/kmalloc\" arg=\"bytes_alloc\"");
	assert_null(strstr(events(CLIENT_PLAIN), "irq/softirq_entry"));
}

static void groups_are_chosen_singly_or_all_at_once(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const struct selection *s = choose("FTRACE_softirq_count_TIMER,ftrace_softirq_time,"
					   "ftrace_softirq_time_timer,capture_lost_events",
					   true);
	assert_int_equal(s->count, 2);
	const struct group_key *groups = s->items[0].groups;
	assert_true(!s->items[0].key && s->items[0].group_count == 4);
	assert_true(!groups[0].key && !groups[1].key && groups[2].key == 6 && !groups[3].key);
	assert_string_equal(groups[2].group, "TIMER");

	const char *text = captured(s);
	assert_contains(text, "key=\"0x4\" type=\"Capture_lost_events\"");
	assert_contains(text, "key=\"0x6\" type=\"ftrace_softirq_count_timer\"");
	assert_int_equal(occurrences(text, "<counter "), 6);
	assert_int_equal(occurrences(s->definitions, "<event "), 3);
	assert_contains(s->definitions, "span_end=\"irq/softirq_exit\"");
}

static void a_group_never_takes_the_name_of_a_counter(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	define("<event counter=ftrace_a tracepoint=irq/a group_by=b max_groups=1/>"
	       "<event counter=ftrace_a_net_rx tracepoint=irq/a/>");
	const char *text = captured(choose("ftrace_a,ftrace_a_net_rx", true));
	assert_contains(text, "\"ftrace_a_net_rx_2\"");
	assert_contains(text, "\"ftrace_a_other\"");
	assert_int_equal(occurrences(text, "\"ftrace_a_"), 3);
}

static void slots_are_named_or_taken_in_turn(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const struct selection *s = choose("big:0x77,Big_cnt0:8,Big_ccnt:5", true);
	const char *text = captured(s);
	assert_contains(text, "type=\"Big_ccnt\" event=\"0x11\"");
	assert_contains(text, "type=\"Big_cnt0\" event=\"0x8\"");
	assert_contains(text, "type=\"Big_cnt1\" event=\"0x77\"");
	assert_contains(s->definitions, "counter=\"Big_cnt0\" title=\"Instructions\"");
	assert_contains(s->definitions, "counter=\"Big_cnt1\" title=\"PMU event\" name=\"0x77\"");
	assert_true(s->items[2].counter->per_cpu);
}

static void a_former_id_stands_for_every_cluster_that_had_it(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const struct selection *s = choose("old:0x77,Old_cnt0:8,OLD_ccnt,Old_irq", true);
	const char *text = captured(s);
	assert_int_equal(s->count, 5);
	assert_contains(text, "type=\"Big_ccnt\"");
	assert_contains(text, "type=\"Big_cnt0\" event=\"0x8\"");
	assert_contains(text, "type=\"Big_cnt1\" event=\"0x77\"");
	assert_contains(text, "type=\"Big_irq\"");
	assert_contains(text, "type=\"Little_irq\"");

	assert_null(choose("Old_freq", true));
	assert_contains(err.text, "Big_freq cannot be used");
	assert_null(choose("Old_nothing", true));
	assert_contains(err.text, "no counter called Old_nothing");
}

static void a_users_definition_under_a_former_id_is_the_one_used(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	define("<counter_set name=Old_cnt count=2/><category name=Big counter_set=Old_cnt>"
	       "<event counter=Old_irq title=Mine name=Own/><event event=0x99 title=Rare "
	       "name=Kind/>"
	       "</category>");
	const struct selection *s = choose("Old_irq,Old_cnt0:0x99", true);
	assert_int_equal(s->count, 3);
	assert_contains(s->definitions, "counter=\"Old_irq\" title=\"Mine\"");
	assert_contains(s->definitions, "counter=\"Little_irq\"");
	assert_contains(s->definitions, "counter=\"Old_cnt0\" title=\"Rare\"");
}

static void a_required_counter_is_refused_and_a_wanted_one_dropped(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "Linux_net_rz", "no counter called Linux_net_rz; did you mean Linux_net_rx?" },
		{ "ftrace_softirq_count_timr", "did you mean ftrace_softirq_count_timer?" },
		{ "ftrace_mce_count", "ftrace_mce_count cannot be used: run as root" },
		{ "ftrace_idle_time_1", "ftrace_idle_time cannot be used: no such tracepoint" },
		{ "Big_cnt0", "needs an event number" },
		{ "Big_cnt2:8", "it does not open" },
	};
	open_inventory(WIRE_PROTOCOL, false);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(choose(cases[i][0], true));
		assert_contains(err.text, cases[i][1]);
		assert_int_equal(choose(cases[i][0], false)->count, 0);
	}
}

static void an_old_name_stands_for_every_cluster(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const char *text = captured(choose("Linux_sched_switch", true));
	assert_contains(text, "key=\"0x6\" type=\"Big_switch\"");
	assert_contains(text, "key=\"0x8\" type=\"Little_switch\"");
}

static void protocol_23_has_only_the_old_names(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL_PUBLISHED, false);
	assert_int_equal(occurrences(events(CLIENT_PLAIN), "_switch\""), 1);
	const char *text = counters(CLIENT_PLAIN);
	assert_int_equal(occurrences(text, "\"Linux_power_cpu_freq\""), 1);
	assert_int_equal(occurrences(text, "Little") + occurrences(text, "Linux_cpu_user"), 0);

	const struct selection *s = choose("Little_switch,Linux_power_cpu_freq", true);
	assert_true(s->count == 3 && s->items[0].key == s->items[1].key);
	assert_int_equal(occurrences(captured(s), "key=\"0x6\" type=\"Linux_sched_switch\""), 1);
	assert_contains(captured(s), "key=\"0x8\" type=\"Linux_power_cpu_freq\"");
}

static void the_defaults_are_what_this_machine_has(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const struct selection *s;
	assert_int_equal(inventory_select(inv, NULL, NULL, &s, &err), 0);
	for (size_t i = 0; i < s->count; i++)
		buffer_printf(&out, "%s ", s->items[i].counter->id);
	assert_string_equal(buffer_text(&out), "Big_user Big_system Big_ccnt Big_cnt0 Little_user "
					       "Little_system Little_freq Linux_net_rx ");
	assert_int_equal(inventory_defaults_xml(inv, &out, &err), 0);
	assert_contains(buffer_text(&out), "counter=\"Big_cnt0\" event=\"0x8\"");
}

static void templates_reach_captured_xml(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	const char *text = "<configurations><template name='t'/></configurations>";
	struct configuration c;
	const struct selection *s;
	assert_int_equal(configuration_read(&c, "c", text, strlen(text), &err), 0);
	assert_int_equal(inventory_select(inv, NULL, &c, &s, &err), 0);
	configuration_free(&c);
	assert_contains(captured(s), "<templates>\n    <template name=\"t\" />");
}

static void only_a_users_entry_can_be_faulty(void **state)
{
	(void)state;
	size_t faults;
	open_inventory(WIRE_PROTOCOL, false);
	assert_int_equal(inventory_check(inv, &out, &faults, &err), 0);
	assert_int_equal(faults, 0);
	define("<event counter=ftrace_a tracepoint=a/b/><event counter=mine/>"
	       "<event counter=ftrace_b tracepoint=mce/mce_record/>");
	assert_int_equal(inventory_check(inv, &out, &faults, &err), 0);
	assert_int_equal(faults, 2);
	assert_contains(buffer_text(&out), "\ndenied   ftrace_b ");
	assert_contains(counters(CLIENT_PLAIN), "ftrace_a is disabled\nno such tracepoint|");
}

static void the_printed_list_has_the_pmu_first(void **state)
{
	(void)state;
	open_inventory(WIRE_PROTOCOL, false);
	assert_int_equal(inventory_print_counters(inv, false, &out, &err), 0);
	const char *pmu = strstr(buffer_text(&out), "\n  * CPU Performance counters for Big:\n");
	assert_non_null(pmu);
	assert_contains(pmu, "\n      * Big_cnt1:<0x##>\n");
	assert_contains(pmu, "\n      * 0x08 - Instructions: Retired\n");
	assert_contains(pmu, "\n  * Category Linux:\n");
	assert_null(strstr(pmu, "Category Ftrace"));
}

#define TEST(name) cmocka_unit_test_teardown(name, close_inventory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_what_is_needed_is_checked_and_only_once),
		TEST(a_plain_client_sees_groups_and_no_evaluation),
		TEST(a_plain_client_gets_no_entry_without_a_name),
		TEST(an_extended_client_sees_everything),
		TEST(forwarded_counters_keep_their_attributes),
		TEST(groups_are_chosen_singly_or_all_at_once),
		TEST(a_group_never_takes_the_name_of_a_counter),
		TEST(slots_are_named_or_taken_in_turn),
		TEST(a_former_id_stands_for_every_cluster_that_had_it),
		TEST(a_users_definition_under_a_former_id_is_the_one_used),
		TEST(a_required_counter_is_refused_and_a_wanted_one_dropped),
		TEST(an_old_name_stands_for_every_cluster),
		TEST(protocol_23_has_only_the_old_names),
		TEST(the_defaults_are_what_this_machine_has),
		TEST(templates_reach_captured_xml),
		TEST(only_a_users_entry_can_be_faulty),
		TEST(the_printed_list_has_the_pmu_first),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
