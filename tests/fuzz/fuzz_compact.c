/* One Compact perf frame, twice, so that the second builds on the first. */
#include <stdlib.h>

#include "protocol/compact.h"
#include "protocol/perf_data.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct compact_reader reader = { 0 };
	struct buffer words = { 0 };
	struct cursor c;
	uint32_t cpu;

	for (int i = 0; i < 2 && frame_open(&c, data, size) == FRAME_COMPACT_PERF; i++) {
		if (compact_expand(&reader, &c) < 0)
			break;
		if (frame_open(&c, reader.whole.data, reader.whole.length) != FRAME_PERF_DATA ||
		    perf_data_read(&c, &cpu, &words) < 0)
			abort();
	}
	compact_reader_free(&reader);
	buffer_free(&words);
	return 0;
}
