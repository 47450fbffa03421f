#include "protocol/message.h"

#include <inttypes.h>

void message_header(uint8_t header[WIRE_HEADER_BYTES], uint8_t code, size_t length)
{
	header[0] = code;
	pack_le32_at(header + 1, (uint32_t)length);
}

void message_write(struct buffer *out, uint8_t code, const void *body, size_t length)
{
	uint8_t header[WIRE_HEADER_BYTES];
	message_header(header, code, length);
	buffer_add(out, header, sizeof(header));
	buffer_add(out, body, length);
}

int message_read(struct cursor *in, size_t limit_bytes, struct message *out, struct error *err)
{
	if (cursor_left(in) < WIRE_HEADER_BYTES)
		return 0;

	uint32_t length = unpack_le32_at(in->next + 1);
	if (length > limit_bytes)
		return error_set(err, EMSGSIZE,
				 "a message with code %u has %" PRIu32 " bytes; the limit is %zu",
				 in->next[0], length, limit_bytes);
	if (cursor_left(in) - WIRE_HEADER_BYTES < length)
		return 0;

	*out = (struct message){
		.code = in->next[0],
		.body = in->next + WIRE_HEADER_BYTES,
		.length = length,
	};
	in->next = out->body + length;
	return 1;
}

size_t message_missing_bytes(const void *bytes, size_t length)
{
	if (length < WIRE_HEADER_BYTES)
		return WIRE_HEADER_BYTES - length;

	size_t wanted = unpack_le32_at((const uint8_t *)bytes + 1);
	size_t present = length - WIRE_HEADER_BYTES;
	return wanted > present ? wanted - present : 0;
}
