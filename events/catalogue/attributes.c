#include "events/catalogue/attributes.h"

#include <string.h>

#include "events/catalogue/catalogue.h"
#include "support/text.h"

#define WORDS(...)                       \
	FORM_WORD, (const char *const[]) \
	{                                \
		__VA_ARGS__, NULL        \
	}

#define METER_WORD(NAME, name) , #name

const struct attribute event_attributes[] = {
	{ "counter", ROLE_MEANING, FORM_TEXT, NULL },
	{ "title", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "name", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "description", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "class", ROLE_MEANING, WORDS("delta", "incident", "absolute", "activity") },
	{ "per_cpu", ROLE_MEANING, FORM_BOOL, NULL },
	{ "proc", ROLE_MEANING, FORM_BOOL, NULL },
	{ "event", ROLE_MEANING, FORM_TEXT, NULL },
	{ "path", ROLE_MEANING, FORM_TEXT, NULL },
	{ "difference", ROLE_EVALUATION, FORM_BOOL, NULL },
	{ "wraps_at", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "formula", ROLE_EVALUATION, FORM_TEXT, NULL },

	{ "pmu", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "tracepoint", ROLE_EVALUATION, FORM_TRACEPOINT, NULL },
	{ "arg", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "regex", ROLE_EVALUATION, FORM_VERBATIM, NULL },
	{ "enable", ROLE_EVALUATION, FORM_TRACEPOINT, NULL },
	{ "histogram", ROLE_EVALUATION, FORM_BOOL, NULL },
	{ "filter", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "group_by", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "max_groups", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "span_end", ROLE_EVALUATION, FORM_TRACEPOINT, NULL },
	{ "span_end_filter", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "span_also", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "span_cancel", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "span_match", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "span_repeat", ROLE_EVALUATION, WORDS("nest", "first", "last") },
	{ "exclude_irqs", ROLE_EVALUATION, FORM_BOOL, NULL },
	{ "in_flight", ROLE_EVALUATION, FORM_BOOL, NULL },
	{ "level_down", ROLE_EVALUATION, FORM_TRACEPOINTS, NULL },
	{ "level_down_filter", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "cpu_field", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "initial_path", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "residency", ROLE_EVALUATION, FORM_BOOL, NULL },
	{ "residency_skip", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "function", ROLE_EVALUATION, FORM_TEXT, NULL },
	{ "return_probes", ROLE_EVALUATION, FORM_BOOL, NULL },
	{ "meter", ROLE_EVALUATION, WORDS("" NAMED_METERS(METER_WORD)) },
	{ "measure", ROLE_EVALUATION, WORDS("count", "time", "latency") },
	{ "log", ROLE_EVALUATION, WORDS("no", "fields", "stacks") },

	{ "trigger_above", ROLE_TRIGGER, FORM_TEXT, NULL },
	{ "trigger_below", ROLE_TRIGGER, FORM_TEXT, NULL },

	{ "units", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "multiplier", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "display", ROLE_DISPLAY, WORDS("accumulate", "hertz", "maximum", "minimum", "average") },
	{ "color", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "series_composition", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "rendering_type", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "average_selection", ROLE_DISPLAY, FORM_BOOL, NULL },
	{ "average_cores", ROLE_DISPLAY, FORM_BOOL, NULL },
	{ "percentage", ROLE_DISPLAY, FORM_BOOL, NULL },
	{ "derived", ROLE_DISPLAY, FORM_BOOL, NULL },
	{ "supports_event_based_sampling", ROLE_DISPLAY, FORM_BOOL, NULL },
	{ "option_set", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ "cores", ROLE_DISPLAY, FORM_TEXT, NULL },
	{ NULL, ROLE_DISPLAY, FORM_TEXT, NULL },
};

const struct attribute *attribute_find(const char *name)
{
	for (const struct attribute *a = event_attributes; a->name; a++)
		if (a->name[0] == name[0] && strcmp(a->name, name) == 0)
			return a;
	return NULL;
}

bool attribute_is_passed_on(const char *name)
{
	return text_starts_with(name, "metric") || text_starts_with(name, "activity") ||
	       text_equal(name, "flag") || text_equal(name, "advanced") ||
	       text_equal(name, "modifier") || text_equal(name, ATTRIBUTE_UNAVAILABLE);
}

const struct attribute *attribute_suggest(const char *name, bool *sure)
{
	struct suggestion s = { .word = name };
	for (const struct attribute *a = event_attributes; a->name && !attribute_is_passed_on(name);
	     a++)
		suggestion_offer(&s, a->name);
	*sure = s.distance <= 1 || strlen(s.best) >= 7;
	return attribute_find(s.best);
}
