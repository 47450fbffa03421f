#include "host/results/calls.h"

#include <stdlib.h>

#include "support/array.h"

struct call_list {
	ARRAY(struct call) calls;
	uint64_t first_summed_ns; /* no summed call began before this */
};

struct calls {
	struct stream *stream;
	size_t wanted;
	ARRAY(struct call_list) lists; /* by series */
};

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left, *b = right;
	return (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

static void keep_first(const struct calls *c, struct call_list *list)
{
	if (list->calls.count)
		qsort(list->calls.items, list->calls.count, sizeof(struct call), compare_calls);
	if (list->calls.count > c->wanted)
		list->calls.count = c->wanted;
}

static void on_series(void *context, const struct series *series)
{
	struct calls *c = context;
	(void)series;
	if (!array_push(&c->lists, (struct call_list){ .first_summed_ns = UINT64_MAX }))
		stream_out_of_memory(c->stream);
}

/* A span arrives when it ends, so an outer or a slow call can still turn out to be the first. */
static void on_timing(void *context, const struct timing *timing)
{
	struct calls *c = context;
	if (timing->series >= c->lists.count)
		return;

	struct call_list *list = &c->lists.items[timing->series];
	uint64_t longest_ns = timing->durations->max_ns;
	struct call call = {
		.begin_ns = timing->time_ns > longest_ns ? timing->time_ns - longest_ns : 0,
		.duration_ns = longest_ns,
		.cpu = timing->from_cpu,
		.tid = timing->tid,
	};
	if (timing->from_cpu == NO_CPU) {
		if (call.begin_ns < list->first_summed_ns)
			list->first_summed_ns = call.begin_ns;
	} else if (!array_push(&list->calls, call)) {
		stream_out_of_memory(c->stream);
	}
	if (list->calls.count > 2 * c->wanted)
		keep_first(c, list);
}

int calls_open(struct calls **out, struct stream *stream, size_t wanted, struct error *err)
{
	static const struct sink_ops ops = { .series = on_series, .timing = on_timing };
	struct calls *c = calloc(1, sizeof(*c));
	if (!c)
		return error_no_memory(err);
	*c = (struct calls){ .stream = stream, .wanted = wanted };
	int rc = stream_add_sink(stream, (struct sink){ &ops, c }, err);
	if (rc < 0) {
		free(c);
		return rc;
	}
	*out = c;
	return 0;
}

void calls_close(struct calls *c)
{
	if (!c)
		return;
	for (size_t i = 0; i < c->lists.count; i++)
		free(c->lists.items[i].calls.items);
	free(c->lists.items);
	free(c);
}

size_t calls_first(struct calls *c, uint32_t series, const struct call **calls)
{
	if (series >= c->lists.count)
		return 0;
	keep_first(c, &c->lists.items[series]);
	*calls = c->lists.items[series].calls.items;
	return c->lists.items[series].calls.count;
}

bool calls_has_gaps(struct calls *c, uint32_t series)
{
	if (series >= c->lists.count || c->lists.items[series].first_summed_ns == UINT64_MAX)
		return false;
	const struct call *calls = NULL;
	size_t count = calls_first(c, series, &calls);
	return count < c->wanted ||
	       c->lists.items[series].first_summed_ns < calls[count - 1].begin_ns;
}
