/* Tries a counter on an engine that is never fed, so that the verdict is the capture's own. */
#include "daemon/system/probes/probes.h"
#include "daemon/system/process/thread_source.h"
#include "daemon/system/tracefs/tracing.h"
#include "events/engine/engine.h"
#include "support/text.h"

struct trial {
	void (*on_group)(void *argument, const char *group);
	void *argument;
};

static void take_series(void *context, const struct series *series)
{
	const struct trial *trial = context;
	if (trial->on_group && *series->group && !*series->part &&
	    strcmp(series->group, OTHER_GROUP) != 0)
		trial->on_group(trial->argument, series->group);
}

/* A filter on a system call's arguments is tried as rewritten, but quoted as it was typed. */
static int try_filter(struct tracing *t, const struct channel_event *event, struct error *err)
{
	const struct counter *c = event->counter;
	const char *tracepoint = event->format->tracepoint;
	int rc = tracing_try_filter(t, tracepoint, event->filter, err);
	const char *rest = rc == -EINVAL && err ? strstr(err->text, "\" for syscalls/") : NULL;
	if (!rest || text_equal(event->filter, c->filter) ||
	    text_equal(event->filter, c->span_end_filter))
		return rc;

	struct error reason;
	bool is_end = c->span_end_filter && (!c->filter || !text_equal(tracepoint, c->tracepoint));
	error_format(&reason, 0, "%s", rest);
	return error_set(err, EINVAL, "the kernel refuses the filter \"%s%s",
			 is_end ? c->span_end_filter : c->filter, reason.text);
}

static int try_filters(struct tracing *t, const struct engine *engine, struct error *err)
{
	int rc = 0;

	for (size_t c = 0; rc == 0 && c < engine_channel_count(engine); c++) {
		const struct channel *channel = engine_channel(engine, c);
		for (size_t i = 0; rc == 0 && i < channel->event_count; i++) {
			const struct channel_event *event = &channel->events[i];
			if (event->filter)
				rc = try_filter(t, event, err);
		}
	}
	return rc;
}

int tracing_check(struct tracing *t, const struct counter *counter, enum check_depth depth,
		  void (*on_group)(void *argument, const char *group), void *argument,
		  struct error *err)
{
	if (!tracing_dir(t, err))
		return -EACCES;
	/* A probe has no fields until it exists. */
	if (counter->function && !counter->arg && !counter->group_by && !counter->filter)
		return probes_check(t, counter, err);

	static const struct sink_ops ops = { .series = take_series };
	struct trial trial = { .on_group = on_group, .argument = argument };
	struct engine_config config = { .formats = tracing_formats(t),
					.cpu_count = 1,
					.threads = &proc_thread_source,
					.sink = { .ops = &ops, .context = &trial } };
	struct engine *engine = NULL;
	struct probes probes = { .tracing = t };
	struct engine_route route = { 0 };
	size_t channel = 0;

	int rc = engine_open(&engine, &config, err);
	if (rc == 0 && counter->function)
		rc = probes_add(&probes, counter, engine, &route, err);
	if (rc == 0)
		rc = engine_add(engine, counter, &route, &channel, err);
	if (rc == 0 && engine_channel(engine, channel)->form == CHANNEL_MARKER &&
	    !tracing_can_use_ftrace(t, err))
		rc = -EACCES;
	if (rc == 0 && depth == CHECK_IN_KERNEL && tracing_can_use_ftrace(t, NULL))
		rc = try_filters(t, engine, err);
	if (rc == 0)
		rc = engine_start(engine, 0, err);
	engine_close(engine);
	probes_remove(&probes, NULL);
	return rc;
}
