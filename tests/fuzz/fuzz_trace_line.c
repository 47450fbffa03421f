/* The first byte says where to cut the rest. The cuts must make no difference to the entries. */
#include <stdlib.h>

#include "events/text/trace_line.h"
#include "support/map.h"
#include "tests/fuzz/fuzz.h"

static void digest_entry(void *context, enum trace_line_kind kind, const struct trace_line *line)
{
	uint64_t *digest = context;
	char name[TRACE_EVENT_NAME_BYTES];
	*digest = *digest * 31 + kind + line->time_ns + line->cpu + line->lost +
		  map_hash(line->text, line->length) +
		  trace_line_event(line->text, line->length, name);
}

static uint64_t split(const char *text, size_t length, size_t step)
{
	uint64_t digest = 0;
	struct trace_splitter s = { .entry = digest_entry, .context = &digest };
	for (size_t at = 0; at < length; at += step)
		trace_splitter_feed(&s, text + at, step < length - at ? step : length - at);
	trace_splitter_finish(&s);
	trace_splitter_free(&s);
	return digest + s.not_understood;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;

	const char *text = (const char *)data + 1;
	struct trace_line line;
	trace_line_parse(text, size - 1, &line);
	if (split(text, size - 1, size) != split(text, size - 1, 1U + data[0]) &&
	    size <= TRACE_ENTRY_MAX_BYTES)
		abort();
	return 0;
}
