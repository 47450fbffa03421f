#include "host/commands/export/protobuf.h"

#include <string.h>

#include "protocol/pack.h"
#include "support/text.h"

#define VARINT_MAX_BYTES 10

enum wire_type {
	TYPE_VARINT = 0,
	TYPE_FIXED64 = 1,
	TYPE_SIZED = 2,
};

static size_t encode_varint(uint8_t *out, uint64_t value)
{
	size_t length = 0;
	for (; value >= 0x80; value >>= 7)
		out[length++] = (uint8_t)(value | 0x80);
	out[length++] = (uint8_t)value;
	return length;
}

static void add_varint(struct buffer *out, uint64_t value)
{
	uint8_t *room = buffer_room(out, VARINT_MAX_BYTES);
	if (room)
		out->length += encode_varint(room, value);
}

static void add_tag(struct buffer *out, unsigned field, enum wire_type type)
{
	add_varint(out, field << 3 | type);
}

void protobuf_integer(struct buffer *out, unsigned field, uint64_t value)
{
	add_tag(out, field, TYPE_VARINT);
	add_varint(out, value);
}

void protobuf_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
	add_tag(out, field, TYPE_FIXED64);
	pack_le32(out, (uint32_t)value);
	pack_le32(out, (uint32_t)(value >> 32));
}

void protobuf_double(struct buffer *out, unsigned field, double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	protobuf_fixed64(out, field, bits);
}

void protobuf_text(struct buffer *out, unsigned field, const char *text)
{
	size_t begun = protobuf_begin(out, field);
	text_add_printable(out, text, strlen(text));
	protobuf_end(out, begun);
}

/* One byte is kept for the length, which is enough for nearly every message. */
size_t protobuf_begin(struct buffer *out, unsigned field)
{
	add_tag(out, field, TYPE_SIZED);
	add_varint(out, 0);
	return out->length;
}

void protobuf_end(struct buffer *out, size_t begun)
{
	if (!buffer_room(out, VARINT_MAX_BYTES))
		return;

	uint8_t prefix[VARINT_MAX_BYTES];
	size_t length = out->length - begun;
	size_t extra = encode_varint(prefix, length) - 1;
	if (extra)
		memmove(out->data + begun + extra, out->data + begun, length);
	memcpy(out->data + begun - 1, prefix, extra + 1);
	out->length += extra;
}
