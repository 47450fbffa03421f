#include "host/commands/trace/duty.h"

#include <inttypes.h>
#include <stdlib.h>

#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/text.h"

struct cpu_duty {
	struct duty_figures figures; /* of the periods that have ended */
	uint64_t since_ns;
};

struct duty {
	unsigned cpu_count;
	uint64_t from_ns;
	struct cpu_duty cpus[];
};

int duty_open(struct duty **out, unsigned cpu_count, struct error *err)
{
	*out = calloc(1, sizeof(struct duty) + cpu_count * sizeof(struct cpu_duty));
	if (!*out)
		return error_no_memory(err);
	(*out)->cpu_count = cpu_count;
	return 0;
}

void duty_close(struct duty *d)
{
	free(d);
}

struct duty_figures duty_of(const struct duty *d, uint32_t cpu, uint64_t to_ns)
{
	const struct cpu_duty *c = &d->cpus[cpu];
	struct duty_figures figures = c->figures;
	uint64_t start_ns = c->since_ns > d->from_ns ? c->since_ns : d->from_ns;
	if (figures.inside && to_ns > start_ns) {
		figures.time_ns += to_ns - start_ns;
		if (to_ns - c->since_ns > figures.longest_ns)
			figures.longest_ns = to_ns - c->since_ns;
	}
	return figures;
}

void duty_begin(struct duty *d, uint32_t cpu, uint64_t time_ns)
{
	struct cpu_duty *c = &d->cpus[cpu];
	if (c->figures.inside)
		return;
	c->figures.inside = true;
	c->figures.periods++;
	c->since_ns = time_ns;
}

void duty_end(struct duty *d, uint32_t cpu, uint64_t time_ns)
{
	struct duty_figures *figures = &d->cpus[cpu].figures;
	*figures = duty_of(d, cpu, time_ns);
	figures->unmatched_ends += !figures->inside;
	figures->inside = false;
}

void duty_hit(struct duty *d, const struct stream *s, const struct hit *hit)
{
	const char *counter = stream_series(s, hit->series)->series.counter;
	if (text_starts_with(counter, DUTY_BEGIN_PREFIX))
		duty_begin(d, hit->cpu, hit->time_ns);
	else if (text_starts_with(counter, DUTY_END_PREFIX))
		duty_end(d, hit->cpu, hit->time_ns);
}

void duty_notice(struct duty *d, const struct notice *notice)
{
	if (notice->kind != NOTICE_LOST_EVENTS && notice->kind != NOTICE_RAW_DROPPED &&
	    notice->kind != NOTICE_CPU_GAP)
		return;
	for (uint32_t cpu = 0; cpu < d->cpu_count; cpu++) {
		struct duty_figures *figures = &d->cpus[cpu].figures;
		if (notice->cpu != NO_CPU && notice->cpu != cpu)
			continue;
		figures->dropped += figures->inside;
		figures->inside = false;
	}
}

void duty_reset(struct duty *d, uint64_t from_ns)
{
	d->from_ns = from_ns;
	for (unsigned cpu = 0; cpu < d->cpu_count; cpu++)
		d->cpus[cpu].figures =
			(struct duty_figures){ .inside = d->cpus[cpu].figures.inside };
}

static const char *event_with(const struct stream *s, const char *prefix)
{
	for (size_t i = 0; i < stream_counter_count(s); i++)
		if (text_starts_with(stream_counter(s, i)->id, prefix))
			return stream_counter(s, i)->name;
	return NULL;
}

bool duty_applies(const struct stream *s)
{
	/* The event that began a period may lie outside a range of time. */
	return !narrowing_limits_time(stream_narrowing(s)) && event_with(s, DUTY_BEGIN_PREFIX) &&
	       event_with(s, DUTY_END_PREFIX);
}

static double percent_of(const struct results *r, uint64_t time_ns)
{
	return time_ns ? 100 * (double)time_ns / (double)(r->to_ns - r->from_ns) : 0;
}

void duty_print(const struct duty *d, const struct results *r)
{
	static const char *const headings[] = { "CPU",	 "PERIODS",	 "TIME_secs",
						"SHARE", "LONGEST_secs", "AT_END" };
	if (!duty_applies(r->stream))
		return;

	struct table t = { 0 };
	struct untimed untimed = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_column(&t, TABLE_RIGHT, "%s", headings[i]);
	for (uint32_t cpu = 0; cpu < d->cpu_count; cpu++) {
		struct duty_figures figures = duty_of(d, cpu, r->to_ns);
		table_cell(&t, "%" PRIu32, cpu);
		table_cell(&t, "%" PRIu64, figures.periods);
		table_cell(&t, "%s", seconds_format(figures.time_ns).text);
		table_cell(&t, "%s%%", number_fixed(percent_of(r, figures.time_ns), 2).text);
		table_cell(&t, "%s", seconds_format(figures.longest_ns).text);
		table_cell(&t, "%s", figures.inside ? "inside" : "outside");
		untimed.unmatched_ends += figures.unmatched_ends;
		untimed.dropped += figures.dropped;
	}

	fputs("\nFrom ", r->out);
	terminal_put(r->out, event_with(r->stream, DUTY_BEGIN_PREFIX));
	fputs(" to ", r->out);
	terminal_put(r->out, event_with(r->stream, DUTY_END_PREFIX));
	fprintf(r->out, ", in %s s:\n", seconds_format(r->to_ns - r->from_ns).text);
	table_print(&t, r->out);
	untimed_note(r, "these periods", untimed);
}

json_t *duty_json(const struct duty *d, const struct results *r)
{
	json_t *cpus = json_array();
	for (uint32_t cpu = 0; cpu < d->cpu_count; cpu++) {
		struct duty_figures figures = duty_of(d, cpu, r->to_ns);
		json_t *object = json_object();
		json_put(object, "cpu", json_u64(cpu));
		json_put(object, "periods", json_u64(figures.periods));
		json_put(object, "time_ns", json_u64(figures.time_ns));
		json_put(object, "percent", json_double(percent_of(r, figures.time_ns)));
		json_put(object, "longest_ns", json_u64(figures.longest_ns));
		json_put(object, "inside_at_end", json_boolean(figures.inside));
		json_put(object, PART_UNMATCHED_ENDS, json_u64(figures.unmatched_ends));
		json_put(object, PART_DROPPED, json_u64(figures.dropped));
		json_array_append_new(cpus, object);
	}

	json_t *object = json_object();
	json_put(object, "begin", json_text(event_with(r->stream, DUTY_BEGIN_PREFIX)));
	json_put(object, "end", json_text(event_with(r->stream, DUTY_END_PREFIX)));
	json_put(object, "per_cpu", cpus);
	return object;
}
