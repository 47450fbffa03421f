/* send.h: queues the frames that describe a capture. */
#pragma once

#include "daemon/collectors/source.h"
#include "support/buffer.h"

/* Queues the frame, or reports that memory ran out while it was written. Frees the buffer. */
void perf_send(const struct source_env *env, struct buffer *frame);

/* A time as frames carry it; 0 for one before the origin. */
static inline uint64_t perf_since_origin(const struct source_env *env, uint64_t time_ns)
{
	return time_ns > env->origin_ns ? time_ns - env->origin_ns : 0;
}
