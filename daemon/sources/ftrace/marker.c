/*
 * What programs write to the ordinary trace_marker.
 *
 * Before copy_trace_marker, only the top-level buffer gets those writes. Its `trace` files can be
 * read without taking anything from another tracer or changing a setting. Its clock is not ours, so
 * a private instance on the same clock tells how far apart they are. Opening such a file sleeps, so
 * a thread does it.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/sources/ftrace/rings.h"
#include "events/text/trace_line.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/text.h"
#include "support/worker.h"

#define LOOK_INTERVAL_MS 100
#define CLOCK_READINGS 3
#define MARKER_PREFIX "tracing_mark_write: "

static const struct notice refusal = {
	.kind = NOTICE_HIDDEN,
	.cpu = NO_CPU,
	.text = "writes to trace_marker fail, as the top level is switched off; write 1 to "
		"tracing_on and to options/markers in tracefs",
};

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
	uint64_t fed_ns;
};

struct markers {
	struct source source;
	const struct source_env *env;
	const struct channel *channel;
	struct marker_cpu *cpus;
	pthread_mutex_t lock;
	uint64_t looked_ns;  /* under the lock: all that was written before it has been found */
	bool reading_pauses; /* the top level takes no writes while its `trace` is open */
	bool said_refused;
	struct source_env twin_env;
	struct ftrace_rings twin; /* the private instance */
	char clock[32];
	struct worker watcher;
	int stop_fd;
};

/* One reading of one CPU's `trace`. */
struct marker_reading {
	struct markers *markers;
	struct marker_cpu *cpu;
	bool keep;
	uint64_t old_stamp;
	size_t old_at_stamp;
	bool saw_old;
	bool overtaken;	    /* by the writer; what follows may repeat, or be out of order */
	uint64_t offset_ns; /* from the top level's clock to ours */
	uint64_t new_entries;
	uint64_t due_entries;  /* the new ones that were there before the reading began */
	uint64_t late_entries; /* those after them, which are left for the next reading */
};

static void store(struct marker_reading *r, struct marker_header header, const char *text)
{
	pthread_mutex_lock(&r->markers->lock);
	buffer_add(&r->cpu->found, &header, sizeof(header));
	buffer_add(&r->cpu->found, text, header.length);
	pthread_mutex_unlock(&r->markers->lock);
}

static void take_entry(void *context, enum trace_line_kind kind, const struct trace_line *line)
{
	struct marker_reading *r = context;
	r->overtaken |= kind == TRACE_LINE_LOST;
	if (r->overtaken)
		return;
	r->saw_old |= line->time_ns <= r->old_stamp;
	if (line->time_ns < r->old_stamp)
		return;
	if (line->time_ns == r->old_stamp && r->old_at_stamp) {
		r->old_at_stamp--;
		return;
	}

	r->overtaken = line->time_ns < r->cpu->newest_stamp;
	if (r->overtaken)
		return;

	/*
	 * Once the kernel's iterator has caught up with the writer, it stamps the rest of that page
	 * too early (rb_advance_iter). With their true stamps, those entries would seem new again.
	 */
	if (r->new_entries == r->due_entries) {
		r->late_entries++;
		return;
	}
	if (line->time_ns > r->cpu->newest_stamp) {
		r->cpu->newest_stamp = line->time_ns;
		r->cpu->seen_at_newest = 0;
	}
	r->cpu->seen_at_newest++;
	r->new_entries++;
	if (!r->keep || line->length < strlen(MARKER_PREFIX) ||
	    memcmp(line->text, MARKER_PREFIX, strlen(MARKER_PREFIX)) != 0)
		return;

	struct marker_header header = { line->time_ns + r->offset_ns, line->length, line->tid,
					false };
	/* One from before the machine's last suspend, say. */
	if ((int64_t)header.time_ns < 0)
		header.time_ns = 0;
	store(r, header, line->text);
}

/* Entries of one CPU's ring since it was last cleared. */
struct counts {
	uint64_t written;
	uint64_t gone;
};

static struct counts read_counts(const struct markers *m, unsigned cpu)
{
	char file[64];
	struct buffer stats = { 0 };
	text_format(file, sizeof(file), "per_cpu/cpu%u/stats", cpu);
	tracing_read(m->env->tracing, file, &stats, NULL);

	const char *text = buffer_text(&stats);
	struct counts counts = { .gone = instance_stat(text, "overrun") +
					 instance_stat(text, "read events") +
					 instance_stat(text, "dropped events") };
	counts.written = counts.gone + instance_stat(text, "entries");
	buffer_free(&stats);
	return counts;
}

/* The figures are not of one moment, so an entry that leaves meanwhile is in two of them. */
static struct counts count_entries(const struct markers *m, unsigned cpu)
{
	struct counts first = read_counts(m, cpu);
	struct counts second = read_counts(m, cpu);
	return first.written < second.written ? first : second;
}

static bool top_level_is_off(const struct source_env *env, const char *file)
{
	struct buffer text = { 0 };
	bool off = tracing_read(env->tracing, file, &text, NULL) == 0 && *buffer_text(&text) == '0';
	buffer_free(&text);
	return off;
}

/* Gives the private instance the top level's clock. A change of clock makes old stamps void. */
static void follow_clock(struct markers *m)
{
	struct buffer list = { 0 };
	char clock[sizeof(m->clock)] = "";
	tracing_read(m->env->tracing, "trace_clock", &list, NULL);
	const char *chosen = strchr(buffer_text(&list), '[');
	if (chosen)
		text_format(clock, sizeof(clock), "%.*s", (int)strcspn(chosen + 1, "]"),
			    chosen + 1);
	buffer_free(&list);

	if (!*clock || text_equal(clock, m->clock) ||
	    instance_write(m->twin.instance, "trace_clock", clock, NULL) < 0)
		return;
	memcpy(m->clock, clock, sizeof(clock));
	for (unsigned cpu = 0; cpu < m->env->machine->cpu_count; cpu++)
		m->cpus[cpu].newest_stamp = m->cpus[cpu].seen_at_newest = 0;
}

/* A delay can only raise the result, so that no marker is stamped early. */
static bool measure_offset(struct markers *m, uint64_t *offset_ns)
{
	int64_t least_ns = INT64_MAX;

	for (unsigned i = 0; i < CLOCK_READINGS; i++) {
		uint8_t text[FTRACE_READ_BYTES];
		struct trace_line line;
		instance_write(m->twin.instance, "trace_marker", "now", NULL);
		uint64_t now_ns = clock_now_ns();
		size_t got = ftrace_rings_read(&m->twin, 0, text);
		if (got &&
		    trace_line_parse((const char *)text, got - 1, &line) == TRACE_LINE_EVENT &&
		    (int64_t)(now_ns - line.time_ns) < least_ns)
			least_ns = (int64_t)(now_ns - line.time_ns);
	}
	*offset_ns = (uint64_t)least_ns;
	return least_ns != INT64_MAX;
}

static void read_entries(struct marker_reading *r, unsigned cpu)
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
	struct counts counts = count_entries(m, index);
	if (counts.written == cpu->written)
		return;

	uint64_t seen = counts.written < cpu->written ? 0 : cpu->seen;
	uint64_t past = seen > counts.gone ? seen : counts.gone;
	struct marker_reading reading = { .markers = m,
					  .due_entries = counts.written - past,
					  .cpu = cpu,
					  .keep = keep,
					  .old_stamp = cpu->newest_stamp,
					  .old_at_stamp = cpu->seen_at_newest };
	if (measure_offset(m, &reading.offset_ns))
		read_entries(&reading, index);

	/* Stamps say what is new, and the counts whether something was missed. */
	bool cleared = counts.written < cpu->written ||
		       (reading.old_stamp && !reading.saw_old && !counts.gone);
	cpu->written = counts.written;
	seen += reading.new_entries;
	uint64_t most = read_counts(m, index).written;
	if (keep && (cleared || seen < counts.written || seen + reading.late_entries > most))
		store(&reading, (struct marker_header){ .is_gap = true }, "");
	cpu->seen = counts.written;
}

static void look_at_all(struct markers *m, bool keep)
{
	uint64_t began_ns = clock_now_ns();

	follow_clock(m);
	for (unsigned cpu = 0; cpu < m->env->machine->cpu_count; cpu++)
		look(m, cpu, keep);
	pthread_mutex_lock(&m->lock);
	m->looked_ns = began_ns;
	pthread_mutex_unlock(&m->lock);
}

static void report_refusal(struct markers *m)
{
	if (m->said_refused || !(top_level_is_off(m->env, "tracing_on") ||
				 top_level_is_off(m->env, "options/markers")))
		return;
	m->said_refused = true;
	engine_notice(m->env->engine, &refusal);
}

static void *watch(void *argument)
{
	struct markers *m = argument;
	bool stopping = false;

	while (!stopping) {
		stopping = latch_wait(m->stop_fd, LOOK_INTERVAL_MS);
		report_refusal(m);
		if (stopping || !m->reading_pauses)
			look_at_all(m, true);
	}
	return NULL;
}

static int start(struct source *s, struct error *err)
{
	struct markers *m = (struct markers *)s;

	report_refusal(m);
	/* Before Linux 5.7 there is no such option, and reading always pauses. */
	m->reading_pauses = !top_level_is_off(m->env, "options/pause-on-trace");
	if (m->reading_pauses) {
		engine_notice_now(
			m->env->engine, NOTICE_REMARK, NO_CPU, 0,
			"to read markers would pause the top-level trace buffer, so they "
			"are read and stamped at the end; write 0 to options/pause-on-trace");
		for (unsigned cpu = 0; cpu < m->env->machine->cpu_count; cpu++)
			m->cpus[cpu].seen = m->cpus[cpu].written = count_entries(m, cpu).gone;
	} else {
		look_at_all(m, false);
	}
	return worker_start(&m->watcher, "gatord-markers", watch, m, err);
}

static uint64_t fed_until(struct source *s)
{
	const struct markers *m = (struct markers *)s;
	uint64_t fed_ns = SOURCE_EMPTY;

	for (unsigned cpu = 0; !m->reading_pauses && cpu < m->env->machine->cpu_count; cpu++)
		fed_ns = m->cpus[cpu].fed_ns < fed_ns ? m->cpus[cpu].fed_ns : fed_ns;
	return fed_ns;
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct markers *m = (struct markers *)s;
	pthread_mutex_lock(&m->lock);
	struct buffer found = m->cpus[cpu].found;
	m->cpus[cpu].found = (struct buffer){ 0 };
	m->cpus[cpu].fed_ns = m->looked_ns;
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
			m->env->engine, NOTICE_HIDDEN, cpu, 0,
			"markers may be miscounted: the top-level trace buffer was cleared, "
			"emptied or overrun before they were read, or has a layout or clock that "
			"is not understood; stop the other tracer, or raise buffer_size_kb");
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
	ftrace_rings_close(&m->twin);
	file_close(&m->stop_fd);
	pthread_mutex_destroy(&m->lock);
	free(m);
}

static int open_twin(struct markers *m, struct error *err)
{
	static const struct scope everyone = { .system_wide = true };

	m->twin_env = *m->env;
	m->twin_env.scope = &everyone;
	m->twin_env.ring_bytes = FTRACE_READ_BYTES;
	int rc = ftrace_rings_open(&m->twin, &m->twin_env, m->channel, RINGS_MERGED_TEXT, err);
	if (rc < 0)
		return rc;
	instance_set_option(m->twin.instance, "markers", true);
	follow_clock(m);
	return ftrace_rings_switch(&m->twin, true, err);
}

bool ftrace_can_copy_markers(const struct tracing *tracing)
{
	char option[PATH_MAX];
	return tracing_can_use_ftrace(tracing, NULL) &&
	       text_format(option, sizeof(option), "%s/" COPY_MARKER_OPTION,
			   tracing_dir(tracing, NULL)) &&
	       faccessat(AT_FDCWD, option, F_OK, AT_EACCESS) == 0;
}

int ftrace_marker_open(struct source **out, const struct source_env *env,
		       const struct channel *channel, struct error *err)
{
	static const struct source_ops ops = {
		.start = start,
		.drain = drain,
		.fed_until = fed_until,
		.stop = stop,
		.close = close_markers,
	};
	if (!tracing_dir(env->tracing, err))
		return -EACCES;
	if (!env->scope->system_wide)
		engine_notice(env->engine,
			      &(struct notice){ .kind = NOTICE_REMARK,
						.cpu = NO_CPU,
						.text = "marker counters see what every process "
							"writes, not only the application" });
	if (ftrace_can_copy_markers(env->tracing)) {
		if (top_level_is_off(env, "options/markers"))
			engine_notice(env->engine, &refusal);
		return ftrace_text_open(out, env, channel, err);
	}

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
	if (rc == 0)
		rc = open_twin(m, err);
	if (rc < 0) {
		close_markers(&m->source);
		return rc;
	}
	*out = &m->source;
	return 0;
}
