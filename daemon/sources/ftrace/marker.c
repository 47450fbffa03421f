/*
 * What programs write to the ordinary trace_marker.
 *
 * Before copy_trace_marker, only the top-level buffer gets those writes. Its `trace` files can be
 * read without taking anything from another tracer or changing a setting. Its clock is not ours, so
 * a marker is stamped when it is read. Opening such a file sleeps, so a thread does it.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/capture/latch.h"
#include "daemon/capture/worker.h"
#include "daemon/collectors/ftrace_rings.h"
#include "events/trace_line.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define LOOK_INTERVAL_MS 100
#define MARKER_PREFIX "tracing_mark_write: "

/* In `found`, each marker's text follows one of these. */
struct marker_header {
	uint64_t time_ns;
	size_t length;
	int32_t tid;
	bool is_gap; /* no marker: entries left the buffer unseen */
};

struct marker_cpu {
	uint64_t written;      /* the ring's count of entries, when last read */
	uint64_t seen;	       /* how many of those are accounted for */
	uint64_t newest_stamp; /* on the top level's clock */
	size_t seen_at_newest; /* entries with exactly that stamp */
	struct buffer found;   /* under the lock */
};

struct markers {
	struct source source;
	const struct source_env *env;
	const struct channel *channel;
	struct marker_cpu *cpus;
	pthread_mutex_t lock;
	struct worker watcher;
	int stop_fd;
};

/* One reading of one CPU's `trace`. */
struct reading {
	struct markers *markers;
	struct marker_cpu *cpu;
	bool keep;
	uint64_t old_stamp;
	size_t old_at_stamp;
	uint64_t new_entries;
};

static void store(struct reading *r, struct marker_header header, const char *text)
{
	header.time_ns = clock_now_ns();
	pthread_mutex_lock(&r->markers->lock);
	buffer_add(&r->cpu->found, &header, sizeof(header));
	buffer_add(&r->cpu->found, text, header.length);
	pthread_mutex_unlock(&r->markers->lock);
}

static void take_entry(void *context, enum trace_line_kind kind, const struct trace_line *line)
{
	struct reading *r = context;
	if (kind != TRACE_LINE_EVENT || line->time_ns < r->old_stamp)
		return;
	if (line->time_ns == r->old_stamp && r->old_at_stamp) {
		r->old_at_stamp--;
		return;
	}

	if (line->time_ns != r->cpu->newest_stamp)
		r->cpu->seen_at_newest = 0;
	r->cpu->newest_stamp = line->time_ns;
	r->cpu->seen_at_newest++;
	r->new_entries++;
	if (r->keep && line->length >= strlen(MARKER_PREFIX) &&
	    memcmp(line->text, MARKER_PREFIX, strlen(MARKER_PREFIX)) == 0)
		store(r, (struct marker_header){ .tid = line->tid, .length = line->length },
		      line->text);
}

static uint64_t entries_written(const struct markers *m, unsigned cpu)
{
	char file[64];
	struct buffer stats = { 0 };
	text_format(file, sizeof(file), "per_cpu/cpu%u/stats", cpu);
	tracing_read(m->env->tracing, file, &stats, NULL);

	const char *text = buffer_text(&stats);
	uint64_t written = instance_stat(text, "entries") + instance_stat(text, "overrun") +
			   instance_stat(text, "read events") +
			   instance_stat(text, "dropped events");
	buffer_free(&stats);
	return written;
}

static void read_entries(struct reading *r, unsigned cpu)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/per_cpu/cpu%u/trace",
		    tracing_dir(r->markers->env->tracing, NULL), cpu);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;

	struct trace_splitter splitter = { .entry = take_entry, .context = r };
	char text[16384];
	for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, text, sizeof(text)))) > 0;)
		trace_splitter_feed(&splitter, text, (size_t)got);
	trace_splitter_finish(&splitter);
	trace_splitter_free(&splitter);
	close(fd);
}

static void look(struct markers *m, unsigned index, bool keep)
{
	struct marker_cpu *cpu = &m->cpus[index];
	uint64_t written = entries_written(m, index);
	if (written == cpu->written)
		return;
	if (written < cpu->written) /* cleared, perhaps by a change of clock */
		cpu->written = cpu->seen = cpu->newest_stamp = cpu->seen_at_newest = 0;

	struct reading reading = { .markers = m,
				   .cpu = cpu,
				   .keep = keep,
				   .old_stamp = cpu->newest_stamp,
				   .old_at_stamp = cpu->seen_at_newest };
	read_entries(&reading, index);

	cpu->written = written;
	cpu->seen += reading.new_entries;
	if (cpu->seen < written) {
		if (keep)
			store(&reading, (struct marker_header){ .is_gap = true }, "");
		cpu->seen = written;
	}
}

static void look_at_all(struct markers *m, bool keep)
{
	for (unsigned cpu = 0; cpu < m->env->machine->cpu_count; cpu++)
		look(m, cpu, keep);
}

static void *watch(void *argument)
{
	struct markers *m = argument;
	bool stopping = false;

	while (!stopping) {
		stopping = latch_wait(m->stop_fd, LOOK_INTERVAL_MS);
		look_at_all(m, true);
	}
	return NULL;
}

static int start(struct source *s, struct error *err)
{
	struct markers *m = (struct markers *)s;
	struct buffer on = { 0 };

	engine_notice_now(
		m->env->engine, NOTICE_REMARK, NO_CPU, 0,
		"this kernel lacks copy_trace_marker, so markers are read from the top-level trace "
		"buffer, and stamped when they are read, up to about 100 ms late");
	if (tracing_read(m->env->tracing, "tracing_on", &on, NULL) == 0 && *buffer_text(&on) == '0')
		engine_notice_now(
			m->env->engine, NOTICE_REMARK, NO_CPU, 0,
			"top-level tracing is off, so writes to trace_marker fail; write 1 to "
			"tracing_on");
	buffer_free(&on);

	look_at_all(m, false);
	return worker_start(&m->watcher, "gatord-markers", watch, m, err);
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct markers *m = (struct markers *)s;
	pthread_mutex_lock(&m->lock);
	struct buffer found = m->cpus[cpu].found;
	m->cpus[cpu].found = (struct buffer){ 0 };
	pthread_mutex_unlock(&m->lock);

	struct lane *lane = engine_lane(m->env->engine, m->channel->index, cpu);
	struct marker_header header;
	bool missed = found.failed;
	for (size_t at = 0; !found.failed && at < found.length; at += header.length) {
		memcpy(&header, found.data + at, sizeof(header));
		at += sizeof(header);
		missed |= header.is_gap;
		if (!header.is_gap)
			lane_line(lane, header.time_ns, header.tid, (const char *)found.data + at,
				  header.length);
	}
	if (missed)
		engine_notice_now(
			m->env->engine, NOTICE_SOURCE_FAILED, cpu, 0,
			"markers may be missing: entries left the top-level trace buffer before "
			"they were "
			"read, or are in a layout that is not understood; stop the other tracer");
	buffer_free(&found);
	return SOURCE_EMPTY;
}

static void stop(struct source *s)
{
	struct markers *m = (struct markers *)s;
	if (m->watcher.running)
		latch_set(m->stop_fd);
	worker_join(&m->watcher);
}

static void close_markers(struct source *s)
{
	struct markers *m = (struct markers *)s;
	stop(s);
	for (unsigned cpu = 0; m->cpus && cpu < m->env->machine->cpu_count; cpu++)
		buffer_free(&m->cpus[cpu].found);
	free(m->cpus);
	file_close(&m->stop_fd);
	pthread_mutex_destroy(&m->lock);
	free(m);
}

int ftrace_marker_open(struct source **out, const struct source_env *env,
		       const struct channel *channel, struct error *err)
{
	static const struct source_ops ops = {
		.start = start, .drain = drain, .stop = stop, .close = close_markers
	};
	const char *dir = tracing_dir(env->tracing, err);
	char option[PATH_MAX];
	if (!dir || !text_format(option, sizeof(option), "%s/" COPY_MARKER_OPTION, dir))
		return -EACCES;
	if (!env->scope->system_wide)
		engine_notice(env->engine,
			      &(struct notice){ .kind = NOTICE_REMARK,
						.cpu = NO_CPU,
						.text = "marker counters see what every process "
							"writes, not only the application" });
	if (access(option, F_OK) == 0)
		return ftrace_text_open(out, env, channel, err);

	struct markers *m = calloc(1, sizeof(*m));
	if (!m)
		return error_no_memory(err);
	*m = (struct markers){ .source.ops = &ops,
			       .env = env,
			       .channel = channel,
			       .cpus = calloc(env->machine->cpu_count, sizeof(*m->cpus)),
			       .stop_fd = -1 };
	pthread_mutex_init(&m->lock, NULL);

	int rc = m->cpus ? latch_open(&m->stop_fd, err) : error_no_memory(err);
	if (rc < 0) {
		close_markers(&m->source);
		return rc;
	}
	*out = &m->source;
	return 0;
}
