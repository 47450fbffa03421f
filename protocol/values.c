#include "protocol/values.h"

/* A frame header, then pairs for the time, the core, the thread and the value. */
#define MAX_VALUE_BYTES ((size_t)10 * PACK_MAX_BYTES)

static uint8_t *pack_pair(uint8_t *out, uint32_t key, int64_t value)
{
	return pack_at(pack_at(out, (int32_t)key), value);
}

void block_write(struct block_writer *w, const struct value *value)
{
	uint8_t *start = buffer_room(&w->frame, MAX_VALUE_BYTES);
	if (!start)
		return;

	uint8_t *out = start;
	bool new_frame = !w->frame.length;
	if (new_frame) {
		out = pack_at(pack_at(out, FRAME_BLOCK_COUNTER), 0);
		w->core = 0;
	}

	bool needs_core = value->core != w->core;
	if (new_frame || value->time_ns != w->time_ns) {
		out = pack_pair(out, KEY_TIMESTAMP, (int64_t)value->time_ns);
		w->time_ns = value->time_ns;
		w->tid = 0;
		/*
		 * Arm's specification goes back to the header's core at a timestamp, and Arm's
		 * daemon assumes it does not. Only from core 0 to core 0 do the two agree.
		 */
		needs_core |= value->core != 0;
	}
	if (needs_core) {
		out = pack_pair(out, KEY_CORE, value->core);
		w->core = value->core;
	}
	if (value->tid != w->tid) {
		out = pack_pair(out, KEY_THREAD, value->tid);
		w->tid = value->tid;
	}
	out = pack_pair(out, value->key, value->value);
	w->frame.length += (size_t)(out - start);
}

void block_open(struct block_reader *r, const struct cursor *frame)
{
	*r = (struct block_reader){ .cursor = *frame };
	r->value.core = frame_unpack_cpu(&r->cursor);
}

int block_read(struct block_reader *r)
{
	struct cursor *c = &r->cursor;
	while (cursor_left(c)) {
		int32_t key = unpack_i32(c);
		switch (key) {
		case KEY_TIMESTAMP:
			r->value.time_ns = unpack_u64(c);
			r->value.tid = 0;
			r->has_time = true;
			break;
		case KEY_THREAD:
			r->value.tid = unpack_i32(c);
			break;
		case KEY_CORE:
			r->value.core = frame_unpack_cpu(c);
			break;
		default:
			r->value.key = (uint32_t)key;
			r->value.value = unpack_i64(c);
			if (key < 0 || !r->has_time)
				cursor_fail(c);
			return frame_result(c, 1);
		}
	}
	return frame_result(c, 0);
}

int counter_frame_read(struct cursor *c, struct value *out)
{
	if (!cursor_left(c))
		return frame_result(c, 0);

	out->time_ns = unpack_u64(c);
	out->core = frame_unpack_cpu(c);
	out->tid = 0;
	out->key = unpack_u32(c);
	out->value = unpack_i64(c);
	return frame_result(c, 1);
}
