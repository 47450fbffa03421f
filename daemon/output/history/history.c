/*
 * Each value goes into two tiers as it comes, the detailed and the coarse. To grow old is then only
 * to be dropped from the first.
 */
#include <stdlib.h>

#include "daemon/output/history/history_state.h"

#define COARSE_WIDTH_NS NS_PER_S
#define COARSE_SHARE 4 /* it takes a quarter of the memory at most */

#define BLOCK_NS NS_PER_S
#define LEAST_BLOCKS 64

/* Time for a range of the whole length to be asked for, collected and copied. */
#define SLACK_NS NS_PER_S

#define WARNING_PERIOD_NS (3600 * NS_PER_S)
#define CENSUS_PERIOD_NS (30 * NS_PER_S)

#define tell_watcher(h, member, ...)                                          \
	do {                                                                  \
		if ((h)->config.watcher.ops)                                  \
			sink_call(&(h)->config.watcher, member, __VA_ARGS__); \
	} while (0)

static struct history *lock(void *context)
{
	struct history *h = context;
	pthread_mutex_lock(&h->lock);
	return h;
}

static void on_fact(void *context, const char *name, const char *text)
{
	struct history *h = lock(context);
	extension_write_fact(&h->description, name, text);
	pthread_mutex_unlock(&h->lock);
	tell_watcher(h, fact, name, text);
}

static void on_series(void *context, const struct series *series)
{
	struct history *h = lock(context);
	struct series_form form = series_form_of(series, h->config.selection);
	if (series->id == h->coarse.forms.count && coarse_add_series(&h->coarse, series, form))
		extension_write_series(&h->description, series);
	else
		h->detail.failed = true;
	h->has_readings |= form.is_read;
	h->follows_records |= form.follows_records;
	pthread_mutex_unlock(&h->lock);
	tell_watcher(h, series, series);
}

/* Whether the series is known. If memory ran out, it may not be. */
static bool begin_value(struct history *h, uint32_t series)
{
	pthread_mutex_lock(&h->lock);
	h->in_round = true;
	tier_pass(&h->detail);
	return series < h->coarse.forms.count;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct history *h = context;
	if (begin_value(h, sample->series)) {
		struct series_form form = h->coarse.forms.items[sample->series];
		if (form.kind == SERIES_LEVEL)
			tier_set_level(&h->detail, sample, form.per_cpu);
		else
			extension_write_sample(&h->detail.values, sample);
		coarse_sample(&h->coarse, sample);
	}
	pthread_mutex_unlock(&h->lock);
	tell_watcher(h, sample, sample);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct history *h = context;
	if (begin_value(h, timing->series)) {
		extension_write_timing(&h->detail.values, timing);
		coarse_timing(&h->coarse, timing);
	}
	pthread_mutex_unlock(&h->lock);
	tell_watcher(h, timing, timing);
}

static void on_values(void *context, const struct values *values)
{
	struct history *h = context;
	if (begin_value(h, values->series)) {
		extension_write_values(&h->detail.values, values);
		coarse_values(&h->coarse, values);
	}
	pthread_mutex_unlock(&h->lock);
	tell_watcher(h, values, values);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct history *h = context;
	if (begin_value(h, hit->series)) {
		extension_write_hit(&h->detail.values, hit);
		coarse_hit(&h->coarse, hit);
	}
	pthread_mutex_unlock(&h->lock);
	tell_watcher(h, hit, hit);
}

static void on_notice(void *context, const struct notice *notice)
{
	struct history *h = lock(context);
	notice_log_add(&h->notices, notice, h->progress_ns, history_now_ns(h));
	h->lost_tasks |= notice->kind == NOTICE_LOST_SCHEDULER;
	pthread_mutex_unlock(&h->lock);
	tell_watcher(h, notice, notice);
}

/* What was lost may be a name or a level, which every later range needs. */
static void report_failure(struct history *h)
{
	static const struct notice notice = {
		.kind = NOTICE_SOURCE_FAILED,
		.cpu = NO_CPU,
		.text = "memory ran out, and the history lacks something; restart gatord with a "
			"smaller --history-memory",
	};
	if (!h->detail.failed && !h->coarse.tier.failed && !h->raw.failed && !h->notices.failed)
		return;
	h->detail.failed = h->coarse.tier.failed = h->raw.failed = h->notices.failed = false;
	notice_log_add(&h->notices, &notice, h->progress_ns, 0);
}

static uint64_t used_bytes(const struct history *h)
{
	return (uint64_t)tier_bytes(&h->detail) + tier_bytes(&h->coarse.tier) +
	       raw_history_bytes(&h->raw) + h->description.frame.capacity;
}

static void drop_old_blocks(struct history *h)
{
	struct tier *coarse = &h->coarse.tier;
	if (h->pins || h->raw.awaits_tasks)
		return;

	while (coarse->first && tier_bytes(coarse) > h->config.memory_bytes / COARSE_SHARE) {
		tier_drop_first(coarse);
		uint64_t oldest_ns = tier_oldest_ns(coarse);
		if (oldest_ns <= tier_oldest_ns(&h->detail))
			notice_log_forget(&h->notices, oldest_ns);
	}
	while (h->detail.first) {
		uint64_t end_ns = tier_block_end_ns(&h->detail, h->detail.first);
		bool is_old = end_ns + h->config.length_ns + SLACK_NS <= h->progress_ns;
		if (!is_old && used_bytes(h) <= h->config.memory_bytes)
			break;
		h->is_capped = end_ns + h->config.length_ns > h->progress_ns;
		raw_history_outlive(&h->raw, tier_block_tape(h->detail.first), end_ns);
		tier_drop_first(&h->detail);
	}
}

static void seal_if_due(struct history *h)
{
	uint64_t now_ns = history_now_ns(h);
	if (now_ns < h->detail.opened_ns + BLOCK_NS && !h->detail.open.failed &&
	    h->detail.open.length < h->config.memory_bytes / LEAST_BLOCKS)
		return;
	/* Raw records run ahead of the progress. */
	tier_seal(&h->detail, now_ns);
	raw_history_begin_block(&h->raw);
}

/* Lets go of the lock, so that a slow log holds up no excerpt. */
static void end_round(struct history *h, uint64_t time_ns)
{
	if (!h->has_started)
		h->first_series = h->coarse.forms.count;
	h->has_started = true;
	h->in_round = false;
	h->progress_ns = time_ns;
	h->audited_ns = h->auditing_ns;
	drop_old_blocks(h);
	report_failure(h);

	bool warns = h->is_capped && time_ns >= h->warning_due_ns;
	uint64_t held_ns = history_now_ns(h) - tier_oldest_ns(&h->detail);
	if (warns)
		h->warning_due_ns = time_ns + WARNING_PERIOD_NS;
	pthread_cond_broadcast(&h->round_ended);
	pthread_mutex_unlock(&h->lock);
	if (warns)
		log_warn(h->config.log,
			 "the history's memory is full: it holds only the last %.10g s of %.10g s "
			 "in detail, and totals before that; raise --history-memory",
			 history_seconds(held_ns), history_seconds(h->config.length_ns));
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct history *h = lock(context);
	tier_progress(&h->detail, time_ns);
	coarse_advance(&h->coarse, time_ns);
	seal_if_due(h);
	end_round(h, time_ns);
	tell_watcher(h, progress, time_ns);
}

static void on_end(void *context, uint64_t time_ns)
{
	struct history *h = lock(context);
	tier_progress(&h->detail, time_ns);
	coarse_finish(&h->coarse, time_ns);
	h->has_ended = true;
	end_round(h, time_ns);
	tell_watcher(h, end, time_ns);
}

static bool wants_audit(void *context)
{
	struct history *h = lock(context);
	bool is_awaited = h->waiters;
	if (is_awaited)
		h->auditing_ns = history_now_ns(h);
	pthread_mutex_unlock(&h->lock);
	return is_awaited;
}

static void add_task(void *argument, const struct proc_task *task)
{
	task_table_add(argument, task);
}

/* Lost records leave the table of tasks wrong, and no record tells of an unmapping. */
void history_tend(struct history *h)
{
	pthread_mutex_lock(&h->lock);
	bool is_due = h->raw.has_tasks && !h->raw.census && h->progress_ns >= h->census_due_ns &&
		      (h->lost_tasks || raw_history_is_bloated(&h->raw));
	struct task_table *census = is_due ? calloc(1, sizeof(*census)) : NULL;
	if (census) {
		h->lost_tasks = false;
		h->census_due_ns = h->progress_ns + CENSUS_PERIOD_NS;
		h->pins++;
	}
	pthread_mutex_unlock(&h->lock);
	if (!census)
		return;

	census->read_ns = clock_now_ns();
	tasks_visit(&(struct scope){ .system_wide = true }, h->raw.has_maps, add_task, census);
	pthread_mutex_lock(&h->lock);
	raw_history_add_census(&h->raw, census);
	h->pins--;
	pthread_mutex_unlock(&h->lock);
}

int history_open(struct history **out, const struct history_config *config, struct error *err)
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
	struct history *h = malloc(sizeof(*h));
	if (!h)
		return error_no_memory(err);

	unsigned cpu_count = config->machine->cpu_count;
	uint64_t resolution_ns = config->settings->resolution_ns;
	*h = (struct history){
		.config = *config,
		.raw_sink = raw_history_sink(&h->raw),
		.receiver = { .values = { &ops, h },
			      .raw = &h->raw_sink,
			      .wants_audit = wants_audit,
			      .context = h },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.round_ended = PTHREAD_COND_INITIALIZER,
		.coarse = { .cpu_count = cpu_count,
			    .width_ns = grid_ceiling(COARSE_WIDTH_NS,
						     resolution_ns ? resolution_ns : 1) },
		.raw = { .selection = config->selection,
			 .cpu_count = cpu_count,
			 .lock = &h->lock,
			 .tape = &h->detail.open },
	};
	if (!coarse_start(&h->coarse) || !raw_history_start(&h->raw)) {
		history_close(h);
		return error_no_memory(err);
	}
	*out = h;
	return 0;
}

void history_close(struct history *h)
{
	if (!h)
		return;
	buffer_free(&h->description.frame);
	tier_free(&h->detail);
	coarse_free(&h->coarse);
	raw_history_free(&h->raw);
	notice_log_free(&h->notices);
	pthread_cond_destroy(&h->round_ended);
	pthread_mutex_destroy(&h->lock);
	free(h);
}

const struct receiver *history_receiver(const struct history *h)
{
	return &h->receiver;
}

uint64_t history_origin_ns(const struct history *h)
{
	return h->raw.origin_ns;
}
