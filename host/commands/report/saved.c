#include "host/commands/report/saved.h"

#include <stdlib.h>

#include "events/catalogue/catalogue.h"
#include "host/commands/trace/duty.h"
#include "host/results/function_tables.h"
#include "host/results/hit_text.h"
#include "host/results/hotspots.h"
#include "host/results/ipi_tables.h"
#include "host/results/irq_tables.h"
#include "host/results/phase_tables.h"
#include "host/text/json.h"
#include "support/text.h"

/* A report stays readable, and its memory bounded, however long the log is. */
#define LOGGED_HITS 100

struct saved_analyses {
	struct stream *stream;
	struct hotspots *hotspots;
	struct duty *duty;
	struct phase_tables *phases;
	uint64_t hits;
	struct buffer log;
	json_t *log_json;
};

static const struct irq_view softirq_view = { .kind = &softirq_kind, .cpu = NO_CPU };
static const struct irq_view hardirq_view = { .kind = &hardirq_kind, .cpu = NO_CPU };

static void on_hit(void *context, const struct hit *hit)
{
	struct saved_analyses *s = context;
	const struct counter *counter = stream_series(s->stream, hit->series)->counter;
	if (counter->log != LOG_RECORDS_FIELDS || text_equal(counter->id, MARKERS_COUNTER))
		return;

	duty_hit(s->duty, s->stream, hit);
	if (++s->hits > LOGGED_HITS)
		return;
	hit_add_line(&s->log, s->stream, hit, false);
	buffer_add_byte(&s->log, '\n');
	json_array_append_new(s->log_json, hit_json(s->stream, hit));
}

/* Symbols cost memory, and only the counters' definitions tell whether they will be needed. */
static void on_fact(void *context, const char *name, const char *text)
{
	struct saved_analyses *s = context;
	(void)text;
	if (text_equal(name, FACT_DEFINITIONS) && hotspots_apply(s->stream))
		stream_keep_symbols(s->stream);
}

static void on_notice(void *context, const struct notice *notice)
{
	duty_notice(((struct saved_analyses *)context)->duty, notice);
}

int saved_analyses_open(struct saved_analyses **out, struct stream *stream, struct error *err)
{
	static const struct sink_ops ops = { .fact = on_fact, .hit = on_hit, .notice = on_notice };
	static const struct hotspot_view view = { .max_rows = HOTSPOT_DEFAULT_ROWS };
	struct saved_analyses *s = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(err);
	s->stream = stream;
	s->log_json = json_array();

	int rc = hotspots_open(&s->hotspots, stream, NULL, &view, err);
	if (rc == 0)
		rc = phase_tables_open(&s->phases, stream, err);
	if (rc == 0)
		rc = duty_open(&s->duty, stream_info(stream)->cpu_count, err);
	if (rc == 0)
		rc = stream_add_sink(stream, (struct sink){ &ops, s }, err);
	if (rc < 0) {
		saved_analyses_close(s);
		return rc;
	}
	*out = s;
	return 0;
}

void saved_analyses_close(struct saved_analyses *s)
{
	if (!s)
		return;
	hotspots_close(s->hotspots);
	duty_close(s->duty);
	phase_tables_close(s->phases);
	buffer_free(&s->log);
	json_decref(s->log_json);
	free(s);
}

static struct results whole_capture(const struct saved_analyses *s, const struct totals *totals,
				    FILE *out)
{
	return (struct results){
		.stream = s->stream,
		.totals = totals,
		/* Narrowed, the time need not be in one piece. Only its length matters. */
		.from_ns = stream_info(s->stream)->duration_ns - stream_span_ns(s->stream),
		.to_ns = stream_info(s->stream)->duration_ns,
		.is_last = true,
		.out = out,
		.notes = out,
	};
}

void saved_analyses_print(struct saved_analyses *s, const struct totals *totals, FILE *out)
{
	const struct results r = whole_capture(s, totals, out);

	irq_tables_print(&softirq_view, &r);
	irq_tables_print(&hardirq_view, &r);
	if (ipi_tables_apply(&r))
		ipi_tables_print(&(struct ipi_view){ 0 }, &r);
	if (function_tables_apply(&r))
		function_tables_print(&(struct function_view){ 0 }, &r);
	hotspots_print(s->hotspots, &r);
	if (s->hits)
		fprintf(out, "\n%s", buffer_text(&s->log));
	if (s->hits > LOGGED_HITS)
		fprintf(out, "... and %s later event%s.\n", number_u64(s->hits - LOGGED_HITS).text,
			text_plural(s->hits - LOGGED_HITS));
	duty_print(s->duty, &r);
}

void saved_analyses_print_phases(const struct saved_analyses *s, FILE *out)
{
	phase_tables_print(s->phases, out);
}

void saved_analyses_put_phases(const struct saved_analyses *s, json_t *report)
{
	phase_tables_put(s->phases, report);
}

json_t *saved_analyses_json(struct saved_analyses *s, const struct totals *totals)
{
	const struct results r = whole_capture(s, totals, NULL);
	json_t *all = json_object();

	if (irq_tables_apply(&softirq_kind, &r))
		json_put(all, "softirqs", irq_tables_json(&softirq_view, &r));
	if (irq_tables_apply(&hardirq_kind, &r))
		json_put(all, "hardirqs", irq_tables_json(&hardirq_view, &r));
	if (ipi_tables_apply(&r))
		json_put(all, "ipi", ipi_tables_json(&r));
	if (function_tables_apply(&r))
		json_put(all, "functions", function_tables_json(&(struct function_view){ 0 }, &r));
	if (hotspots_apply(s->stream))
		json_put(all, "profile", hotspots_json(s->hotspots));
	if (s->hits || duty_applies(s->stream)) {
		json_t *trace = json_object();
		json_put(trace, "hits", json_u64(s->hits));
		json_put(trace, "between",
			 duty_applies(s->stream) ? duty_json(s->duty, &r) : json_null());
		json_put(trace, "first_hits", json_incref(s->log_json));
		json_put(all, "trace", trace);
	}
	return all;
}
