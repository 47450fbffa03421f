#include "daemon/output/snapshots/keeper.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"
#include "support/worker.h"

/* How many snapshots may wait for the disk, and how often one trigger is marked in each. */
#define LIMIT_WAITING 4
#define LIMIT_MARKS 10

#define SUPPRESSION_LOG_NS (60 * NS_PER_S)

/* A snapshot that has yet to be written. */
struct waiting_snapshot {
	uint64_t serial;
	uint64_t from_ns;
	uint64_t to_ns;
	struct snapshot_info info;
	ARRAY(struct trigger_mark) marks;
	struct arena texts;
};

/* One for each trigger, and a last one for the signal. */
struct firing_history {
	uint64_t serial; /* of the last snapshot that it was in, or 0 */
	uint64_t joined_ns;
	unsigned marks; /* in that snapshot */
	uint64_t too_soon;
	uint64_t too_many;
	uint64_t logged; /* of those two */
};

struct keeper {
	struct keeper_config config;
	struct triggers *triggers;
	struct sink compare;
	struct worker writer;
	uint64_t lost; /* snapshots; the writer's own */

	pthread_mutex_t lock; /* for the rest; never held over a system call that can wait */
	pthread_cond_t wake;
	struct waiting_snapshot waiting[LIMIT_WAITING];
	size_t waiting_count;
	uint64_t serial;
	uint64_t progress_ns;
	uint64_t suppressed; /* since the last snapshot began */
	bool has_unlogged;
	uint64_t log_due_ns;
	bool is_blind; /* memory ran out in the triggers */
	bool has_said_so;
	bool is_closing;
	struct firing_history *histories;
};

static struct waiting_snapshot *begin_snapshot(struct keeper *k, uint64_t time_ns)
{
	struct waiting_snapshot *s = &k->waiting[k->waiting_count++];
	*s = (struct waiting_snapshot){
		.serial = ++k->serial,
		.from_ns = time_ns > k->config.before_ns ? time_ns - k->config.before_ns : 0,
		.to_ns = time_ns + k->config.after_ns + 1,
		.info = { .unix_s = clock_read_ns(CLOCK_REALTIME) / NS_PER_S,
			  .suppressed = k->suppressed },
	};
	k->suppressed = 0;
	return s;
}

/* The snapshot that a firing joins or begins, or NULL if it is suppressed. */
static struct waiting_snapshot *admit(struct keeper *k, struct firing_history *h, uint64_t time_ns,
				      uint64_t rate_limit_ns)
{
	struct waiting_snapshot *last = k->waiting_count ? &k->waiting[k->waiting_count - 1] : NULL;
	if (last && time_ns < last->to_ns)
		return last;

	bool too_soon = h->serial && rate_limit_ns && time_ns < h->joined_ns + rate_limit_ns;
	if (!too_soon && k->waiting_count < LIMIT_WAITING)
		return begin_snapshot(k, time_ns);
	h->too_soon += too_soon;
	h->too_many += !too_soon;
	k->suppressed++;
	k->has_unlogged = true;
	return NULL;
}

static void add_mark(struct waiting_snapshot *s, const struct trigger *trigger,
		     const struct passing *passing, const char *cause)
{
	struct buffer words = { 0 };
	if (trigger)
		trigger_describe(trigger, passing, &words);
	else
		buffer_add_text(&words, "taken by hand, with SIGUSR2");
	struct trigger_mark mark = { passing->time_ns, cause,
				     arena_copy(&s->texts, buffer_text(&words)) };
	s->texts.failed |= words.failed || !array_push(&s->marks, mark);
	buffer_free(&words);
}

static bool has_cause(const struct waiting_snapshot *s, const char *cause)
{
	for (size_t i = 0; i < s->marks.count; i++)
		if (text_equal(s->marks.items[i].cause, cause))
			return true;
	return false;
}

/* With no trigger, it is the signal. */
static bool fire(void *context, const struct trigger *trigger, const struct passing *passing)
{
	struct keeper *k = context;
	struct firing_history *h =
		&k->histories[trigger ? trigger->index : triggers_count(k->triggers)];
	const char *cause = trigger ? trigger->counter->id : CAUSE_SIGNAL;

	pthread_mutex_lock(&k->lock);
	struct waiting_snapshot *s =
		admit(k, h, passing->time_ns, trigger ? k->config.rate_limit_ns : 0);
	if (s && h->serial != s->serial) {
		h->serial = s->serial;
		h->joined_ns = passing->time_ns;
		h->marks = 0;
		if (!has_cause(s, cause))
			s->info.causes = s->info.causes ? arena_printf(&s->texts, "%s,%s",
								       s->info.causes, cause)
							: cause;
	}
	if (s && h->marks < LIMIT_MARKS) {
		h->marks++;
		add_mark(s, trigger, passing, cause);
	}
	if (s)
		s->info.firings++;
	pthread_mutex_unlock(&k->lock);
	return s != NULL;
}

void keeper_fire_by_hand(struct keeper *k, uint64_t time_ns)
{
	fire(k, NULL, &(struct passing){ .time_ns = time_ns });
}

static bool has_snapshot_due(const struct keeper *k)
{
	return k->waiting_count && (k->is_closing || k->waiting[0].to_ns <= k->progress_ns);
}

static bool has_log_due(const struct keeper *k)
{
	return (k->has_unlogged && (k->is_closing || k->log_due_ns <= k->progress_ns)) ||
	       k->is_blind != k->has_said_so;
}

static void on_series(void *context, const struct series *series)
{
	sink_call(&((struct keeper *)context)->compare, series, series);
}

static void on_sample(void *context, const struct sample *sample)
{
	sink_call(&((struct keeper *)context)->compare, sample, sample);
}

static void on_timing(void *context, const struct timing *timing)
{
	sink_call(&((struct keeper *)context)->compare, timing, timing);
}

static void on_end(void *context, uint64_t time_ns)
{
	struct keeper *k = context;
	pthread_mutex_lock(&k->lock);
	k->progress_ns = time_ns;
	k->is_blind = triggers_failed(k->triggers);
	if (has_snapshot_due(k) || has_log_due(k))
		pthread_cond_signal(&k->wake);
	pthread_mutex_unlock(&k->lock);
}

/* A window that ends here may fire, and so join a snapshot that ends here too. */
static void on_progress(void *context, uint64_t time_ns)
{
	sink_call(&((struct keeper *)context)->compare, progress, time_ns);
	on_end(context, time_ns);
}

struct sink keeper_sink(struct keeper *k)
{
	static const struct sink_ops ops = { .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .progress = on_progress,
					     .end = on_end };
	return (struct sink){ &ops, k };
}

struct snapshot_job {
	const struct keeper_config *config;
	struct snapshot_range range;
};

static int write_job(void *context, const char *path, struct error *err)
{
	const struct snapshot_job *job = context;
	return job->config->write(job->config->context, &job->range, path, err);
}

/* This and the next are called with the lock, and give it up for their work. */
static void write_next(struct keeper *k)
{
	struct waiting_snapshot s = k->waiting[0];
	memmove(k->waiting, k->waiting + 1, --k->waiting_count * sizeof(s));
	struct snapshot_job job = { &k->config,
				    { s.from_ns,
				      s.to_ns < k->progress_ns ? s.to_ns : k->progress_ns,
				      s.marks.items, s.marks.count } };
	pthread_mutex_unlock(&k->lock);

	struct error err;
	s.info.summary = s.marks.count ? s.marks.items[0].words : "";
	int rc = s.texts.failed
			 ? error_no_memory(&err)
			 : snapshot_store_add(&k->config.store, &s.info, write_job, &job, &err);
	if (rc < 0)
		log_error(k->config.store.log, "lost a snapshot (%" PRIu64 " so far): %s: %s",
			  ++k->lost, s.info.summary, err.text);
	free(s.marks.items);
	arena_free(&s.texts);
	pthread_mutex_lock(&k->lock);
}

static void log_suppressed(const struct keeper *k, size_t index, const struct firing_history *h)
{
	struct buffer what = { 0 };
	if (index < triggers_count(k->triggers))
		trigger_describe(triggers_at(k->triggers, index), NULL, &what);
	else
		buffer_add_text(&what, "SIGUSR2");
	uint64_t count = h->too_soon + h->too_many - h->logged;
	log_warn(k->config.store.log,
		 "suppressed %" PRIu64 " firing%s of %s; so far %" PRIu64
		 " by --snapshot-rate-limit, and %" PRIu64 " while the disk was behind",
		 count, text_plural(count), buffer_text(&what), h->too_soon, h->too_many);
	buffer_free(&what);
}

static void log_news(struct keeper *k)
{
	k->has_unlogged = false;
	k->log_due_ns = k->progress_ns + SUPPRESSION_LOG_NS;
	for (size_t i = 0; i <= triggers_count(k->triggers); i++) {
		const struct firing_history h = k->histories[i];
		if (h.logged == h.too_soon + h.too_many)
			continue;
		k->histories[i].logged = h.too_soon + h.too_many;
		pthread_mutex_unlock(&k->lock);
		log_suppressed(k, i, &h);
		pthread_mutex_lock(&k->lock);
	}
	if (k->is_blind == k->has_said_so)
		return;
	k->has_said_so = true;
	pthread_mutex_unlock(&k->lock);
	log_error(k->config.store.log, "memory ran out, so some triggers may no longer fire");
	pthread_mutex_lock(&k->lock);
}

static void *run_writer(void *argument)
{
	struct keeper *k = argument;
	pthread_mutex_lock(&k->lock);
	for (;;) {
		if (has_log_due(k))
			log_news(k);
		else if (has_snapshot_due(k))
			write_next(k);
		else if (k->is_closing)
			break;
		else
			pthread_cond_wait(&k->wake, &k->lock);
	}
	pthread_mutex_unlock(&k->lock);
	return NULL;
}

static void log_triggers(const struct keeper *k)
{
	struct buffer text = { 0 };
	for (size_t i = 0; i < triggers_count(k->triggers); i++) {
		trigger_describe(triggers_at(k->triggers, i), NULL, &text);
		buffer_add_text(&text, ", ");
	}
	log_info(k->config.store.log, "Snapshots go to %s, on %sSIGUSR2", k->config.store.folder,
		 buffer_text(&text));
	buffer_free(&text);
}

int keeper_open(struct keeper **out, const struct keeper_config *config, struct error *err)
{
	struct keeper *k = malloc(sizeof(*k));
	if (!k)
		return error_no_memory(err);
	*k = (struct keeper){ .config = *config,
			      .lock = PTHREAD_MUTEX_INITIALIZER,
			      .wake = PTHREAD_COND_INITIALIZER };
	k->config.triggers.fired = fire;
	k->config.triggers.context = k;

	int rc = snapshot_store_prepare(&config->store, err);
	if (rc == 0)
		rc = triggers_open(&k->triggers, &k->config.triggers, err);
	if (rc == 0) {
		k->compare = triggers_sink(k->triggers);
		k->histories = calloc(triggers_count(k->triggers) + 1, sizeof(*k->histories));
		rc = k->histories ? worker_start(&k->writer, "gatord-keeper", run_writer, k, err)
				  : error_no_memory(err);
	}
	if (rc < 0) {
		keeper_close(k);
		return rc;
	}
	log_triggers(k);
	*out = k;
	return 0;
}

void keeper_close(struct keeper *k)
{
	if (!k)
		return;
	pthread_mutex_lock(&k->lock);
	k->is_closing = true;
	pthread_cond_signal(&k->wake);
	pthread_mutex_unlock(&k->lock);
	worker_join(&k->writer);

	triggers_close(k->triggers);
	free(k->histories);
	pthread_cond_destroy(&k->wake);
	pthread_mutex_destroy(&k->lock);
	free(k);
}
