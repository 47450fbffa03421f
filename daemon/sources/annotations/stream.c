#include "daemon/sources/annotations/stream.h"

#include <ctype.h>
#include <string.h>

#include "protocol/message.h"

/* A stream's first line tells the host what it is, so no other may pass. */
#define GREETING "ANNOTATE "
#define GREETING_LINE_LIMIT 16

/* After the line: a thread id, a process id and a flag. */
#define GREETING_TAIL_BYTES 9

/* The length of the greeting's line; 0 if it is not all there; -1 if it is something else. */
static int greeting_line_length(const struct buffer *b)
{
	size_t fixed = strlen(GREETING);
	for (size_t i = 0; i < b->length; i++) {
		if (i > fixed && b->data[i] == '\n')
			return (int)i + 1;
		if (i < fixed ? b->data[i] != (uint8_t)GREETING[i] : !isdigit(b->data[i]))
			return -1;
		if (i == GREETING_LINE_LIMIT)
			return -1;
	}
	return 0;
}

/* Takes `length` bytes off the front, whether or not the sink has room for them. */
static bool relay_front(struct annotation_stream *s, struct annotation_relay *relay, size_t length,
			uint64_t messages)
{
	if (!length)
		return true;

	bool kept = raw_call(relay->raw, stream_data, s->id, s->pending.data, length);
	buffer_consume(&s->pending, length);
	if (!kept)
		relay->dropped += messages;
	return kept;
}

static bool relay_greeting(struct annotation_stream *s, struct annotation_relay *relay)
{
	int line = greeting_line_length(&s->pending);
	if (line <= 0)
		return line == 0;

	size_t length = (size_t)line + GREETING_TAIL_BYTES;
	if (s->pending.length < length)
		return true;
	if (!relay_front(s, relay, length, 1))
		return false;
	s->state = ANNOTATION_MESSAGES;
	return true;
}

/* Annotations are framed as commands are. */
static void relay_messages(struct annotation_stream *s, struct annotation_relay *relay)
{
	struct cursor in = cursor_over(s->pending.data, s->pending.length);
	struct message message;
	size_t length = 0;
	uint64_t count = 0;
	int rc;
	while ((rc = message_read(&in, ANNOTATION_MESSAGE_BYTES, &message, NULL)) > 0) {
		length += WIRE_HEADER_BYTES + message.length;
		count++;
	}
	relay_front(s, relay, length, count);
	if (rc < 0)
		s->state = ANNOTATION_OPAQUE;
}

bool annotation_stream_feed(struct annotation_stream *s, struct annotation_relay *relay,
			    const void *bytes, size_t length)
{
	buffer_add(&s->pending, bytes, length);
	if (s->pending.failed) {
		relay->dropped++;
		return false;
	}
	if (s->state == ANNOTATION_GREETING && !relay_greeting(s, relay))
		return false;
	if (s->state == ANNOTATION_MESSAGES)
		relay_messages(s, relay);
	if (s->state == ANNOTATION_OPAQUE && !relay_front(s, relay, s->pending.length, 1))
		return false;
	if (!s->pending.length)
		buffer_free(&s->pending);
	return true;
}

void annotation_stream_end(struct annotation_stream *s, struct annotation_relay *relay)
{
	if (s->state != ANNOTATION_GREETING) {
		relay_front(s, relay, s->pending.length, 1);
		raw_call(relay->raw, stream_end, s->id);
	}
	buffer_free(&s->pending);
}
