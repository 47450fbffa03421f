#include "daemon/modes/history.h"

#include <poll.h>

#include "daemon/capture/capture.h"
#include "daemon/capture/recorder.h"
#include "daemon/config/merge.h"
#include "daemon/config/status.h"
#include "daemon/modes/common/news.h"
#include "daemon/modes/history_door.h"
#include "daemon/output/history/replay.h"
#include "daemon/output/snapshots/keeper.h"
#include "daemon/output/snapshots/mark.h"
#include "daemon/system/process/channel.h"
#include "daemon/system/process/signals.h"

#define TEND_MS 1000

struct history_process {
	const struct daemon *daemon;
	const struct history_choice *choice;
	struct scope scope;
	struct tracing *tracing;
	struct keeper *keeper; /* or NULL */
	int snapshot_fd;
	struct history *history;
	struct recorder *recorder;
};

/* As the flags say, but of what is dear only that which they ask for. */
static struct settings history_settings(const struct options *o)
{
	struct settings s = merge_unattended(o);
	s.compact_perf = true;
	s.call_stacks = session_flag_or(o->call_stacks, o->history_detail == HISTORY_STACKS);
	s.exclude_kernel = o->exclude_kernel == SESSION_YES;
	s.off_cpu = o->off_cpu == SESSION_YES;

	bool samples = o->sample_rate || s.call_stacks || o->history_detail == HISTORY_STACKS;
	unsigned rate_hz =
		samples ? session_rate_hz(o->sample_rate ? o->sample_rate : SESSION_RATE_NORMAL)
			: 0;
	s.scheduler_trace = session_flag_or(
		o->scheduler_trace, o->history_detail != HISTORY_COUNTERS || rate_hz || s.off_cpu);
	s.sample_rate_hz = s.scheduler_trace ? rate_hz : 0;
	return s;
}

int history_choose(struct history_choice *c, const struct daemon *d, struct error *err)
{
	c->settings = history_settings(d->options);
	int rc = kernel_inventory_open(&c->kernel, d, true, KERNEL_INVENTORY_STRICT, err);
	if (rc == 0)
		rc = kernel_inventory_select(&c->kernel, d, d->options->snapshots.folder,
					     &c->selection, err);
	if (rc == 0)
		rc = kernel_inventory_describe(&c->kernel, c->selection, &c->settings, false,
					       &c->folder, err);
	if (rc == 0)
		rc = channel_open(c->door, err);
	if (rc < 0) {
		error_prefix(err, "--history");
		return rc;
	}

	c->has_door = true;
	bool warns = d->options->counters.counters.count && !c->settings.scheduler_trace;
	for (size_t i = 0; warns && i < c->selection->count; i++)
		if (c->selection->items[i].counter->derived)
			log_warn(&d->log,
				 "--history has no values for %s, which a host derives from "
				 "scheduler data; add --history-detail scheduler",
				 c->selection->items[i].counter->id);
	return 0;
}

void history_choice_close(struct history_choice *c)
{
	for (size_t i = 0; c->has_door && i < ARRAY_SIZE(c->door); i++)
		file_close(&c->door[i]);
	kernel_inventory_close(&c->kernel);
}

struct marking {
	const struct snapshot_range *range;
	uint64_t history_origin_ns;
	int rc;
	struct error err;
};

static void mark_triggers(void *context, const struct receiver *to, uint64_t start_ns)
{
	struct marking *m = context;
	for (size_t i = 0; i < m->range->mark_count; i++) {
		uint64_t *time_ns = &m->range->marks[i].time_ns;
		*time_ns = *time_ns > start_ns ? *time_ns - start_ns : 0;
	}
	m->rc = snapshot_mark(to, m->history_origin_ns + start_ns, m->range->marks,
			      m->range->mark_count, &m->err);
}

static int write_snapshot(void *context, const struct snapshot_range *range, const char *path,
			  struct error *err)
{
	const struct history_process *p = context;
	struct marking marking = { .range = range,
				   .history_origin_ns = history_origin_ns(p->history) };
	struct capture_folder folder = p->choice->folder;
	folder.path = path;
	struct replay_config replay = {
		.output = { .settings = &p->choice->settings,
			    .selection = p->choice->selection,
			    .machine = &p->daemon->machine,
			    .folder = &folder,
			    .signal_fd = -1,
			    .log = &p->daemon->log },
		.excerpt_fd = excerpt_create(err),
		.describe = mark_triggers,
		.context = &marking,
	};
	if (replay.excerpt_fd < 0)
		return replay.excerpt_fd;

	const struct history_range wanted = { range->to_ns, range->to_ns - range->from_ns };
	int rc = history_excerpt(p->history, wanted, replay.excerpt_fd, err);
	if (rc == 0)
		rc = replay_run(&replay, err);
	file_close(&replay.excerpt_fd);
	return rc == 0 && marking.rc < 0 ? error_set(err, -marking.rc, "%s", marking.err.text) : rc;
}

/* Before the recorder's priority is claimed, which the keeper's thread must not inherit. */
static int open_keeper(struct history_process *p, struct error *err)
{
	const struct daemon *d = p->daemon;
	const struct snapshot_options *o = &d->options->snapshots;
	const struct keeper_config config = {
		.triggers = { .selection = p->choice->selection,
			      .lost_events = inventory_lost_events(p->choice->kernel.inventory),
			      .cpu_count = d->machine.cpu_count },
		.store = { .folder = o->folder, .cap_bytes = o->cap_bytes, .log = &d->log },
		.before_ns = d->options->history_ns,
		.after_ns = o->after_ns,
		.rate_limit_ns = o->rate_limit_ns,
		.write = write_snapshot,
		.context = p,
	};
	p->snapshot_fd = signals_open_snapshot(err);
	return p->snapshot_fd < 0 ? p->snapshot_fd : keeper_open(&p->keeper, &config, err);
}

static int open_recorder(struct history_process *p, struct error *err)
{
	const struct daemon *d = p->daemon;
	const struct history_config history = {
		.settings = &p->choice->settings,
		.selection = p->choice->selection,
		.machine = &d->machine,
		.log = &d->log,
		.length_ns =
			d->options->history_ns + (p->keeper ? d->options->snapshots.after_ns : 0),
		.memory_bytes = d->options->history_memory_bytes,
		.watcher = p->keeper ? keeper_sink(p->keeper) : (struct sink){ 0 },
	};
	int rc = history_open(&p->history, &history, err);
	if (rc < 0)
		return rc;

	const struct recorder_config recorder = { .settings = history.settings,
						  .selection = history.selection,
						  .machine = history.machine,
						  .scope = &p->scope,
						  .tracing = p->tracing,
						  .receiver = history_receiver(p->history),
						  .log = history.log };
	capture_claim_resources();
	return recorder_open(&p->recorder, &recorder, err);
}

static void serve(struct history_process *p)
{
	struct pollfd fds[] = {
		{ .fd = p->daemon->signal_fd, .events = POLLIN },
		{ .fd = p->choice->door[0], .events = POLLIN },
		{ .fd = p->snapshot_fd, .events = POLLIN },
	};
	while (!fds[0].revents) {
		poll(fds, ARRAY_SIZE(fds), TEND_MS);
		if (fds[2].revents && signals_take(p->snapshot_fd))
			keeper_fire_by_hand(p->keeper,
					    clock_now_ns() - history_origin_ns(p->history));
		if (fds[1].revents)
			history_door_answer(fds[1].fd, p->history);
		history_tend(p->history);
	}
}

int history_run(const struct daemon *d, const struct history_choice *choice, int news_fd)
{
	struct history_process p = {
		.daemon = d, .choice = choice, .scope.system_wide = true, .snapshot_fd = -1
	};
	struct error err;

	int rc = tracing_open(&p.tracing, &err);
	if (rc == 0 && d->options->snapshots.folder)
		rc = open_keeper(&p, &err);
	if (rc == 0)
		rc = open_recorder(&p, &err);
	if (rc == 0)
		rc = recorder_start(p.recorder, &err);
	if (rc == 0) {
		news_send(news_fd, NEWS_ACTIVE);
		serve(&p);
		recorder_stop(p.recorder);
	} else {
		log_error(&d->log, "--history: %s", err.text);
	}

	recorder_close(p.recorder);
	keeper_close(p.keeper);
	file_close(&p.snapshot_fd);
	history_close(p.history);
	if (p.tracing)
		tracing_close(p.tracing);
	return rc < 0 ? STATUS_FAILED : STATUS_OK;
}
