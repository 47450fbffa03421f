/* The meter that matches a counter's regex against the text of its event. */
#include <stdlib.h>

#include "events/meters/meter.h"
#include "events/pattern.h"
#include "support/text.h"

#define MARKER_EVENT "tracing_mark_write"

struct regex_state {
	struct pattern *pattern;
	struct buffer rendered;
};

static void match(const struct tap *tap, struct cpu_bins *cpu, const struct record *record,
		  const uint8_t *text, size_t length)
{
	const struct regex_state *state = tap->meter->state;
	int64_t value;
	enum pattern_result result =
		pattern_value(state->pattern, (const char *)text, length, &value);

	if (result == PATTERN_MATCH)
		bins_add(cpu, group_track(tap->group, MAIN_PART), record->time_ns, record->tid,
			 value);
	else if (result != PATTERN_NO_MATCH)
		meter_bad_record(tap->meter, cpu, record->time_ns);
}

static void line_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	match(tap, cpu, record, record->data, record->length);
}

static void record_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	struct regex_state *state = tap->meter->state;
	buffer_clear(&state->rendered);
	if (formats_render(tap->meter->config->formats, record, &state->rendered))
		match(tap, cpu, record, state->rendered.data, state->rendered.length);
	else
		meter_bad_record(tap->meter, cpu, record->time_ns);
}

static void close_regex(struct meter *m)
{
	struct regex_state *state = m->state;
	pattern_free(state->pattern);
	buffer_free(&state->rendered);
	free(state);
}

struct event_search {
	struct suggestion nearest;
	char found[192];
};

static void look_for_event(void *argument, const char *tracepoint)
{
	struct event_search *search = argument;
	if (!search->found[0] && strcmp(strchr(tracepoint, '/') + 1, search->nearest.word) == 0)
		text_format(search->found, sizeof(search->found), "%s", tracepoint);
}

static void offer_event(void *argument, const char *tracepoint)
{
	suggestion_offer(argument, strchr(tracepoint, '/') + 1);
}

/* For a regex alone. Leaves *out NULL if it names no event, and so is meant for markers. */
static int find_named_event(struct meter *m, const char *event, const struct format **out,
			    struct error *err)
{
	if (!event || strcmp(event, MARKER_EVENT) == 0)
		return 0;

	struct event_search search = { .nearest.word = event };
	formats_list(m->config->formats, NULL, look_for_event, &search);
	if (search.found[0])
		return formats_find(m->config->formats, search.found, out, err);

	formats_list(m->config->formats, NULL, offer_event, &search.nearest);

	/* A marker's line starts with MARKER_EVENT, but any word may follow. */
	bool misspelt = search.nearest.best[0] && strchr(event, '_');
	if (m->counter->regex[0] != '^' && !misspelt)
		return 0;
	error_format(err, 0, "the regex names the event %s, which this kernel does not have",
		     event);
	if (search.nearest.best[0])
		error_append(err, "; did you mean %s?", search.nearest.best);
	return -ENOENT;
}

int regex_meter_open(struct meter *m, const struct engine_route *route, struct error *err)
{
	static const struct meter_ops ops = { .close = close_regex };
	const struct counter *counter = m->counter;
	struct regex_state *state = calloc(1, sizeof(*state));
	if (!state)
		return error_no_memory(err);
	m->state = state;
	m->ops = &ops;

	const char *tracepoint = counter->tracepoint ? counter->tracepoint : counter->enable;
	struct tap tap = { .hit = line_hit, .needs_fields = true };
	int rc = pattern_compile(&state->pattern, counter->regex, err);
	if (rc == 0 && !route->all_lines)
		rc = tracepoint
			     ? meter_find(m, tracepoint, &tap.format, err)
			     : find_named_event(m, pattern_event(state->pattern), &tap.format, err);
	if (rc == 0)
		rc = meter_make_groups(m, meter_value_kind(counter),
				       pattern_has_group(state->pattern) &&
					       !pattern_is_signed(state->pattern),
				       err);
	if (rc < 0)
		return rc;

	m->form = tap.format || route->all_lines ? CHANNEL_TEXT : CHANNEL_MARKER;
	if (tap.format && route->render_text) {
		/* libtraceevent serves one thread at a time. */
		m->ordered = true;
		m->form = CHANNEL_BINARY;
		tap.hit = record_hit;
		formats_strings(m->config->formats);
	}
	return meter_add_tap(m, tap, err);
}
