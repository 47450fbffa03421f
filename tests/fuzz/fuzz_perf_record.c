/* The input is 64 bytes of attr, then records. Whatever a decoded record points at is read. */
#include <stdlib.h>

#include "events/decode/perf_record.h"
#include "support/map.h"
#include "tests/fuzz/fuzz.h"

static uint64_t read_sample(const struct perf_record *record, const struct perf_layout *layout)
{
	struct record hit = perf_record_hit(record, layout);
	uint64_t sum = map_hash(hit.data, hit.length) + map_hash(hit.stack, (size_t)hit.depth * 8);

	for (size_t i = 0; i < record->sample.values.count; i++) {
		struct perf_value value = perf_values_at(&record->sample.values, i);
		sum += value.value + value.id + value.lost;
	}
	return sum;
}

static uint64_t read_record(const struct perf_layout *layout, const uint64_t *words, size_t count)
{
	struct perf_record record;
	uint64_t id = 0;

	(void)perf_record_identifier(words, count, &id);
	if (!perf_record_decode(&record, layout, words, count))
		return id;
	if (record.type == PERF_RECORD_SAMPLE)
		return read_sample(&record, layout);
	if (record.type == PERF_RECORD_COMM)
		return strlen(record.comm.name);
	if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2)
		return strlen(record.mapping.path) +
		       map_hash(record.mapping.build_id, record.mapping.build_id_length);
	return id;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_layout layout;
	volatile uint64_t sum = 0;

	if (!perf_layout_from_attr(&layout, data, size))
		return 0;
	for (size_t at = PERF_ATTR_SIZE_VER0; size - at >= 8;) {
		uint64_t header;
		memcpy(&header, data + at, sizeof(header));
		size_t count = perf_record_words(&header, (size - at) / 8);

		/* A block of its own lets the sanitizer see a read past the record's end. */
		uint64_t *words = count ? malloc(count * 8) : NULL;
		if (!words)
			break;
		memcpy(words, data + at, count * 8);
		sum += read_record(&layout, words, count);
		free(words);
		at += count * 8;
	}
	(void)sum;
	return 0;
}
