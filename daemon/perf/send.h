/* send.h: queues the frames that describe a capture. */
#pragma once

#include "daemon/collectors/source.h"
#include "support/buffer.h"

/* Queues the frame, or reports that memory ran out while it was written. Frees the buffer. */
void perf_send(const struct source_env *env, struct buffer *frame);

/* Tells the capture about something that happened just now. */
void perf_notice(const struct source_env *env, enum notice_kind kind, unsigned cpu, uint64_t count,
		 const char *text);
