/* The meter that matches a counter's regex against the text of its event. */
#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "events/decode/pattern_value.h"
#include "events/meters/levels.h"
#include "events/text/pattern_syntax.h"
#include "events/text/trace_line.h"
#include "support/text.h"

struct regex_state {
	struct pattern *pattern;
	struct pattern_reader reader;
	atomic_bool skipped_negative;
	/* For records that we print ourselves. */
	struct buffer rendered;
	uint64_t conversions_read;
};

static void report(const struct meter *m, enum notice_kind kind, const struct cpu_bins *cpu,
		   uint64_t time_ns, const char *cause)
{
	char text[512];
	text_format(text, sizeof(text), "%s: %s", m->counter->id, cause);
	series_store_add_notice(m->store, &(struct notice){ .kind = kind,
							    .cpu = cpu->cpu,
							    .from_ns = time_ns,
							    .to_ns = time_ns,
							    .count = 1,
							    .text = text });
}

static void report_result(const struct meter *m, const struct cpu_bins *cpu, uint64_t time_ns,
			  enum pattern_result result)
{
	static const char *const causes[PATTERN_RESULTS] = {
		[PATTERN_NEGATIVE_SKIPPED] =
			"lines with a negative number do not match the regex; to "
			"count them, start group 1 with -?",
		[PATTERN_BAD_NUMBER] =
			"group 1 of the regex held no whole number; make it take only digits",
		[PATTERN_TOO_LARGE] =
			"the number in group 1 of the regex does not fit in 64 bits, or in 63 "
			"beside a sign; use arg, or a group that takes only digits",
		[PATTERN_SIGN_LEFT_OUT] =
			"a negative number was left out, since group 1 of the regex takes "
			"no sign; start it with -?",
		[PATTERN_NUMBER_CUT] =
			"group 1 of the regex took only part of a number; if that is meant, "
			"spell out the rest, as in ([0-9]+)\\.[0-9]+",
	};
	struct regex_state *state = m->state;
	unsigned number = pattern_syntax(state->pattern)->group_number;
	char cause[256];
	text_format(cause, sizeof(cause), "%s", causes[result]);
	if (number <= 9)
		strstr(cause, "group 1")[strlen("group ")] = (char)('0' + number);
	if (result != PATTERN_NEGATIVE_SKIPPED)
		report(m, result == PATTERN_BAD_NUMBER ? NOTICE_BAD_RECORDS : NOTICE_LIMIT, cpu,
		       time_ns, cause);
	else if (!atomic_exchange(&state->skipped_negative, true))
		report(m, NOTICE_REMARK, cpu, time_ns, cause);
}

static void match(const struct subscription *subscription, struct cpu_bins *cpu,
		  const struct record *record, const uint8_t *text, size_t length)
{
	const struct regex_state *state = subscription->meter->state;
	struct matched_line line;
	int64_t value;
	enum pattern_result result =
		pattern_value(&state->reader, (const char *)text, length, &value, line.groups);

	if (result == PATTERN_MATCH || result == PATTERN_NUMBER_CUT) {
		line.text = text;
		struct group *group = subscription->keys
					      ? groups_find(subscription->meter->groups,
							    subscription->keys, record, &line)
					      : subscription->group;
		if (subscription->meter->residency)
			residency_set(subscription->meter->residency, group, cpu->cpu,
				      record->time_ns, value);
		else
			bins_add(cpu, group_track(group, MAIN_PART), record->time_ns, record->tid,
				 value);
	}
	if (result > PATTERN_MATCH)
		report_result(subscription->meter, cpu, record->time_ns, result);
}

static void line_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		     const struct record *record)
{
	match(subscription, cpu, record, record->data, record->length);
}

static void record_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		       const struct record *record)
{
	struct regex_state *state = subscription->meter->state;
	struct rendering rendering;
	if (!formats_render(subscription->meter->config->formats, record, &state->rendered,
			    &rendering)) {
		meter_bad_record(subscription->meter, cpu, record->time_ns);
		return;
	}
	if (rendering.approximate & state->conversions_read)
		report(subscription->meter, NOTICE_LIMIT, cpu, record->time_ns,
		       "the regex reads text that only the kernel can print, such as a function's "
		       "name; record without --forward-raw, or with -f no");
	match(subscription, cpu, record, state->rendered.data, state->rendered.length);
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

static int word_length(const char *at)
{
	int length = 0;
	while (isalnum((unsigned char)at[length]) || at[length] == '_')
		length++;
	return length;
}

/* Whether one alternative of a regex is meant for an event. Of "a_(b|c)", a_b is looked at. */
static bool starts_with_event(const struct meter *m, const char *at, bool anchored)
{
	char word[TRACE_EVENT_NAME_BYTES], call[TRACE_EVENT_NAME_BYTES];
	int length = word_length(at);
	const char *rest = at + length + (at[length] == '(');
	text_format(word, sizeof(word), "%.*s%.*s", length, at, word_length(rest), rest);
	if (text_starts_with(TRACE_MARKER_EVENT, word))
		return false;
	if (anchored || !strchr(word, '_'))
		return anchored;

	struct event_search search = { .nearest.word = word };
	if (text_starts_with(word, "sys_") &&
	    text_format(call, sizeof(call), "sys_enter_%s", word + strlen("sys_")))
		search.nearest.word = call;
	formats_list(m->config->formats, NULL, look_for_event, &search);
	return search.found[0];
}

static bool names_events(const struct meter *m, const char *posix)
{
	unsigned depth = 0,
		 head_depth = 0; /* of all open groups, and of those that open the line */
	bool at_head = true, anchored = false;

	for (const char *at = posix; *at; at++) {
		if (at_head && *at == '^') {
			anchored = true;
		} else if (*at == '(') {
			depth++;
			head_depth += at_head;
		} else if (*at == ')' && depth) {
			head_depth -= depth-- == head_depth;
			at_head = false;
		} else if (*at == '|' && depth == head_depth) {
			at_head = true;
			anchored = anchored && depth;
		} else if (at_head && text_starts_with(at, ".*")) {
			anchored = false;
			at++;
		} else if (at_head && starts_with_event(m, at, anchored)) {
			return true;
		} else {
			at_head = false;
			if (*at == '[' && at[1] && strchr(at + 2, ']'))
				at = strchr(at + 2, ']');
			else if (*at == '\\' && at[1])
				at++;
		}
	}
	return false;
}

/* A raw capture may hold such a counter, and must still open. */
static int refuse_several_events(const struct meter *m, const struct engine_route *route,
				 struct error *err)
{
	static const char cause[] =
		"a regex sees the lines of one event, and this one starts with no "
		"single event's name; write one counter for each event";
	if (!route->render_text)
		return error_set(err, EINVAL, "%s", cause);
	series_store_report(m->store, NOTICE_LIMIT, 0, 0, "%s: %s", m->counter->id, cause);
	return 0;
}

/* For a regex alone. Leaves *out NULL if it names no event, and so is meant for markers. */
static int find_named_event(struct meter *m, const char *regex, const char *event,
			    const struct format **out, struct error *err)
{
	if (!event || strcmp(event, TRACE_MARKER_EVENT) == 0)
		return 0;

	struct event_search search = { .nearest.word = event };
	formats_list(m->config->formats, NULL, look_for_event, &search);
	if (search.found[0])
		return formats_find(m->config->formats, search.found, out, err);

	formats_list(m->config->formats, NULL, offer_event, &search.nearest);

	/* A marker's line starts with TRACE_MARKER_EVENT, but any word may follow. */
	bool misspelt = search.nearest.best[0] && strchr(event, '_');
	if (regex[0] != '^' && !misspelt)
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
	const char *regex = counter->regex ? counter->regex : "^" TRACE_MARKER_EVENT ": ";
	struct subscription subscription = { .hit = line_hit,
					     .filter = counter->filter,
					     .needs_fields = true };
	struct group_by by;
	int rc = group_by_read(&by, counter->group_by, err);
	if (rc == 0)
		rc = pattern_compile_keyed(&state->pattern, regex, by.regex_groups, err);
	if (rc == 0 && !route->all_lines && !meter_reads_markers(counter))
		rc = tracepoint ? meter_find(m, tracepoint, &subscription.format, err)
				: find_named_event(m, regex, pattern_event(state->pattern),
						   &subscription.format, err);
	if (rc == 0 && !route->all_lines && !tracepoint && !subscription.format &&
	    names_events(m, (const char *)pattern_syntax(state->pattern)->posix.data))
		rc = refuse_several_events(m, route, err);
	if (rc < 0)
		return rc;

	/* In raw pages a marker is a record like any other. Raw text may come with no formats. */
	if (!subscription.format && route->render_text)
		rc = meter_find(m, "ftrace/print", &subscription.format, err);
	const struct format *format = subscription.format;
	if (route->all_lines && tracepoint)
		(void)formats_find(m->config->formats, tracepoint, &format, NULL);
	state->reader = pattern_reader_for(state->pattern, format);
	if (rc == 0)
		rc = meter_make_groups(
			m, meter_value_kind(counter),
			pattern_has_group(state->pattern) && !state->reader.is_signed, err);
	if (rc < 0)
		return rc;

	m->form = subscription.format || route->all_lines ? CHANNEL_TEXT : CHANNEL_MARKER;
	if (subscription.format && route->render_text) {
		/* There is one buffer to print in. */
		m->ordered = true;
		m->form = CHANNEL_BINARY;
		subscription.hit = record_hit;
		state->conversions_read = pattern_conversions_read(&state->reader);
		formats_strings(m->config->formats);
	}
	rc = meter_group_by(m, &subscription, counter->group_by, err);
	return rc < 0 ? rc : meter_subscribe(m, subscription, err);
}
