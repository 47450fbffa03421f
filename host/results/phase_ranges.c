#include "host/results/phase_ranges.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "host/stream/phases.h"
#include "support/map.h"
#include "support/text.h"

#define LIMIT_RANGES (1U << 22)

struct phase_search {
	struct stream *stream;
	const struct narrowing *narrowing;
	ARRAY(struct time_range) ranges;
	struct map marked; /* a thread -> the index of the range that its marker began */
	struct suggestion nearest;
	bool has_phases;
	bool is_full;
};

static void on_phase(void *context, const struct phase *phase)
{
	struct phase_search *s = context;
	const char *wanted = s->narrowing->phase;
	bool is_marker = phase->kind == PHASE_MARKER;
	if (!is_marker && phase->kind != PHASE_SPAN)
		return;
	s->has_phases = true;

	const uint64_t *marked = is_marker ? map_find(&s->marked, (uint32_t)phase->tid) : NULL;
	if (marked) {
		s->ranges.items[*marked].to_ns = phase->from_ns;
		map_remove(&s->marked, (uint32_t)phase->tid);
	}
	if (!text_equal(wanted, phase->name) && fnmatch(wanted, phase->name, 0) != 0) {
		if (!s->ranges.count)
			suggestion_offer(&s->nearest, phase->name);
		return;
	}
	struct time_range range = { phase->from_ns, is_marker ? INT64_MAX : phase->to_ns };
	s->is_full = s->ranges.count == LIMIT_RANGES;
	if (s->is_full || !array_push(&s->ranges, range) ||
	    (is_marker && !map_put(&s->marked, (uint32_t)phase->tid, s->ranges.count - 1))) {
		s->is_full = true;
		stream_out_of_memory(s->stream);
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct time_range *a = left, *b = right;
	return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

/* Returns how many are left. */
static size_t join_ranges(struct time_range *ranges, size_t count)
{
	size_t kept = 0;
	qsort(ranges, count, sizeof(*ranges), compare_ranges);
	for (size_t i = 0; i < count; i++) {
		if (ranges[i].to_ns <= ranges[i].from_ns)
			continue;
		if (!kept || ranges[i].from_ns > ranges[kept - 1].to_ns)
			ranges[kept++] = ranges[i];
		else if (ranges[i].to_ns > ranges[kept - 1].to_ns)
			ranges[kept - 1].to_ns = ranges[i].to_ns;
	}
	return kept;
}

static int check(const struct phase_search *s, struct error *err)
{
	const char *source = stream_info(s->stream)->source, *wanted = s->narrowing->phase;
	if (s->is_full)
		return error_set(err, ENOMEM, "%s has too many phases named %s to narrow by",
				 source, wanted);
	if (s->ranges.count)
		return 0;
	error_format(err, 0, "%s has no phase named %s; ", source, wanted);
	if (*s->nearest.best)
		error_append(err, "did you mean %s?", s->nearest.best);
	else if (s->has_phases)
		error_append(err, "'gavial report' lists those it has");
	else
		error_append(err, "programs mark phases with streamline_annotate, or in "
				  "trace_marker, which record --markers yes reads");
	return -ENOENT;
}

int phase_ranges_find(struct narrowing *n, const char *folder, struct time_range **owned,
		      struct error *err)
{
	struct phase_search s = { .narrowing = n, .nearest.word = n->phase };
	if (!n->phase)
		return 0;
	int rc = stream_open_folder(&s.stream, folder, err);
	if (rc == 0)
		rc = stream_watch_phases(s.stream, on_phase, &s, err);
	if (rc == 0)
		rc = stream_run(s.stream, "Finding the phase in", err);
	if (rc == 0)
		rc = check(&s, err);
	if (rc == 0)
		n->phase_range_count = join_ranges(s.ranges.items, s.ranges.count);
	n->phase_ranges = *owned = s.ranges.items;
	map_free(&s.marked);
	stream_close(s.stream);
	return rc;
}
