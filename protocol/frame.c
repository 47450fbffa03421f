#include "protocol/frame.h"

#include <errno.h>

enum activity_message {
	ACTIVITY_LINK = 1,
	ACTIVITY_SWITCH = 2,
	ACTIVITY_TASK_EXIT = 3,
};

/* Numbers in the messages that are stepped over, the time included. */
#define ACTIVITY_SWITCH_NUMBERS 6
#define ACTIVITY_TASK_EXIT_NUMBERS 2

#define EXTERNAL_CLOSE (-1)

int frame_open(struct cursor *c, const void *frame, size_t length)
{
	*c = cursor_over(frame, length);
	int32_t type = unpack_i32(c);
	return c->failed || type < 0 ? -1 : type;
}

uint32_t frame_unpack_cpu(struct cursor *c)
{
	uint32_t cpu = unpack_u32(c);
	if (cpu < FRAME_MAX_CPUS)
		return cpu;
	cursor_fail(c);
	return 0;
}

struct frame_text frame_unpack_text(struct cursor *c)
{
	size_t length;
	const char *bytes = (const char *)unpack_bytes(c, &length);
	return (struct frame_text){ bytes ? bytes : "", length };
}

void name_begin(struct buffer *out, uint32_t core)
{
	pack_i32(out, FRAME_NAME);
	pack_u32(out, core);
}

void name_write_cookie(struct buffer *out, int32_t cookie, const char *executable)
{
	pack_i32(out, NAME_COOKIE);
	pack_i32(out, cookie);
	pack_string(out, executable);
}

void name_write_thread(struct buffer *out, uint64_t time_ns, int32_t tid, const char *name)
{
	pack_i32(out, NAME_THREAD);
	pack_u64(out, time_ns);
	pack_i32(out, tid);
	pack_string(out, name);
}

uint32_t name_open(struct cursor *c)
{
	return frame_unpack_cpu(c);
}

int name_read(struct cursor *c, struct name_message *out)
{
	if (!cursor_left(c))
		return frame_result(c, 0);

	int32_t kind = unpack_i32(c);
	if (kind != NAME_COOKIE && kind != NAME_THREAD)
		return -EBADMSG;
	out->kind = (enum name_kind)kind;
	out->time_ns = kind == NAME_THREAD ? unpack_u64(c) : 0;
	out->id = unpack_i32(c);
	out->name = frame_unpack_text(c);
	return frame_result(c, 1);
}

void activity_begin(struct buffer *out)
{
	pack_i32(out, FRAME_ACTIVITY);
}

void activity_write_link(struct buffer *out, const struct activity_link *link)
{
	pack_i32(out, ACTIVITY_LINK);
	pack_u64(out, link->time_ns);
	pack_i32(out, link->cookie);
	pack_i32(out, link->pid);
	pack_i32(out, link->tid);
}

static void skip_numbers(struct cursor *c, unsigned count)
{
	while (count--)
		unpack_i64(c);
}

int activity_read_link(struct cursor *c, struct activity_link *out)
{
	while (cursor_left(c)) {
		switch (unpack_i32(c)) {
		case ACTIVITY_LINK:
			out->time_ns = unpack_u64(c);
			out->cookie = unpack_i32(c);
			out->pid = unpack_i32(c);
			out->tid = unpack_i32(c);
			return frame_result(c, 1);
		case ACTIVITY_SWITCH:
			skip_numbers(c, ACTIVITY_SWITCH_NUMBERS);
			break;
		case ACTIVITY_TASK_EXIT:
			skip_numbers(c, ACTIVITY_TASK_EXIT_NUMBERS);
			break;
		default:
			cursor_fail(c);
		}
	}
	return frame_result(c, 0);
}

void external_write(struct buffer *out, int32_t stream, const void *bytes, size_t length)
{
	pack_i32(out, FRAME_EXTERNAL);
	pack_i32(out, stream);
	buffer_add(out, bytes, length);
}

void external_write_close(struct buffer *out, int32_t stream)
{
	pack_i32(out, FRAME_EXTERNAL);
	pack_i32(out, EXTERNAL_CLOSE);
	pack_i32(out, stream);
}

int external_read(struct cursor *c, struct external *out)
{
	*out = (struct external){ .stream = unpack_i32(c) };
	if (out->stream == EXTERNAL_CLOSE) {
		out->closed = true;
		out->stream = unpack_i32(c);
	} else {
		out->length = cursor_left(c);
		out->bytes = unpack_raw(c, out->length);
	}
	if (out->stream < 0)
		cursor_fail(c);
	return frame_result(c, 0);
}
