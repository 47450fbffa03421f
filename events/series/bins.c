#include "events/series/bins.h"

#include <stdlib.h>
#include <string.h>

/* Open bins of threads, on one CPU. */
#define MAX_THREAD_CELLS 16384

enum {
	LEAST,
	GREATEST,
	LAST,
};

/* In a moment's other_cpu, where no CPU's number can be: it holds a histogram's values. */
#define HOLDS_VALUES (TIME_MERGE_MAX_CPUS - 1)

struct bins {
	struct series_store *store;
	struct time_merge finished;
	struct cpu_bins *cpus;
	unsigned cpu_count;
	uint64_t resolution_ns;
	uint64_t width_ns;
	uint64_t horizon_ns;
	bool bin_levels;
	bool remarked_on_levels;
};

/* The payload of a hit. The stack follows it, and then the record. */
struct stored_hit {
	int32_t pid;
	uint32_t depth;
};

struct bins *bins_new(struct series_store *store, unsigned cpu_count, uint64_t resolution_ns,
		      bool bin_levels)
{
	struct bins *b = calloc(1, sizeof(*b));
	if (!b)
		return NULL;

	b->cpus = calloc(cpu_count, sizeof(*b->cpus));
	if (!b->cpus || !time_merge_init(&b->finished, cpu_count)) {
		bins_free(b);
		return NULL;
	}
	b->store = store;
	b->cpu_count = cpu_count;
	b->resolution_ns = resolution_ns;
	b->width_ns = resolution_ns;
	b->bin_levels = bin_levels;
	for (unsigned cpu = 0; cpu < cpu_count; cpu++)
		b->cpus[cpu] = (struct cpu_bins){ .shared = b,
						  .queue = &b->finished.queues[cpu],
						  .cpu = (uint16_t)cpu };
	return b;
}

static void free_cell(struct cell *cell)
{
	if (cell->detail)
		distribution_free(&cell->detail->batch.distribution);
	free(cell->detail);
}

void bins_free(struct bins *b)
{
	if (!b)
		return;
	for (unsigned cpu = 0; cpu < b->cpu_count; cpu++) {
		struct cpu_bins *c = &b->cpus[cpu];
		for (size_t i = 0; i < c->cells.count; i++)
			free_cell(&c->cells.items[i]);
		free(c->cells.items);
		free(c->recent);
		map_free(&c->by_thread);
	}
	time_merge_free(&b->finished);
	free(b->cpus);
	free(b);
}

struct cpu_bins *bins_of_cpu(struct bins *b, unsigned cpu)
{
	return &b->cpus[cpu];
}

static struct moment moment_of(const struct cpu_bins *c, const struct track *track,
			       uint64_t time_ns, int32_t tid, int64_t value)
{
	return (struct moment){ .time_ns = time_ns,
				.value = value,
				.owner = track->series.id,
				.tid = tid,
				.cpu = c->cpu,
				.other_cpu = TIME_MERGE_MAX_CPUS };
}

static void queue_value(struct cpu_bins *c, const struct track *track, uint64_t time_ns,
			int32_t tid, int64_t value)
{
	struct moment moment = moment_of(c, track, time_ns, tid, value);
	time_merge_add(c->queue, &moment);
}

static void queue_levels(struct cpu_bins *c, const struct cell *cell)
{
	const struct level *last = &cell->detail->levels[LAST];
	const struct level *early = &cell->detail->levels[LEAST];
	const struct level *late = &cell->detail->levels[GREATEST];
	if (late->place < early->place) {
		early = late;
		late = &cell->detail->levels[LEAST];
	}

	const struct level *kept[] = { early, late, last };
	int64_t omitted = cell->sum;
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
		if (i && kept[i]->place == kept[i - 1]->place)
			continue;
		queue_value(c, cell->track, kept[i]->time_ns, cell->tid, kept[i]->value);
		omitted--;
	}
	c->omitted_levels |= omitted > 0;
}

static uint64_t stamp_of(const struct cell *cell)
{
	return cell->track->stamp_at_end ? cell->end_ns : cell->start_ns;
}

/* A lone value needs no payload. */
static void queue_distribution(struct cpu_bins *c, struct cell *cell)
{
	struct distribution *d = &cell->detail->batch.distribution;
	struct moment moment =
		moment_of(c, cell->track, stamp_of(cell), cell->tid, (int64_t)d->min_ns);
	if (cell->track->histogram)
		moment.other_cpu = HOLDS_VALUES;

	if (d->count == 1) {
		time_merge_add(c->queue, &moment);
	} else if (d->count && !distribution_batch_settle(&cell->detail->batch)) {
		series_store_out_of_memory(c->shared->store);
	} else if (d->count) {
		void *payload =
			time_merge_add_with_payload(c->queue, moment, distribution_flat_bytes(d));
		if (payload)
			distribution_flatten(d, payload);
	}
	distribution_clear(d);
	cell->detail->batch.waiting = 0;
}

/* Queues what the cell holds, and empties it. */
static void close_cell(struct cpu_bins *c, struct cell *cell)
{
	if (cell->track->series.kind == SERIES_AMOUNT)
		queue_value(c, cell->track, stamp_of(cell), cell->tid, cell->sum);
	else if (cell->track->series.kind == SERIES_LEVEL)
		queue_levels(c, cell);
	if (cell->detail)
		queue_distribution(c, cell);
	cell->sum = 0;
}

static uint64_t thread_key(const struct track *track, int32_t tid)
{
	return (uint64_t)track->series.id << 32 | (uint32_t)tid;
}

static bool index_cell(struct cpu_bins *c, size_t index)
{
	const struct cell *cell = &c->cells.items[index];
	uint32_t id = cell->track->series.id;

	if (id >= c->recent_count) {
		size_t old_count = c->recent_count;
		if (!array_reserve(&c->recent, &c->recent_count, (size_t)id + 1, sizeof(uint32_t)))
			return false;
		memset(c->recent + old_count, 0, (c->recent_count - old_count) * sizeof(uint32_t));
	}
	if (cell->track->per_thread &&
	    !map_put(&c->by_thread, thread_key(cell->track, cell->tid), index))
		return false;
	c->recent[id] = (uint32_t)index + 1;
	return true;
}

static struct cell *find_cell(struct cpu_bins *c, const struct track *track, int32_t tid)
{
	uint32_t id = track->series.id;
	if (!c->cells.items || id >= c->recent_count || !c->recent[id])
		return NULL;
	if (c->cells.items[c->recent[id] - 1].tid != tid) {
		const uint64_t *index = map_find(&c->by_thread, thread_key(track, tid));
		if (!index)
			return NULL;
		c->recent[id] = (uint32_t)*index + 1;
	}
	return &c->cells.items[c->recent[id] - 1];
}

static struct cell *new_cell(struct cpu_bins *c, const struct track *track, int32_t tid)
{
	bool is_plain = track->series.kind == SERIES_AMOUNT && !track->histogram;
	struct cell_detail *detail = is_plain ? NULL : calloc(1, sizeof(*detail));
	struct cell cell = { .tid = tid, .track = track, .detail = detail };
	if (detail)
		detail->batch.distribution.is_signed =
			track->histogram && !track->series.is_unsigned;

	if ((detail || is_plain) && array_push(&c->cells, cell)) {
		if (index_cell(c, c->cells.count - 1))
			return &c->cells.items[c->cells.count - 1];
		c->cells.count--;
	}
	free(detail);
	series_store_out_of_memory(c->shared->store);
	return NULL;
}

static void close_cells(struct cpu_bins *c, uint64_t horizon_ns)
{
	size_t kept = 0;
	for (size_t i = 0; i < c->cells.count; i++) {
		struct cell *cell = &c->cells.items[i];
		c->recent[cell->track->series.id] = 0;
		if (cell->end_ns > horizon_ns) {
			c->cells.items[kept++] = *cell;
			continue;
		}
		close_cell(c, cell);
		free_cell(cell);
	}
	c->cells.count = kept;

	/* The tables only shrink here, so indexing cannot fail. */
	map_clear(&c->by_thread);
	for (size_t i = 0; i < kept; i++)
		index_cell(c, i);
}

/* Sends the open bins on early, unless the destination has no room; the thread then goes unnamed.
 */
static int32_t make_room_for_thread(struct cpu_bins *c, int32_t tid)
{
	if (c->shared->width_ns != c->shared->resolution_ns) {
		c->unnamed_threads = true;
		return 0;
	}
	close_cells(c, UINT64_MAX);
	return tid;
}

/* The open bin for a value at this time; *fresh says that it holds nothing yet. */
static struct cell *cell_at(struct cpu_bins *c, const struct track *track, uint64_t time_ns,
			    int32_t tid, bool *fresh)
{
	struct cell *cell = find_cell(c, track, tid);
	if (!cell && tid && c->by_thread.count >= MAX_THREAD_CELLS) {
		tid = make_room_for_thread(c, tid);
		cell = find_cell(c, track, tid);
	}
	*fresh = !cell || time_ns >= cell->end_ns;
	if (!*fresh)
		return cell;

	if (cell)
		close_cell(c, cell);
	else
		cell = new_cell(c, track, tid);
	if (cell) {
		/* A late record joins the oldest bin that has not been emitted. */
		const struct bins *b = c->shared;
		if (time_ns < b->horizon_ns)
			time_ns = b->horizon_ns;
		cell->start_ns = time_ns - time_ns % b->width_ns;
		cell->end_ns = cell->start_ns + b->width_ns;
	}
	return cell;
}

static inline void add_to_distribution(struct cpu_bins *c, struct cell *cell, uint64_t value)
{
	if (!distribution_batch_add(&cell->detail->batch, value))
		series_store_out_of_memory(c->shared->store);
}

static void add_level(struct cell *cell, bool fresh, uint64_t time_ns, int64_t value)
{
	/* Flipping the top bit gives unsigned values their order. */
	int64_t flip = cell->track->series.is_unsigned ? INT64_MIN : 0;
	struct level level = { .time_ns = time_ns, .value = value, .place = ++cell->sum };
	if (fresh || (value ^ flip) < (cell->detail->levels[LEAST].value ^ flip))
		cell->detail->levels[LEAST] = level;
	if (fresh || (value ^ flip) > (cell->detail->levels[GREATEST].value ^ flip))
		cell->detail->levels[GREATEST] = level;
	cell->detail->levels[LAST] = level;
}

/*
 * A plain frame's values are signed, even where the series is not. So a bin that would not fit in
 * an int64_t goes out in several samples.
 */
static void add_amount(struct cpu_bins *c, struct cell *cell, int64_t value)
{
	while (value < 0 && cell->track->series.is_unsigned) {
		queue_value(c, cell->track, stamp_of(cell), cell->tid, INT64_MAX);
		value = (int64_t)((uint64_t)value - INT64_MAX);
	}

	int64_t sum;
	if (__builtin_add_overflow(cell->sum, value, &sum)) {
		close_cell(c, cell);
		sum = value;
	}
	cell->sum = sum;
}

void bins_add_slowly(struct cpu_bins *c, const struct track *track, uint64_t time_ns, int32_t tid,
		     int64_t value)
{
	const struct bins *b = c->shared;
	bool is_level = track->series.kind == SERIES_LEVEL;

	if (b->width_ns == (is_level && !b->bin_levels ? b->resolution_ns : 0)) {
		struct moment moment = moment_of(c, track, time_ns, tid, value);
		time_merge_add(c->queue, &moment);
		moment.other_cpu = HOLDS_VALUES;
		if (track->histogram)
			time_merge_add(c->queue, &moment);
		return;
	}

	bool fresh = false;
	struct cell *cell = bins_open_cell(c, track, time_ns, tid);
	if (!cell)
		cell = cell_at(c, track, time_ns, tid, &fresh);
	if (!cell)
		return;
	if (is_level)
		add_level(cell, fresh, time_ns, value);
	else
		add_amount(c, cell, value);
	if (track->histogram)
		add_to_distribution(c, cell, (uint64_t)value);
}

void bins_add_span(struct cpu_bins *c, const struct track *track, uint64_t time_ns, int32_t tid,
		   unsigned from_cpu, uint64_t duration_ns)
{
	if (!track)
		return;
	if (c->shared->width_ns == 0) {
		struct moment moment = moment_of(c, track, time_ns, tid, (int64_t)duration_ns);
		moment.other_cpu = (uint16_t)from_cpu;
		time_merge_add(c->queue, &moment);
		return;
	}

	if (!track->per_thread)
		tid = 0;
	struct cell *cell = bins_open_cell(c, track, time_ns, tid);
	if (!cell)
		cell = cell_at(c, track, time_ns, tid, &(bool){ false });
	if (!cell)
		return;
	if (cell->detail->batch.distribution.sum_ns + duration_ns > INT64_MAX)
		close_cell(c, cell);
	add_to_distribution(c, cell, duration_ns);
}

void bins_add_distribution(struct cpu_bins *c, const struct track *track, uint64_t time_ns,
			   const struct distribution *d)
{
	struct cell *cell = cell_at(c, track, time_ns, 0, &(bool){ false });
	if (!cell)
		return;
	struct distribution *sum = &cell->detail->batch.distribution;
	if (!track->histogram && sum->sum_ns + d->sum_ns > INT64_MAX)
		close_cell(c, cell);
	if (!distribution_merge(sum, d))
		series_store_out_of_memory(c->shared->store);
}

void bins_add_hit(struct cpu_bins *c, const struct track *track, const struct record *record)
{
	if (!track)
		return;
	if (c->shared->width_ns >= BINS_HOLD_NS) {
		c->dropped_hits++;
		return;
	}

	size_t stack_bytes = record->depth * sizeof(*record->stack);
	struct moment moment = moment_of(c, track, record->time_ns, record->tid, 0);
	struct stored_hit *hit = time_merge_add_with_payload(
		c->queue, moment, sizeof(*hit) + stack_bytes + record->length);
	if (!hit)
		return;

	*hit = (struct stored_hit){ .pid = record->pid, .depth = record->depth };
	if (stack_bytes)
		memcpy(hit + 1, record->stack, stack_bytes);
	if (record->length)
		memcpy((uint8_t *)(hit + 1) + stack_bytes, record->data, record->length);
}

uint64_t bins_width_ns(const struct bins *b)
{
	return b->width_ns;
}

void bins_coarsen(struct bins *b, uint64_t width_ns)
{
	if (width_ns < b->resolution_ns)
		width_ns = b->resolution_ns;

	/* Bins that were opened wider end now, lest they take values that could be finer. */
	for (unsigned cpu = 0; width_ns < b->width_ns && cpu < b->cpu_count; cpu++) {
		struct cpu_bins *c = &b->cpus[cpu];
		for (size_t i = 0; i < c->cells.count; i++)
			if (c->cells.items[i].end_ns > b->horizon_ns)
				c->cells.items[i].end_ns = b->horizon_ns;
		close_cells(c, b->horizon_ns);
	}
	b->width_ns = width_ns;
}

struct emission {
	const struct bins *bins;
	const struct sink *sink;
	uint64_t latest_ns;
};

static void emit_timing(const struct sink *sink, const struct moment *moment, uint64_t time_ns,
			const void *flat)
{
	struct distribution_bucket bucket;
	struct distribution durations =
		flat ? distribution_view(flat)
		     : distribution_of_one((uint64_t)moment->value, false, &bucket);
	struct timing timing = {
		.time_ns = time_ns,
		.series = moment->owner,
		.cpu = moment->cpu,
		.from_cpu = moment->other_cpu == TIME_MERGE_MAX_CPUS ? NO_CPU : moment->other_cpu,
		.tid = moment->tid,
		.durations = &durations,
	};
	sink_call(sink, timing, &timing);
}

static void emit_values(const struct sink *sink, const struct moment *moment, uint64_t time_ns,
			const struct series *series, const void *flat)
{
	struct distribution_bucket bucket;
	struct distribution distribution =
		flat ? distribution_view(flat)
		     : distribution_of_one((uint64_t)moment->value, !series->is_unsigned, &bucket);
	struct values values = { time_ns, series->id, moment->cpu, moment->tid, &distribution };
	sink_call(sink, values, &values);
}

static void emit_hit(const struct sink *sink, const struct moment *moment, uint64_t time_ns,
		     const struct stored_hit *stored)
{
	const uint64_t *stack = (const uint64_t *)(const void *)(stored + 1);
	struct hit hit = {
		.time_ns = time_ns,
		.series = moment->owner,
		.cpu = moment->cpu,
		.pid = stored->pid,
		.tid = moment->tid,
		.data = (const uint8_t *)(stack + stored->depth),
		.length = moment->payload_bytes - sizeof(*stored) - stored->depth * sizeof(*stack),
		.stack = stack,
		.depth = stored->depth,
	};
	sink_call(sink, hit, &hit);
}

static void emit(void *argument, const struct moment *moment, const void *payload)
{
	const struct emission *e = argument;
	uint64_t time_ns = moment->time_ns < e->latest_ns ? moment->time_ns : e->latest_ns;
	if (time_ns < e->bins->horizon_ns)
		time_ns = e->bins->horizon_ns;

	const struct series *series = &series_store_track(e->bins->store, moment->owner)->series;
	enum series_kind kind = series->kind;
	if (moment->other_cpu == HOLDS_VALUES) {
		emit_values(e->sink, moment, time_ns, series, payload);
	} else if (kind == SERIES_TIMING) {
		emit_timing(e->sink, moment, time_ns, payload);
	} else if (kind == SERIES_LOG) {
		emit_hit(e->sink, moment, time_ns, payload);
	} else {
		struct sample sample = { .time_ns = time_ns,
					 .series = moment->owner,
					 .cpu = moment->cpu,
					 .tid = moment->tid,
					 .value = moment->value };
		sink_call(e->sink, sample, &sample);
	}
}

static void report_shortfalls(struct cpu_bins *c, uint64_t until_ns)
{
	struct notice notice = { .cpu = c->cpu,
				 .from_ns = c->shared->horizon_ns,
				 .to_ns = until_ns };

	if (c->unnamed_threads) {
		notice.kind = NOTICE_LIMIT;
		notice.text = "too many threads ran while the destination was slow, so some values "
			      "have no thread; use a faster link or a wider --resolution";
		series_store_add_notice(c->shared->store, &notice);
	}
	if (c->omitted_levels && !c->shared->remarked_on_levels) {
		c->shared->remarked_on_levels = true;
		series_store_report(c->shared->store, NOTICE_REMARK, until_ns, 0,
				    REMARK_BINNED_LEVELS);
	}
	if (c->dropped_hits) {
		notice.kind = NOTICE_RAW_DROPPED;
		notice.count = c->dropped_hits;
		notice.text = "logged records";
		series_store_add_notice(c->shared->store, &notice);
	}
	c->unnamed_threads = false;
	c->dropped_hits = 0;
}

static void emit_until(struct bins *b, uint64_t horizon_ns, uint64_t latest_ns,
		       const struct sink *sink)
{
	for (unsigned cpu = 0; cpu < b->cpu_count; cpu++) {
		struct cpu_bins *c = &b->cpus[cpu];
		close_cells(c, horizon_ns);
		report_shortfalls(c, latest_ns);
	}

	struct emission emission = { .bins = b, .sink = sink, .latest_ns = latest_ns };
	if (!time_merge_merge(&b->finished, horizon_ns, emit, &emission))
		series_store_out_of_memory(b->store);
	if (latest_ns > b->horizon_ns)
		b->horizon_ns = latest_ns;
}

void bins_flush(struct bins *b, uint64_t horizon_ns, const struct sink *sink)
{
	emit_until(b, horizon_ns, horizon_ns, sink);
}

void bins_finish(struct bins *b, uint64_t end_ns, const struct sink *sink)
{
	emit_until(b, UINT64_MAX, end_ns, sink);
}
