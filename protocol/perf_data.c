#include "protocol/perf_data.h"

#include <string.h>

#define WORD_BYTES sizeof(int64_t)
#define COUNT_BYTES 4

/* Room is reserved for the worst case, so a long run is packed in pieces. */
#define PIECE_WORDS 4096

size_t perf_data_begin(struct buffer *out, uint32_t cpu)
{
	pack_i32(out, FRAME_PERF_DATA);
	pack_u32(out, cpu);
	pack_le32(out, 0);
	return out->length;
}

void perf_data_end(struct buffer *out, size_t begun)
{
	if (!out->failed)
		pack_le32_at(out->data + begun - COUNT_BYTES, (uint32_t)(out->length - begun));
}

void perf_data_add(struct buffer *out, const void *records, size_t length)
{
	const uint8_t *in = records;
	for (size_t left = length / WORD_BYTES; left;) {
		size_t words = left < PIECE_WORDS ? left : PIECE_WORDS;
		uint8_t *next = buffer_room(out, words * PACK_MAX_BYTES);
		if (!next)
			return;

		for (size_t i = 0; i < words; i++, in += WORD_BYTES) {
			int64_t word;
			memcpy(&word, in, WORD_BYTES);
			next = pack_at(next, word);
		}
		out->length = (size_t)(next - out->data);
		left -= words;
	}
}

int perf_data_read(struct cursor *c, uint32_t *cpu, struct buffer *records)
{
	buffer_clear(records);
	*cpu = frame_unpack_cpu(c);
	size_t length = unpack_le32(c);
	const uint8_t *packed = unpack_raw(c, length);
	if (c->failed || cursor_left(c))
		return -EBADMSG;

	struct cursor in = cursor_over(packed, length);
	while (cursor_left(&in)) {
		uint8_t *next = buffer_room(records, PIECE_WORDS * WORD_BYTES);
		if (!next)
			return -ENOMEM;

		for (size_t i = 0; i < PIECE_WORDS && cursor_left(&in); i++, next += WORD_BYTES) {
			int64_t word = unpack_i64(&in);
			memcpy(next, &word, WORD_BYTES);
		}
		records->length = (size_t)(next - records->data);
	}
	return frame_result(&in, 0);
}
