#include "daemon/output/snapshots/mark.h"

#include <unistd.h>

#include "protocol/message.h"

/* The streams of programs count up from ANNOTATION_FIRST_STREAM. */
#define MARK_STREAM (ANNOTATION_FIRST_STREAM - 1)
#define ANNOTATE_GREETING "ANNOTATE 3\n"
#define ANNOTATE_MARKER 6

/* What a program that uses streamline_annotate would send. */
static void write_bookmarks(struct buffer *out, uint64_t origin_ns,
			    const struct trigger_mark *marks, size_t count)
{
	buffer_add_text(out, ANNOTATE_GREETING);
	pack_le32(out, (uint32_t)getpid());
	pack_le32(out, (uint32_t)getpid());
	buffer_add_byte(out, 0);

	struct buffer body = { 0 };
	for (size_t i = 0; i < count; i++) {
		buffer_clear(&body);
		pack_i64(&body, (int64_t)(origin_ns + marks[i].time_ns));
		buffer_printf(&body, "Trigger: %s", marks[i].words);
		out->failed |= body.failed;
		message_write(out, ANNOTATE_MARKER, body.data, body.length);
	}
	buffer_free(&body);
}

int snapshot_mark(const struct receiver *to, uint64_t origin_ns, const struct trigger_mark *marks,
		  size_t count, struct error *err)
{
	struct buffer text = { 0 };
	for (size_t i = 0; i < count && !text.failed; i++) {
		buffer_clear(&text);
		trigger_mark_write(&marks[i], &text);
		sink_call(&to->values, fact, FACT_TRIGGER, buffer_text(&text));
	}
	text.length = 0;
	write_bookmarks(&text, origin_ns, marks, count);
	bool sent =
		!text.failed && raw_call(to->raw, stream_data, MARK_STREAM, text.data, text.length);
	if (sent)
		raw_call(to->raw, stream_end, MARK_STREAM);
	buffer_free(&text);
	return sent ? 0 : error_set(err, ENOMEM, "there was no room to mark the trigger");
}
