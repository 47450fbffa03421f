#include "events/text/trace_line.h"

#include <inttypes.h>
#include <stdlib.h>

#include "support/array.h"
#include "tests/unit/unit.h"

#define HEADER "              sh-287     [003] d....    10.925552: "
#define SEEN "3 287 10925552000 "

static enum trace_line_kind parse(const char *text, struct trace_line *line)
{
	return trace_line_parse(text, strlen(text), line);
}

static void every_column_layout_is_read(void **state)
{
	static const char *const layouts[] = {
		"              sh-287     [003] d....    10.925552: e: x",
		"              sh-287   [003] d...    10.925552: e: x",
		"              sh-287     [003]     10.925552: e: x",
		"              sh-287     (    280) [003] dNh1.    10.925552: e: x",
		"              sh-287     (-------) [003]     10.925552000: e: x",
		" a-1 [000] 1.0: -287     [003] .....    10.925552: e: x",
		"           a\nb\n:-287     [003] .....    10.925552: e: x",
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct trace_line line;
		assert_int_equal(parse(layouts[i], &line), TRACE_LINE_EVENT);
		assert_int_equal(line.tid, 287);
		assert_int_equal(line.cpu, 3);
		assert_int_equal(line.time_ns, 10925552000);
		assert_int_equal(line.length, 4);
		assert_string_equal(line.text, "e: x");
	}
}

static void a_loss_is_read_with_or_without_its_count(void **state)
{
	struct trace_line line;
	(void)state;
	assert_int_equal(parse("CPU:12 [LOST 9398 EVENTS]", &line), TRACE_LINE_LOST);
	assert_int_equal(line.cpu, 12);
	assert_int_equal(line.lost, 9398);
	assert_int_equal(parse("CPU:1 [LOST EVENTS]", &line), TRACE_LINE_LOST);
	assert_int_equal(line.lost, 0);
	assert_int_equal(parse("CPU:1 [LOST 5 EVENTS] x", &line), TRACE_LINE_OTHER);
}

static void no_part_of_a_header_is_an_event(void **state)
{
	(void)state;
	for (size_t length = 0; length < strlen(HEADER); length++) {
		struct trace_line line;
		assert_int_equal(trace_line_parse(HEADER, length, &line), TRACE_LINE_OTHER);
	}
}

static void text_names_its_event(void **state)
{
	static const char *const cases[][2] = {
		{ "cpu_idle: state=1", "cpu_idle" },
		{ "sys_fadvise64(fd: 3)", "sys_enter_fadvise64" },
		{ "sys_fadvise64 -> 0x0", "sys_exit_fadvise64" },
		{ "sys_enter: NR 221", "sys_enter" },
		{ "sys_exit(error_code: 0)", "sys_enter_exit" },
		{ "tracing_mark_write: sys_a(", "tracing_mark_write" },
		{ "schedule <-do_idle", "" },
		{ "cpu_idle", "" },
		{ "", "" },
	};
	char name[TRACE_EVENT_NAME_BYTES];
	char endless[TRACE_EVENT_NAME_BYTES + 1];
	(void)state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(trace_line_event(cases[i][0], strlen(cases[i][0]), name),
				 strlen(cases[i][1]));
		assert_string_equal(name, cases[i][1]);
	}
	memset(endless, 'a', sizeof(endless));
	endless[sizeof(endless) - 1] = ':';
	assert_int_equal(trace_line_event(endless, sizeof(endless), name), 0);
}

static void note_entry(void *seen, enum trace_line_kind kind, const struct trace_line *line)
{
	if (kind == TRACE_LINE_LOST)
		buffer_printf(seen, "%" PRIu32 " lost %" PRIu64 "|", line->cpu, line->lost);
	else
		buffer_printf(seen, "%" PRIu32 " %" PRId32 " %" PRIu64 " %.*s|", line->cpu,
			      line->tid, line->time_ns, (int)line->length, line->text);
}

static void feed(struct trace_splitter *s, const char *text)
{
	trace_splitter_feed(s, text, strlen(text));
}

static void an_entry_waits_for_the_next_or_for_a_flush(void **state)
{
	struct buffer seen = { 0 };
	struct trace_splitter s = { .entry = note_entry, .context = &seen };
	(void)state;

	feed(&s, "# tracer: nop\n#\nnonsense\n" HEADER "e: comm=a\n");
	assert_string_equal(buffer_text(&seen), "");
	feed(&s, "b\n##### CPU 3 buffer started ####\n" HEADER "e: 1");
	trace_splitter_flush(&s);
	assert_string_equal(buffer_text(&seen), SEEN "e: comm=a\nb|");

	buffer_clear(&seen);
	feed(&s, "2\n");
	trace_splitter_flush(&s);
	assert_string_equal(buffer_text(&seen), SEEN "e: 12|");
	assert_int_equal(s.not_understood, 1);

	buffer_clear(&seen);
	feed(&s, HEADER "e: whole\n" HEADER "e: cut sho");
	trace_splitter_finish(&s);
	assert_string_equal(buffer_text(&seen), SEEN "e: whole|");
	assert_int_equal(s.not_understood, 2);
	trace_splitter_free(&s);
	buffer_free(&seen);
}

static void an_endless_line_is_counted_once_and_takes_bounded_memory(void **state)
{
	struct buffer seen = { 0 };
	struct trace_splitter s = { .entry = note_entry, .context = &seen };
	(void)state;

	feed(&s, HEADER "e: before\n");
	for (int i = 0; i < 10000; i++)
		feed(&s, HEADER);
	feed(&s, "\n" HEADER "e: after\n");
	trace_splitter_finish(&s);
	assert_string_equal(buffer_text(&seen), SEEN "e: before|" SEEN "e: after|");
	assert_int_equal(s.not_understood, 1);
	assert_true(s.held.capacity <= (size_t)8 * TRACE_ENTRY_MAX_BYTES);
	trace_splitter_free(&s);
	buffer_free(&seen);
}

static void random_name(char name[16], unsigned *seed)
{
	static const char *const parts[] = { "\n",	   "\n ",	   " ", "-",
					     "-1     ",	   ": ",	   "a", "[000] ",
					     "1.000000: ", "CPU:1 [LOST ", "#" };
	name[0] = '\0';
	for (int n = rand_r(seed) % 6; n > 0; n--)
		strncat(name, parts[(size_t)rand_r(seed) % ARRAY_SIZE(parts)], 15 - strlen(name));
}

static void add_random_entry(struct buffer *text, struct buffer *expected, unsigned *seed)
{
	int cpu = rand_r(seed) % 2000, tid = rand_r(seed) % 4194304 >> rand_r(seed) % 22;
	int seconds = 1 + rand_r(seed) % 1000000, micros = rand_r(seed) % 1000000;
	if (rand_r(seed) % 10 == 0) {
		buffer_printf(text, "CPU:%d [LOST %d EVENTS]\n", cpu, tid);
		buffer_printf(expected, "%d lost %d|", cpu, tid);
		return;
	}

	char task[16], first[16], last[16];
	random_name(task, seed);
	random_name(first, seed);
	random_name(last, seed);
	buffer_printf(text, "%16s-%-7d [%03d] %s%5d.%06d: e: a=%s pid=1 b=%s\n", task, tid, cpu,
		      rand_r(seed) % 2 ? "d.h1. " : "", seconds, micros, first, last);
	buffer_printf(expected, "%d %d %d%06d000 e: a=%s pid=1 b=%s|", cpu, tid, seconds, micros,
		      first, last);
}

static void awkward_names_survive_any_cuts(void **state)
{
	struct buffer text = { 0 }, expected = { 0 }, seen = { 0 };
	struct trace_splitter s = { .entry = note_entry, .context = &seen };
	unsigned seed = 1;
	(void)state;

	for (int i = 0; i < 50000; i++)
		add_random_entry(&text, &expected, &seed);
	for (size_t at = 0, size; at < text.length; at += size) {
		size = 1 + (size_t)rand_r(&seed) % (rand_r(&seed) % 500 ? 150 : 70000);
		size = size < text.length - at ? size : text.length - at;
		trace_splitter_feed(&s, (const char *)text.data + at, size);
	}
	trace_splitter_finish(&s);
	assert_int_equal(s.not_understood, 0);
	assert_true(strcmp(buffer_text(&seen), buffer_text(&expected)) == 0);
	trace_splitter_free(&s);
	buffer_free(&text);
	buffer_free(&expected);
	buffer_free(&seen);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_column_layout_is_read),
		cmocka_unit_test(a_loss_is_read_with_or_without_its_count),
		cmocka_unit_test(no_part_of_a_header_is_an_event),
		cmocka_unit_test(text_names_its_event),
		cmocka_unit_test(an_entry_waits_for_the_next_or_for_a_flush),
		cmocka_unit_test(an_endless_line_is_counted_once_and_takes_bounded_memory),
		cmocka_unit_test(awkward_names_survive_any_cuts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
