#include "daemon/output/history/tape.h"

#include <string.h>

struct tape_head {
	uint32_t kind;
	uint32_t length;
};

static size_t padded(size_t length)
{
	return (length + 7) & ~(size_t)7;
}

void tape_add(struct buffer *tape, enum tape_kind kind, const void *head, size_t head_length,
	      const void *rest, size_t rest_length)
{
	size_t length = head_length + rest_length;
	const struct tape_head own = { kind, (uint32_t)length };
	uint8_t *room = buffer_room(tape, sizeof(own) + padded(length));
	if (!room)
		return;

	memcpy(room, &own, sizeof(own));
	room += sizeof(own);
	if (head_length)
		memcpy(room, head, head_length);
	if (rest_length)
		memcpy(room + head_length, rest, rest_length);
	memset(room + length, 0, padded(length) - length);
	tape->length += sizeof(own) + padded(length);
}

void tape_add_frame(struct buffer *tape, enum tape_kind kind, struct buffer *frame)
{
	tape->failed |= frame->failed;
	if (frame->length)
		tape_add(tape, kind, frame->data, frame->length, NULL, 0);
	buffer_clear(frame);
}

bool tape_next(struct cursor *tape, struct tape_entry *out)
{
	struct tape_head head;
	if (cursor_left(tape) < sizeof(head))
		return false;
	memcpy(&head, unpack_raw(tape, sizeof(head)), sizeof(head));
	*out = (struct tape_entry){ (enum tape_kind)head.kind,
				    unpack_raw(tape, padded(head.length)), head.length };
	return !tape->failed;
}
