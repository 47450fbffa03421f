/* Feeds context switches from the pages of a private trace instance. */
#include <stdlib.h>

#include "daemon/sources/ftrace/rings.h"
#include "daemon/sources/switch_feed.h"
#include "events/decode/page.h"
#include "support/clock.h"

struct page_reader {
	struct page_walk walk;
	uint64_t began_ns; /* the pass; 0 once it has ended */
	uint64_t lost;	   /* of the ring's count, what has been passed on */
	uint8_t page[FTRACE_READ_BYTES];
};

struct ftrace_switches {
	struct switch_feed feed;
	struct source_env env; /* the capture's, but for the size of the rings */
	struct counter counter;
	struct channel_event event;
	struct channel channel;
	struct ftrace_rings rings;
	size_t state_bytes;
	struct page_reader readers[];
};

static struct ftrace_switches *of(struct switch_feed *f)
{
	return (struct ftrace_switches *)f;
}

static int turn(struct switch_feed *f, bool on, struct error *err)
{
	return ftrace_rings_switch(&of(f)->rings, on, err);
}

static int wake_fd(struct switch_feed *f, unsigned cpu)
{
	return of(f)->rings.cpus[cpu].fd;
}

static void begin(struct switch_feed *f, unsigned cpu)
{
	of(f)->readers[cpu].began_ns = clock_now_ns();
}

static uint64_t take_loss(struct switch_feed *f, unsigned cpu)
{
	struct page_reader *r = &of(f)->readers[cpu];
	uint64_t total = ftrace_rings_lost(&of(f)->rings, cpu);
	uint64_t news = total > r->lost ? total - r->lost : 0;

	r->lost += news;
	return news;
}

/* Stops on catching up with the clock: to chase a busy writer would mean many tiny reads. */
static bool turn_page(struct ftrace_switches *s, unsigned cpu, uint64_t *lost)
{
	struct page_reader *r = &s->readers[cpu];
	if (r->walk.damaged)
		engine_notice_now(s->env.engine, NOTICE_LOST_SCHEDULER, cpu, 0,
				  "a page of context switches was not understood");
	r->walk.damaged = false;

	size_t got = r->walk.time_ns < r->began_ns ? ftrace_rings_read(&s->rings, cpu, r->page) : 0;
	if (!got) {
		r->began_ns = 0;
		return false;
	}
	page_open(&r->walk, r->page, got, s->rings.long_bytes);
	if (r->walk.follows_loss)
		*lost += take_loss(&s->feed, cpu);
	return true;
}

static bool next(struct switch_feed *f, unsigned cpu, struct cpu_switch *out, uint64_t *lost)
{
	struct ftrace_switches *s = of(f);
	size_t next_at = RECORD_HEADER_BYTES + sizeof(out->previous) + s->state_bytes;
	struct record record;

	do {
		while (!page_next(&s->readers[cpu].walk, &record))
			if (!turn_page(s, cpu, lost))
				return false;
	} while (record.event_id != s->event.format->id ||
		 record.length < next_at + sizeof(out->next));

	const uint8_t *previous = record.data + RECORD_HEADER_BYTES;
	out->time_ns = record.time_ns;
	memcpy(&out->previous, previous, sizeof(out->previous));
	memcpy(&out->previous_state, previous + sizeof(out->previous), sizeof(out->previous_state));
	memcpy(&out->next, record.data + next_at, sizeof(out->next));
	return true;
}

static void close_feed(struct switch_feed *f)
{
	ftrace_rings_close(&of(f)->rings);
	free(f);
}

int ftrace_switches_open(struct switch_feed **out, const struct switch_feed_config *config,
			 struct error *err)
{
	static const struct switch_feed_ops ops = { .turn = turn,
						    .wake_fd = wake_fd,
						    .begin = begin,
						    .next = next,
						    .final_loss = take_loss,
						    .close = close_feed };
	if (config->counter_count)
		return error_set(err, ENOTSUP, "ftrace cannot read counters at each switch");
	if (!tracing_can_use_ftrace(config->env->tracing, err))
		return -EACCES;

	struct ftrace_switches *s =
		calloc(1, sizeof(*s) + config->env->machine->cpu_count * sizeof(*s->readers));
	if (!s)
		return error_no_memory(err);
	s->feed = (struct switch_feed){ .ops = &ops, .name = "ftrace", .lacks_pids = true };
	s->env = *config->env;
	s->env.ring_bytes = config->ring_bytes;
	s->counter.id = "scheduler data";
	s->event = (struct channel_event){ .format = config->format, .counter = &s->counter };
	s->channel = (struct channel){ .events = &s->event, .event_count = 1 };
	s->state_bytes = config->has_wide_state ? 8 : 4;

	int rc = ftrace_rings_open(&s->rings, &s->env, &s->channel, RINGS_PAGES, err);
	if (rc < 0)
		close_feed(&s->feed);
	else
		*out = &s->feed;
	return rc;
}
