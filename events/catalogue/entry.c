#include "events/catalogue/entry.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "events/catalogue/attributes.h"
#include "events/catalogue/bound.h"
#include "support/array.h"
#include "support/text.h"

struct entry_reader {
	struct catalogue_entry *entry;
	struct xml_element given; /* with no file, so that messages name no place */
	struct xml_element *tidied;
	struct xml_attribute *attributes;
	struct arena *arena;
};

/* The first fault is the one to mend first; later ones often follow from it. */
static void add_fault(struct entry_reader *r, const struct error *err)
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

static const char *tidy_tracepoints(const char *text, struct arena *arena)
{
	char *list = arena_copy_items(arena, text, strlen(text) + 1, 1);
	size_t length = 0;
	for (const char *c = text; list && *c; c++)
		if (*c != ' ')
			list[length++] = (char)(*c == ':' ? '/' : *c);
	if (list)
		list[length] = '\0';
	return list;
}

/* The value in its usual spelling; NULL if it is blank or wrong. */
static const char *tidy_value(struct entry_reader *r, const struct attribute *known,
			      const char *value)
{
	const char *text = xml_get_trimmed(&r->given, known->name, r->arena);
	if (known->form == FORM_VERBATIM)
		return *value ? value : NULL;
	if (!text || known->form == FORM_TEXT)
		return text;
	if (known->form == FORM_TRACEPOINT)
		return tidy_tracepoint(text, r->arena);
	if (known->form == FORM_TRACEPOINTS)
		return tidy_tracepoints(text, r->arena);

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
static void check_spelling(struct entry_reader *r, const char *name)
{
	bool sure;
	const struct attribute *meant = attribute_suggest(name, &sure);
	if (!meant) {
		if (!attribute_is_passed_on(name))
			entry_warn(r->entry, r->arena,
				   "unknown attribute %.100s has no effect on the values; it is "
				   "only passed "
				   "on to Streamline",
				   name);
		return;
	}

	struct error err;
	error_format(&err, 0, "unknown attribute %s; did you mean %s?", name, meant->name);
	if (sure && meant->role != ROLE_DISPLAY && !xml_get(&r->given, meant->name))
		add_fault(r, &err);
	else
		entry_warn(r->entry, r->arena, "%s", err.text);
}

static void keep(struct entry_reader *r, const char *name, const char *value)
{
	if (value)
		r->attributes[r->tidied->attribute_count++] = (struct xml_attribute){ name, value };
}

static void tidy_attributes(struct entry_reader *r, bool per_cpu)
{
	bool spelling_matters = catalogue_is_users(r->entry->origin);
	for (size_t i = 0; i < r->given.attribute_count; i++) {
		const struct xml_attribute *a = &r->given.attributes[i];
		const struct attribute *known = attribute_find(a->name);
		if (!known && spelling_matters && !r->entry->counter.fault)
			check_spelling(r, a->name);
		if (known && spelling_matters && known->role != ROLE_DISPLAY &&
		    !a->value[strspn(a->value, " ")] &&
		    (!*a->value || known->form != FORM_VERBATIM))
			entry_warn(r->entry, r->arena, "%s is empty, and so has no effect",
				   a->name);
		keep(r, a->name, known ? tidy_value(r, known, a->value) : a->value);
	}
	/* The category that the entry joins may have another default than the one it came in. */
	if (!xml_get(r->tidied, "per_cpu") && per_cpu != r->entry->category->per_cpu)
		keep(r, "per_cpu", per_cpu ? "yes" : "no");
}

/* Arm's daemon knows this entry by name, so its files do not say which field it means. */
static void complete_cpu_frequency(struct entry_reader *r)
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

static bool parse_multiplier(const char *text, double *multiplier)
{
	double value;
	if (!entry_parse_real(text, &value) || !isnormal(value))
		return false;
	*multiplier = value;
	return true;
}

static void read_numbers(struct entry_reader *r)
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

static void read_wrap(struct entry_reader *r)
{
	struct counter *c = &r->entry->counter;
	const char *text = xml_get(r->tidied, "wraps_at");
	if (!text || (text_to_u64(text, &c->wraps_at) && c->wraps_at > 1))
		return;

	struct error err;
	error_format(&err, 0,
		     "wraps_at=\"%s\" must be the number at which the total is 0 again, such as "
		     "0x100000000",
		     text);
	add_fault(r, &err);
}

static enum counter_source source_of(const char *id)
{
	if (strncasecmp(id, "ftrace_", strlen("ftrace_")) == 0)
		return COUNTER_TRACE;
	if (strncasecmp(id, "filesystem_", strlen("filesystem_")) == 0)
		return COUNTER_FILE;
	if (strncasecmp(id, "derived_", strlen("derived_")) == 0)
		return COUNTER_FORMULA;
	return COUNTER_SYSTEM;
}

static void read_display(struct catalogue_entry *entry)
{
	const struct xml_element *e = entry->element;
	struct counter *c = &entry->counter;
	c->id = xml_get_or_empty(e, "counter");
	c->source = source_of(c->id);
	c->category = entry->category->name;
	c->title = xml_get_or_empty(e, "title");
	c->name = xml_get_or_empty(e, "name");
	c->description = xml_get_or_empty(e, "description");
	c->units = xml_get_or_empty(e, "units");
	c->display = xml_get_or_empty(e, "display");
	c->class = (enum counter_class)word_of(e, "class");
	c->per_cpu = flag_of(e, "per_cpu", entry->category->per_cpu);
	c->per_thread = flag_of(e, "proc", false);
	c->derived = flag_of(e, "derived", false);
}

/* Any attribute that is not listed here, and so any new one, gets its counter the single hits. */
static bool needs_hits(const struct xml_element *e)
{
	static const char *const summable[] = { "tracepoint", "arg",	  "regex",
						"enable",     "group_by", "max_groups" };

	for (size_t i = 0; i < e->attribute_count; i++) {
		const struct attribute *a = attribute_find(e->attributes[i].name);
		bool is_served = !a || a->role != ROLE_EVALUATION;
		for (size_t j = 0; !is_served && j < ARRAY_SIZE(summable); j++)
			is_served = text_equal(a->name, summable[j]);
		if (!is_served)
			return true;
	}
	return false;
}

static void read_evaluation(struct counter *c, const struct xml_element *e)
{
	c->needs_hits = needs_hits(e);
	c->event = xml_get(e, "event");
	c->pmu = xml_get(e, "pmu");
	c->path = xml_get(e, "path");
	c->difference = flag_of(e, "difference", false);
	c->formula = xml_get(e, "formula");
	c->tracepoint = xml_get(e, "tracepoint");
	c->arg = xml_get(e, "arg");
	c->regex = xml_get(e, "regex");
	c->enable = xml_get(e, "enable");
	c->histogram = flag_of(e, "histogram", false);
	c->filter = xml_get(e, "filter");
	c->group_by = xml_get(e, "group_by");
	c->span_end = xml_get(e, "span_end");
	c->span_end_filter = xml_get(e, "span_end_filter");
	c->span_also = xml_get(e, "span_also");
	c->span_cancel = xml_get(e, "span_cancel");
	c->span_match = xml_get(e, "span_match");
	c->span_repeat = (enum counter_repeat)word_of(e, "span_repeat");
	c->exclude_irqs = flag_of(e, "exclude_irqs", false);
	c->in_flight = flag_of(e, "in_flight", false);
	c->level_down = xml_get(e, "level_down");
	c->level_down_filter = xml_get(e, "level_down_filter");
	c->cpu_field = xml_get(e, "cpu_field");
	c->initial_path = xml_get(e, "initial_path");
	c->residency = flag_of(e, "residency", false);
	c->residency_skip = xml_get(e, "residency_skip");
	c->function = xml_get(e, "function");
	c->return_probes = flag_of(e, "return_probes", false);
	c->meter = (enum counter_meter)word_of(e, "meter");
	c->measure = (enum counter_measure)word_of(e, "measure");
	c->log = (enum counter_log)word_of(e, "log");
	if ((c->span_end || c->in_flight) && !xml_get(e, "measure"))
		c->measure = MEASURE_TIME;
}

/* With NULL, removes the attribute. */
static void replace(struct entry_reader *r, const char *name, const char *value)
{
	size_t count = r->tidied->attribute_count;
	r->tidied->attribute_count = 0;
	for (size_t i = 0; i < count; i++)
		if (!text_equal(r->attributes[i].name, name))
			keep(r, r->attributes[i].name, r->attributes[i].value);
	keep(r, name, value);
}

/* The entry describes a level, but hosts get times. What they get reads the same again. */
static void turn_level_into_times(struct entry_reader *r)
{
	const char *class = xml_get(r->tidied, "class");
	if (class && !text_equal(class, "absolute") &&
	    !(text_equal(class, "incident") && text_equal(xml_get(r->tidied, "units"), "ns"))) {
		struct error err;
		error_format(&err, 0, "residency times a level, so it needs class=\"absolute\"");
		add_fault(r, &err);
	}
	replace(r, "class", "incident");
	replace(r, "units", "ns");
	replace(r, "multiplier", NULL);
	replace(r, "display", NULL);
}

/* Writes down what follows from the other attributes, for hosts that do not know those. */
static void add_implied(struct entry_reader *r)
{
	const struct counter *c = &r->entry->counter;
	if (counter_is_timed(c) && !xml_get(r->tidied, "units"))
		keep(r, "units", "ns");
	if ((counter_is_in_flight(c) || c->formula) && !xml_get(r->tidied, "class"))
		keep(r, "class", "absolute");
	if (c->formula && !xml_get(r->tidied, "display"))
		keep(r, "display", "average");
	if (c->cpu_field && !xml_get(&r->given, "per_cpu"))
		replace(r, "per_cpu", "yes");
	if (c->residency)
		turn_level_into_times(r);
}

void entry_read(struct catalogue_entry *entry, const struct xml_element *e, bool per_cpu,
		struct arena *arena)
{
	struct entry_reader r = {
		.entry = entry,
		.given = *e,
		.tidied = arena_alloc(arena, 1, sizeof(*r.tidied)),
		/* With room for those that may be implied. */
		.attributes = arena_alloc(arena, e->attribute_count + 8, sizeof(*r.attributes)),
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
	add_implied(&r);
	read_display(entry);
	read_numbers(&r);
	read_wrap(&r);

	struct error err;
	if (!c->fault && entry_check_rules(entry, &err) < 0)
		add_fault(&r, &err);
	for (int below = 0; below <= 1 && !c->builtin; below++) {
		const char *name = trigger_attribute(below);
		if (entry_check_trigger(c, name, xml_get(r.tidied, name), &err) < 0)
			add_fault(&r, &err);
	}
	if (!c->fault && !c->builtin)
		entry_add_warnings(entry, arena);
}

void entry_set(struct catalogue_entry *entry, const char *name, const char *value,
	       struct arena *arena)
{
	const struct xml_element *old = entry->element;
	struct xml_attribute *attributes =
		arena_alloc(arena, old->attribute_count + 1, sizeof(*attributes));
	struct xml_element *e = arena_copy_items(arena, old, 1, sizeof(*e));
	if (!e || !attributes)
		return;

	size_t place = old->attribute_count;
	for (size_t i = 0; i < old->attribute_count; i++) {
		attributes[i] = old->attributes[i];
		place = text_equal(attributes[i].name, name) ? i : place;
	}
	attributes[place] = (struct xml_attribute){ name, value };
	e->attribute_count += place == old->attribute_count;
	e->attributes = attributes;
	entry->element = e;
}

void entry_rename(struct catalogue_entry *entry, const char *id, struct arena *arena)
{
	entry_set(entry, "counter", id, arena);
	entry->counter.id = id;
}

void entry_imply(struct catalogue_entry *entry, const char *name, const char *value,
		 struct arena *arena)
{
	if (xml_get(entry->element, name))
		return;
	entry_set(entry, name, arena_copy(arena, value), arena);
	struct xml_element e = *entry->element;
	read_display(entry);
	read_numbers(&(struct entry_reader){ .entry = entry, .tidied = &e, .arena = arena });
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
