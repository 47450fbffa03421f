#include "events/engine/engine.h"

#include <stdlib.h>

#include "events/engine/lane.h"
#include "events/meters/levels.h"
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
	struct threads threads;
	bool follows_threads;
	ARRAY(struct meter *) meters;
	struct map residencies; /* from the series that stands for a level, to its meter's index */
	ARRAY(struct sample) early_levels; /* submitted for those, from after the horizon */
	ARRAY(struct routes *) channels;
	struct lane *lanes; /* by channel, then by CPU */
	size_t lane_count;
	uint64_t width_ns; /* as last given to engine_coarsen() */
	bool has_readings; /* submitted amounts, where there is a reading_grid_ns */
};

int engine_open(struct engine **out, const struct engine_config *config, struct error *err)
{
	if (!config->cpu_count || config->cpu_count >= TIME_MERGE_MAX_CPUS)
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
	e->threads.source = config->threads;
	e->shared.cpu_count = config->cpu_count;
	e->shared.resolution_ns = config->resolution_ns;
	e->shared.quota_bytes = quota_bytes < LEAST_QUOTA_BYTES ? LEAST_QUOTA_BYTES : quota_bytes;
	e->shared.store = series_store_new();
	if (e->shared.store) {
		e->shared.lost_events = series_store_add_track(e->shared.store, &lost_events);
		e->bins = bins_new(e->shared.store, config->cpu_count, config->resolution_ns,
				   config->bin_levels);
	}
	if (!e->shared.lost_events || !e->bins ||
	    !time_merge_init(&e->shared.deferred, config->cpu_count)) {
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
	map_free(&e->residencies);
	free(e->early_levels.items);
	time_merge_free(&e->shared.deferred);
	threads_free(&e->threads);
	bins_free(e->bins);
	series_store_free(e->shared.store);
	free(e);
}

/* The first channel, from `first` on, that can take all of the subscriptions; else a new one. */
static struct routes *channel_for(struct engine *e, size_t first,
				  const struct subscription *subscriptions, size_t count,
				  bool exclusive)
{
	for (size_t i = first; i < e->channels.count; i++) {
		struct routes *routes = e->channels.items[i];
		bool fits = routes->channel.form == subscriptions->meter->form &&
			    routes->exclusive == exclusive;
		for (size_t t = 0; fits && t < count; t++)
			fits = routes_accept(routes, &subscriptions[t]);
		if (fits)
			return routes;
	}

	struct routes *routes = calloc(1, sizeof(*routes));
	if (!routes || !array_push(&e->channels, routes)) {
		free(routes);
		return NULL;
	}
	routes->channel.index = e->channels.count - 1;
	routes->channel.form = subscriptions->meter->form;
	routes->exclusive = exclusive;
	return routes;
}

/*
 * A meter's subscriptions share a channel, whose ring keeps their order for free. Only a meter that
 * wants one tracepoint under two filters spreads over several, and then has its records merged.
 */
static bool place_subscriptions(struct engine *e, struct meter *meter, bool exclusive,
				size_t *channel)
{
	size_t first = exclusive ? e->channels.count : 0;
	struct routes *home = channel_for(e, first, meter->subscriptions.items,
					  meter->subscriptions.count, exclusive);
	if (!home)
		return false;
	if (channel)
		*channel = home->channel.index;
	home->channel.whole_machine |= meter->whole_machine;

	for (size_t i = 0; i < meter->subscriptions.count; i++) {
		const struct subscription *subscription = &meter->subscriptions.items[i];
		struct routes *routes = home;
		if (!routes_accept(home, subscription)) {
			routes = channel_for(e, first, subscription, 1, exclusive);
			meter->ordered = true;
		}
		if (!routes || !routes_add(routes, subscription))
			return false;
	}
	return true;
}

static struct meter *new_meter(struct engine *e, const struct counter *counter)
{
	struct meter *meter = malloc(sizeof(*meter));
	if (meter)
		*meter = (struct meter){ .counter = counter,
					 .config = &e->config,
					 .store = e->shared.store,
					 .bins = e->bins,
					 .threads = &e->threads };
	return meter;
}

static int follow_threads(struct engine *e, const struct counter *counter, struct error *err)
{
	struct meter *meter = new_meter(e, counter);
	if (!meter)
		return error_no_memory(err);
	int rc = follow_threads_open(meter, err);
	if (rc == 0 && !array_push(&e->meters, meter))
		rc = error_no_memory(err);
	if (rc < 0) {
		free_meter(meter);
		return rc;
	}

	size_t channel;
	if (!place_subscriptions(e, meter, true, &channel))
		return error_no_memory(err);
	e->follows_threads = e->channels.items[channel]->channel.follows_threads = true;
	return 0;
}

void engine_learn_thread(struct engine *e, int32_t tid)
{
	threads_get(&e->threads, tid);
}

int engine_add(struct engine *e, const struct counter *counter, const struct engine_route *route,
	       size_t *channel, struct error *err)
{
	struct meter *meter = new_meter(e, counter);
	if (!meter)
		return error_no_memory(err);

	size_t tracks_before = series_store_track_count(e->shared.store);
	int rc = meter_open(meter, route, err);
	if (rc == 0 && meter->follows_threads && !e->follows_threads)
		rc = follow_threads(e, counter, err);
	if (rc == 0 && !array_push(&e->meters, meter))
		rc = error_no_memory(err);
	if (rc < 0) {
		free_meter(meter);
		series_store_drop_tracks(e->shared.store, tracks_before);
		return rc;
	}
	bool exclusive = route->own_channel || meter->whole_machine;
	return place_subscriptions(e, meter, exclusive, channel) ? 0 : error_no_memory(err);
}

static int add_direct_residency(struct engine *e, const struct counter *counter, bool is_unsigned,
				uint32_t *series, struct error *err)
{
	struct meter *meter = new_meter(e, counter);
	if (!meter || !array_push(&e->meters, meter)) {
		free(meter);
		return error_no_memory(err);
	}
	int rc = meter_open_direct(meter, is_unsigned, err);
	const struct track *handle = rc == 0 ? residency_handle(meter->residency) : NULL;
	if (!handle)
		return error_no_memory(err);
	*series = handle->series.id;
	return 0;
}

int engine_add_direct(struct engine *e, const struct counter *counter, bool is_unsigned,
		      uint32_t *series, struct error *err)
{
	if (counter->residency)
		return add_direct_residency(e, counter, is_unsigned, series, err);

	struct track wanted = {
		.series = { .kind = meter_value_kind(counter),
			    .is_unsigned = is_unsigned,
			    .counter = counter->id,
			    .group = "",
			    .part = "" },
		.stamp_at_end = counter->class == COUNTER_DELTA,
		.histogram = counter->histogram,
	};
	const struct track *track = series_store_add_track(e->shared.store, &wanted);
	if (!track)
		return error_no_memory(err);
	e->has_readings |= e->config.reading_grid_ns && wanted.series.kind == SERIES_AMOUNT;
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

static bool start_levels(struct engine *e)
{
	for (size_t i = 0; i < e->meters.count; i++) {
		struct meter *meter = e->meters.items[i];
		const struct track *handle =
			meter->residency ? residency_handle(meter->residency) : NULL;
		if (handle && !map_put(&e->residencies, handle->series.id, i))
			return false;
		if (meter->flight)
			flight_start(meter);
	}
	return true;
}

int engine_start(struct engine *e, uint64_t origin_ns, struct error *err)
{
	unsigned cpu_count = e->config.cpu_count;
	e->shared.origin_ns = origin_ns;
	e->lanes = calloc(e->channels.count * cpu_count + 1, sizeof(*e->lanes));
	if (!e->lanes || !start_levels(e))
		return error_no_memory(err);

	for (size_t i = 0; i < e->channels.count; i++) {
		if (!routes_build(e->channels.items[i]))
			return error_no_memory(err);
		for (unsigned cpu = 0; cpu < cpu_count; cpu++)
			lane_init(&e->lanes[e->lane_count++], &e->shared, e->channels.items[i],
				  bins_of_cpu(e->bins, cpu));
	}
	series_store_emit_series(e->shared.store, &e->config.sink);
	return 0;
}

struct lane *engine_lane(struct engine *e, size_t channel, unsigned cpu)
{
	return &e->lanes[channel * e->config.cpu_count + cpu];
}

static uint64_t relative(const struct engine *e, uint64_t time_ns)
{
	uint64_t since_ns = time_ns > e->shared.origin_ns ? time_ns - e->shared.origin_ns : 0;
	return since_ns < BINS_HOLD_NS ? since_ns : BINS_HOLD_NS - 1;
}

void engine_all_on(struct engine *e, uint64_t time_ns)
{
	for (size_t i = 0; i < e->meters.count; i++)
		e->meters.items[i]->all_on_ns = relative(e, time_ns);
}

void engine_stopping(struct engine *e, uint64_t time_ns)
{
	for (size_t i = 0; i < e->meters.count; i++)
		e->meters.items[i]->stopping_ns = relative(e, time_ns);
}

void engine_submit(struct engine *e, uint32_t series, unsigned cpu, uint64_t time_ns, int64_t value)
{
	struct sample sample = {
		.time_ns = relative(e, time_ns), .series = series, .cpu = cpu, .value = value
	};
	if (cpu < e->config.cpu_count)
		series_store_add_sample(e->shared.store, &sample);
}

void engine_set_level(struct engine *e, const struct counter *counter, unsigned cpu,
		      uint64_t time_ns, int64_t value)
{
	for (size_t i = 0; i < e->meters.count; i++) {
		struct meter *m = e->meters.items[i];
		if (m->counter != counter || !m->groups)
			continue;
		const struct track *track =
			m->residency ? residency_handle(m->residency)
				     : group_track(groups_rest(m->groups), MAIN_PART);
		if (track)
			engine_submit(e, track->series.id, cpu, time_ns, value);
	}
}

void engine_cpu_changed(struct engine *e, unsigned cpu, bool online, uint64_t time_ns)
{
	for (size_t i = 0; cpu < e->config.cpu_count && i < e->meters.count; i++)
		if (e->meters.items[i]->residency)
			residency_cpu_changed(e->meters.items[i]->residency, cpu, online,
					      relative(e, time_ns));
}

void engine_notice(struct engine *e, const struct notice *notice)
{
	struct notice copy = *notice;
	copy.from_ns = relative(e, notice->from_ns);
	copy.to_ns = relative(e, notice->to_ns);
	series_store_add_notice(e->shared.store, &copy);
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

/* The last instant of the period that a reading at this time is about. */
static uint64_t reading_place_ns(const struct engine *e, uint64_t time_ns)
{
	time_ns -= time_ns % e->config.reading_grid_ns;
	return time_ns - (time_ns > 0);
}

static void bin_value(struct engine *e, const struct sample *sample)
{
	const struct track *track = series_store_track(e->shared.store, sample->series);
	bool is_reading = e->has_readings && sample->series != ENGINE_LOST_SERIES && track &&
			  track->series.kind == SERIES_AMOUNT;
	bins_add(bins_of_cpu(e->bins, sample->cpu), track,
		 is_reading ? reading_place_ns(e, sample->time_ns) : sample->time_ns, 0,
		 sample->value);
}

static void bin_submitted(void *argument, const struct sample *sample)
{
	struct engine *e = argument;
	if (!map_find(&e->residencies, sample->series))
		bin_value(e, sample);
	else if (!array_push(&e->early_levels, *sample))
		series_store_out_of_memory(e->shared.store);
}

/* A residency's value waits for its time, which for a last reading is after the capture's end. */
static void take_submitted(struct engine *e, uint64_t until_ns)
{
	series_store_take_samples(e->shared.store, bin_submitted, e);
	size_t kept = 0;
	for (size_t i = 0; i < e->early_levels.count; i++) {
		struct sample s = e->early_levels.items[i];
		const uint64_t *index = map_find(&e->residencies, s.series);
		const struct meter *m =
			index && s.time_ns <= until_ns ? e->meters.items[*index] : NULL;
		if (m)
			residency_set(m->residency, groups_rest(m->groups), s.cpu, s.time_ns,
				      s.value);
		else
			e->early_levels.items[kept++] = s;
	}
	e->early_levels.count = kept;
}

static void each_residency(const struct engine *e,
			   void (*call)(struct residency *r, uint64_t time_ns), uint64_t time_ns)
{
	for (size_t i = 0; i < e->meters.count; i++)
		if (e->meters.items[i]->residency)
			call(e->meters.items[i]->residency, time_ns);
}

static void emit_notice(void *argument, const struct notice *notice)
{
	const struct engine *e = argument;
	sink_call(&e->config.sink, notice, notice);
	if (e->config.notice_sink.ops)
		sink_call(&e->config.notice_sink, notice, notice);
}

static bool is_crowded(const struct lane *lane)
{
	return lane_cpu_bytes(lane) > CROWDED_QUOTAS * lane->shared->quota_bytes;
}

/* Whole bins keep their stamps on the grid, and a reading's stays open; but memory comes first. */
static uint64_t whole_bins_until(const struct engine *e, uint64_t horizon_ns)
{
	for (size_t i = 0; i < e->lane_count && i < e->config.cpu_count; i++)
		if (is_crowded(&e->lanes[i]))
			return horizon_ns;
	if (e->has_readings)
		horizon_ns = reading_place_ns(e, horizon_ns);
	return e->config.resolution_ns ? horizon_ns - horizon_ns % e->config.resolution_ns
				       : horizon_ns;
}

static void report_coarsened(struct engine *e, uint64_t until_ns)
{
	if (e->width_ns > e->config.resolution_ns)
		series_store_add_notice(
			e->shared.store,
			&(struct notice){ .kind = NOTICE_COARSENED,
					  .cpu = NO_CPU,
					  .from_ns = e->shared.horizon_ns,
					  .to_ns = until_ns,
					  .count = e->width_ns < BINS_HOLD_NS ? e->width_ns : 0,
					  .text = "" });
}

void engine_flush(struct engine *e, uint64_t horizon_ns)
{
	const struct sink *sink = &e->config.sink;
	uint64_t until_ns = relative(e, horizon_ns);

	for (size_t i = 0; i < e->lane_count; i++)
		lane_settle(&e->lanes[i]);
	take_submitted(e, until_ns);
	lanes_run_deferred(&e->shared, until_ns);
	until_ns = whole_bins_until(e, until_ns);
	if (until_ns < e->shared.horizon_ns)
		until_ns = e->shared.horizon_ns;

	each_residency(e, residency_advance, until_ns);
	report_coarsened(e, until_ns);
	series_store_emit_series(e->shared.store, sink);
	bins_flush(e->bins, until_ns, sink);
	if (e->width_ns < BINS_HOLD_NS) {
		series_store_take_notices(e->shared.store, emit_notice, e);
		sink_call(sink, progress, until_ns);
	}

	e->shared.horizon_ns = until_ns;
	e->shared.round++;
	for (size_t i = 0; i < e->lane_count; i++)
		e->lanes[i].paused = e->lanes[i].newest_ns > horizon_ns && is_crowded(&e->lanes[i]);
}

void engine_coarsen(struct engine *e, uint64_t width_ns)
{
	e->width_ns = width_ns < BINS_HOLD_NS ? width_ns : BINS_HOLD_NS;
	bins_coarsen(e->bins, e->width_ns);
}

void engine_finish(struct engine *e, uint64_t end_ns)
{
	const struct sink *sink = &e->config.sink;
	uint64_t until_ns = relative(e, end_ns);
	if (until_ns < e->shared.horizon_ns)
		until_ns = e->shared.horizon_ns;

	each_residency(e, residency_end_at, until_ns);
	for (size_t i = 0; i < e->lane_count; i++)
		lane_finish(&e->lanes[i]);
	take_submitted(e, until_ns);
	lanes_run_deferred(&e->shared, UINT64_MAX);
	each_residency(e, residency_finish, until_ns);
	for (size_t i = 0; i < e->meters.count; i++) {
		struct meter *meter = e->meters.items[i];
		meter_finish(meter, until_ns);
	}

	report_coarsened(e, until_ns);
	series_store_emit_series(e->shared.store, sink);
	bins_finish(e->bins, until_ns, sink);
	series_store_take_notices(e->shared.store, emit_notice, e);
	sink_call(sink, end, until_ns);
}
