/* The input is a format file, a NUL and a record. It is printed, and a regex reads the text. */
#include <stdlib.h>
#include <string.h>

#include "events/decode/number_place.h"
#include "events/decode/syscall.h"
#include "tests/fuzz/fuzz.h"

static void ignore_symbol(void *argument, int64_t value, const char *name)
{
	(void)argument, (void)value, (void)name;
}

static void print(struct formats *formats, const struct format *format, const uint8_t *data,
		  size_t size)
{
	uint16_t id = (uint16_t)format->id;
	uint8_t *bytes = calloc(1, RECORD_HEADER_BYTES + size);
	if (!bytes)
		return;
	memcpy(bytes, &id, sizeof(id));
	memcpy(bytes + RECORD_HEADER_BYTES, data, size);

	struct record record = { .event_id = id,
				 .data = bytes,
				 .length = (uint32_t)(RECORD_HEADER_BYTES + size) };
	struct buffer out = { 0 };
	struct rendering rendering;
	struct number_place place;
	if (formats_render(formats, &record, &out, &rendering)) {
		const char *text = buffer_text(&out);
		for (size_t at = 0; at < out.length; at += 1 + out.length / 16)
			if (number_place_find(format, text, text + out.length, text + at, &place) &&
			    (place.start < text || place.end > text + out.length))
				abort();
	}
	buffer_free(&out);
	free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct formats *formats = NULL;
	const struct format *format;

	if (text && formats_open(&formats, NULL, NULL) == 0 &&
	    formats_add(formats, "fuzz", text, &format, NULL) == 0) {
		size_t used = strlen(text) + (strlen(text) < size);
		for (size_t i = 0; i < format->field_count; i++)
			formats_symbols(format, &format->fields[i], ignore_symbol, NULL);
		print(formats, format, data + used, size - used);

		struct arena arena = { 0 };
		const char *filter = "a < -1 || a == 3";
		(void)syscall_filter(format, &filter, &arena, NULL);
		arena_free(&arena);
	}
	formats_close(formats);
	free(text);
	return 0;
}
