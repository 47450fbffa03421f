/* Lays a capture out as Perfetto tracks: counters, slices and flows, beside its threads. */
#include <inttypes.h>
#include <stdlib.h>

#include "host/commands/export/perfetto_threads.h"
#include "support/clock.h"
#include "support/map.h"

/* A counter track shows amounts per bin, so a capture without bins gets these. */
#define DEFAULT_BIN_NS NS_PER_MS

/* Spans that overlap more deeply than this on one CPU become instants. */
#define LIMIT_SLICE_TRACKS 256

/* The counter track of one series on one CPU. */
struct counter_lane {
	const struct stream_series *series;
	uint64_t track;
	bool is_open; /* a value is gathering for the stretch from_ns to to_ns */
	uint64_t from_ns;
	uint64_t to_ns;
	struct wide value;
};

struct slice_track {
	uint64_t track;
	uint64_t busy_until_ns;
};

/* The slices of one counter on one CPU, on as many tracks as keep them from overlapping. */
struct slice_tracks {
	ARRAY(struct slice_track) tracks;
};

struct perfetto {
	const struct export_job *job;
	struct packets packets;
	struct buffer name;
	struct map parents; /* a counter's address to its track */

	ARRAY(struct counter_lane) counters;
	struct map counter_index;
	ARRAY(struct slice_tracks) slices;
	struct map slice_index;
	struct slice_tracks problems;
	struct map ipi_tracks; /* by CPU */
	uint64_t last_flow;

	struct perfetto_threads threads;
	bool out_of_memory;
};

static void remember(struct perfetto *p, struct map *m, uint64_t key, uint64_t value)
{
	p->out_of_memory |= !map_put(m, key, value);
}

static uint64_t parent_track(struct perfetto *p, const struct counter *counter)
{
	const uint64_t *known = map_find(&p->parents, (uintptr_t)counter);
	if (known)
		return *known;

	uint64_t track = packets_track(&p->packets, 0, counter->id);
	remember(p, &p->parents, (uintptr_t)counter, track);
	return track;
}

/* Valid until the next call. */
static const char *track_name(struct perfetto *p, const char *name, uint32_t cpu)
{
	p->name.length = 0;
	buffer_add_text(&p->name, name);
	if (cpu != NO_CPU)
		buffer_printf(&p->name, " CPU %" PRIu32, cpu);
	return buffer_text(&p->name);
}

static uint32_t shown_cpu(const struct row *row)
{
	return series_is_per_cpu(row->series) ? row->cpu : NO_CPU;
}

static struct counter_lane *counter_lane(struct perfetto *p, const struct row *row)
{
	const struct stream_series *series = row->series;
	uint64_t key = (uint64_t)series->series.id << 32 | row->cpu;
	const uint64_t *index = map_find(&p->counter_index, key);
	if (index)
		return &p->counters.items[*index];

	const char *units = series->series.kind == SERIES_TIMING ? "ns" : "";
	uint64_t parent = parent_track(p, series->counter);
	struct counter_lane lane = {
		.series = series,
		.track = packets_counter_track(
			&p->packets, parent, track_name(p, series->label, shown_cpu(row)),
			series_is_scaled(series) ? series->counter->units : units),
		.to_ns = p->job->choice->from_ns,
	};
	if (!array_push(&p->counters, lane)) {
		p->out_of_memory = true;
		return NULL;
	}
	remember(p, &p->counter_index, key, p->counters.count - 1);
	return &p->counters.items[p->counters.count - 1];
}

static void write_counter(struct perfetto *p, const struct counter_lane *lane, uint64_t time_ns,
			  struct wide value)
{
	packets_counter(&p->packets, lane->track, export_boot_ns(p->job, time_ns), value,
			series_is_scaled(lane->series) ? lane->series->counter->multiplier : 1);
}

/* Perfetto holds a value until the next, so an amount that nothing follows ends with a zero. */
static void close_stretch(struct perfetto *p, struct counter_lane *lane, uint64_t next_ns)
{
	if (!lane->is_open)
		return;
	write_counter(p, lane, lane->from_ns, lane->value);
	if (lane->series->series.kind != SERIES_LEVEL && next_ns > lane->to_ns)
		write_counter(p, lane, lane->to_ns, (struct wide){ 0 });
	lane->is_open = false;
}

static void open_stretch(struct perfetto *p, struct counter_lane *lane, const struct row *row)
{
	const struct choice *choice = p->job->choice;
	uint64_t bin_ns = export_bin_ns(p->job) ? export_bin_ns(p->job) : DEFAULT_BIN_NS;
	uint64_t from_ns = row->place_ns - (row->place_ns - choice->from_ns) % bin_ns;
	uint64_t to_ns = from_ns + bin_ns;

	if (!choice->bin_ns && row->series->series.kind == SERIES_LEVEL) {
		from_ns = to_ns = row->time_ns;
	} else if (!choice->bin_ns && series_is_polled_delta(row->series)) {
		from_ns = lane->to_ns;
		to_ns = row->time_ns;
	}
	close_stretch(p, lane, from_ns);
	lane->is_open = true;
	lane->from_ns = from_ns;
	lane->to_ns = to_ns;
	lane->value = (struct wide){ 0 };
}

static void add_to_counter(struct perfetto *p, const struct row *row)
{
	struct counter_lane *lane = counter_lane(p, row);
	if (!lane)
		return;
	if (row->series->formula) {
		packets_counter(&p->packets, lane->track, export_boot_ns(p->job, row->place_ns),
				wide_from_u64(1), row->real);
		return;
	}
	if (!lane->is_open || row->place_ns >= lane->to_ns || row->place_ns < lane->from_ns)
		open_stretch(p, lane, row);
	if (row->series->series.kind == SERIES_LEVEL)
		lane->value = row->value;
	else
		wide_add(&lane->value, row->value);
}

/* What to call a track that a slice lane has to add. */
struct track_label {
	uint64_t parent;
	const char *name;
	uint32_t cpu;
};

static void add_slice(struct perfetto *p, struct slice_tracks *lane, struct track_label label,
		      uint64_t from_ns, uint64_t to_ns, struct mark mark)
{
	size_t i = 0;
	while (i < lane->tracks.count && lane->tracks.items[i].busy_until_ns > from_ns)
		i++;
	if (i == LIMIT_SLICE_TRACKS) {
		mark.duration_ns = to_ns - from_ns;
		packets_instant(&p->packets, lane->tracks.items[0].track,
				export_boot_ns(p->job, to_ns), &mark);
		return;
	}
	if (i == lane->tracks.count) {
		uint64_t track = packets_track(&p->packets, label.parent,
					       track_name(p, label.name, label.cpu));
		if (!array_push(&lane->tracks, (struct slice_track){ .track = track })) {
			p->out_of_memory = true;
			return;
		}
	}

	struct slice_track *free_track = &lane->tracks.items[i];
	free_track->busy_until_ns = to_ns;
	packets_slice(&p->packets, free_track->track, export_boot_ns(p->job, from_ns),
		      export_boot_ns(p->job, to_ns), &mark);
}

static void add_row_slice(struct perfetto *p, const struct row *row, uint64_t from_ns)
{
	const struct counter *counter = row->series->counter;
	const struct series *series = &row->series->series;
	const char *group = series->group_name ? series->group_name : series->group;
	struct track_label label = { parent_track(p, counter), counter->id, row->cpu };

	uint64_t key = label.parent << 32 | row->cpu;
	if (!map_find(&p->slice_index, key) && array_push(&p->slices, (struct slice_tracks){ 0 }))
		remember(p, &p->slice_index, key, p->slices.count - 1);
	const uint64_t *index = map_find(&p->slice_index, key);
	if (!index) {
		p->out_of_memory = true;
		return;
	}

	struct mark mark = {
		.name = group[0] ? group : counter->id,
		.category = counter->id,
		.tid = row->tid,
	};
	add_slice(p, &p->slices.items[*index], label, from_ns, row->time_ns, mark);
}

static uint64_t ipi_track(struct perfetto *p, const struct counter *counter, uint32_t cpu)
{
	const uint64_t *known = map_find(&p->ipi_tracks, cpu);
	if (known)
		return *known;

	uint64_t parent = parent_track(p, counter);
	uint64_t track = packets_track(&p->packets, parent, track_name(p, "IPIs", cpu));
	remember(p, &p->ipi_tracks, cpu, track);
	return track;
}

static void add_ipi_flow(struct perfetto *p, const struct row *row, uint64_t sent_ns)
{
	const struct counter *counter = row->series->counter;
	const char *reason = row->series->series.group;
	uint64_t flow = ++p->last_flow;

	packets_instant(
		&p->packets, ipi_track(p, counter, row->from_cpu), export_boot_ns(p->job, sent_ns),
		&(struct mark){ .name = reason, .category = "ipi_sent", .starts_flow = flow });
	packets_instant(
		&p->packets, ipi_track(p, counter, row->cpu), export_boot_ns(p->job, row->time_ns),
		&(struct mark){ .name = reason, .category = "ipi_received", .ends_flow = flow });
}

static void on_row(void *context, const struct row *row)
{
	struct perfetto *p = context;
	const struct counter *counter = row->series->counter;
	add_to_counter(p, row);
	if (p->job->choice->bin_ns)
		return;

	if (row->series->series.kind == SERIES_LOG && !phases_are_logged_by(counter))
		add_row_slice(p, row, row->time_ns);
	/* Only a span that was sent on its own says where it began, and has its true end. */
	if (row->count != 1 || row->from_cpu == NO_CPU)
		return;

	uint64_t from_ns = row->value.low < row->time_ns ? row->time_ns - row->value.low : 0;
	add_row_slice(p, row, from_ns);
	if (counter->meter == METER_IPI && counter->measure == MEASURE_LATENCY)
		add_ipi_flow(p, row, from_ns);
}

static void on_notice(void *context, const struct notice *notice)
{
	struct perfetto *p = context;
	if (notice->kind == NOTICE_REMARK)
		return;

	struct buffer text = { 0 };
	export_describe_notice(&text, notice);
	add_slice(p, &p->problems, (struct track_label){ 0, "Capture problems", NO_CPU },
		  notice->from_ns, notice->to_ns,
		  (struct mark){ .name = buffer_text(&text), .category = "gavial" });
	buffer_free(&text);
}

static void on_stretch(void *context, const struct sched_stretch *stretch)
{
	perfetto_threads_stretch(&((struct perfetto *)context)->threads, stretch);
}

static void on_stack(void *context, const struct timed_stack *stack)
{
	perfetto_threads_sample(&((struct perfetto *)context)->threads, stack);
}

static void on_phase(void *context, const struct phase *phase)
{
	perfetto_threads_phase(&((struct perfetto *)context)->threads, phase);
}

static int finish(void *context, struct error *err)
{
	struct perfetto *p = context;
	const struct stream_info *info = stream_info(p->job->stream);
	for (size_t i = 0; i < p->counters.count; i++)
		close_stretch(p, &p->counters.items[i], UINT64_MAX);

	perfetto_threads_finish(&p->threads);
	p->out_of_memory |= p->threads.out_of_memory;
	packets_system(&p->packets, info->uname);
	return p->out_of_memory || p->packets.packet.failed ? error_no_memory(err) : 0;
}

static void close_perfetto(void *context)
{
	struct perfetto *p = context;
	for (size_t i = 0; i < p->slices.count; i++)
		free(p->slices.items[i].tracks.items);
	free(p->slices.items);
	free(p->counters.items);
	free(p->problems.tracks.items);
	map_free(&p->parents);
	map_free(&p->counter_index);
	map_free(&p->slice_index);
	map_free(&p->ipi_tracks);
	perfetto_threads_free(&p->threads);
	buffer_free(&p->name);
	buffer_free(&p->packets.packet);
	free(p);
}

static void *open_perfetto(const struct export_job *job)
{
	struct perfetto *p = calloc(1, sizeof(*p));
	if (!p)
		return NULL;
	p->job = job;
	p->packets.out = job->out;
	if (perfetto_threads_init(&p->threads, job, &p->packets))
		return p;
	close_perfetto(p);
	return NULL;
}

const struct export_format export_perfetto = {
	.name = "perfetto",
	.suffixes = { ".pftrace", ".perfetto-trace", ".perfetto" },
	.bins_itself = true,
	.wants_single_spans = true,
	.open = open_perfetto,
	.takes_formulas = true,
	.row = on_row,
	.notice = on_notice,
	.stretch = on_stretch,
	.stack = on_stack,
	.phase = on_phase,
	.finish = finish,
	.close = close_perfetto,
};
