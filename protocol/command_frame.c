#include "protocol/command_frame.h"

void command_frame_write(struct buffer *out, const struct command_news *news)
{
	pack_i32(out, FRAME_COMMAND);
	pack_u32(out, news->kind);
	if (news->length)
		buffer_add(out, news->bytes, news->length);
	if (news->kind != COMMAND_NEWS_ENDED)
		return;
	pack_i32(out, news->result.status);
	pack_i32(out, news->result.signal);
	pack_u64(out, news->result.elapsed_ns);
	pack_u64(out, news->result.user_ns);
	pack_u64(out, news->result.system_ns);
}

int command_frame_read(struct cursor *c, struct command_news *out)
{
	*out = (struct command_news){ .kind = (enum command_news_kind)unpack_u32(c) };
	if (out->kind == COMMAND_NEWS_OUTPUT || out->kind == COMMAND_NEWS_ERRORS) {
		out->length = cursor_left(c);
		out->bytes = unpack_raw(c, out->length);
	} else if (out->kind == COMMAND_NEWS_ENDED) {
		out->result.ended = true;
		out->result.status = unpack_i32(c);
		out->result.signal = unpack_i32(c);
		out->result.elapsed_ns = unpack_u64(c);
		out->result.user_ns = unpack_u64(c);
		out->result.system_ns = unpack_u64(c);
	}
	return frame_result(c, 0);
}
