#include "daemon/output/history/coarse.h"

#include <stdlib.h>

#define BLOCK_BYTES (16U << 10)

/* A bin takes logged records until it has this much: enough for a rare event, such as a kill. */
#define HIT_BYTES_PER_BIN 512
#define HIT_OVERHEAD_BYTES 16

bool coarse_start(struct coarse *c)
{
	c->store = series_store_new();
	c->bins = c->store ? bins_new(c->store, c->cpu_count, c->width_ns, true) : NULL;
	return c->bins;
}

void coarse_free(struct coarse *c)
{
	bins_free(c->bins);
	series_store_free(c->store);
	tier_free(&c->tier);
	free(c->forms.items);
}

/* The bins give a track of timings with `histogram` out as values, and with no samples. */
bool coarse_add_series(struct coarse *c, const struct series *series, struct series_form form)
{
	struct track own = { .series = { .kind = series->kind,
					 .is_unsigned = series->is_unsigned,
					 .group = "",
					 .part = "" },
			     .stamp_at_end = form.stamp_at_end };
	struct track of_values = own;
	of_values.series.kind = SERIES_TIMING;
	of_values.histogram = true;
	return series_store_add_track(c->store, &own) &&
	       series_store_add_track(c->store, &of_values) && array_push(&c->forms, form);
}

static const struct track *track_of(const struct coarse *c, uint32_t series, bool of_values)
{
	return series_store_track(c->store, 2 * series + of_values);
}

static void note_once(struct coarse *c, enum tape_kind kind, uint64_t *end_ns, uint64_t place_ns)
{
	if (place_ns < *end_ns)
		return;
	uint64_t start_ns = grid_floor(place_ns, c->width_ns);
	tape_add(&c->tier.open, kind, &start_ns, sizeof(start_ns), NULL, 0);
	*end_ns = start_ns + c->width_ns;
}

/* Where a value belongs. Its thread will be gone, and the thread's name with it. */
static uint64_t place(struct coarse *c, uint32_t series, int32_t tid, uint64_t stamp_ns)
{
	uint64_t place_ns = series_place_ns(c->forms.items[series], stamp_ns);
	if (tid)
		note_once(c, TAPE_NO_THREADS, &c->no_threads_end_ns, place_ns);
	return place_ns;
}

void coarse_sample(struct coarse *c, const struct sample *sample)
{
	bins_add(bins_of_cpu(c->bins, sample->cpu), track_of(c, sample->series, false),
		 place(c, sample->series, sample->tid, sample->time_ns), 0, sample->value);
}

void coarse_timing(struct coarse *c, const struct timing *timing)
{
	bins_add_distribution(bins_of_cpu(c->bins, timing->cpu), track_of(c, timing->series, false),
			      place(c, timing->series, timing->tid, timing->time_ns),
			      timing->durations);
}

void coarse_values(struct coarse *c, const struct values *values)
{
	bins_add_distribution(bins_of_cpu(c->bins, values->cpu), track_of(c, values->series, true),
			      place(c, values->series, values->tid, values->time_ns),
			      values->distribution);
}

/* A stack would outlive the maps that explain it. */
void coarse_hit(struct coarse *c, const struct hit *hit)
{
	if (hit->time_ns >= c->hits_end_ns) {
		c->hits_end_ns = grid_floor(hit->time_ns, c->width_ns) + c->width_ns;
		c->hit_bytes = 0;
	}
	if (hit->depth || c->hit_bytes >= HIT_BYTES_PER_BIN) {
		note_once(c, TAPE_NO_HITS, &c->no_hits_end_ns, hit->time_ns);
		return;
	}
	c->hit_bytes += hit->length + HIT_OVERHEAD_BYTES;
	const struct record record = { .time_ns = place(c, hit->series, hit->tid, hit->time_ns),
				       .tid = hit->tid,
				       .pid = hit->pid,
				       .length = (uint32_t)hit->length,
				       .data = hit->data };
	bins_add_hit(bins_of_cpu(c->bins, hit->cpu), track_of(c, hit->series, false), &record);
}

static void keep_sample(void *context, const struct sample *sample)
{
	struct coarse *c = context;
	struct sample kept = *sample;
	struct series_form form = c->forms.items[kept.series /= 2];
	if (form.kind == SERIES_LEVEL)
		tier_set_level(&c->tier, &kept, form.per_cpu);
	else
		extension_write_sample(&c->tier.values, &kept);
}

static void keep_timing(void *context, const struct timing *timing)
{
	struct timing kept = *timing;
	kept.series /= 2;
	extension_write_timing(&((struct coarse *)context)->tier.values, &kept);
}

static void keep_values(void *context, const struct values *values)
{
	struct values kept = *values;
	kept.series /= 2;
	extension_write_values(&((struct coarse *)context)->tier.values, &kept);
}

static void keep_hit(void *context, const struct hit *hit)
{
	struct hit kept = *hit;
	kept.series /= 2;
	extension_write_hit(&((struct coarse *)context)->tier.values, &kept);
}

static void take_notice(void *argument, const struct notice *notice)
{
	((struct coarse *)argument)->tier.failed |= notice->kind == NOTICE_SOURCE_FAILED;
}

static void close_bins(struct coarse *c, uint64_t time_ns,
		       void (*emit)(struct bins *b, uint64_t time_ns, const struct sink *sink))
{
	static const struct sink_ops ops = {
		.sample = keep_sample, .timing = keep_timing, .values = keep_values, .hit = keep_hit
	};
	emit(c->bins, time_ns, &(struct sink){ &ops, c });
	series_store_take_notices(c->store, take_notice, c);
	tier_progress(&c->tier, time_ns);
	c->closed_ns = time_ns;
}

void coarse_advance(struct coarse *c, uint64_t time_ns)
{
	time_ns = grid_floor(time_ns, c->width_ns);
	if (time_ns <= c->closed_ns)
		return;
	close_bins(c, time_ns, bins_flush);
	/* Levels may be so many that each block would hold little else. */
	if (c->tier.open.failed ||
	    c->tier.open.length >=
		    BLOCK_BYTES + c->tier.levels.levels.count * sizeof(struct sample))
		tier_seal(&c->tier, time_ns);
}

void coarse_finish(struct coarse *c, uint64_t end_ns)
{
	close_bins(c, end_ns, bins_finish);
}
