#include "host/stream/evaluator.h"

#include <stdlib.h>

/* Counters times CPUs: each pair has a lane. */
#define LIMIT_LANES 65536

/* Gavial's daemon counts the losses of the raw data that it forwards, and counts them exactly. */
static bool daemon_counts_losses(const struct evaluator *e)
{
	return e->series_map.dispatcher->info.extended;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct evaluator *e = context;
	uint32_t id = series_map_id(&e->series_map, sample->series);
	if (daemon_counts_losses(e) && id != NO_SERIES &&
	    e->series_map.dispatcher->series.items[id]->counter->source != COUNTER_TRACE)
		return;
	series_map_sample(&e->series_map, sample);
}

static void on_notice(void *context, const struct notice *notice)
{
	struct evaluator *e = context;
	if (notice->kind != NOTICE_LOST_EVENTS || !daemon_counts_losses(e))
		series_map_notice(&e->series_map, notice);
}

static const struct sink_ops evaluated_ops = {
	.series = series_map_series,
	.sample = on_sample,
	.timing = series_map_timing,
	.values = series_map_values,
	.hit = series_map_hit,
	.notice = on_notice,
};

static int open_engine(struct evaluator *e, struct dispatcher *o, struct error *err)
{
	struct engine_config config = {
		.formats = o->formats,
		.cpu_count = o->info.cpu_count,
		.resolution_ns = o->raw_resolution_ns,
		.sink = { &evaluated_ops, e },
	};
	e->series_map.dispatcher = o;
	return engine_open(&e->engine, &config, err);
}

size_t evaluator_add(struct evaluator *e, struct dispatcher *o, const struct counter *counter,
		     const struct engine_route *route)
{
	struct error err;
	size_t channel = NO_CHANNEL;
	int rc = 0;
	if (e->is_running)
		rc = error_set(&err, EBADMSG, "its description came after the data");
	else if (e->counter_count >= LIMIT_LANES / o->info.cpu_count)
		rc = error_set(&err, E2BIG, "too many raw counters for this many CPUs");
	else if (counter->fault)
		rc = error_set(&err, EINVAL, "%s", counter->fault);
	else if (!e->engine)
		rc = open_engine(e, o, &err);
	if (rc == 0)
		rc = engine_add(e->engine, narrower_raw_counter(o, counter), route, &channel, &err);
	if (rc < 0) {
		error_prefix(&err, "%s", counter->id);
		dispatcher_report(o, NOTICE_SOURCE_FAILED, NO_CPU, 1, err.text);
		return NO_CHANNEL;
	}
	e->counter_count++;
	return channel;
}

void evaluator_start(struct evaluator *e)
{
	if (!e->counter_count || e->is_running)
		return;
	struct dispatcher *o = e->series_map.dispatcher;
	struct error err;
	e->horizon_ns = o->info.origin_monotonic_raw_ns;
	e->is_running = engine_start(e->engine, e->horizon_ns, &err) == 0;
	if (!e->is_running)
		dispatcher_abort(o, err.text);
}

static void flush_until(struct evaluator *e, uint64_t absolute_ns)
{
	if (absolute_ns > e->horizon_ns)
		e->horizon_ns = absolute_ns;
	engine_flush(e->engine, e->horizon_ns);
}

struct lane *evaluator_lane(struct evaluator *e, size_t channel, uint32_t cpu)
{
	struct lane *lane = engine_lane(e->engine, channel, cpu);
	if (lane_is_full(lane)) {
		/* Running ahead of the other CPUs makes their records late, so it comes second. */
		flush_until(e, e->horizon_ns);
		if (lane_is_full(lane))
			flush_until(e, lane_newest_ns(lane));
	}
	return lane;
}

void evaluator_flush(struct evaluator *e, uint64_t time_ns)
{
	if (e->is_running)
		flush_until(e, e->series_map.dispatcher->info.origin_monotonic_raw_ns + time_ns);
}

void evaluator_finish(struct evaluator *e, uint64_t time_ns)
{
	if (e->is_running)
		engine_finish(e->engine,
			      e->series_map.dispatcher->info.origin_monotonic_raw_ns + time_ns);
}

void evaluator_free(struct evaluator *e)
{
	engine_close(e->engine);
	free(e->series_map.ids.items);
}
