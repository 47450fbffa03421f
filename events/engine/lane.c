#include "events/engine/lane.h"

#include <stdlib.h>

#include "events/decode/page.h"

/* The payload of a deferred record. The stack follows it, and then the record's bytes. */
struct deferred {
	_Alignas(uint64_t) const struct subscription *subscription; /* NULL for a loss */
	struct meter *meter;
	struct cpu_bins *bins;
	struct record record;
};

static uint64_t lane_time(const struct lane *lane)
{
	const struct lane_shared *shared = lane->shared;
	uint64_t newest_ns =
		lane->newest_ns > shared->origin_ns ? lane->newest_ns - shared->origin_ns : 0;
	return newest_ns > shared->horizon_ns ? newest_ns : shared->horizon_ns;
}

static void defer(struct lane *lane, const struct subscription *subscription, struct meter *meter,
		  const struct record *record)
{
	size_t stack_bytes = record->depth * sizeof(*record->stack);
	struct moment moment = { .time_ns = lane->shared->origin_ns + record->time_ns,
				 .cpu = lane->bins->cpu };
	struct deferred *copy = time_merge_add_with_payload(
		lane->deferred, moment, sizeof(*copy) + stack_bytes + record->length);
	if (!copy)
		return;

	*copy = (struct deferred){
		.subscription = subscription, .meter = meter, .bins = lane->bins, .record = *record
	};
	if (stack_bytes)
		memcpy(copy + 1, record->stack, stack_bytes);
	if (record->length)
		memcpy((uint8_t *)(copy + 1) + stack_bytes, record->data, record->length);
}

static void run_deferred(void *argument, const struct moment *moment, const void *payload)
{
	const struct deferred *copy = payload;
	struct record record = copy->record;
	(void)argument;
	(void)moment;

	record.stack = (const uint64_t *)(const void *)(copy + 1);
	record.data = (const uint8_t *)(record.stack + record.depth);
	if (copy->subscription)
		meter_hit_in_order(copy->subscription, copy->bins, &record);
	else
		meter_lost(copy->meter, copy->bins, record.time_ns);
}

void lanes_run_deferred(struct lane_shared *shared, uint64_t horizon_ns)
{
	if (__builtin_add_overflow(horizon_ns, shared->origin_ns, &horizon_ns))
		horizon_ns = UINT64_MAX;
	if (!time_merge_merge(&shared->deferred, horizon_ns, run_deferred, NULL))
		series_store_out_of_memory(shared->store);
}

static inline void run_subscriptions(struct lane *lane, struct subscription_range range,
				     const struct record *record)
{
	for (size_t i = 0; i < range.count; i++) {
		const struct subscription *subscription = range.subscriptions[i];
		if (subscription->meter->ordered)
			defer(lane, subscription, subscription->meter, record);
		else
			subscription->hit(subscription, lane->bins, record);
	}
}

static void settle(struct lane *lane, size_t index)
{
	struct presum *presum = &lane->presums[index];
	if (presum->sums.hits)
		lane_sums(lane, lane->routes->presummed.items[index], &presum->sums);
	*presum = (struct presum){ 0 };
}

void lane_settle(struct lane *lane)
{
	for (size_t i = 0; lane->presums && i < lane->routes->presummed.count; i++)
		settle(lane, i);
}

static bool try_presum(struct lane *lane, size_t index, const struct record *record)
{
	const struct channel_event *event = lane->routes->presummed.items[index];
	struct presum *presum = &lane->presums[index];
	if (presum_add(presum, event, record))
		return true;

	settle(lane, index);
	presum_open(presum, record->time_ns, lane->shared->resolution_ns);
	return presum_add(presum, event, record);
}

static inline void route(struct lane *lane, const struct record *record)
{
	struct subscription_range range = routes_of_id(lane->routes, record->event_id);
	if (!range.presummed || !lane->presums || !try_presum(lane, range.presummed - 1, record))
		run_subscriptions(lane, range, record);
}

static void report(struct lane *lane, enum notice_kind kind, uint64_t count, const char *text)
{
	uint64_t time_ns = lane_time(lane);
	series_store_add_notice(lane->shared->store, &(struct notice){ .kind = kind,
								       .cpu = lane->bins->cpu,
								       .from_ns = time_ns,
								       .to_ns = time_ns,
								       .count = count,
								       .text = text });
}

static void tell_meters_of_loss(struct lane *lane)
{
	struct record position = { .time_ns = lane_time(lane) };
	for (size_t i = 0; i < lane->routes->meters.count; i++) {
		struct meter *meter = lane->routes->meters.items[i];
		if (!meter_minds_losses(meter))
			continue;
		if (meter->ordered)
			defer(lane, NULL, meter, &position);
		else
			meter->ops->lost(meter, lane->bins, position.time_ns);
	}
}

/* What began on other CPUs during the gap may have had its partner in it. */
static void end_gap(struct lane *lane)
{
	tell_meters_of_loss(lane);
	if (lane->loss_reported)
		report(lane, NOTICE_LOST_EVENTS, 0, "");
	lane->in_gap = false;
}

/* Threads are followed from before the origin, with times that wrap. */
__attribute__((cold, noinline)) static void route_early(struct lane *lane,
							const struct record *record)
{
	if (lane->routes->channel.follows_threads)
		run_subscriptions(lane, routes_of_id(lane->routes, record->event_id), record);
}

/* Makes the record's time relative. False for a record from outside the capture. */
static inline bool admit(struct lane *lane, struct record *record)
{
	if (record->time_ns > lane->newest_ns)
		lane->newest_ns = record->time_ns;
	if (lane->in_gap)
		end_gap(lane);
	if (__builtin_sub_overflow(record->time_ns, lane->shared->origin_ns, &record->time_ns)) {
		route_early(lane, record);
		return false;
	}
	if (record->time_ns >= BINS_HOLD_NS)
		report(lane, NOTICE_BAD_RECORDS, 1, "records with an impossible time");
	return record->time_ns < BINS_HOLD_NS;
}

size_t lane_cpu_bytes(const struct lane *lane)
{
	return time_merge_queue_bytes(lane->bins->queue) + time_merge_queue_bytes(lane->deferred);
}

static inline void join_round(struct lane *lane)
{
	if (lane->round != lane->shared->round) {
		lane->round = lane->shared->round;
		lane->bytes_before = lane_cpu_bytes(lane);
	}
}

bool lane_is_full(const struct lane *lane)
{
	return lane->paused ||
	       (lane->round == lane->shared->round &&
		lane_cpu_bytes(lane) > lane->bytes_before + lane->shared->quota_bytes);
}

uint64_t lane_newest_ns(const struct lane *lane)
{
	return lane->newest_ns;
}

void lane_record(struct lane *lane, const struct record *record)
{
	struct record copy = *record;
	copy.cpu = lane->bins->cpu;
	join_round(lane);
	if (admit(lane, &copy))
		route(lane, &copy);
}

/* Makes as much of a record as a subscription needs to find the group. */
static void write_keys(uint8_t *bytes, const struct channel_event *event, const struct sums *sums)
{
	for (size_t i = 0; i < event->key_count; i++) {
		const struct field *key = event->keys[i];
		size_t low =
			__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(int64_t) - key->size : 0;
		memcpy(bytes + key->offset, (const uint8_t *)&sums->keys[i] + low, key->size);
	}
}

void lane_sums(struct lane *lane, const struct channel_event *event, const struct sums *sums)
{
	uint8_t bytes[ROUTES_KEYS_END];
	const struct record record = { .time_ns = sums->first_ns,
				       .event_id = event->format->id,
				       .tid = sums->tid,
				       .cpu = lane->bins->cpu,
				       .length = sizeof(bytes),
				       .data = bytes };
	write_keys(bytes, event, sums);
	join_round(lane);

	struct subscription_range range = routes_of_id(lane->routes, event->format->id);
	for (size_t i = 0; i < range.count; i++) {
		const struct subscription *subscription = range.subscriptions[i];
		const struct track *track =
			group_track(subscription_group(subscription, &record), MAIN_PART);
		int64_t value =
			subscription->fields[0]
				? sums->values[routes_sum_index(event, subscription->fields[0])]
				: (int64_t)sums->hits;
		bins_add(lane->bins, track,
			 track && track->stamp_at_end ? sums->last_ns : sums->first_ns, sums->tid,
			 value);
	}

	uint64_t width_ns = lane->shared->resolution_ns;
	if (width_ns && sums->first_ns / width_ns != sums->last_ns / width_ns)
		series_store_add_notice(lane->shared->store,
					&(struct notice){ .kind = NOTICE_COARSENED,
							  .cpu = lane->bins->cpu,
							  .from_ns = sums->first_ns,
							  .to_ns = sums->last_ns,
							  .count = sums->last_ns - sums->first_ns,
							  .text = "" });
}

void lane_sums_lost(struct lane *lane, uint64_t count)
{
	if (!count)
		return;
	bins_add(lane->bins, lane->shared->lost_events, lane_time(lane), 0, (int64_t)count);
	report(lane, NOTICE_LOST_EVENTS, count, "");
}

void lane_lost_total(struct lane *lane, uint64_t total)
{
	if (total <= lane->lost_counted)
		return;
	lane_sums_lost(lane, total - lane->lost_counted);
	lane->lost_counted = total;
}

void lane_lost(struct lane *lane, uint64_t count)
{
	tell_meters_of_loss(lane);
	lane->in_gap = true;
	lane->loss_reported = count > 0;
	lane->gaps++;
	lane->lost_in_stream += count;
	lane_lost_total(lane, lane->lost_in_stream);
}

uint64_t lane_gaps(const struct lane *lane)
{
	return lane->gaps;
}

/* A loss that a page or a line tells of is reported even when it gives no count. */
static void lost_in_stream(struct lane *lane, uint64_t count)
{
	lane_lost(lane, count);
	lane->loss_reported = true;
	report(lane, NOTICE_LOST_EVENTS, 0, "");
}

void lane_page(struct lane *lane, const uint8_t *page, size_t size, unsigned long_bytes)
{
	struct page_walk walk;
	page_open(&walk, page, size, long_bytes);
	join_round(lane);
	if (walk.follows_loss)
		lost_in_stream(lane, walk.lost_count);

	struct record record = { .cpu = lane->bins->cpu };
	while (page_next(&walk, &record))
		if (admit(lane, &record))
			route(lane, &record);

	if (walk.damaged) {
		lane_lost(lane, 0);
		report(lane, NOTICE_BAD_RECORDS, 1, "trace pages");
	}
}

void lane_line(struct lane *lane, uint64_t time_ns, int32_t tid, const char *text, size_t length)
{
	struct record record = { .time_ns = time_ns,
				 .tid = tid,
				 .data = (const uint8_t *)text,
				 .length = (uint32_t)length,
				 .cpu = lane->bins->cpu };
	join_round(lane);
	if (!admit(lane, &record))
		return;

	run_subscriptions(lane, lane->routes->every_line, &record);
	if (lane->routes->id_count)
		run_subscriptions(lane, routes_of_line(lane->routes, text, length), &record);
}

static void take_entry(void *context, enum trace_line_kind kind, const struct trace_line *line)
{
	struct lane *lane = context;
	if (line->cpu >= lane->shared->cpu_count) {
		lane->splitter.not_understood++;
		return;
	}

	struct lane *of_cpu = lane - lane->bins->cpu + line->cpu;
	if (kind == TRACE_LINE_LOST)
		lost_in_stream(of_cpu, line->lost);
	else
		lane_line(of_cpu, line->time_ns, line->tid, line->text, line->length);
}

static void report_bad_lines(struct lane *lane)
{
	if (lane->splitter.not_understood)
		report(lane, NOTICE_BAD_RECORDS, lane->splitter.not_understood,
		       "lines of trace text");
	lane->splitter.not_understood = 0;
}

void lane_text(struct lane *lane, const char *text, size_t length)
{
	trace_splitter_feed(&lane->splitter, text, length);
	report_bad_lines(lane);
}

void lane_text_paused(struct lane *lane)
{
	trace_splitter_flush(&lane->splitter);
	report_bad_lines(lane);
}

void lane_finish(struct lane *lane)
{
	lane_settle(lane);
	trace_splitter_finish(&lane->splitter);
	report_bad_lines(lane);
}

void lane_init(struct lane *lane, struct lane_shared *shared, const struct routes *routes,
	       struct cpu_bins *bins)
{
	*lane = (struct lane){
		.shared = shared,
		.routes = routes,
		.bins = bins,
		.deferred = &shared->deferred.queues[bins->cpu],
		.round = UINT64_MAX,
		.splitter = { .entry = take_entry, .context = lane },
	};
	/* They only save time, so the lane does without if memory is short. */
	if (shared->resolution_ns && routes->presummed.count)
		lane->presums = calloc(routes->presummed.count, sizeof(*lane->presums));
}

void lane_free(struct lane *lane)
{
	free(lane->presums);
	trace_splitter_free(&lane->splitter);
}
