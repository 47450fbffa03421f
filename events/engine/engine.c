#include "events/engine.h"

#include <stdlib.h>

#include "events/lane.h"
#include "support/clock.h"

/* Output that the lanes may make in one round: in all, and the least for each. */
#define ROUND_BYTES (512 * 1024)
#define LEAST_QUOTA_BYTES (32 * 1024)

/* A CPU that holds this many quotas is crowded, and its lanes wait for the slowest. */
#define CROWDED_QUOTAS 4

struct engine {
	struct engine_config config;
	struct lane_shared shared;
	struct bins *bins;
	ARRAY(struct meter *) meters;
	ARRAY(struct routes *) channels;
	struct lane *lanes; /* by channel, then by CPU */
	size_t lane_count;
	uint64_t width_ns; /* as last given to engine_coarsen() */
};

int engine_open(struct engine **out, const struct engine_config *config, struct error *err)
{
	if (!config->cpu_count || config->cpu_count >= TIMELINE_MAX_CPUS)
		return error_set(err, EINVAL, "cannot evaluate counters for %u CPUs",
				 config->cpu_count);

	struct engine *e = calloc(1, sizeof(*e));
	if (!e)
		return error_no_memory(err);

	struct track lost_events = {
		.series = { .counter = LOST_EVENTS_COUNTER, .group = "", .part = "" }
	};
	size_t quota_bytes = ROUND_BYTES / config->cpu_count;
	e->config = *config;
	e->shared.cpu_count = config->cpu_count;
	e->shared.resolution_ns = config->resolution_ns;
	e->shared.quota_bytes = quota_bytes < LEAST_QUOTA_BYTES ? LEAST_QUOTA_BYTES : quota_bytes;
	e->shared.ledger = ledger_new();
	if (e->shared.ledger) {
		e->shared.lost_events = ledger_add_track(e->shared.ledger, &lost_events);
		e->bins = bins_new(e->shared.ledger, config->cpu_count, config->resolution_ns);
	}
	if (!e->shared.lost_events || !e->bins ||
	    !timeline_init(&e->shared.deferred, config->cpu_count)) {
		engine_close(e);
		return error_no_memory(err);
	}
	*out = e;
	return 0;
}

static void free_meter(struct meter *meter)
{
	meter_close(meter);
	free(meter);
}

void engine_close(struct engine *e)
{
	if (!e)
		return;
	for (size_t i = 0; i < e->lane_count; i++)
		lane_free(&e->lanes[i]);
	for (size_t i = 0; i < e->channels.count; i++) {
		routes_free(e->channels.items[i]);
		free(e->channels.items[i]);
	}
	for (size_t i = 0; i < e->meters.count; i++)
		free_meter(e->meters.items[i]);
	free(e->lanes);
	free(e->channels.items);
	free(e->meters.items);
	timeline_free(&e->shared.deferred);
	bins_free(e->bins);
	ledger_free(e->shared.ledger);
	free(e);
}

/* The first channel, from `first` on, that can take all of the taps; else a new one. */
static struct routes *channel_for(struct engine *e, size_t first, const struct tap *taps,
				  size_t count, bool exclusive)
{
	for (size_t i = first; i < e->channels.count; i++) {
		struct routes *routes = e->channels.items[i];
		bool fits =
			routes->channel.form == taps->meter->form && routes->exclusive == exclusive;
		for (size_t t = 0; fits && t < count; t++)
			fits = routes_accept(routes, &taps[t]);
		if (fits)
			return routes;
	}

	struct routes *routes = calloc(1, sizeof(*routes));
	if (!routes || !array_push(&e->channels, routes)) {
		free(routes);
		return NULL;
	}
	routes->channel.index = e->channels.count - 1;
	routes->channel.form = taps->meter->form;
	routes->exclusive = exclusive;
	return routes;
}

/*
 * A meter's taps share a channel, whose ring keeps their order for free. Only a meter that wants
 * one tracepoint under two filters spreads over several, and then has its records merged.
 */
static bool place_taps(struct engine *e, struct meter *meter, bool exclusive, size_t *channel)
{
	size_t first = exclusive ? e->channels.count : 0;
	struct routes *home =
		channel_for(e, first, meter->taps.items, meter->taps.count, exclusive);
	if (!home)
		return false;
	if (channel)
		*channel = home->channel.index;

	for (size_t i = 0; i < meter->taps.count; i++) {
		const struct tap *tap = &meter->taps.items[i];
		struct routes *routes = home;
		if (!routes_accept(home, tap)) {
			routes = channel_for(e, first, tap, 1, exclusive);
			meter->ordered = true;
		}
		if (!routes || !routes_add(routes, tap))
			return false;
	}
	return true;
}

int engine_add(struct engine *e, const struct counter *counter, const struct engine_route *route,
	       size_t *channel, struct error *err)
{
	struct meter *meter = calloc(1, sizeof(*meter));
	if (!meter)
		return error_no_memory(err);

	*meter = (struct meter){ .counter = counter,
				 .config = &e->config,
				 .ledger = e->shared.ledger,
				 .bins = e->bins };
	size_t tracks_before = ledger_track_count(e->shared.ledger);
	int rc = meter_open(meter, route, err);
	if (rc == 0 && !array_push(&e->meters, meter))
		rc = error_no_memory(err);
	if (rc < 0) {
		free_meter(meter);
		ledger_drop_tracks(e->shared.ledger, tracks_before);
		return rc;
	}
	return place_taps(e, meter, route->own_channel, channel) ? 0 : error_no_memory(err);
}

int engine_add_direct(struct engine *e, const struct counter *counter, uint32_t *series,
		      struct error *err)
{
	struct track wanted = {
		.series = { .kind = meter_value_kind(counter),
			    .counter = counter->id,
			    .group = "",
			    .part = "" },
		.stamp_at_end = counter->class == COUNTER_DELTA,
	};
	const struct track *track = ledger_add_track(e->shared.ledger, &wanted);
	if (!track)
		return error_no_memory(err);
	*series = track->series.id;
	return 0;
}

size_t engine_channel_count(const struct engine *e)
{
	return e->channels.count;
}

const struct channel *engine_channel(const struct engine *e, size_t index)
{
	return &e->channels.items[index]->channel;
}

int engine_start(struct engine *e, uint64_t origin_ns, struct error *err)
{
	unsigned cpu_count = e->config.cpu_count;
	e->shared.origin_ns = origin_ns;
	e->lanes = calloc(e->channels.count * cpu_count + 1, sizeof(*e->lanes));
	if (!e->lanes)
		return error_no_memory(err);

	for (size_t i = 0; i < e->channels.count; i++) {
		if (!routes_build(e->channels.items[i]))
			return error_no_memory(err);
		for (unsigned cpu = 0; cpu < cpu_count; cpu++)
			lane_init(&e->lanes[e->lane_count++], &e->shared, e->channels.items[i],
				  bins_of_cpu(e->bins, cpu));
	}
	ledger_emit_series(e->shared.ledger, &e->config.sink);
	return 0;
}

struct lane *engine_lane(struct engine *e, size_t channel, unsigned cpu)
{
	return &e->lanes[channel * e->config.cpu_count + cpu];
}

static uint64_t relative(const struct engine *e, uint64_t time_ns)
{
	uint64_t since_ns = time_ns > e->shared.origin_ns ? time_ns - e->shared.origin_ns : 0;
	return since_ns < ENGINE_HOLD_NS ? since_ns : ENGINE_HOLD_NS - 1;
}

void engine_submit(struct engine *e, uint32_t series, unsigned cpu, uint64_t time_ns, int64_t value)
{
	struct sample sample = {
		.time_ns = relative(e, time_ns), .series = series, .cpu = cpu, .value = value
	};
	if (cpu < e->config.cpu_count)
		ledger_add_sample(e->shared.ledger, &sample);
}

void engine_notice(struct engine *e, const struct notice *notice)
{
	struct notice copy = *notice;
	copy.from_ns = relative(e, notice->from_ns);
	copy.to_ns = relative(e, notice->to_ns);
	ledger_add_notice(e->shared.ledger, &copy);
}

void engine_notice_now(struct engine *e, enum notice_kind kind, unsigned cpu, uint64_t count,
		       const char *text)
{
	uint64_t now_ns = clock_now_ns();
	struct notice notice = { .kind = kind,
				 .cpu = cpu,
				 .from_ns = now_ns,
				 .to_ns = now_ns,
				 .count = count,
				 .text = text };
	engine_notice(e, &notice);
}

static void bin_submitted(void *argument, const struct sample *sample)
{
	struct engine *e = argument;
	bins_add(bins_of_cpu(e->bins, sample->cpu), ledger_track(e->shared.ledger, sample->series),
		 sample->time_ns, 0, sample->value);
}

static void emit_notice(void *argument, const struct notice *notice)
{
	const struct engine *e = argument;
	sink_call(&e->config.sink, notice, notice);
	if (e->config.witness.ops)
		sink_call(&e->config.witness, notice, notice);
}

static bool is_crowded(const struct lane *lane)
{
	return lane_cpu_bytes(lane) > CROWDED_QUOTAS * lane->shared->quota_bytes;
}

/* Whole bins keep their stamps on the grid; but memory comes first. */
static uint64_t whole_bins_until(const struct engine *e, uint64_t horizon_ns)
{
	for (size_t i = 0; i < e->lane_count && i < e->config.cpu_count; i++)
		if (is_crowded(&e->lanes[i]))
			return horizon_ns;
	return e->config.resolution_ns ? horizon_ns - horizon_ns % e->config.resolution_ns
				       : horizon_ns;
}

static void report_coarsened(struct engine *e, uint64_t until_ns)
{
	if (e->width_ns > e->config.resolution_ns)
		ledger_add_notice(
			e->shared.ledger,
			&(struct notice){ .kind = NOTICE_COARSENED,
					  .cpu = NO_CPU,
					  .from_ns = e->shared.horizon_ns,
					  .to_ns = until_ns,
					  .count = e->width_ns < ENGINE_HOLD_NS ? e->width_ns : 0,
					  .text = "" });
}

void engine_flush(struct engine *e, uint64_t horizon_ns)
{
	const struct sink *sink = &e->config.sink;
	uint64_t until_ns = relative(e, horizon_ns);

	for (size_t i = 0; i < e->lane_count; i++)
		lane_settle(&e->lanes[i]);
	ledger_take_samples(e->shared.ledger, bin_submitted, e);
	lanes_run_deferred(&e->shared, until_ns);
	until_ns = whole_bins_until(e, until_ns);
	if (until_ns < e->shared.horizon_ns)
		until_ns = e->shared.horizon_ns;

	report_coarsened(e, until_ns);
	ledger_emit_series(e->shared.ledger, sink);
	bins_flush(e->bins, until_ns, sink);
	if (e->width_ns < ENGINE_HOLD_NS) {
		ledger_take_notices(e->shared.ledger, emit_notice, e);
		sink_call(sink, progress, until_ns);
	}

	e->shared.horizon_ns = until_ns;
	e->shared.round++;
	for (size_t i = 0; i < e->lane_count; i++)
		e->lanes[i].paused = e->lanes[i].newest_ns > horizon_ns && is_crowded(&e->lanes[i]);
}

void engine_coarsen(struct engine *e, uint64_t width_ns)
{
	e->width_ns = width_ns < ENGINE_HOLD_NS ? width_ns : ENGINE_HOLD_NS;
	bins_coarsen(e->bins, e->width_ns);
}

void engine_finish(struct engine *e, uint64_t end_ns)
{
	const struct sink *sink = &e->config.sink;
	uint64_t until_ns = relative(e, end_ns);
	if (until_ns < e->shared.horizon_ns)
		until_ns = e->shared.horizon_ns;

	for (size_t i = 0; i < e->lane_count; i++)
		lane_finish(&e->lanes[i]);
	ledger_take_samples(e->shared.ledger, bin_submitted, e);
	lanes_run_deferred(&e->shared, UINT64_MAX);
	for (size_t i = 0; i < e->meters.count; i++) {
		struct meter *meter = e->meters.items[i];
		if (meter->ops && meter->ops->finish)
			meter->ops->finish(meter, until_ns);
	}

	report_coarsened(e, until_ns);
	ledger_emit_series(e->shared.ledger, sink);
	bins_finish(e->bins, until_ns, sink);
	ledger_take_notices(e->shared.ledger, emit_notice, e);
	sink_call(sink, end, until_ns);
}
