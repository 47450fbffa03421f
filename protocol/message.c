#include "protocol/message.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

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

void message_write_last_words(struct buffer *out, const struct buffer *log, const char *failure)
{
	for (size_t done = 0; log && done < log->length; done += WIRE_LOG_PIECE_BYTES) {
		size_t left = log->length - done;
		message_write(out, RESPONSE_LOG, log->data + done,
			      left < WIRE_LOG_PIECE_BYTES ? left : WIRE_LOG_PIECE_BYTES);
	}
	if (log)
		message_write(out, RESPONSE_LOG, "", 0);
	if (failure)
		message_write(out, RESPONSE_ERROR, failure, strlen(failure));
}

ssize_t message_reader_fill(struct message_reader *r, int fd, size_t size)
{
	if (r->taken)
		buffer_consume(&r->bytes, r->taken);
	r->taken = 0;
	uint8_t *room = buffer_room(&r->bytes, size);
	if (!room) {
		errno = ENOMEM;
		return -1;
	}
	ssize_t got = read(fd, room, size);
	if (got > 0)
		r->bytes.length += (size_t)got;
	return got;
}

int message_reader_next(struct message_reader *r, size_t limit_bytes, struct message *out,
			struct error *err)
{
	struct cursor in = cursor_over(r->bytes.data, r->bytes.length);
	if (r->taken)
		unpack_raw(&in, r->taken);
	int rc = message_read(&in, limit_bytes, out, err);
	r->taken = r->bytes.length - cursor_left(&in);
	return rc;
}
