#include "daemon/sources/annotations/streams.h"

#include <stdlib.h>

static struct numbered_stream *find(const struct annotation_streams *s, uint32_t number)
{
	for (size_t i = 0; i < s->open.count; i++)
		if (s->open.items[i].number == number)
			return &s->open.items[i];
	return NULL;
}

/* The capture's ids are given here, so that none can be that of a CPU's stream. */
static struct numbered_stream *begin(struct annotation_streams *s, uint32_t number)
{
	uint32_t place = s->begun++ % (INT32_MAX - ANNOTATION_FIRST_STREAM);
	struct numbered_stream stream = { .number = number,
					  .stream.id = ANNOTATION_FIRST_STREAM + (int32_t)place };
	if (s->open.count < ANNOTATION_MAX_STREAMS && array_push(&s->open, stream))
		return &s->open.items[s->open.count - 1];
	s->relay.dropped++;
	return NULL;
}

static void end(struct annotation_streams *s, struct numbered_stream *stream)
{
	if (!stream->is_lost)
		annotation_stream_end(&stream->stream, &s->relay);
	stream->is_lost = true;
}

bool annotation_streams_take(struct annotation_streams *s, uint32_t number, const void *bytes,
			     size_t length)
{
	struct numbered_stream *stream = find(s, number);
	if (!length) {
		if (stream) {
			end(s, stream);
			*stream = s->open.items[--s->open.count];
		}
		return true;
	}

	stream = stream ? stream : begin(s, number);
	if (!stream)
		return false;
	if (stream->is_lost || annotation_stream_feed(&stream->stream, &s->relay, bytes, length))
		return true;
	end(s, stream);
	return false;
}

void annotation_streams_end(struct annotation_streams *s)
{
	for (size_t i = 0; i < s->open.count; i++)
		end(s, &s->open.items[i]);
	free(s->open.items);
}
