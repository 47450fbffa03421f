#include "daemon/output/encoder.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/output/plain.h"
#include "daemon/output/pressure.h"
#include "daemon/output/selected_formulas.h"
#include "events/engine/engine.h"
#include "events/formulas/formula_windows.h"
#include "protocol/extension.h"
#include "support/map.h"
#include "support/string_map.h"

#define FRAME_BYTES (64 * 1024)

/* Where one series goes. */
struct series_route {
	struct plain_key *key; /* or NULL */
	bool in_extension;
	bool is_unsigned;
};

struct encoder {
	const struct encoder_config *config;
	struct plain plain;
	struct extension_writer extension;
	struct map keys;	    /* a plain key's number, to its index in plain.keys */
	struct string_map selected; /* a counter's name, to its index in the selection */
	ARRAY(struct series_route) series_routes; /* by series */
	struct formula_set formulas; /* for a plain client; gavial evaluates them itself */
	struct formula_windows windows;
	bool harms[NOTICE_KINDS]; /* the kinds of notice that have made it incomplete */
	bool warned_of_sign;
	/* Memory ran out, and that has yet to be said. Facts come from the main thread too. */
	atomic_bool failed;
	uint64_t width_ns; /* as encoder_flush() last gave it */
	bool omitted[];	   /* from the plain values, by index in the selection */
};

static void send_frame(struct encoder *e, struct buffer *frame)
{
	if (frame->failed)
		e->failed = true;
	else if (frame->length)
		outbox_put(e->config->outbox, frame->data, frame->length);
	buffer_clear(frame);
}

/* The extension frame goes first, as it may hold the routes of the plain values. */
static void send_frames(struct encoder *e)
{
	send_frame(e, &e->extension.frame);
	send_frame(e, &e->plain.writer.frame);
}

static void send_if_large(struct encoder *e)
{
	if (e->extension.frame.length + e->plain.writer.frame.length >= FRAME_BYTES)
		send_frames(e);
}

static bool is_extended(const struct encoder *e)
{
	return e->config->settings->extended;
}

static struct plain_key *plain_key_for(struct encoder *e, int32_t key,
				       const struct counter *counter)
{
	const uint64_t *index = map_find(&e->keys, (uint64_t)key);
	if (index && *index < e->plain.keys.count)
		return e->plain.keys.items[*index];
	if (!key)
		return NULL;

	struct plain_key *added = plain_add_key(&e->plain, (uint32_t)key, counter);
	if (!added || !map_put(&e->keys, (uint64_t)key, e->plain.keys.count - 1))
		e->failed = true;
	return added;
}

static const struct selected *selected_for(const struct encoder *e, const char *counter)
{
	const struct string_entry *index = string_map_find(&e->selected, counter);
	return index ? &e->config->selection->items[index->value] : NULL;
}

static struct series_route route(struct encoder *e, const struct series *series)
{
	static const struct counter lost_events = { .class = COUNTER_INCIDENT, .per_cpu = true };
	const struct selection *selection = e->config->selection;
	struct selected lost = { .counter = &lost_events, .key = selection->lost_events_key };
	const struct selected *selected =
		series->id == ENGINE_LOST_SERIES ? &lost : selected_for(e, series->counter);

	struct series_route to = { .in_extension = is_extended(e),
				   .is_unsigned = series->is_unsigned };
	if (!selected || *series->part ||
	    (selected != &lost && e->omitted[selected - selection->items]))
		return to;
	if (*series->group) {
		const struct group_key *group = selected_group(selected, series->group);
		to.key = plain_key_for(e, group ? group->key : 0, selected->counter);
		return to;
	}

	to.key = plain_key_for(e, selected->key, selected->counter);
	if (to.key && is_extended(e)) {
		to.in_extension = !selected->counter->per_cpu || series->kind == SERIES_TIMING;
		extension_write_route(&e->extension, (uint32_t)selected->key,
				      to.in_extension ? ROUTE_IGNORE : series->id);
	}
	return to;
}

static void send_formulas(void *context, const struct formula_totals *totals, uint64_t to_ns)
{
	struct encoder *e = context;
	for (size_t i = 0; i < e->formulas.formulas.count; i++) {
		const struct formula *f = e->formulas.formulas.items[i];
		const struct selected *selected = selected_for(e, f->counter->id);
		struct plain_key *key =
			selected ? plain_key_for(e, selected->key, f->counter) : NULL;
		bool per_cpu = f->counter->per_cpu;
		for (unsigned cpu = 0; key && cpu < (per_cpu ? e->plain.cpu_count : 1); cpu++) {
			double units = FORMULA_PLAIN_UNITS *
				       formula_totals_value(totals, &f->expression, "",
							    per_cpu ? cpu : NO_CPU, to_ns);
			/* No value is no sample, and neither is one that does not fit. */
			if (fabs(units) < 0x1p63)
				plain_add(&e->plain, key, to_ns, cpu, 0,
					  (int64_t)(units + (units < 0 ? -0.5 : 0.5)));
		}
	}
}

/* Before a value is added to the plain ones, whose times must not go backwards. */
static void feed_formulas(struct encoder *e, struct sample sample, uint64_t count)
{
	if (!e->formulas.formulas.count)
		return;
	formula_windows_advance(&e->windows, sample.time_ns);
	formula_windows_add(&e->windows, &sample, count);
}

static void watch_if_input(struct encoder *e, const struct series *series)
{
	const struct selected *selected = selected_for(e, series->counter);
	if (selected && formula_set_reads(&e->formulas, selected->counter) &&
	    !formula_totals_watch(&e->windows.totals, series, selected->counter))
		e->failed = true;
}

static void on_series(void *context, const struct series *series)
{
	struct encoder *e = context;
	if (is_extended(e))
		extension_write_series(&e->extension, series);
	watch_if_input(e, series);
	if (series->id != e->series_routes.count ||
	    !array_push(&e->series_routes, route(e, series)))
		e->failed = true;
}

static struct series_route series_route_of(const struct encoder *e, uint32_t series)
{
	return series < e->series_routes.count ? e->series_routes.items[series]
					       : (struct series_route){ 0 };
}

/* A level, or a single hit, cannot be split as a bin is. Only the plain verdict suffers. */
static void note_wrong_sign(struct encoder *e)
{
	e->harms[NOTICE_LIMIT] = true;
	if (!is_extended(e) && !e->warned_of_sign)
		log_warn(e->config->log,
			 "a value of 2^63 or more will read as negative, since plain "
			 "frames have no unsigned numbers; gavial record gets it right");
	e->warned_of_sign = true;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct encoder *e = context;
	struct series_route to = series_route_of(e, sample->series);

	feed_formulas(e, *sample, 1);
	if (to.key && to.is_unsigned && sample->value < 0)
		note_wrong_sign(e);
	if (to.key)
		plain_add(&e->plain, to.key, sample->time_ns, sample->cpu, sample->tid,
			  sample->value);
	if (to.in_extension)
		extension_write_sample(&e->extension, sample);
	send_if_large(e);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct encoder *e = context;
	struct series_route to = series_route_of(e, timing->series);

	feed_formulas(e, formula_sample_of(timing), timing->durations->count);
	if (to.key)
		plain_add(&e->plain, to.key, timing->time_ns, timing->cpu, timing->tid,
			  (int64_t)timing->durations->sum_ns);
	if (to.in_extension)
		extension_write_timing(&e->extension, timing);
	send_if_large(e);
}

static void on_values(void *context, const struct values *values)
{
	struct encoder *e = context;
	if (is_extended(e))
		extension_write_values(&e->extension, values);
	send_if_large(e);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct encoder *e = context;
	if (series_route_of(e, hit->series).in_extension)
		extension_write_hit(&e->extension, hit);
	send_if_large(e);
}

static void on_fact(void *context, const char *name, const char *text)
{
	struct encoder *e = context;
	if (!is_extended(e))
		return;

	/* Facts can be large, and must not pass for a sign that the host is slow. */
	struct extension_writer writer = { 0 };
	extension_write_fact(&writer, name, text);
	if (!outbox_describe_buffer(e->config->outbox, &writer.frame))
		e->failed = true;
}

static void on_notice(void *context, const struct notice *notice)
{
	struct encoder *e = context;
	e->harms[notice->kind] = notice_meaning(notice->kind)->harm != HARMS_NOTHING;
	if (is_extended(e))
		extension_write_notice(&e->extension, notice);
}

/* Not through the engine, whose last notices come before the last frames are made. */
static void report_failure(struct encoder *e, uint64_t time_ns)
{
	struct notice notice = { .kind = NOTICE_SOURCE_FAILED,
				 .cpu = NO_CPU,
				 .from_ns = time_ns,
				 .to_ns = time_ns,
				 .text = "memory ran out, and some values were not sent" };
	if (!atomic_exchange(&e->failed, false) && !e->windows.failed)
		return;
	e->windows.failed = false;
	if (!e->harms[notice.kind])
		log_warn(e->config->log, "%s", notice.text);
	on_notice(e, &notice);
}

static void settle(struct encoder *e, uint64_t time_ns,
		   void (*write)(struct extension_writer *w, uint64_t time_ns))
{
	plain_settle(&e->plain, time_ns);
	if (e->plain.writer.frame.length)
		send_frames(e);
	report_failure(e, time_ns);
	if (is_extended(e))
		write(&e->extension, time_ns);
	send_frames(e);
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct encoder *e = context;
	if (e->formulas.formulas.count)
		formula_windows_advance(&e->windows, time_ns);
	settle(e, time_ns, extension_write_progress);
}

static void on_end(void *context, uint64_t time_ns)
{
	struct encoder *e = context;
	if (e->formulas.formulas.count)
		formula_windows_finish(&e->windows, time_ns);
	plain_settle(&e->plain, time_ns);
	send_frames(e);
	report_failure(e, time_ns);

	/*
	 * The verdict, for a reader with no extension frames (docs/protocol.md). Some value is
	 * needed in any case, since a client refuses a capture that has none.
	 */
	struct plain_key *lost = series_route_of(e, ENGINE_LOST_SERIES).key;
	for (enum notice_kind kind = 0; lost && kind < NOTICE_KINDS; kind++)
		if (!kind || (e->harms[kind] && kind != NOTICE_LOST_EVENTS))
			plain_add(&e->plain, lost, time_ns + kind, 0, 0, 0);
	settle(e, time_ns, extension_write_end);
}

/* Every group's key gets its zeros from the start, whether or not the group ever occurs. */
static void add_group_keys(struct encoder *e, const struct selected *selected)
{
	for (size_t i = 0; i < selected->group_count; i++) {
		int32_t key = selected->groups[i].key;
		if (plain_key_for(e, key, selected->counter) && is_extended(e))
			extension_write_route(&e->extension, (uint32_t)key, ROUTE_IGNORE);
	}
}

int encoder_open(struct encoder **out, const struct encoder_config *config, struct error *err)
{
	struct encoder *e = calloc(1, sizeof(*e) + config->selection->count * sizeof(bool));
	if (!e)
		return error_no_memory(err);

	e->config = config;
	e->plain.cpu_count = config->machine->cpu_count;
	e->plain.bin_ns = config->settings->resolution_ns;
	for (size_t i = 0; i < config->selection->count; i++) {
		if (!string_map_put(&e->selected, config->selection->items[i].counter->id, i))
			e->failed = true;
		add_group_keys(e, &config->selection->items[i]);
		if (config->selection->items[i].counter->formula && is_extended(e))
			extension_write_route(&e->extension,
					      (uint32_t)config->selection->items[i].key,
					      ROUTE_IGNORE);
	}
	e->windows = (struct formula_windows){ .totals.cpu_count = e->plain.cpu_count,
					       .width_ns = formula_window_ns(e->plain.bin_ns),
					       .end_ns = UINT64_MAX,
					       .ended = send_formulas,
					       .context = e };
	int rc = selected_formulas(&e->formulas, config->selection, err);
	if (rc < 0) {
		encoder_close(e);
		return rc;
	}
	*out = e;
	return 0;
}

void encoder_close(struct encoder *e)
{
	if (!e)
		return;
	plain_free(&e->plain);
	formula_set_free(&e->formulas);
	formula_windows_free(&e->windows);
	buffer_free(&e->extension.frame);
	map_free(&e->keys);
	string_map_free(&e->selected);
	free(e->series_routes.items);
	free(e);
}

struct sink encoder_sink(struct encoder *e)
{
	static const struct sink_ops ops = { .fact = on_fact,
					     .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .values = on_values,
					     .hit = on_hit,
					     .notice = on_notice,
					     .progress = on_progress,
					     .end = on_end };
	return (struct sink){ .ops = &ops, .context = e };
}

void encoder_omit_plain(struct encoder *e, const struct selected *selected)
{
	e->omitted[selected - e->config->selection->items] = true;
}

uint64_t encoder_flush(struct encoder *e)
{
	uint64_t resolution_ns = e->config->settings->resolution_ns;
	uint64_t width_ns =
		pressure_width_ns(outbox_pressure(e->config->outbox), resolution_ns, e->width_ns);
	outbox_flush(e->config->outbox);

	/* Bins of the old width are still to be emitted, by the next round. */
	uint64_t widest_ns = width_ns > e->width_ns ? width_ns : e->width_ns;
	e->plain.bin_ns = widest_ns ? widest_ns : resolution_ns;
	e->width_ns = width_ns;
	return width_ns;
}

void encoder_set_width(struct encoder *e, uint64_t from_ns, uint64_t width_ns)
{
	if (e->formulas.formulas.count)
		formula_windows_advance(&e->windows, from_ns + 1);
	e->plain.bin_ns = width_ns ? width_ns : e->config->settings->resolution_ns;
	e->windows.width_ns = formula_window_ns(e->plain.bin_ns);
}
