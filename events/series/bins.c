#include "events/bins.h"

#include <stdlib.h>
#include <string.h>

#include "events/engine.h"

/* Open bins of threads, on one CPU. */
#define MAX_THREAD_CELLS 16384

enum {
	LEAST,
	GREATEST,
	LAST,
	LEVEL_COUNT
};

struct bins {
	struct ledger *ledger;
	struct timeline finished;
	struct cpu_bins *cpus;
	unsigned cpu_count;
	uint64_t resolution_ns;
	uint64_t width_ns;
	uint64_t horizon_ns;
};

/* The payload of a hit. The stack follows it, and then the record. */
struct stored_hit {
	int32_t pid;
	uint32_t depth;
};

struct bins *bins_new(struct ledger *ledger, unsigned cpu_count, uint64_t resolution_ns)
{
	struct bins *b = calloc(1, sizeof(*b));
	if (!b)
		return NULL;

	b->cpus = calloc(cpu_count, sizeof(*b->cpus));
	if (!b->cpus || !timeline_init(&b->finished, cpu_count)) {
		bins_free(b);
		return NULL;
	}
	b->ledger = ledger;
	b->cpu_count = cpu_count;
	b->resolution_ns = resolution_ns;
	b->width_ns = resolution_ns;
	for (unsigned cpu = 0; cpu < cpu_count; cpu++)
		b->cpus[cpu] = (struct cpu_bins){ .shared = b,
						  .queue = &b->finished.queues[cpu],
						  .cpu = (uint16_t)cpu };
	return b;
}

void bins_free(struct bins *b)
{
	if (!b)
		return;
	for (unsigned cpu = 0; cpu < b->cpu_count; cpu++) {
		struct cpu_bins *c = &b->cpus[cpu];
		for (size_t i = 0; i < c->cells.count; i++)
			free(c->cells.items[i].detail);
		free(c->cells.items);
		free(c->recent);
		map_free(&c->by_thread);
	}
	timeline_free(&b->finished);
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
				.other_cpu = TIMELINE_MAX_CPUS };
}

static void queue_value(struct cpu_bins *c, const struct track *track, uint64_t time_ns,
			int32_t tid, int64_t value)
{
	struct moment moment = moment_of(c, track, time_ns, tid, value);
	timeline_add(c->queue, &moment);
}

static void queue_levels(struct cpu_bins *c, const struct cell *cell)
{
	const struct level *last = &cell->levels[LAST];
	const struct level *early = &cell->levels[LEAST];
	const struct level *late = &cell->levels[GREATEST];
	if (late->time_ns < early->time_ns) {
		early = late;
		late = &cell->levels[LEAST];
	}
	if (early->value != late->value)
		queue_value(c, cell->track, early->time_ns, cell->tid, early->value);
	if (late->value != last->value)
		queue_value(c, cell->track, late->time_ns, cell->tid, late->value);
	queue_value(c, cell->track, last->time_ns, cell->tid, last->value);
}

static uint64_t stamp_of(const struct cell *cell)
{
	return cell->track->stamp_at_end ? cell->end_ns : cell->start_ns;
}

/* Queues what the cell holds, and empties it. */
static void close_cell(struct cpu_bins *c, struct cell *cell)
{
	if (cell->track->series.kind == SERIES_AMOUNT) {
		queue_value(c, cell->track, stamp_of(cell), cell->tid, cell->sum);
	} else if (cell->track->series.kind == SERIES_LEVEL) {
		queue_levels(c, cell);
	} else {
		struct moment moment = moment_of(c, cell->track, stamp_of(cell), cell->tid,
						 (int64_t)cell->durations->sum_ns);
		size_t bytes = sizeof(*cell->durations);
		if (cell->durations->count == 1) {
			timeline_add(c->queue, &moment);
		} else {
			void *payload = timeline_add_with_payload(c->queue, moment, bytes);
			if (payload)
				memcpy(payload, cell->durations, bytes);
		}
		memset(cell->durations, 0, bytes);
	}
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
	enum series_kind kind = track->series.kind;
	size_t bytes = kind == SERIES_TIMING ? sizeof(struct distribution)
					     : LEVEL_COUNT * sizeof(struct level);
	void *detail = kind == SERIES_AMOUNT ? NULL : calloc(1, bytes);
	struct cell cell = { .tid = tid, .track = track, .detail = detail };

	if ((detail || kind == SERIES_AMOUNT) && array_push(&c->cells, cell)) {
		if (index_cell(c, c->cells.count - 1))
			return &c->cells.items[c->cells.count - 1];
		c->cells.count--;
	}
	free(detail);
	ledger_out_of_memory(c->shared->ledger);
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
		free(cell->detail);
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

static void add_level(struct cpu_bins *c, const struct track *track, uint64_t time_ns, int32_t tid,
		      int64_t value)
{
	bool fresh;
	struct cell *cell = cell_at(c, track, time_ns, tid, &fresh);
	if (!cell)
		return;

	/* Flipping the top bit gives unsigned values their order. */
	int64_t flip = track->series.is_unsigned ? INT64_MIN : 0;
	struct level level = { .time_ns = time_ns, .value = value };
	if (fresh || (value ^ flip) < (cell->levels[LEAST].value ^ flip))
		cell->levels[LEAST] = level;
	if (fresh || (value ^ flip) > (cell->levels[GREATEST].value ^ flip))
		cell->levels[GREATEST] = level;
	cell->levels[LAST] = level;
}

static bool add_exactly(const struct track *track, int64_t *sum, int64_t value)
{
	uint64_t unsigned_sum;
	int64_t signed_sum;

	if (track->series.is_unsigned) {
		if (__builtin_add_overflow((uint64_t)*sum, (uint64_t)value, &unsigned_sum))
			return false;
		signed_sum = (int64_t)unsigned_sum;
	} else if (__builtin_add_overflow(*sum, value, &signed_sum)) {
		return false;
	}
	*sum = signed_sum;
	return true;
}

void bins_add_slowly(struct cpu_bins *c, const struct track *track, uint64_t time_ns, int32_t tid,
		     int64_t value)
{
	const struct bins *b = c->shared;
	bool is_level = track->series.kind == SERIES_LEVEL;

	if (b->width_ns == (is_level ? b->resolution_ns : 0)) {
		queue_value(c, track, time_ns, tid, value);
		return;
	}
	if (is_level) {
		add_level(c, track, time_ns, tid, value);
		return;
	}

	bool fresh;
	struct cell *cell = cell_at(c, track, time_ns, tid, &fresh);
	if (cell && !add_exactly(track, &cell->sum, value)) {
		/* The sum would not fit in 64 bits, so the bin goes out in several samples. */
		close_cell(c, cell);
		cell->sum = value;
	}
}

void bins_add_span(struct cpu_bins *c, const struct track *track, uint64_t time_ns, int32_t tid,
		   unsigned from_cpu, uint64_t duration_ns)
{
	if (!track)
		return;
	if (c->shared->width_ns == 0) {
		struct moment moment = moment_of(c, track, time_ns, tid, (int64_t)duration_ns);
		moment.other_cpu = (uint16_t)from_cpu;
		timeline_add(c->queue, &moment);
		return;
	}

	if (!track->per_thread)
		tid = 0;
	struct cell *cell = bins_open_cell(c, track, time_ns, tid);
	if (!cell)
		cell = cell_at(c, track, time_ns, tid, &(bool){ false });
	if (cell)
		distribution_add(cell->durations, duration_ns);
}

void bins_add_hit(struct cpu_bins *c, const struct track *track, const struct record *record)
{
	if (!track)
		return;
	if (c->shared->width_ns >= ENGINE_HOLD_NS) {
		c->dropped_hits++;
		return;
	}

	size_t stack_bytes = record->depth * sizeof(*record->stack);
	struct moment moment = moment_of(c, track, record->time_ns, record->tid, 0);
	struct stored_hit *hit = timeline_add_with_payload(
		c->queue, moment, sizeof(*hit) + stack_bytes + record->length);
	if (!hit)
		return;

	*hit = (struct stored_hit){ .pid = record->pid, .depth = record->depth };
	if (stack_bytes)
		memcpy(hit + 1, record->stack, stack_bytes);
	if (record->length)
		memcpy((uint8_t *)(hit + 1) + stack_bytes, record->data, record->length);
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
			const struct distribution *durations)
{
	struct distribution single;
	if (!durations) {
		single = (struct distribution){ 0 };
		distribution_add(&single, (uint64_t)moment->value);
		durations = &single;
	}
	struct timing timing = {
		.time_ns = time_ns,
		.series = moment->owner,
		.cpu = moment->cpu,
		.from_cpu = moment->other_cpu == TIMELINE_MAX_CPUS ? NO_CPU : moment->other_cpu,
		.tid = moment->tid,
		.durations = durations,
	};
	sink_call(sink, timing, &timing);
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

	enum series_kind kind = ledger_track(e->bins->ledger, moment->owner)->series.kind;
	if (kind == SERIES_TIMING) {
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
		notice.kind = NOTICE_SOURCE_FAILED;
		notice.text = "too many threads ran while the destination was slow; some values "
			      "have no thread, though the totals are exact";
		ledger_add_notice(c->shared->ledger, &notice);
	}
	if (c->dropped_hits) {
		notice.kind = NOTICE_RAW_DROPPED;
		notice.count = c->dropped_hits;
		notice.text = "logged records";
		ledger_add_notice(c->shared->ledger, &notice);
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
	if (!timeline_merge(&b->finished, horizon_ns, emit, &emission))
		ledger_out_of_memory(b->ledger);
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
