/*
 * What programs write about themselves. The first byte chooses the size of the pieces; the rest is
 * read as an annotation stream, as lines of trace_marker, and as a JIT's map of its code.
 */
#include <stdlib.h>

#include "host/stream/raw_annotations.h"
#include "host/symbols/symbol_table.h"
#include "tests/fuzz/fuzz.h"

static void check_phase(void *context, const struct phase *phase)
{
	(void)context;
	if (phase->to_ns < phase->from_ns || phase->to_ns > INT64_MAX || !phase->divisor ||
	    strlen(phase->name) + strlen(phase->channel) > 32768)
		abort();
}

static void read_lines(struct phase_reader *reader, const uint8_t *data, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		const uint8_t *end = memchr(data + at, '\n', size - at);
		length = end ? (size_t)(end - data) - at + 1 : size - at;
		phase_reader_marker(
			reader,
			&(struct hit){ .time_ns = at, .data = data + at, .length = length });
	}
}

static void read_map(const uint8_t *data, size_t size)
{
	struct buffer text = { 0 };
	struct symbol_table table = { 0 };
	buffer_add(&text, data, size);
	symbol_table_read_jit_map(&table, buffer_text(&text));
	for (size_t i = 0; i < table.symbols.count; i++)
		if (!*symbol_table_text(&table, table.symbols.items[i].name))
			abort();
	symbol_table_free(&table);
	buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dispatcher dispatcher = { 0 };
	struct phase_reader reader = { .dispatcher = &dispatcher };
	struct raw_annotations annotations = { .phases = &reader };
	struct annotating_thread thread = { 0 };
	if (size > 1 && tasks_open(&dispatcher.tasks, NULL) == 0 &&
	    array_push(&reader.watches, (struct phase_watch){ check_phase, NULL })) {
		size_t piece = (size_t)data[0] + 1;
		for (size_t at = 1; at < size; at += piece)
			raw_annotations_read(&annotations, &thread, data + at,
					     size - at < piece ? size - at : piece);
		read_lines(&reader, data + 1, size - 1);
		read_map(data + 1, size - 1);
	}
	raw_annotations_finish(&annotations);
	phase_reader_finish(&reader);
	buffer_free(&thread.pending);
	raw_annotations_free(&annotations);
	phase_reader_free(&reader);
	dispatcher_free(&dispatcher);
	return 0;
}
