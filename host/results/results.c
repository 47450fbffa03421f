#include "host/results/results.h"

#include <inttypes.h>
#include <string.h>

#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

#define BAR "****************************************"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)

bool results_have_counter(const struct results *r, const char *counter)
{
	for (size_t i = 0; i < stream_counter_count(r->stream); i++)
		if (text_equal(stream_counter(r->stream, i)->id, counter))
			return true;
	return false;
}

uint32_t results_series(const struct results *r, const char *counter, const char *group,
			const char *part)
{
	for (uint32_t id = 0; id < stream_series_count(r->stream); id++) {
		const struct series *s = &stream_series(r->stream, id)->series;
		if (text_equal(s->group, group) && text_equal(s->part, part) &&
		    text_equal(s->counter, counter))
			return id;
	}
	return NO_SERIES;
}

uint64_t results_sum(const struct results *r, uint32_t series, uint32_t cpu)
{
	return wide_to_u64(totals_of(r->totals, series, cpu)->sum);
}

const struct distribution *results_durations(const struct results *r, uint32_t series, uint32_t cpu)
{
	static const struct distribution empty;
	const struct distribution *d = totals_of(r->totals, series, cpu)->durations;
	return d ? d : &empty;
}

struct untimed results_untimed(const struct results *r, const char *counter, const char *group,
			       uint32_t cpu)
{
	struct untimed untimed = { 0 };
	for (uint32_t id = 0; id < stream_series_count(r->stream); id++) {
		const struct series *s = &stream_series(r->stream, id)->series;
		if (!*s->part || !text_equal(s->counter, counter) ||
		    (group && !text_equal(s->group, group)))
			continue;
		if (text_equal(s->part, PART_UNMATCHED_BEGINS))
			untimed.unmatched_begins += results_sum(r, id, cpu);
		else if (text_equal(s->part, PART_UNMATCHED_ENDS))
			untimed.unmatched_ends += results_sum(r, id, cpu);
		else if (text_equal(s->part, PART_DROPPED))
			untimed.dropped += results_sum(r, id, cpu);
	}
	return untimed;
}

void untimed_put(json_t *object, struct untimed untimed)
{
	json_put(object, PART_UNMATCHED_BEGINS, json_u64(untimed.unmatched_begins));
	json_put(object, PART_UNMATCHED_ENDS, json_u64(untimed.unmatched_ends));
	json_put(object, PART_DROPPED, json_u64(untimed.dropped));
}

void untimed_note(const struct results *r, const char *what, struct untimed untimed)
{
	const struct {
		uint64_t count;
		const char *why;
	} kinds[] = {
		{ untimed.unmatched_begins, "with no end" },
		{ untimed.unmatched_ends, "with no beginning" },
		{ untimed.dropped, "dropped at a loss or a limit" },
	};

	struct buffer line = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].count)
			buffer_printf(&line, "%s%s %s", line.length ? ", " : "",
				      number_u64(kinds[i].count).text, kinds[i].why);
	if (line.length) {
		fflush(r->out);
		fputs("Not timed in ", r->notes);
		terminal_put(r->notes, what);
		fprintf(r->notes, ": %s.\n", buffer_text(&line));
	}
	buffer_free(&line);
}

const char *time_unit_name(enum time_unit unit)
{
	return unit == UNIT_NANOSECONDS ? "nsecs" : "usecs";
}

struct number time_unit_format(enum time_unit unit, uint64_t ns)
{
	struct number n;
	if (unit == UNIT_NANOSECONDS)
		text_format(n.text, sizeof(n.text), "%" PRIu64, ns);
	else
		text_format(n.text, sizeof(n.text), "%" PRIu64 ".%03" PRIu64, ns / NS_PER_US,
			    ns % NS_PER_US);
	return n;
}

void histogram_print(FILE *out, const struct distribution *d, enum time_unit unit)
{
	unsigned first = distribution_octave(d->min_ns), last = distribution_octave(d->max_ns);
	uint64_t counts[DISTRIBUTION_OCTAVES] = { 0 };
	uint64_t tallest = 0;
	struct distribution_octave o;
	for (size_t place = 0; distribution_next_octave(d, &place, &o);) {
		counts[o.octave] = o.count;
		tallest = o.count > tallest ? o.count : tallest;
	}
	if (!tallest)
		return;

	int width = (int)strlen(time_unit_format(unit, distribution_octave_greatest(last)).text);
	width = width < 10 ? 10 : width;
	fprintf(out, "%*s%*s : count     distribution\n", width, time_unit_name(unit), width + 4,
		"");
	for (unsigned i = first; i <= last; i++) {
		int bar = (int)((double)counts[i] / (double)tallest * BAR_WIDTH);
		fprintf(out, "%*s -> %-*s : %-8" PRIu64 " |%-*.*s|\n", width,
			time_unit_format(unit, distribution_octave_least(i)).text, width,
			time_unit_format(unit, distribution_octave_greatest(i)).text, counts[i],
			BAR_WIDTH, bar, BAR);
	}
}

void percentiles_add_columns(struct table *t, enum time_unit unit)
{
	table_column(t, TABLE_RIGHT, "P50_%s", time_unit_name(unit));
	table_column(t, TABLE_RIGHT, "P99_%s", time_unit_name(unit));
}

void percentiles_add_cells(struct table *t, const struct distribution *d, enum time_unit unit)
{
	const uint64_t figures[] = { distribution_percentile_ns(d, 500),
				     distribution_percentile_ns(d, 990) };
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		table_cell(t, "%s%s", d->is_coarse ? "~" : "",
			   d->count ? time_unit_format(unit, figures[i]).text : "-");
}

void durations_add_columns(struct table *t, enum time_unit unit)
{
	static const char *const headings[] = { "MIN", "MAX", "TOTAL", "AVG" };
	table_column(t, TABLE_RIGHT, "COUNT");
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_column(t, TABLE_RIGHT, "%s_%s", headings[i], time_unit_name(unit));
}

void durations_add_cells(struct table *t, const struct distribution *d, enum time_unit unit)
{
	const uint64_t figures[] = { d->min_ns, d->max_ns, d->sum_ns, distribution_mean_ns(d) };
	table_cell(t, "%" PRIu64, d->count);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		table_cell(t, "%s", d->count ? time_unit_format(unit, figures[i]).text : "-");
}

struct number seconds_format(uint64_t ns)
{
	struct number n;
	text_format(n.text, sizeof(n.text), "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S);
	return n;
}
