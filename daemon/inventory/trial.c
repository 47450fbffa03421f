/* Tries a counter on an engine that is never fed, so that the verdict is the capture's own. */
#include "daemon/tracing/probes.h"
#include "daemon/tracing/tracing.h"
#include "events/engine.h"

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

static int try_filters(struct tracing *t, const struct engine *engine, struct error *err)
{
	int rc = 0;

	for (size_t c = 0; rc == 0 && c < engine_channel_count(engine); c++) {
		const struct channel *channel = engine_channel(engine, c);
		for (size_t i = 0; rc == 0 && i < channel->event_count; i++) {
			const struct channel_event *event = &channel->events[i];
			if (event->filter)
				rc = tracing_try_filter(t, event->format->tracepoint, event->filter,
							err);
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
	if (counter->function)
		return probes_check(t, counter, err);

	static const struct sink_ops ops = { .series = take_series };
	struct trial trial = { .on_group = on_group, .argument = argument };
	struct engine_config config = { .formats = tracing_formats(t),
					.cpu_count = 1,
					.sink = { .ops = &ops, .context = &trial } };
	struct engine *engine = NULL;
	size_t channel = 0;

	int rc = engine_open(&engine, &config, err);
	if (rc == 0)
		rc = engine_add(engine, counter, &(struct engine_route){ 0 }, &channel, err);
	if (rc == 0 && engine_channel(engine, channel)->form == CHANNEL_MARKER &&
	    !tracing_can_use_ftrace(t, err))
		rc = -EACCES;
	if (rc == 0 && depth == CHECK_IN_KERNEL && tracing_can_use_ftrace(t, NULL))
		rc = try_filters(t, engine, err);
	if (rc == 0)
		rc = engine_start(engine, 0, err);
	engine_close(engine);
	return rc;
}
