#include "events/catalogue/entry.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "events/catalogue/attributes.h"
#include "events/catalogue/group_by.h"
#include "events/catalogue/pmu_syntax.h"
#include "events/catalogue/span_events.h"
#include "events/text/pattern.h"
#include "support/array.h"
#include "support/expression.h"
#include "support/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

#define MAX_DOWNS 8

#define fault(err, ...) error_set((err), EINVAL, __VA_ARGS__)

/* An attribute of an ftrace_ counter, and others that it depends on or rules out. */
struct rule {
	const char *attribute;
	const char *others[10];
};

static const struct rule needs_one_of[] = {
	{ "arg", { "tracepoint", "enable", "function" } },
	{ "enable", { "regex", "tracepoint" } },
	{ "filter", { "tracepoint", "function" } },
	{ "group_by", { "tracepoint", "function", "regex" } },
	{ "max_groups", { "group_by", "meter", "residency" } },
	{ "span_end", { "tracepoint" } },
	{ "span_end_filter", { "span_end" } },
	{ "span_also", { "span_end" } },
	{ "span_cancel", { "span_end" } },
	{ "span_match", { "span_end" } },
	{ "span_repeat", { "span_end" } },
	{ "in_flight", { "span_end", "function" } },
	{ "level_down", { "tracepoint" } },
	{ "level_down_filter", { "level_down" } },
	{ "cpu_field", { "tracepoint" } },
	{ "residency", { "arg", "regex", "in_flight", "level_down" } },
	{ "residency_skip", { "residency" } },
};

static const struct rule excludes[] = {
	{ "meter",
	  { "tracepoint", "enable", "regex", "arg", "filter", "group_by", "span_end",
	    "function" } },
	{ "function", { "tracepoint", "enable", "regex", "span_end" } },
	{ "span_end", { "arg", "regex" } },
	{ "level_down", { "span_end", "regex", "histogram", "initial_path" } },
	{ "in_flight", { "arg", "exclude_irqs", "histogram", "initial_path" } },
	{ "cpu_field", { "exclude_irqs", "regex" } },
	{ "initial_path", { "group_by" } },
	{ "residency", { "histogram" } },
};

/* An attribute that is switched off is not. */
static bool is_present(const struct xml_element *e, const char *name)
{
	const char *value = xml_get(e, name);
	return value && !(attribute_find(name)->form == FORM_BOOL && text_equal(value, "no"));
}

static const char *first_present(const struct xml_element *e, const struct rule *rule)
{
	for (const char *const *name = rule->others; *name; name++)
		if (is_present(e, *name))
			return *name;
	return NULL;
}

static int check_combinations(const struct xml_element *e, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(excludes); i++) {
		const struct rule *rule = &excludes[i];
		const char *other = is_present(e, rule->attribute) ? first_present(e, rule) : NULL;
		if (other)
			return fault(err, "%s and %s cannot be used together; remove one",
				     rule->attribute, other);
	}
	for (size_t i = 0; i < ARRAY_SIZE(needs_one_of); i++) {
		const struct rule *rule = &needs_one_of[i];
		if (!is_present(e, rule->attribute) || first_present(e, rule))
			continue;
		int rc = fault(err, "%s needs %s", rule->attribute, rule->others[0]);
		for (const char *const *name = rule->others + 1; *name; name++)
			error_append(err, " or %s", *name);
		return rc;
	}
	return 0;
}

/* The name becomes part of a path in tracefs, so nothing else may get through. */
static int check_tracepoint(const char *attribute, const char *name, struct error *err)
{
	if (!name)
		return 0;
	size_t group = strspn(name, NAME_CHARACTERS);
	size_t event = name[group] == '/' ? strspn(name + group + 1, NAME_CHARACTERS) : 0;
	if (!group || !event || name[group + 1 + event])
		return fault(err,
			     "%s=\"%s\" must have the form group/event, as in sched/sched_switch",
			     attribute, name);
	return 0;
}

static int check_level_down(const struct counter *c, struct error *err)
{
	char names[MAX_DOWNS][256];
	int rc = 0;
	size_t count = 0;
	for (const char *at = c->level_down; rc == 0 && at; count++) {
		if (count == MAX_DOWNS)
			return fault(err, "level_down may name at most %d tracepoints", MAX_DOWNS);
		const char *comma = strchr(at, ',');
		if (!text_format(names[count], sizeof(names[0]), "%.*s", (int)strcspn(at, ","), at))
			return fault(err, "a name in level_down is too long");
		for (size_t i = 0; i < count; i++)
			if (text_equal(names[i], names[count]))
				return fault(err, "level_down names %s twice", names[i]);
		if (text_equal(names[count], c->tracepoint) && !(c->filter && c->level_down_filter))
			return fault(err,
				     "%s would count both up and down; tell its hits apart with "
				     "filter and level_down_filter",
				     c->tracepoint);
		rc = check_tracepoint("level_down", names[count], err);
		at = comma ? comma + 1 : NULL;
	}
	return rc;
}

static int check_span_events(const char *attribute, const char *list, struct error *err)
{
	struct span_event event;
	int rc;
	for (size_t count = 0; (rc = span_event_read(&event, &list, err)) > 0; count++) {
		if (count == SPAN_EVENTS_MAX)
			return fault(err, "%s may name at most %d tracepoints", attribute,
				     SPAN_EVENTS_MAX);
		rc = check_tracepoint(attribute, event.tracepoint, err);
		if (rc < 0)
			return rc;
	}
	if (rc < 0)
		error_prefix(err, "%s", attribute);
	return rc;
}

static int check_measure(const struct counter *c, struct error *err)
{
	bool timed = c->measure != MEASURE_COUNT;
	if (c->measure == MEASURE_LATENCY && c->meter != METER_IPI && c->meter != METER_WAKEUP)
		return fault(err, "measure=\"latency\" needs meter=\"ipi\" or meter=\"wakeup\"");
	if (c->meter == METER_WAKEUP && c->measure != MEASURE_LATENCY)
		return fault(err, "meter=\"wakeup\" needs measure=\"latency\"");
	if (timed && counter_is_static_probe(c->function))
		return fault(err, "a static probe is one point in a program, and has no time; "
				  "remove measure");
	if (timed && !c->span_end && !c->function && !c->meter)
		return fault(err, "measure=\"time\" needs span_end or function or meter");
	if (!timed && c->span_end)
		return fault(err, "span_end measures time; to count, remove it");
	if (!timed && c->exclude_irqs)
		return fault(err, "exclude_irqs needs span_end or measure=\"time\"");
	if (c->return_probes && (!timed || !c->function))
		return fault(err, "return_probes needs function and measure=\"time\"");
	if (timed && c->arg)
		return fault(err, "measure=\"time\" and arg cannot be used together; remove one");
	if (c->class == COUNTER_ACTIVITY ||
	    (c->class == COUNTER_ABSOLUTE && (counter_is_timed(c) || c->meter)))
		return fault(err, "class=\"%s\" does not suit this counter; use incident or delta",
			     c->class == COUNTER_ACTIVITY ? "activity" : "absolute");
	return 0;
}

static int check_level(const struct counter *c, struct error *err)
{
	int64_t skipped;
	if (c->in_flight && c->measure != MEASURE_TIME)
		return fault(err, "in_flight counts open spans; remove measure");
	if (counter_is_in_flight(c) && c->class != COUNTER_ABSOLUTE && !c->residency)
		return fault(err, "what is in flight is a level; remove class");
	if ((counter_is_in_flight(c) || c->residency) && c->per_thread)
		return fault(err, "this level has no thread; remove proc, or use group_by");
	if (c->initial_path && c->class != COUNTER_ABSOLUTE && !c->residency)
		return fault(err, "initial_path gives a level its first value, so it needs "
				  "class=\"absolute\"");
	if (c->initial_path && !c->per_cpu && strstr(c->initial_path, "${cpu}"))
		return fault(err, "${cpu} in initial_path needs per_cpu=\"yes\" or cpu_field");
	if (c->residency_skip && !text_to_bits(c->residency_skip, &skipped))
		return fault(err, "residency_skip=\"%s\" must be one integer", c->residency_skip);
	return 0;
}

static int check_keys(const struct counter *c, struct error *err)
{
	struct group_by by;
	int rc = group_by_read(&by, c->group_by, err);
	if (rc < 0)
		return rc;
	if (by.regex_groups && !c->regex)
		return fault(err, "group_by names a regex's group, but there is no regex");
	if (!counter_groups_lines(c))
		return 0;

	for (size_t i = 0; i < by.count; i++)
		if (by.keys[i].kind == KEY_FIELD)
			return fault(
				err,
				"group_by names the field %s, but lines of text have none; put "
				"it in a group of the regex and name that, as in $1",
				by.keys[i].name);
	const char *other = c->arg						     ? "arg"
			    : c->log						     ? "log"
			    : c->span_end					     ? "span_end"
			    : c->level_down					     ? "level_down"
			    : c->filter && text_equal(c->tracepoint, "ftrace/print") ? "filter"
										     : NULL;
	return other ? fault(err, "%s needs records, but these groups come from lines of text",
			     other)
		     : 0;
}

/* Whether the regex has a group that is not a key. One that is faulty is reported elsewhere. */
static bool regex_gives_values(const struct counter *c)
{
	struct group_by by;
	struct pattern *pattern = NULL;
	bool gives =
		c->regex && (group_by_read(&by, c->group_by, NULL) < 0 ||
			     pattern_compile_keyed(&pattern, c->regex, by.regex_groups, NULL) < 0 ||
			     pattern_has_group(pattern));
	pattern_free(pattern);
	return gives;
}

static int check_histogram(const struct counter *c, struct error *err)
{
	bool uses_regex = counter_is_classic(c) || counter_groups_lines(c);
	if (!c->histogram || c->arg || (uses_regex && regex_gives_values(c)))
		return 0;
	if (c->measure != MEASURE_COUNT)
		return fault(err, "a time always has its distribution; remove histogram");
	return fault(err, "histogram needs values, but each hit is worth 1; add arg, or a regex "
			  "with a group for the number");
}

static int check_file(const struct counter *c, struct error *err)
{
	if (c->wraps_at && !c->difference)
		return fault(err, "wraps_at needs difference=\"yes\"");
	if ((c->difference || c->histogram) && c->residency)
		return fault(err, "%s and residency cannot be used together; remove one",
			     c->difference ? "difference" : "histogram");
	if (c->difference && c->class != COUNTER_DELTA && c->class != COUNTER_INCIDENT)
		return fault(err, "difference gives amounts, which add up; remove class");
	if (!c->residency && (c->residency_skip || c->max_groups))
		return fault(err, "%s needs residency=\"yes\"",
			     c->max_groups ? "on a file, max_groups" : "residency_skip");
	return check_level(c, err);
}

static int check_formula(const struct counter *c, struct error *err)
{
	if (!c->formula)
		return fault(err,
			     "a derived_ counter needs a formula, such as \"ftrace_a / ftrace_b\"");
	if (c->class != COUNTER_ABSOLUTE || c->derived || c->event)
		return fault(err,
			     "a formula has a value of its own for each range of time; remove %s",
			     c->event	  ? "event"
			     : c->derived ? "derived"
					  : "class");
	if (c->per_thread)
		return fault(err,
			     "a formula has no thread; remove proc, and give its inputs group_by");

	struct expression expression = { 0 };
	int rc = expression_parse(&expression, c->formula, NULL, err);
	expression_free(&expression);
	if (rc < 0)
		error_prefix(err, "formula");
	return rc;
}

static int check_trace(const struct catalogue_entry *entry, struct error *err)
{
	const struct counter *c = &entry->counter;
	if (c->path)
		return fault(err, "path is for counters whose name starts with filesystem_");
	int rc = check_combinations(entry->element, err);
	if (rc < 0)
		return rc;
	if (!c->tracepoint && !c->regex && !c->function && !c->meter)
		return fault(err, "an ftrace_ counter needs tracepoint, regex, function or meter");
	if (c->function && !counter_probes_user_code(c) && strpbrk(c->function, ":("))
		return fault(err, "name the program or library too, as in BINARY:%s", c->function);
	if (c->log && !c->tracepoint && !c->function)
		return fault(err, "log needs tracepoint or function");

	rc = check_tracepoint("tracepoint", c->tracepoint, err);
	if (rc == 0)
		rc = check_tracepoint("enable", c->enable, err);
	if (rc == 0)
		rc = check_tracepoint("span_end", c->span_end, err);
	if (rc == 0)
		rc = check_span_events("span_also", c->span_also, err);
	if (rc == 0)
		rc = check_span_events("span_cancel", c->span_cancel, err);
	if (rc == 0)
		rc = check_level_down(c, err);
	if (rc == 0)
		rc = check_level(c, err);
	if (rc == 0)
		rc = check_keys(c, err);
	if (rc == 0)
		rc = check_histogram(c, err);
	if (rc == 0)
		rc = span_match_read(&(struct span_match){ 0 }, c->span_match, err);
	return rc < 0 ? rc : check_measure(c, err);
}

static bool is_for_files(const char *attribute)
{
	static const char *const names[] = { "regex",	  "difference",	    "wraps_at",
					     "residency", "residency_skip", "max_groups",
					     "histogram" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(attribute, names[i]))
			return true;
	return false;
}

/* The first attribute that only an ftrace_ counter can use, or NULL. */
static const char *trace_attribute(const struct catalogue_entry *entry)
{
	for (size_t i = 0; i < entry->element->attribute_count; i++) {
		const char *name = entry->element->attributes[i].name;
		bool shared = text_equal(name, "formula") ||
			      (entry->counter.source == COUNTER_FILE && is_for_files(name));
		if (!shared && !text_equal(name, "pmu") && catalogue_is_evaluation(name))
			return name;
	}
	return NULL;
}

static int check_other(const struct catalogue_entry *entry, struct error *err)
{
	const struct counter *c = &entry->counter;
	if (c->source == COUNTER_FILE && !c->path)
		return fault(err, "a filesystem_ counter needs a path");
	if (c->source != COUNTER_FILE && c->path)
		return fault(err,
			     "a counter with a path must have a name that starts with filesystem_");

	const char *attribute = trace_attribute(entry);
	if (attribute && c->source == COUNTER_FORMULA)
		return fault(
			err,
			"a formula takes its values and groups from its inputs; put %s on those",
			attribute);
	if (attribute)
		return fault(err, "a counter with %s must have a name that starts with ftrace_",
			     attribute);
	uint64_t event;
	if (c->event && !xml_parse_hex(c->event, &event))
		return fault(err, "event=\"%s\" must be a hexadecimal number", c->event);
	if (c->source == COUNTER_FORMULA)
		return check_formula(c, err);
	return c->source == COUNTER_FILE ? check_file(c, err) : 0;
}

static int check_pmu(const struct catalogue_entry *entry, struct error *err)
{
	const struct counter *c = &entry->counter;
	struct pmu_spec spec;
	if (strncasecmp(c->id, PMU_COUNTER_PREFIX, strlen(PMU_COUNTER_PREFIX)) != 0)
		return fault(err, "a counter with pmu must have a name that starts with pmu_");
	if (c->class != COUNTER_DELTA && c->class != COUNTER_INCIDENT)
		return fault(err, "a PMU's counts add up; remove class");

	const char *other = c->event ? "event" : c->path ? "path" : trace_attribute(entry);
	if (other || c->per_thread)
		return fault(err, "pmu and %s cannot be used together, since a PMU only counts",
			     other ? other : "proc");
	int rc = pmu_spec_parse(&spec, c->pmu, err);
	if (rc < 0)
		error_prefix(err, "pmu=\"%.200s\"", c->pmu);
	return rc;
}

static int check_id(const struct catalogue_entry *entry, struct error *err)
{
	const char *id = entry->counter.id;
	if (!*id && (!entry->category->counter_set || !entry->counter.event))
		return fault(err, "the entry has no counter attribute; give it a unique name that "
				  "starts with ftrace_ or filesystem_");
	if (strlen(id) > CATALOGUE_LIMIT_ID_BYTES)
		return fault(err, "the counter's name is longer than the limit of %d bytes",
			     CATALOGUE_LIMIT_ID_BYTES);
	if (*id == '/')
		return fault(err, "the counter's name must not start with /");
	for (const char *c = id; *c; c++)
		if (iscntrl((unsigned char)*c))
			return fault(err, "the counter's name must not hold control characters");
	return 0;
}

static int check_regex(const struct counter *c, struct error *err)
{
	struct group_by by;
	struct pattern *pattern = NULL;
	int rc = group_by_read(&by, c->group_by, err);
	if (rc == 0)
		rc = pattern_compile_keyed(&pattern, c->regex, by.regex_groups, err);
	pattern_free(pattern);
	return rc;
}

int entry_check_rules(const struct catalogue_entry *entry, struct error *err)
{
	const struct counter *c = &entry->counter;
	int rc = check_id(entry, err);
	if (rc == 0 && c->formula && c->source != COUNTER_FORMULA)
		return fault(err,
			     "a counter with a formula must have a name that starts with derived_");
	if (rc == 0 && (c->difference || c->wraps_at) && c->source != COUNTER_FILE)
		return fault(err, "%s is for counters whose name starts with filesystem_",
			     c->difference ? "difference" : "wraps_at");
	if (rc == 0 && c->pmu)
		rc = check_pmu(entry, err);
	else if (rc == 0)
		rc = c->source == COUNTER_TRACE ? check_trace(entry, err) : check_other(entry, err);
	/* Compiling takes time, so others' regexes wait until they are used. */
	if (rc == 0 && c->regex && catalogue_is_users(entry->origin))
		rc = check_regex(c, err);
	return rc;
}

bool catalogue_is_evaluation(const char *attribute)
{
	const struct attribute *known = attribute_find(attribute);
	return known && known->role == ROLE_EVALUATION;
}
