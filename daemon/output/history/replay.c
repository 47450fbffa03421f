#include "daemon/output/history/replay.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/output/history/level_table.h"
#include "daemon/output/history/notice_log.h"
#include "daemon/output/history/raw_replay.h"
#include "daemon/output/history/series_form.h"
#include "protocol/extension.h"
#include "support/file.h"
#include "support/latch.h"

/* Of the excerpt. Its switches may grow thirtyfold, and must still fit the outbox's share. */
#define SYNC_BYTES (256U << 10)

#define NOT_ANNOUNCED UINT32_MAX

struct replayed_series {
	struct series series;
	struct series_form form;
	uint32_t id; /* in the capture */
};

struct replay {
	const struct replay_config *config;
	struct output *output;
	const struct sink *sink;
	struct excerpt_range range;
	struct extension_reader reader;
	struct raw_replay raw;
	const char *running;
	ARRAY(struct replayed_series) series;
	uint32_t announced;
	struct level_table levels; /* until they have been sent */
	bool has_levels;	   /* those of the first block have been read */
	bool has_sent_levels;
	bool has_coarse_levels;
	bool in_detail;
	struct cursor notices; /* from the next one to send */
	uint64_t progress_ns;
	bool failed; /* memory ran out */
};

int excerpt_create(struct error *err)
{
	int fd = memfd_create("excerpt", MFD_CLOEXEC);
	return fd < 0 ? error_errno(err, errno, "cannot make room for a snapshot") : fd;
}

/* A time of the history as the capture has it. */
static uint64_t shifted(const struct replay *r, uint64_t time_ns)
{
	time_ns = time_ns < r->range.to_ns ? time_ns : r->range.to_ns;
	return time_ns > r->range.from_ns ? time_ns - r->range.from_ns : 0;
}

static uint32_t announce(struct replay *r, uint32_t series)
{
	struct replayed_series *s = &r->series.items[series];
	if (s->id == NOT_ANNOUNCED) {
		s->series.id = s->id = r->announced++;
		sink_call(r->sink, series, &s->series);
	}
	return s->id;
}

static void on_fact(void *context, const char *name, const char *text)
{
	struct replay *r = context;
	if (strcmp(name, FACT_RUNNING) == 0)
		r->running = text;
	else
		sink_call(r->sink, fact, name, text);
}

static void on_series(void *context, const struct series *series)
{
	struct replay *r = context;
	const struct output_config *c = &r->config->output;
	struct replayed_series s = { *series, series_form_of(series, c->selection), NOT_ANNOUNCED };
	if (r->failed || !array_push(&r->series, s))
		r->failed = true;
	else if (series->id < r->range.first_series)
		announce(r, series->id);
}

static void send_levels(struct replay *r)
{
	for (size_t i = 0; !r->has_sent_levels && i < r->levels.levels.count; i++) {
		struct sample level = r->levels.levels.items[i];
		/* Its last change may be among what was lost. */
		if (r->series.items[level.series].form.follows_records &&
		    level.time_ns < r->range.loss_ns)
			continue;
		level.time_ns = 0;
		level.series = announce(r, level.series);
		sink_call(r->sink, sample, &level);
	}
	r->has_sent_levels = true;
}

/* Whether the tier that is being read serves this instant. */
static bool serves(const struct replay *r, uint64_t place_ns)
{
	return r->in_detail ? place_ns >= r->range.detail_ns && place_ns < r->range.to_ns
			    : place_ns >= r->range.from_ns && place_ns < r->range.detail_ns;
}

/* Whether to send a value. If so, its series and time become the capture's. */
static bool admit(struct replay *r, uint32_t *series, uint64_t *time_ns)
{
	if (!serves(r, series_place_ns(r->series.items[*series].form, *time_ns)))
		return false;
	send_levels(r);
	*series = announce(r, *series);
	*time_ns = shifted(r, *time_ns);
	return true;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct replay *r = context;
	struct series_form form = r->series.items[sample->series].form;
	struct sample copy = *sample;

	if (form.kind == SERIES_LEVEL && !r->has_sent_levels && sample->time_ns < r->range.from_ns)
		r->failed |= !level_table_set(&r->levels, sample, form.per_cpu);
	if (!admit(r, &copy.series, &copy.time_ns))
		return;
	r->has_coarse_levels |= form.kind == SERIES_LEVEL && !r->in_detail;
	sink_call(r->sink, sample, &copy);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct replay *r = context;
	struct timing copy = *timing;
	if (admit(r, &copy.series, &copy.time_ns))
		sink_call(r->sink, timing, &copy);
}

static void on_values(void *context, const struct values *values)
{
	struct replay *r = context;
	struct values copy = *values;
	if (admit(r, &copy.series, &copy.time_ns))
		sink_call(r->sink, values, &copy);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct replay *r = context;
	struct hit copy = *hit;
	if (admit(r, &copy.series, &copy.time_ns))
		sink_call(r->sink, hit, &copy);
}

/* Each keeps its place among the records, from which a host tells where a gap was. */
static void send_notices(struct replay *r, uint64_t progress_ns)
{
	struct tape_entry entry;
	for (struct cursor next = r->notices; tape_next(&next, &entry); r->notices = next) {
		const struct kept_notice *kept = entry.bytes;
		if (entry.kind != TAPE_NOTICE || kept->progress_ns >= progress_ns)
			return;
		struct notice notice = kept->notice;
		notice.text = (const char *)(kept + 1);
		notice.from_ns = shifted(r, notice.from_ns);
		notice.to_ns = shifted(r, notice.to_ns);
		sink_call(r->sink, notice, &notice);
	}
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct replay *r = context;
	if (time_ns <= r->progress_ns || time_ns >= r->range.to_ns ||
	    (!r->in_detail && time_ns > r->range.detail_ns))
		return;
	r->progress_ns = time_ns;
	send_levels(r);
	send_notices(r, time_ns);
	sink_call(r->sink, progress, shifted(r, time_ns));
}

static void read_frame(struct replay *r, const struct tape_entry *entry)
{
	struct cursor frame;
	frame_open(&frame, entry->bytes, entry->length);
	if (!r->failed && extension_read(&r->reader, &frame, NULL) < 0)
		r->failed = true;
}

static void tell_of_coarse(struct replay *r, enum notice_kind kind, uint64_t count,
			   const char *text)
{
	const struct notice notice = {
		kind, NO_CPU, 0, shifted(r, r->range.detail_ns), count, text
	};
	sink_call(r->sink, notice, &notice);
}

/* The first reading: all that a capture says before its values. */
static void describe(struct replay *r, struct cursor tape)
{
	bool lacks[TAPE_DETAIL] = { false };
	struct tape_entry entry;
	for (struct cursor before = tape; tape_next(&tape, &entry); before = tape) {
		if (entry.kind == TAPE_DESCRIPTION)
			read_frame(r, &entry);
		else if (entry.kind == TAPE_NOTICE && !r->notices.next)
			r->notices = before;
		else if (entry.kind == TAPE_NO_THREADS || entry.kind == TAPE_NO_HITS)
			lacks[entry.kind] |= serves(r, *(const uint64_t *)entry.bytes);
		else
			raw_replay_learn(&r->raw, &entry);
	}
	raw_replay_begin(&r->raw, r->running);
	if (r->config->describe)
		r->config->describe(r->config->context, output_receiver(r->output),
				    r->range.from_ns);
	send_notices(r, 1);

	if (r->range.from_ns < r->range.detail_ns) {
		tell_of_coarse(r, NOTICE_COARSENED, r->range.width_ns, "");
		if (r->config->output.settings->scheduler_trace)
			tell_of_coarse(r, NOTICE_FORGOTTEN, 1, "scheduler data and samples");
		output_set_width(r->output, 0, r->range.width_ns);
	}
	if (lacks[TAPE_NO_THREADS])
		tell_of_coarse(r, NOTICE_FORGOTTEN, 1, "the threads of values and records");
	if (lacks[TAPE_NO_HITS])
		tell_of_coarse(r, NOTICE_FORGOTTEN, 1, "logged records");
	sink_call(r->sink, progress, 0);
}

static void enter_detail(struct replay *r)
{
	if (r->range.from_ns < r->range.detail_ns && r->range.detail_ns < r->range.to_ns) {
		on_progress(r, r->range.detail_ns);
		output_set_width(r->output, shifted(r, r->range.detail_ns), 0);
	}
	if (r->has_coarse_levels)
		tell_of_coarse(r, NOTICE_REMARK, 0,
			       "in the wide bins, absolute counters kept only the minimum, maximum "
			       "and last value, so their means are approximate");
	r->in_detail = true;
}

static int send_values(struct replay *r, struct cursor tape, struct error *err)
{
	int rc = 0;
	size_t unsent_bytes = 0;
	for (struct tape_entry entry; rc == 0 && !r->failed && tape_next(&tape, &entry);) {
		if (entry.kind == TAPE_VALUES || (entry.kind == TAPE_LEVELS && !r->has_levels))
			read_frame(r, &entry);
		else if (entry.kind == TAPE_DETAIL)
			enter_detail(r);
		else
			raw_replay_pass(&r->raw, &entry);
		r->has_levels |= entry.kind == TAPE_VALUES;
		r->failed |= r->raw.failed;

		unsent_bytes += entry.length;
		if (unsent_bytes >= SYNC_BYTES) {
			rc = output_sync(r->output, err);
			unsent_bytes = 0;
		}
	}
	return rc;
}

static int replay(struct replay *r, struct cursor tape, struct error *err)
{
	static const struct sink_ops ops = { .fact = on_fact,
					     .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .values = on_values,
					     .hit = on_hit,
					     .progress = on_progress };
	const struct output_config *c = &r->config->output;
	const struct receiver *to = output_receiver(r->output);
	struct tape_entry first;
	if (!tape_next(&tape, &first) || first.kind != TAPE_RANGE)
		return error_set(err, EBADMSG, "the history gave no snapshot");

	r->range = *(const struct excerpt_range *)first.bytes;
	r->progress_ns = r->range.from_ns;
	r->sink = &to->values;
	r->reader.sink = (struct sink){ &ops, r };
	raw_replay_init(&r->raw, to, c->selection, c->machine->cpu_count, &r->range);

	describe(r, tape);
	r->failed |= r->raw.failed;
	int rc = send_values(r, tape, err);
	if (rc < 0 || r->failed)
		return rc < 0 ? rc : error_no_memory(err);
	send_levels(r);
	send_notices(r, UINT64_MAX);
	sink_call(r->sink, end, shifted(r, r->range.to_ns));
	return output_publish(r->output, err);
}

static int replay_file(struct replay *r, struct error *err)
{
	struct stat file;
	void *bytes = fstat(r->config->excerpt_fd, &file) < 0
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE,
				     r->config->excerpt_fd, 0);
	if (bytes == MAP_FAILED)
		return error_errno(err, errno, "cannot read the snapshot");
	int rc = replay(r, cursor_over(bytes, (size_t)file.st_size), err);
	munmap(bytes, (size_t)file.st_size);
	return rc;
}

int replay_run(const struct replay_config *config, struct error *err)
{
	struct replay r = { .config = config };
	struct output_config output = config->output;

	output.stop_fd = -1;
	int rc = latch_open(&output.stop_fd, err);
	if (rc == 0)
		rc = output_open(&r.output, &output, err);
	if (rc == 0)
		rc = output_start(r.output, err);
	if (rc == 0) {
		output_hurry(r.output);
		rc = replay_file(&r, err);
	}
	if (r.output)
		rc = output_finish(r.output, rc, err);

	output_close(r.output);
	file_close(&output.stop_fd);
	raw_replay_free(&r.raw);
	extension_reader_free(&r.reader);
	level_table_free(&r.levels);
	free(r.series.items);
	return rc;
}
