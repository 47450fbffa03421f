#include "tests/unit/unit.h"

#include "protocol/documents/captured.h"
#include "protocol/documents/configuration.h"
#include "protocol/documents/counters.h"
#include "protocol/documents/current_config.h"
#include "protocol/documents/request.h"
#include "protocol/documents/session.h"
#include "protocol/documents/tracepoints.h"
#include "protocol/wire.h"

#define TEXT(text) (text), strlen(text)

static void a_request_needs_a_known_type(void **state)
{
	(void)state;
	struct request r;
	struct error err;
	assert_int_equal(request_read(&r, TEXT("<request type=counters/>"), &err), 0);
	assert_int_equal(r.type, REQUEST_COUNTERS);
	assert_int_equal(request_read(&r, TEXT("<request/>"), &err), -EINVAL);
	assert_int_equal(request_read(&r, TEXT("<session type=events/>"), &err), -EINVAL);
	assert_int_equal(request_read(&r, TEXT("<request type='cake'/>"), &err), -EINVAL);
	assert_contains(err.text, "cake");

	struct buffer text = { 0 };
	request_write(&(struct request){ .type = REQUEST_TRACEPOINTS,
					 .plain = true,
					 .pattern = "irq/*",
					 .names_only = true },
		      &text);
	assert_int_equal(request_read(&r, text.data, text.length, &err), 0);
	assert_true(r.type == REQUEST_TRACEPOINTS && r.plain && r.names_only);
	assert_string_equal(r.pattern, "irq/*");
	buffer_free(&text);
}

static void a_delivery_is_known_by_its_root(void **state)
{
	(void)state;
	static const char *const texts[] = {
		[DOCUMENT_OTHER] = "<cake/>",
		[DOCUMENT_SESSION] = "<session/>",
		[DOCUMENT_CONFIGURATION] = "<configurations/>",
		[DOCUMENT_EVENTS] = "<category/><category/>",
	};
	enum document_kind kind;
	struct error err;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_int_equal(document_identify(&kind, TEXT(texts[i]), &err), 0);
		assert_int_equal(kind, i);
	}
	assert_true(document_identify(&kind, TEXT("<session"), &err) < 0);
}

static void a_session_survives_being_written(void **state)
{
	(void)state;
	const char *given = "<session version=2 buffer_mode=Medium sample_rate=low duration=10 "
			    "live_rate=100 call_stack_unwinding=On use_efficient_ftrace=0 "
			    "gpu_timeline=auto target_host=x capture_command='a \"b\" &amp; c' "
			    "resolution_ns=0 collector=perf pids='1, 22' pids_await_exec=yes>"
			    "<energy_capture/><image path='/bin/a'/></session>";
	struct session first;
	struct session s;
	struct buffer text = { 0 };
	struct error err;
	assert_int_equal(session_read(&first, "s", TEXT(given), &err), 0);
	session_write(&first, &text);
	assert_int_equal(session_read(&s, "s", text.data, text.length, &err), 0);

	assert_int_equal(session_buffer_bytes(s.buffer_mode), 64 << 20);
	assert_int_equal(session_rate_hz(s.sample_rate), 101);
	assert_true(s.duration_s == 10 && s.live_rate_ms == 100);
	assert_true(s.call_stack_unwinding == SESSION_YES && s.use_efficient_ftrace == SESSION_NO);
	assert_true(s.gpu_timeline == SESSION_UNSET && s.stop_gator == SESSION_UNSET);
	assert_string_equal(s.capture_command, "a \"b\" & c");
	assert_true(s.has_resolution && !s.resolution_ns && s.collector == SESSION_COLLECTOR_PERF);
	assert_true(s.pid_count == 2 && s.pids[1] == 22 && s.pids_await_exec);
	assert_int_equal(s.image_count, 1);
	assert_string_equal(s.images[0], "/bin/a");
	session_free(&first);
	session_free(&s);
	buffer_free(&text);
}

static void a_bad_session_names_the_attribute(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "<session version=3/>", "s:1: session version 3" },
		{ "<session buffer_mode=huge/>", "buffer_mode=\"huge\"" },
		{ "<session sample_rate=1000/>", "one of: none, low, normal, high" },
		{ "<session duration=-1/>", "duration=\"-1\"" },
		{ "<session stop_gator=maybe/>", "stop_gator=\"maybe\"" },
		{ "<session pids=1,,2/>", "pids=\"1,,2\"" },
		{ "<session/>\n<session/>", "s:2: <session> follows" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct session s;
		struct error err;
		assert_int_equal(session_read(&s, "s", TEXT(cases[i][0]), &err), -EINVAL);
		assert_contains(err.text, cases[i][1]);
		session_free(&s);
	}
}

static void an_old_configuration_is_written_as_a_current_one(void **state)
{
	(void)state;
	const char *given = "<configurations revision=1><configuration counter=' a ' event=1b "
			    "count=500 title=x/><template><t k='&lt;'>text</t></template>"
			    "</configurations>";
	struct configuration c;
	struct buffer text = { 0 };
	struct error err;
	assert_int_equal(configuration_read(&c, "c", TEXT(given), &err), 0);
	configuration_write(&c, &text);
	assert_contains(buffer_text(&text), "revision=\"3\"");
	assert_contains(buffer_text(&text), "counter=\"a\" event=\"0x1b\" count=\"500\" />");
	assert_contains(buffer_text(&text), "<t k=\"&lt;\">text</t>");
	configuration_free(&c);
	buffer_free(&text);

	given = "<configurations>\n<configuration counter=a event=zz/></configurations>";
	assert_int_equal(configuration_read(&c, "c", TEXT(given), &err), -EINVAL);
	assert_contains(err.text, "c:2: event=\"zz\"");
	configuration_free(&c);
}

static void a_list_has_decimal_or_else_hexadecimal_events(void **state)
{
	(void)state;
	struct configuration c = { 0 };
	struct error err;
	assert_int_equal(configuration_add_list(&c, "a, b:10,c:0x10,d:1b,", &err), 0);
	assert_int_equal(c.counters.count, 4);
	assert_false(c.counters.items[0].has_event);
	assert_string_equal(c.counters.items[1].counter, "b");
	assert_int_equal(c.counters.items[1].event, 10);
	assert_int_equal(c.counters.items[2].event, 16);
	assert_int_equal(c.counters.items[3].event, 27);
	assert_int_equal(configuration_add_list(&c, "A", &err), -EINVAL);
	assert_contains(err.text, "twice");
	assert_int_equal(configuration_add_list(&c, "sched:sched_switch", &err), -EINVAL);
	configuration_free(&c);
}

static void captured_xml_has_two_profiles(void **state)
{
	(void)state;
	const struct captured_counter counter = { 0x1a, "P_cnt0", true, 0, 1000 };
	struct captured given = { .protocol = WIRE_PROTOCOL,
				  .call_stacks = true,
				  .created_s = 5000000000,
				  .build_id = "b",
				  .process_name = "p",
				  .target_name = "<board>",
				  .sample_rate_hz = 1009,
				  .cores = 4,
				  .cpuid = 0x41d03,
				  .local_capture = true,
				  .counters = &counter,
				  .counter_count = 1 };
	struct buffer text = { 0 };
	struct captured c;
	struct error err;
	captured_write(&given, &text);
	assert_contains(buffer_text(&text), "sample_rate_gpu=\"2003\"");
	assert_contains(buffer_text(&text),
			"key=\"0x1a\" type=\"P_cnt0\" event=\"0x0\" count=\"1000\"");
	assert_int_equal(captured_read(&c, "c", text.data, text.length, &err), 0);
	assert_true(c.protocol == 950 && c.call_stacks && c.created_s == 5000000000);
	assert_true(c.cores == 4 && c.cpuid == 0x41d03 && c.local_capture && !c.supports_live);
	assert_string_equal(c.target_name, "<board>");
	assert_string_equal(c.process_name, "p");
	assert_true(c.counter_count == 1 && c.counters[0].key == 0x1a && c.counters[0].has_event);
	captured_free(&c);

	buffer_clear(&text);
	given.protocol = WIRE_PROTOCOL_PUBLISHED;
	given.is_published = true;
	captured_write(&given, &text);
	assert_contains(buffer_text(&text), "backtrace_processing=\"none\" protocol=\"23\"");
	buffer_free(&text);

	const char *constant =
		"<captured><counters><counter key='0x4' counter='c' class='constant'/>"
		"</counters></captured>";
	assert_int_equal(captured_read(&c, "c", TEXT(constant), &err), 0);
	assert_int_equal(c.counter_count, 0);
	captured_free(&c);
}

static void a_warning_cannot_split_itself_in_two(void **state)
{
	(void)state;
	const struct setup_warning warnings[] = { { "one", "regex a|b\nis bad" }, { "two", "" } };
	const struct counters_document given = {
		.protocol = WIRE_PROTOCOL,
		.names = (const char *const[]){ "Linux_net_rx" },
		.name_count = 1,
		.warnings = warnings,
		.warning_count = 2,
		.clusters = (const char *const[]){ "Big", "Little" },
		.cluster_count = 2,
		.cpus = (const struct counters_cpu[]){ { 0, 1 }, { 1, 7 } },
		.cpu_count = 2,
	};
	struct buffer text = { 0 };
	struct counters_document d;
	struct error err;
	counters_write(&given, &text);
	assert_int_equal(counters_read(&d, "c", text.data, text.length, &err), 0);
	assert_int_equal(d.warning_count, 2);
	assert_string_equal(d.warnings[0].detail, "regex a¦b is bad");
	assert_string_equal(d.warnings[1].heading, "two");
	assert_string_equal(counters_find(&d, "LINUX_NET_RX"), "Linux_net_rx");
	assert_null(counters_find(&d, "Linux_net"));
	assert_int_equal(d.cpu_count, 1);
	assert_string_equal(d.clusters[d.cpus[0].cluster], "Little");
	counters_free(&d);
	buffer_free(&text);
}

static void current_config_starts_with_a_newline(void **state)
{
	(void)state;
	struct buffer text = { 0 };
	const struct current_config c = {
		.pid = 7, .working_directory = "/", .pids = (const pid_t[]){ 9 }, .pid_count = 1
	};
	current_config_write(&c, &text);
	assert_memory_equal(text.data, "\n<current_config pid=\"7\" uid=\"0\">", 33);
	assert_contains(buffer_text(&text), "<pid value=\"9\" />");
	buffer_free(&text);
}

static void tracepoints_survive_being_written(void **state)
{
	(void)state;
	const struct tracepoint_field field = { "name", "__data_loc char[]", 4, true };
	const struct tracepoint_info items[] = { { "a/b", &field, 1 }, { "a/c", NULL, 0 } };
	struct buffer text = { 0 };
	struct tracepoints_document d;
	struct error err;
	tracepoints_write(&(struct tracepoints_document){ .items = items, .count = 2 }, &text);
	assert_int_equal(tracepoints_read(&d, "t", text.data, text.length, &err), 0);
	assert_true(d.count == 2 && d.items[0].field_count == 1 && !d.unavailable);
	assert_string_equal(d.items[0].fields[0].type, field.type);
	assert_true(d.items[0].fields[0].size == 4 && d.items[0].fields[0].is_signed);
	tracepoints_free(&d);
	buffer_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_needs_a_known_type),
		cmocka_unit_test(a_delivery_is_known_by_its_root),
		cmocka_unit_test(a_session_survives_being_written),
		cmocka_unit_test(a_bad_session_names_the_attribute),
		cmocka_unit_test(an_old_configuration_is_written_as_a_current_one),
		cmocka_unit_test(a_list_has_decimal_or_else_hexadecimal_events),
		cmocka_unit_test(captured_xml_has_two_profiles),
		cmocka_unit_test(a_warning_cannot_split_itself_in_two),
		cmocka_unit_test(current_config_starts_with_a_newline),
		cmocka_unit_test(tracepoints_survive_being_written),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
