#include "host/stream/interval_buffer.h"

#include <string.h>

/* Past this, a value joins the current interval: a daemon's missing progress costs no memory. */
#define LIMIT_HELD_BYTES (64U << 20)

/* A jump in time of more intervals than this becomes one long interval. */
#define LIMIT_INTERVALS_AT_ONCE 100000

enum held_kind {
	HELD_SAMPLE,
	HELD_TIMING,
	HELD_VALUES,
	HELD_HIT,
};

/* A distribution follows its timing or values; so do a hit's stack and then its record. */
struct held_value {
	_Alignas(uint64_t) size_t size; /* with what follows; a multiple of 8 */
	enum held_kind kind;
	union {
		struct sample sample;
		struct timing timing;
		struct values values;
		struct hit hit;
	};
};

static void begin_interval(struct interval_buffer *g, uint64_t from_ns)
{
	uint64_t left_ns = g->config.limit_ns - from_ns;
	g->current.from_ns = from_ns;
	g->current.to_ns =
		from_ns + (g->config.interval_ns < left_ns ? g->config.interval_ns : left_ns);
}

void interval_buffer_init(struct interval_buffer *g, const struct interval_buffer_config *config,
			  struct sink next)
{
	*g = (struct interval_buffer){ .config = *config, .next = next };
	begin_interval(g, 0);
}

void interval_buffer_free(struct interval_buffer *g)
{
	buffer_free(&g->held);
	buffer_free(&g->spare);
}

static bool may_pass(const struct interval_buffer *g, uint64_t time_ns)
{
	return time_ns < g->current.to_ns ||
	       (g->held.length > LIMIT_HELD_BYTES && time_ns < g->config.limit_ns);
}

/* Returns room for extra_bytes after the item, or NULL. */
static uint8_t *hold(struct interval_buffer *g, uint64_t time_ns, struct held_value item,
		     size_t extra_bytes)
{
	item.size = (sizeof(item) + extra_bytes + 7) & ~(size_t)7;
	uint8_t *room = time_ns < g->config.limit_ns ? buffer_room(&g->held, item.size) : NULL;
	if (!room)
		return NULL;
	g->held.length += item.size;
	memcpy(room, &item, sizeof(item));
	return room + sizeof(item);
}

void interval_buffer_sample(struct interval_buffer *g, const struct sample *sample)
{
	if (may_pass(g, sample->time_ns))
		sink_call(&g->next, sample, sample);
	else
		hold(g, sample->time_ns,
		     (struct held_value){ .kind = HELD_SAMPLE, .sample = *sample }, 0);
}

void interval_buffer_timing(struct interval_buffer *g, const struct timing *timing)
{
	if (may_pass(g, timing->time_ns)) {
		sink_call(&g->next, timing, timing);
		return;
	}
	uint8_t *extra = hold(g, timing->time_ns,
			      (struct held_value){ .kind = HELD_TIMING, .timing = *timing },
			      distribution_flat_bytes(timing->durations));
	if (extra)
		distribution_flatten(timing->durations, extra);
}

void interval_buffer_values(struct interval_buffer *g, const struct values *values)
{
	if (may_pass(g, values->time_ns)) {
		sink_call(&g->next, values, values);
		return;
	}
	uint8_t *extra = hold(g, values->time_ns,
			      (struct held_value){ .kind = HELD_VALUES, .values = *values },
			      distribution_flat_bytes(values->distribution));
	if (extra)
		distribution_flatten(values->distribution, extra);
}

void interval_buffer_hit(struct interval_buffer *g, const struct hit *hit)
{
	if (may_pass(g, hit->time_ns)) {
		sink_call(&g->next, hit, hit);
		return;
	}
	size_t stack_bytes = hit->depth * sizeof(*hit->stack);
	uint8_t *extra = hold(g, hit->time_ns, (struct held_value){ .kind = HELD_HIT, .hit = *hit },
			      stack_bytes + hit->length);
	if (extra && stack_bytes)
		memcpy(extra, hit->stack, stack_bytes);
	if (extra && hit->length)
		memcpy(extra + stack_bytes, hit->data, hit->length);
}

static void offer_again(struct interval_buffer *g, struct held_value *item)
{
	const void *extra = item + 1;
	if (item->kind == HELD_TIMING) {
		struct distribution view = distribution_view(extra);
		struct timing timing = item->timing;
		timing.durations = &view;
		interval_buffer_timing(g, &timing);
	} else if (item->kind == HELD_VALUES) {
		struct distribution view = distribution_view(extra);
		struct values values = item->values;
		values.distribution = &view;
		interval_buffer_values(g, &values);
	} else if (item->kind == HELD_HIT) {
		item->hit.stack = extra;
		item->hit.data = (const uint8_t *)(item->hit.stack + item->hit.depth);
		interval_buffer_hit(g, &item->hit);
	} else {
		interval_buffer_sample(g, &item->sample);
	}
}

static void release(struct interval_buffer *g)
{
	struct buffer waiting = g->held;
	g->held = g->spare;
	for (size_t at = 0; at < waiting.length;) {
		struct held_value *item = (void *)(waiting.data + at);
		at += item->size;
		offer_again(g, item);
	}
	buffer_clear(&waiting);
	g->spare = waiting;
}

void interval_buffer_advance(struct interval_buffer *g, uint64_t time_ns)
{
	if (time_ns > g->config.limit_ns)
		time_ns = g->config.limit_ns;
	if (time_ns > g->current.to_ns &&
	    (time_ns - g->current.to_ns) / g->config.interval_ns > LIMIT_INTERVALS_AT_ONCE) {
		g->current.to_ns = time_ns;
		release(g);
	}
	while (time_ns >= g->current.to_ns && !g->reached_limit) {
		g->reached_limit = g->current.to_ns == g->config.limit_ns;
		if (g->reached_limit)
			return;
		g->config.on_interval(g->config.context, &g->current);
		g->current.index++;
		begin_interval(g, g->current.to_ns);
		release(g);
	}
}

void interval_buffer_finish(struct interval_buffer *g, uint64_t end_ns)
{
	/* An end that falls on a boundary leaves no empty interval after it. */
	interval_buffer_advance(g, end_ns ? end_ns - 1 : 0);
	g->current.to_ns = g->config.limit_ns;
	release(g);
	if (end_ns < g->current.to_ns)
		g->current.to_ns = end_ns > g->current.from_ns ? end_ns : g->current.from_ns;
	g->current.is_last = true;
}
