#include "daemon/perf/send.h"

#include "support/clock.h"

void perf_send(const struct source_env *env, struct buffer *frame)
{
	if (frame->failed)
		engine_notice_now(env->engine, NOTICE_SOURCE_FAILED, NO_CPU, 1,
				  "out of memory while describing tasks and events");
	else
		outbox_describe(env->outbox, frame->data, frame->length);
	buffer_free(frame);
}
