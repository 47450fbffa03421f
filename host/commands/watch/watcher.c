#include "host/commands/watch/watcher.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "events/catalogue/bound.h"
#include "host/results/hit_text.h"
#include "host/results/results.h"
#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

/* Doubles hold every whole number up to here. */
#define LARGEST_EXACT 9007199254740992.0

static bool may_fire(struct watch *watch, uint64_t time_ns)
{
	const struct watcher *w = watch->watcher;
	if (w->max_firings && w->firings == w->max_firings)
		return false;

	bool too_soon =
		watch->fired && w->holdoff_ns && time_ns < watch->last_fired_ns + w->holdoff_ns;
	if (too_soon || action_is_running(&watch->action)) {
		watch->suppressed++;
		return false;
	}
	return true;
}

/* Takes the reference to details. */
static void fire(struct watch *watch, uint64_t time_ns, json_t *details, const char *line)
{
	struct watcher *w = watch->watcher;
	uint64_t suppressed = watch->suppressed - watch->suppressed_before;
	json_put(details, "watch", json_text(watch->label));
	json_put(details, "host", json_text(w->cli->target ? w->cli->target : "localhost"));
	json_put(details, "suppressed", json_u64(suppressed));

	if (w->cli->json) {
		json_print(stdout, json_incref(details), JSON_ONE_LINE, NULL);
	} else {
		terminal_put(stdout, line);
		if (suppressed)
			printf(" (%s suppressed since the last)", number_u64(suppressed).text);
		putchar('\n');
		fflush(stdout);
	}
	if (w->command)
		action_start(&watch->action, details);
	json_decref(details);

	watch->fired++;
	watch->last_fired_ns = time_ns;
	watch->suppressed_before = watch->suppressed;
	if (++w->firings == w->max_firings)
		live_stop(w->live);
}

static json_t *number_json(double value)
{
	bool is_whole = fabs(value) <= LARGEST_EXACT && value == floor(value);
	return is_whole ? json_integer((json_int_t)value) : json_double(value);
}

static void add_figure(struct buffer *out, const struct watch *watch, double value)
{
	if (watch->kind == SERIES_TIMING && value >= 0 && value <= LARGEST_EXACT)
		buffer_add_text(out, number_duration((uint64_t)value).text);
	else
		buffer_printf(out, "%.15g", value);
}

static bool on_passed(void *context, const struct passing *passing)
{
	struct watch *watch = context;
	const struct threshold *t = &watch->threshold;
	if (!may_fire(watch, passing->time_ns))
		return false;

	const struct stream_series *series =
		passing->cpu == NO_CPU
			? NULL
			: stream_series(live_stream(watch->watcher->live), passing->series);
	const char *group = series ? series->series.group : watch->group;
	bool has_cpu = series && series->counter->per_cpu;

	json_t *details = json_object();
	json_put(details, "time_ns", json_u64(passing->time_ns));
	json_put(details, "cpu", has_cpu ? json_u64(passing->cpu) : json_null());
	json_put(details, "counter", json_text(watch->counter));
	json_put(details, "group", json_text(*group ? group : NULL));
	json_put(details, "value", number_json(passing->value));
	json_put(details, "threshold", number_json(t->bound));
	json_put(details, "direction", json_string(t->below ? "below" : "above"));

	struct buffer line = { 0 };
	buffer_printf(&line, "%14s: %s is ", seconds_format(passing->time_ns).text,
		      series ? series->label : watch->label);
	add_figure(&line, watch, passing->value);
	if (has_cpu)
		buffer_printf(&line, " on CPU %" PRIu32, passing->cpu);
	if (!series)
		buffer_printf(&line, " within %s", number_duration(t->window_ns).text);
	buffer_printf(&line, ", %s ", t->below ? "below" : "above");
	add_figure(&line, watch, t->bound);
	fire(watch, passing->time_ns, details, buffer_text(&line));
	buffer_free(&line);
	return true;
}

static bool is_for(const struct watch *watch, const struct series *series)
{
	return strcasecmp(watch->counter, series->counter) == 0 &&
	       (!*watch->group || strcasecmp(watch->group, series->group) == 0 ||
		(series->group_name && strcasecmp(watch->group, series->group_name) == 0));
}

static void on_hit(void *context, const struct hit *hit)
{
	struct watcher *w = context;
	struct stream *stream = live_stream(w->live);
	for (size_t i = 0; i < w->watches.count; i++) {
		struct watch *watch = &w->watches.items[i];
		if (!watch->is_event ||
		    !is_for(watch, &stream_series(stream, hit->series)->series) ||
		    !may_fire(watch, hit->time_ns))
			continue;
		struct buffer line = { 0 };
		hit_add_line(&line, stream, hit, false);
		fire(watch, hit->time_ns, hit_json(stream, hit), buffer_text(&line));
		buffer_free(&line);
	}
}

static void on_sample(void *context, const struct sample *sample)
{
	struct watcher *w = context;
	const struct stream_series *s = stream_series(live_stream(w->live), sample->series);
	for (size_t i = 0; !*s->series.part && i < w->watches.count; i++) {
		struct watch *watch = &w->watches.items[i];
		if (!watch->is_event && is_for(watch, &s->series))
			threshold_sample(&watch->threshold, s->counter, s->series.is_unsigned,
					 sample);
	}
}

static void on_timing(void *context, const struct timing *timing)
{
	struct watcher *w = context;
	const struct series *series = &stream_series(live_stream(w->live), timing->series)->series;
	for (size_t i = 0; i < w->watches.count; i++)
		if (is_for(&w->watches.items[i], series))
			threshold_timing(&w->watches.items[i].threshold, timing);
}

/* What it gains just before an interval ends is read just after, so the first interval is short. */
static bool is_polled_amount(const struct counter *counter)
{
	return counter && !counter->formula && counter->source != COUNTER_TRACE &&
	       threshold_kind_of(counter) == SERIES_AMOUNT;
}

static bool lacks_a_reading(const struct formula_reading *r)
{
	const struct expression *formula = r->series->formula;
	for (size_t i = 0; !r->from_ns && i < formula->steps.count; i++)
		if (is_polled_amount(formula_input(&formula->steps.items[i])))
			return true;
	return false;
}

/* A formula is a level that is read once in each window. With no group named, it is the whole. */
static void on_formula(void *context, const struct formula_reading *r)
{
	struct watcher *w = context;
	const struct series *series = &r->series->series;
	for (size_t i = 0; !lacks_a_reading(r) && i < w->watches.count; i++) {
		struct watch *watch = &w->watches.items[i];
		if (!watch->is_event && is_for(watch, series) && !*watch->group == !*series->group)
			threshold_level(
				&watch->threshold,
				&(struct passing){ r->to_ns, r->cpu, series->id, r->value });
	}
}

static int check_watch(const struct watch *watch, const struct counter *counter, struct error *err)
{
	int rc = bound_check(counter, watch->bound_is_time, err);
	if (rc == 0 && *watch->group && !counter_is_grouped(counter) && !counter->formula)
		return error_set(err, EINVAL, "%s has no groups; leave out [%s]", counter->id,
				 watch->group);
	return rc;
}

static void learn_kinds(struct watcher *w, bool definitions_are_whole)
{
	struct stream *stream = live_stream(w->live);
	for (size_t i = 0; i < w->watches.count; i++) {
		struct watch *watch = &w->watches.items[i];
		for (size_t c = 0; c < stream_counter_count(stream); c++) {
			const struct counter *counter = stream_counter(stream, c);
			if (strcasecmp(counter->id, watch->counter) != 0)
				continue;
			watch->kind = threshold_kind_of(counter);
			watch->threshold.window_is_short = is_polled_amount(counter);
			if (definitions_are_whole && check_watch(watch, counter, &w->refusal) < 0)
				stream_abort(stream, w->refusal.text);
		}
	}
}

static void on_fact(void *context, const char *name, const char *text)
{
	(void)text;
	if (strcmp(name, FACT_DEFINITIONS) == 0)
		learn_kinds(context, true);
}

/* A group may still appear later, but a misspelt one never will. */
static void warn_if_group_is_unknown(const struct watcher *w, const struct watch *watch)
{
	const struct stream *stream = live_stream(w->live);
	struct suggestion suggestion = { .word = watch->group };
	for (uint32_t id = 0; id < stream_series_count(stream); id++) {
		const struct series *series = &stream_series(stream, id)->series;
		if (is_for(watch, series))
			return;
		if (strcasecmp(watch->counter, series->counter) == 0)
			suggestion_offer(&suggestion, series->group);
	}
	log_warn(&w->cli->log, "%s has no group \"%s\" so far%s%s%s", watch->counter, watch->group,
		 *suggestion.best ? "; did you mean " : "", suggestion.best,
		 *suggestion.best ? "?" : "");
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct watcher *w = context;
	for (size_t i = 0; i < w->watches.count; i++) {
		struct watch *watch = &w->watches.items[i];
		action_is_running(&watch->action);
		if (!w->has_started && *watch->group)
			warn_if_group_is_unknown(w, watch);
		if (!watch->is_event && watch->kind == SERIES_AMOUNT)
			threshold_advance(&watch->threshold, time_ns);
	}
	w->has_started = true;
}

int watcher_attach(struct watcher *w, struct live *live, struct error *err)
{
	static const struct sink_ops ops = {
		.fact = on_fact,
		.sample = on_sample,
		.timing = on_timing,
		.hit = on_hit,
		.progress = on_progress,
	};

	uint64_t window_ns = w->cli->interval_ns ? w->cli->interval_ns : THRESHOLD_WINDOW_NS;
	w->live = live;
	w->formulas = (struct formula_feed){
		.to_ns = UINT64_MAX, .width_ns = window_ns, .read = on_formula, .context = w
	};
	for (size_t i = 0; i < w->watches.count; i++) {
		struct watch *watch = &w->watches.items[i];
		watch->watcher = w;
		watch->threshold.window_ns = window_ns;
		watch->threshold.passed = on_passed;
		watch->threshold.context = watch;
		watch->action = (struct action){ .command = w->command,
						 .log = &w->cli->log,
						 .output_to_stderr = w->cli->json };
	}
	learn_kinds(w, false);
	int rc = formula_feed_attach(&w->formulas, live_stream(live), err);
	return rc < 0 ? rc : stream_add_sink(live_stream(live), (struct sink){ &ops, w }, err);
}

void watcher_free(struct watcher *w)
{
	for (size_t i = 0; i < w->watches.count; i++) {
		action_wait(&w->watches.items[i].action);
		threshold_free(&w->watches.items[i].threshold);
	}
	free(w->watches.items);
	formula_feed_free(&w->formulas);
}
