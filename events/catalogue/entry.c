#include "events/catalogue/entry.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "events/catalogue/attributes.h"
#include "support/array.h"
#include "support/text.h"

struct reader {
	struct catalogue_entry *entry;
	struct xml_element given; /* with no file, so that messages name no place */
	struct xml_element *tidied;
	struct xml_attribute *attributes;
	struct arena *arena;
};

/* The first fault is the one to mend first; later ones often follow from it. */
static void add_fault(struct reader *r, const struct error *err)
{
	if (!r->entry->counter.fault)
		r->entry->counter.fault = arena_copy(r->arena, err->text);
}

static const char *tidy_tracepoint(const char *text, struct arena *arena)
{
	size_t group = strcspn(text, ":/");
	if (!text[group])
		return text;

	const char *event = text + group + 1;
	while (group && text[group - 1] == ' ')
		group--;
	return arena_printf(arena, "%.*s/%s", (int)group, text, event + strspn(event, " "));
}

/* The value in its usual spelling; NULL if it is blank or wrong. */
static const char *tidy_value(struct reader *r, const struct attribute *known, const char *value)
{
	const char *text = xml_get_trimmed(&r->given, known->name, r->arena);
	if (known->form == FORM_VERBATIM)
		return *value ? value : NULL;
	if (!text || known->form == FORM_TEXT)
		return text;
	if (known->form == FORM_TRACEPOINT)
		return tidy_tracepoint(text, r->arena);

	struct error err;
	bool flag = false;
	unsigned word = 0;
	if (known->form == FORM_BOOL && xml_get_bool(&r->given, known->name, &flag, &err) == 0)
		return flag ? "yes" : "no";
	if (known->form == FORM_WORD &&
	    xml_get_word(&r->given, known->name, known->words, &word, &err) == 0)
		return known->words[word];
	add_fault(r, &err);
	return NULL;
}

/* Ignoring agr="len" would give wrong numbers, while ignoring unit="B" only loses a label. */
static void check_spelling(struct reader *r, const char *name)
{
	bool sure;
	const struct attribute *meant = attribute_suggest(name, &sure);
	if (!meant)
		return;

	struct error err;
	error_format(&err, 0, "unknown attribute %s; did you mean %s?", name, meant->name);
	if (sure && meant->role != ROLE_DISPLAY && !xml_get(&r->given, meant->name))
		add_fault(r, &err);
	else if (!r->entry->warning)
		r->entry->warning = arena_copy(r->arena, err.text);
}

static void keep(struct reader *r, const char *name, const char *value)
{
	if (value)
		r->attributes[r->tidied->attribute_count++] = (struct xml_attribute){ name, value };
}

static void tidy_attributes(struct reader *r, bool per_cpu)
{
	bool spelling_matters = catalogue_is_users(r->entry->origin);
	for (size_t i = 0; i < r->given.attribute_count; i++) {
		const struct xml_attribute *a = &r->given.attributes[i];
		const struct attribute *known = attribute_find(a->name);
		if (!known && spelling_matters && !r->entry->counter.fault)
			check_spelling(r, a->name);
		keep(r, a->name, known ? tidy_value(r, known, a->value) : a->value);
	}
	/* The category that the entry joins may have another default than the one it came in. */
	if (!xml_get(r->tidied, "per_cpu") && per_cpu != r->entry->category->per_cpu)
		keep(r, "per_cpu", per_cpu ? "yes" : "no");
}

/* Arm's daemon knows this entry by name, so its files do not say which field it means. */
static void complete_cpu_frequency(struct reader *r)
{
	const char *id = xml_get(r->tidied, "counter");
	if (!id || strcasecmp(id, "ftrace_power_cpu_frequency") != 0 ||
	    !text_equal(xml_get(r->tidied, "tracepoint"), "power/cpu_frequency") ||
	    xml_get(r->tidied, "arg") || xml_get(r->tidied, "regex"))
		return;
	keep(r, "arg", "state");
	if (!xml_get(r->tidied, "multiplier"))
		keep(r, "multiplier", "1000"); /* the field is in kHz */
}

static const char *text_of(const struct xml_element *e, const char *name)
{
	const char *value = xml_get(e, name);
	return value ? value : "";
}

static bool flag_of(const struct xml_element *e, const char *name, bool otherwise)
{
	const char *value = xml_get(e, name);
	return value ? text_equal(value, "yes") : otherwise;
}

static unsigned word_of(const struct xml_element *e, const char *name)
{
	unsigned word = 0;
	xml_get_word(e, name, attribute_find(name)->words, &word, NULL);
	return word;
}

/* The host tool runs in the user's locale, where the decimal point may be a comma. */
static bool parse_multiplier(const char *text, double *multiplier)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!plain)
		return false;
	char *end;
	double value = strtod_l(text, &end, plain);
	freelocale(plain);
	if (*end || !isnormal(value))
		return false;
	*multiplier = value;
	return true;
}

static void read_numbers(struct reader *r)
{
	struct counter *c = &r->entry->counter;
	struct error err;
	const char *multiplier = xml_get(r->tidied, "multiplier");
	c->multiplier = 1;
	if (multiplier && !parse_multiplier(multiplier, &c->multiplier)) {
		error_format(&err, 0,
			     "multiplier=\"%s\" must be a number other than 0, such as 0.001",
			     multiplier);
		add_fault(r, &err);
	}

	const char *groups = xml_get(r->tidied, "max_groups");
	uint64_t count = 0;
	bool valid = groups && text_to_u64(groups, &count) && count && count <= COUNTER_MAX_GROUPS;
	c->max_groups = valid ? (unsigned)count : 0;
	if (groups && !valid) {
		error_format(&err, 0, "max_groups=\"%s\" must be from 1 to %d", groups,
			     COUNTER_MAX_GROUPS);
		add_fault(r, &err);
	}
}

static enum counter_source source_of(const char *id)
{
	if (strncasecmp(id, "ftrace_", strlen("ftrace_")) == 0)
		return COUNTER_TRACE;
	if (strncasecmp(id, "filesystem_", strlen("filesystem_")) == 0)
		return COUNTER_FILE;
	return COUNTER_SYSTEM;
}

static void read_display(struct catalogue_entry *entry)
{
	const struct xml_element *e = entry->element;
	struct counter *c = &entry->counter;
	c->id = text_of(e, "counter");
	c->source = source_of(c->id);
	c->category = entry->category->name;
	c->title = text_of(e, "title");
	c->name = text_of(e, "name");
	c->description = text_of(e, "description");
	c->units = text_of(e, "units");
	c->display = text_of(e, "display");
	c->class = (enum counter_class)word_of(e, "class");
	c->per_cpu = flag_of(e, "per_cpu", entry->category->per_cpu);
	c->per_thread = flag_of(e, "proc", false);
	c->derived = flag_of(e, "derived", false);
}

static void read_evaluation(struct counter *c, const struct xml_element *e)
{
	c->event = xml_get(e, "event");
	c->path = xml_get(e, "path");
	c->tracepoint = xml_get(e, "tracepoint");
	c->arg = xml_get(e, "arg");
	c->regex = xml_get(e, "regex");
	c->enable = xml_get(e, "enable");
	c->filter = xml_get(e, "filter");
	c->group_by = xml_get(e, "group_by");
	c->span_end = xml_get(e, "span_end");
	c->span_end_filter = xml_get(e, "span_end_filter");
	c->span_match = xml_get(e, "span_match");
	c->span_repeat = (enum counter_repeat)word_of(e, "span_repeat");
	c->exclude_irqs = flag_of(e, "exclude_irqs", false);
	c->function = xml_get(e, "function");
	c->meter = (enum counter_meter)word_of(e, "meter");
	c->measure = (enum counter_measure)word_of(e, "measure");
	c->log = (enum counter_log)word_of(e, "log");
	if (c->span_end && !xml_get(e, "measure"))
		c->measure = MEASURE_TIME;
}

void entry_read(struct catalogue_entry *entry, const struct xml_element *e, bool per_cpu,
		struct arena *arena)
{
	struct reader r = {
		.entry = entry,
		.given = *e,
		.tidied = arena_alloc(arena, 1, sizeof(*r.tidied)),
		/* With room for those that may be implied. */
		.attributes = arena_alloc(arena, e->attribute_count + 4, sizeof(*r.attributes)),
		.arena = arena,
	};
	if (!r.tidied || !r.attributes)
		return;
	r.given.file = NULL;
	*r.tidied = *e;
	r.tidied->attributes = r.attributes;
	r.tidied->attribute_count = 0;
	entry->element = r.tidied;

	struct counter *c = &entry->counter;
	*c = (struct counter){ .file = e->file,
			       .line = e->line,
			       .builtin = !catalogue_is_users(entry->origin) };
	tidy_attributes(&r, per_cpu);
	if (!c->builtin)
		complete_cpu_frequency(&r);
	read_evaluation(c, r.tidied);
	if (c->measure != MEASURE_COUNT && !xml_get(r.tidied, "units"))
		keep(&r, "units", "ns");
	read_display(entry);
	read_numbers(&r);

	struct error err;
	if (!c->fault && entry_check_rules(entry, &err) < 0)
		add_fault(&r, &err);
	if (!c->fault && !entry->warning && !c->builtin)
		entry->warning = entry_unused_attribute(c);
}

void entry_rename(struct catalogue_entry *entry, const char *id, struct arena *arena)
{
	const struct xml_element *old = entry->element;
	struct xml_element *e = arena_alloc(arena, 1, sizeof(*e));
	struct xml_attribute *attributes =
		arena_alloc(arena, old->attribute_count, sizeof(*attributes));
	if (!e || !attributes)
		return;

	for (size_t i = 0; i < old->attribute_count; i++) {
		attributes[i] = old->attributes[i];
		if (text_equal(attributes[i].name, "counter"))
			attributes[i].value = id;
	}
	*e = *old;
	e->attributes = attributes;
	entry->element = e;
	entry->counter.id = id;
}

const struct counter *catalogue_make_slot(const struct catalogue_category *category,
					  const struct catalogue_entry *listed,
					  const char *slot_name, uint64_t event,
					  struct arena *arena)
{
	struct catalogue_entry *entry = arena_alloc(arena, 1, sizeof(*entry));
	if (!entry)
		return NULL;

	if (listed) {
		*entry = *listed;
	} else {
		const char *number = arena_printf(arena, "0x%02" PRIx64, event);
		const struct xml_attribute attributes[] = { { "event", number },
							    { "title", "PMU event" },
							    { "name", number } };
		const struct xml_element e = { .name = "event",
					       .file = "generated",
					       .attributes = attributes,
					       .attribute_count = ARRAY_SIZE(attributes),
					       .text = "" };
		*entry = (struct catalogue_entry){ .origin = ORIGIN_GENERATED,
						   .category = category };
		entry_read(entry, &e, category->per_cpu, arena);
	}
	entry->counter.id = slot_name;
	return arena->failed ? NULL : &entry->counter;
}
