#include "daemon/perf/send.h"

#include "support/clock.h"

void perf_send(const struct source_env *env, struct buffer *frame)
{
	if (frame->failed)
		perf_notice(env, NOTICE_SOURCE_FAILED, NO_CPU, 1,
			    "out of memory while describing tasks and events");
	else
		outbox_describe(env->outbox, frame->data, frame->length);
	buffer_free(frame);
}

void perf_notice(const struct source_env *env, enum notice_kind kind, unsigned cpu, uint64_t count,
		 const char *text)
{
	uint64_t now = clock_now_ns();
	const struct notice notice = {
		.kind = kind, .cpu = cpu, .from_ns = now, .to_ns = now, .count = count, .text = text
	};
	engine_notice(env->engine, &notice);
}
