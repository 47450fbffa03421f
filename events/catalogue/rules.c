#include "events/catalogue/entry.h"

#include <ctype.h>
#include <string.h>

#include "events/catalogue/attributes.h"
#include "events/pattern.h"
#include "support/array.h"
#include "support/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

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
	{ "group_by", { "tracepoint", "function" } },
	{ "max_groups", { "group_by", "meter" } },
	{ "span_end", { "tracepoint" } },
	{ "span_end_filter", { "span_end" } },
	{ "span_match", { "span_end" } },
	{ "span_repeat", { "span_end" } },
};

static const struct rule excludes[] = {
	{ "meter",
	  { "tracepoint", "enable", "regex", "arg", "filter", "group_by", "span_end",
	    "function" } },
	{ "function", { "tracepoint", "enable", "regex", "span_end" } },
	{ "span_end", { "arg", "regex" } },
};

static const char *first_present(const struct xml_element *e, const struct rule *rule)
{
	for (const char *const *name = rule->others; *name; name++)
		if (xml_get(e, *name))
			return *name;
	return NULL;
}

static int check_combinations(const struct xml_element *e, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(excludes); i++) {
		const struct rule *rule = &excludes[i];
		const char *other = xml_get(e, rule->attribute) ? first_present(e, rule) : NULL;
		if (other)
			return fault(err, "%s and %s cannot be used together; remove one",
				     rule->attribute, other);
	}
	for (size_t i = 0; i < ARRAY_SIZE(needs_one_of); i++) {
		const struct rule *rule = &needs_one_of[i];
		if (!xml_get(e, rule->attribute) || first_present(e, rule))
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

static int check_measure(const struct counter *c, struct error *err)
{
	bool timed = c->measure != MEASURE_COUNT;
	if (c->measure == MEASURE_LATENCY && c->meter != METER_IPI)
		return fault(err, "measure=\"latency\" needs meter=\"ipi\"");
	if (timed && !c->span_end && !c->function && !c->meter)
		return fault(err, "measure=\"time\" needs span_end or function or meter");
	if (!timed && c->span_end)
		return fault(err, "span_end measures time; to count, remove it");
	if (!timed && c->exclude_irqs)
		return fault(err, "exclude_irqs needs span_end or measure=\"time\"");
	if (timed && c->arg)
		return fault(err, "measure=\"time\" and arg cannot be used together; remove one");
	if (c->class == COUNTER_ACTIVITY || (c->class == COUNTER_ABSOLUTE && (timed || c->meter)))
		return fault(err, "class=\"%s\" does not suit this counter; use incident or delta",
			     c->class == COUNTER_ACTIVITY ? "activity" : "absolute");
	return 0;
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
	if (c->log && !c->tracepoint && !c->function)
		return fault(err, "log needs tracepoint or function");

	rc = check_tracepoint("tracepoint", c->tracepoint, err);
	if (rc == 0)
		rc = check_tracepoint("enable", c->enable, err);
	if (rc == 0)
		rc = check_tracepoint("span_end", c->span_end, err);
	return rc < 0 ? rc : check_measure(c, err);
}

/* The first attribute that only an ftrace_ counter can use, or NULL. */
static const char *trace_attribute(const struct catalogue_entry *entry)
{
	for (size_t i = 0; i < entry->element->attribute_count; i++) {
		const char *name = entry->element->attributes[i].name;
		bool shared = entry->counter.source == COUNTER_FILE && text_equal(name, "regex");
		if (!shared && catalogue_is_evaluation(name))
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
	if (attribute)
		return fault(err, "a counter with %s must have a name that starts with ftrace_",
			     attribute);
	uint64_t event;
	if (c->event && !xml_parse_hex(c->event, &event))
		return fault(err, "event=\"%s\" must be a hexadecimal number", c->event);
	return 0;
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

static int check_regex(const char *regex, struct error *err)
{
	struct pattern *pattern = NULL;
	int rc = pattern_compile(&pattern, regex, err);
	pattern_free(pattern);
	return rc;
}

int entry_check_rules(const struct catalogue_entry *entry, struct error *err)
{
	const struct counter *c = &entry->counter;
	int rc = check_id(entry, err);
	if (rc == 0)
		rc = c->source == COUNTER_TRACE ? check_trace(entry, err) : check_other(entry, err);
	/* Compiling takes time, so others' regexes wait until they are used. */
	if (rc == 0 && c->regex && catalogue_is_users(entry->origin))
		rc = check_regex(c->regex, err);
	return rc;
}

const char *entry_unused_attribute(const struct counter *c)
{
	if (c->source != COUNTER_TRACE)
		return NULL;
	if (c->regex && !counter_is_classic(c))
		return "regex is not used beside filter, group_by or log; the value is arg, or "
		       "else 1";
	if (c->arg && c->regex && !c->tracepoint)
		return "arg is not used without tracepoint; the value comes from regex";
	return NULL;
}

bool catalogue_is_evaluation(const char *attribute)
{
	const struct attribute *known = attribute_find(attribute);
	return known && known->role == ROLE_EVALUATION;
}
