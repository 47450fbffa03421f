#include "daemon/modes/crash/snapshot.h"

#include <stdlib.h>

#include "daemon/capture/facts.h"
#include "daemon/capture/loss_log.h"
#include "daemon/config/merge.h"
#include "daemon/modes/crash/recording.h"
#include "daemon/output/output.h"
#include "daemon/output/snapshots/mark.h"
#include "daemon/output/snapshots/store.h"
#include "daemon/sources/perf/oversize.h"
#include "protocol/documents/captured.h"
#include "protocol/folder.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/text.h"

#define MARK_WORDS "the last record before the crash"

/* The disk is waited for after this much, which keeps the queue to it short. */
#define ROUND_BYTES ((size_t)64 * 1024)

struct crash_snapshot {
	const struct daemon *daemon;
	struct remains *remains;
	struct settings settings;
	struct loss_log loss_log;
	struct output *output;
	struct engine *engine;
	size_t *fed; /* for each CPU, how many of its pages */
};

static const struct surveyed_page *next_page(const struct crash_snapshot *s, unsigned cpu)
{
	const struct survey *survey = &s->remains->cpus[cpu].survey;
	return s->fed[cpu] < survey->pages.count ? &survey->pages.items[s->fed[cpu]] : NULL;
}

/* Of the pages not yet fed, the one that begins first; or NULL. */
static const struct surveyed_page *earliest_page(const struct crash_snapshot *s, unsigned *its_cpu)
{
	const struct surveyed_page *earliest = NULL;
	for (unsigned cpu = 0; cpu < s->remains->cpu_count; cpu++) {
		const struct surveyed_page *page = next_page(s, cpu);
		if (page && (!earliest || page->first_ns < earliest->first_ns)) {
			earliest = page;
			*its_cpu = cpu;
		}
	}
	return earliest;
}

/* Spans that are open where the CPU's records break off are given up. */
static void mark_gap(const struct crash_snapshot *s, unsigned cpu)
{
	const struct surveyed_page *page = next_page(s, cpu);
	const struct remains_of_cpu *c = &s->remains->cpus[cpu];
	if (page ? !page->gap_before : !c->survey.gap_after || !c->was_stamped)
		return;
	for (size_t channel = 0; channel < engine_channel_count(s->engine); channel++)
		lane_lost(engine_lane(s->engine, channel, cpu), 0);
}

/* Every channel sees the whole ring, and takes its own events from it. */
static void feed_page(const struct crash_snapshot *s, unsigned cpu, const uint8_t *bytes)
{
	const struct page_layout *layout = &s->remains->layout;
	struct page_walk walk;
	page_open(&walk, bytes, layout->page_bytes, layout->long_bytes);
	for (struct record record = { 0 }; page_next(&walk, &record);)
		for (size_t channel = 0; channel < engine_channel_count(s->engine); channel++)
			lane_record(engine_lane(s->engine, channel, cpu), &record);
}

static int end_round(const struct crash_snapshot *s, uint64_t horizon_ns, struct error *err)
{
	engine_flush(s->engine, horizon_ns);
	return output_sync(s->output, err);
}

static int feed_all(struct crash_snapshot *s, struct error *err)
{
	const struct surveyed_page *page;
	size_t round_bytes = ROUND_BYTES;
	unsigned cpu;

	for (cpu = 0; cpu < s->remains->cpu_count; cpu++)
		mark_gap(s, cpu);
	while ((page = earliest_page(s, &cpu))) {
		if (round_bytes >= ROUND_BYTES) {
			int rc = end_round(s, page->first_ns, err);
			if (rc < 0)
				return rc;
			round_bytes = 0;
		}
		feed_page(s, cpu, page->bytes);
		round_bytes += s->remains->layout.page_bytes;
		s->fed[cpu]++;
		mark_gap(s, cpu);
	}
	engine_finish(s->engine, s->remains->last_ns + 1);
	return 0;
}

static void remark_on_large_records(const struct crash_snapshot *s)
{
	for (size_t c = 0; c < engine_channel_count(s->engine); c++) {
		const struct channel *channel = engine_channel(s->engine, c);
		for (size_t i = 0; i < channel->event_count; i++) {
			char text[320];
			text_format(text, sizeof(text),
				    "%s leaves out any record that does not fit a page of %zu KiB",
				    channel->events[i].counter->id,
				    s->remains->layout.page_bytes / 1024);
			if (oversize_is_possible(channel->events[i].format))
				engine_notice(s->engine, &(struct notice){ .kind = NOTICE_REMARK,
									   .cpu = NO_CPU,
									   .text = text });
		}
	}
}

static int describe(const struct crash_snapshot *s, const struct receiver *to, struct error *err)
{
	const struct remains *r = s->remains;
	const struct raw_clocks clocks = { .realtime_ns = r->origin_ns + r->boot.realtime_ns,
					   .boottime_ns = r->origin_ns + r->boot.boottime_ns,
					   .monotonic_ns = r->origin_ns + r->boot.monotonic_ns };
	const struct raw_start start = { .origin_ns = r->origin_ns,
					 .system_wide = true,
					 .clocks = &clocks };
	if (!raw_call(to->raw, start, &start))
		return error_no_memory(err);

	facts_send_choice(&to->values, &r->plan.selection, "ftrace", s->settings.resolution_ns);
	facts_send_formats(&to->values, s->engine, r->plan.formats, false);
	const struct trigger_mark mark = { r->last_ns - r->origin_ns, CAUSE_CRASH, MARK_WORDS };
	return snapshot_mark(to, r->origin_ns, &mark, 1, err);
}

static int evaluate(struct crash_snapshot *s, struct error *err)
{
	const struct receiver *to = output_receiver(s->output);
	const struct engine_config config = { .resolution_ns = s->settings.resolution_ns,
					      .bin_levels = s->settings.bin_levels,
					      .sink = to->values,
					      .notice_sink = loss_log_sink(&s->loss_log) };
	int rc = crash_plan_open_engine(&s->remains->plan, config, err);
	s->engine = s->remains->plan.engine;
	if (rc == 0)
		rc = describe(s, to, err);
	if (rc == 0)
		rc = engine_start(s->engine, s->remains->origin_ns, err);
	if (rc < 0)
		return rc;

	engine_all_on(s->engine, s->remains->origin_ns);
	remains_report(s->remains, s->engine, s->settings.resolution_ns);
	remark_on_large_records(s);
	return feed_all(s, err);
}

/* The noted document has the date on which recording began. */
static int write_captured_xml(const struct remains *r, struct buffer *out, struct error *err)
{
	const char *noted = notes_text(&r->notes, FOLDER_CAPTURED);
	struct captured captured;
	int rc = captured_read(&captured, FOLDER_CAPTURED, noted, strlen(noted), err);
	captured.created_s = (r->origin_ns + r->boot.realtime_ns) / NS_PER_S;
	if (rc == 0)
		captured_write(&captured, out);
	captured_free(&captured);
	return rc == 0 && out->failed ? error_no_memory(err) : rc;
}

static int write_capture(void *context, const char *path, struct error *err)
{
	struct crash_snapshot *s = context;
	const struct notes *notes = &s->remains->notes;
	struct buffer captured = { 0 };
	int rc = write_captured_xml(s->remains, &captured, err);

	const struct capture_folder folder = { .path = path,
					       .events_xml = notes_text(notes, FOLDER_EVENTS),
					       .counters_xml = notes_text(notes, FOLDER_COUNTERS),
					       .captured_xml = buffer_text(&captured) };
	struct output_config config = { .settings = &s->settings,
					.selection = &s->remains->plan.selection,
					.machine = &s->daemon->machine,
					.folder = &folder,
					.signal_fd = s->daemon->signal_fd,
					.stop_fd = -1,
					.log = &s->daemon->log };
	if (rc == 0)
		rc = latch_open(&config.stop_fd, err);
	if (rc == 0)
		rc = output_open(&s->output, &config, err);
	if (rc == 0)
		rc = output_start(s->output, err);
	if (rc == 0)
		rc = evaluate(s, err);
	if (rc == 0)
		rc = output_publish(s->output, err);
	if (rc == 0)
		rc = output_finish(s->output, rc, err);
	output_close(s->output);
	file_close(&config.stop_fd);
	buffer_free(&captured);
	return rc;
}

int crash_snapshot_write(const struct daemon *d, struct remains *remains, struct error *err)
{
	struct snapshot_store store = { .folder = d->options->snapshots.folder,
					.cap_bytes = d->options->snapshots.cap_bytes,
					.log = &d->log };
	const struct snapshot_info about = {
		.unix_s = (remains->last_ns + remains->boot.realtime_ns) / NS_PER_S,
		.causes = CAUSE_CRASH,
		.summary = MARK_WORDS,
		.firings = 1,
	};
	struct crash_snapshot s = { .daemon = d,
				    .remains = remains,
				    .settings = merge_unattended(d->options),
				    .loss_log.log = &d->log,
				    .fed = calloc(remains->cpu_count, sizeof(*s.fed)) };
	int rc = s.fed ? snapshot_store_add(&store, &about, write_capture, &s, err)
		       : error_no_memory(err);
	losses_free(&s.loss_log.losses);
	free(s.fed);
	return rc;
}
