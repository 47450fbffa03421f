/* Feeds a channel from a private trace instance, as binary pages or as text. */
#include <stdlib.h>

#include "daemon/sources/ftrace/rings.h"
#include "support/clock.h"

struct ftrace {
	struct source source;
	struct ftrace_rings rings;
	bool as_text;
};

static struct ftrace *of(struct source *s)
{
	return (struct ftrace *)s;
}

static struct lane *lane_of(const struct ftrace *f, unsigned cpu)
{
	return engine_lane(f->rings.env->engine, f->rings.channel->index, cpu);
}

static int start(struct source *s, struct error *err)
{
	return ftrace_rings_switch(&of(s)->rings, true, err);
}

static void stop(struct source *s)
{
	ftrace_rings_switch(&of(s)->rings, false, NULL);
}

static int wake_fd(struct source *s, unsigned cpu)
{
	return of(s)->rings.cpus[cpu].fd;
}

/* Stops on catching up with the clock: to chase a busy writer would mean many tiny reads. */
static uint64_t feed(struct ftrace *f, unsigned cpu, struct lane *lane)
{
	uint8_t bytes[FTRACE_READ_BYTES];
	uint64_t began_ns = clock_now_ns();
	size_t moved = 0;

	while (lane_newest_ns(lane) < began_ns) {
		if (lane_is_full(lane) || moved >= f->rings.env->ring_bytes)
			return lane_newest_ns(lane);

		size_t got = ftrace_rings_read(&f->rings, cpu, bytes);
		if (!got) {
			lane_text_paused(lane);
			break;
		}
		if (f->as_text)
			lane_text(lane, (const char *)bytes, got);
		else
			lane_page(lane, bytes, got, f->rings.long_bytes);
		moved += got;
	}
	return SOURCE_EMPTY;
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct lane *lane = lane_of(of(s), cpu);
	const struct ftrace_ring *ring = &of(s)->rings.cpus[cpu];
	uint64_t gaps = lane_gaps(lane);
	uint64_t skipped = ring->skipped;
	uint64_t fed_ns = feed(of(s), cpu, lane);

	/* A full page shows that records were lost, but has no room to say how many. */
	if (lane_gaps(lane) != gaps || ring->skipped != skipped)
		lane_lost_total(lane, ftrace_rings_lost(&of(s)->rings, cpu));
	return fed_ns;
}

static void audit(struct source *s)
{
	struct ftrace_rings *rings = &of(s)->rings;
	if (rings->stopped)
		return;
	ftrace_rings_report_switched_off(rings);
	ftrace_rings_report_vanished(rings);
}

static void finish(struct source *s)
{
	struct ftrace *f = of(s);
	for (unsigned cpu = 0; cpu < f->rings.env->machine->cpu_count; cpu++)
		lane_lost_total(lane_of(f, cpu), ftrace_rings_lost(&f->rings, cpu));
	ftrace_rings_report_vanished(&f->rings);
}

static void close_ftrace(struct source *s)
{
	ftrace_rings_close(&of(s)->rings);
	free(s);
}

static int open_as(struct source **out, const struct source_env *env, const struct channel *channel,
		   enum rings_form form, struct error *err)
{
	static const struct source_ops ops = { .start = start,
					       .wake_fd = wake_fd,
					       .drain = drain,
					       .audit = audit,
					       .stop = stop,
					       .finish = finish,
					       .close = close_ftrace };
	struct ftrace *f = calloc(1, sizeof(*f));
	if (!f)
		return error_no_memory(err);
	f->source.ops = &ops;
	f->as_text = form == RINGS_TEXT;

	int rc = ftrace_rings_open(&f->rings, env, channel, form, err);
	if (rc == 0 && channel->form == CHANNEL_MARKER)
		rc = instance_write(f->rings.instance, COPY_MARKER_OPTION, "1", err);
	if (rc < 0) {
		close_ftrace(&f->source);
		return rc;
	}
	f->source.record_limit_bytes = f->rings.record_limit_bytes;
	f->source.channel = channel;
	*out = &f->source;
	return 0;
}

int ftrace_pages_open(struct source **out, const struct source_env *env,
		      const struct channel *channel, struct error *err)
{
	return open_as(out, env, channel, RINGS_PAGES, err);
}

int ftrace_text_open(struct source **out, const struct source_env *env,
		     const struct channel *channel, struct error *err)
{
	return open_as(out, env, channel, RINGS_TEXT, err);
}
