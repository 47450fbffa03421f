/* merge.c: adds one events document to a catalogue. */
#include <string.h>
#include <strings.h>

#include "events/catalogue/bound.h"
#include "events/catalogue/entry.h"
#include "events/catalogue/store.h"
#include "support/text.h"

struct merge {
	struct catalogue *catalogue;
	enum catalogue_origin origin;
	struct catalogue_load load; /* what the catalogue will hold with this document */
};

static bool is(const struct xml_element *e, const char *name)
{
	return strcmp(e->name, name) == 0;
}

static void remark(struct merge *m, bool is_fault, const struct error *err)
{
	if (m->origin != ORIGIN_CAPTURE)
		store_remark(m->catalogue, is_fault, err->text);
}

/* Unknown elements are allowed, but one that looks like ours, or hides entries, is a mistake. */
static bool is_mistake(struct merge *m, const struct xml_element *e)
{
	static const char *const known[] = { "event", "category", "counter_set", "events" };
	struct suggestion s = { .word = e->name };
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		suggestion_offer(&s, known[i]);

	struct error err;
	if (text_equal(s.best, e->name))
		(void)xml_error(&err, e, "<%s> cannot stand here, so it is left out", e->name);
	else if (s.best[0])
		(void)xml_error(&err, e, "unknown element <%s>; did you mean <%s>?", e->name,
				s.best);
	else if (xml_get(e, "counter") || xml_find(e->children, "event"))
		(void)xml_error(&err, e, "unknown element <%s>; entries are <event> in <category>",
				e->name);
	else
		return false;
	remark(m, true, &err);
	return true;
}

static void add_set(struct merge *m, const struct xml_element *e,
		    const struct catalogue_category *category)
{
	struct error err;
	uint64_t count = 0;
	const char *name = xml_get_trimmed(e, "name", &m->catalogue->arena);
	int rc = name ? xml_get_u64(e, "count", CATALOGUE_LIMIT_SLOTS, &count, &err)
		      : xml_error(&err, e, "<counter_set> has no name");
	if (rc < 0)
		remark(m, true, &err);
	else
		store_set(m->catalogue,
			  &(struct catalogue_set){ name, (unsigned)count, e, category, NULL });
}

static bool has_only_triggers(const struct xml_element *e)
{
	size_t triggers = 0;
	for (int below = 0; below <= 1; below++)
		triggers += xml_get(e, trigger_attribute(below)) != NULL;
	return triggers && xml_get(e, "counter") && e->attribute_count == triggers + 1;
}

static int add_trigger(struct catalogue *c, const struct xml_element *e, const char *attribute,
		       struct error *err)
{
	const char *id = xml_get_trimmed(e, "counter", &c->arena);
	const char *text = xml_get_trimmed(e, attribute, &c->arena);
	const struct counter *counter = id ? catalogue_find(c, id) : NULL;
	if (!counter)
		return error_set(err, ENOENT,
				 "no earlier entry is called \"%.200s\", so its %s is left out; "
				 "gatord --print counters lists them",
				 id ? id : "", attribute);

	int rc = entry_check_trigger(counter, attribute, text ? text : "", err);
	if (rc == 0)
		entry_set(c->entries.items[catalogue_entry_of(counter)->index], attribute, text,
			  &c->arena);
	return rc;
}

/* An element with nothing but triggers gives them to an earlier entry, in place of replacing it. */
static void add_triggers(struct merge *m, const struct xml_element *e)
{
	for (int below = 0; below <= 1; below++) {
		struct error err;
		const char *attribute = trigger_attribute(below);
		if (xml_get(e, attribute) && add_trigger(m->catalogue, e, attribute, &err) < 0) {
			xml_locate(&err, e);
			remark(m, true, &err);
		}
	}
}

static void add_entry(struct merge *m, const struct xml_element *e,
		      struct catalogue_category *category, bool per_cpu)
{
	if (has_only_triggers(e)) {
		add_triggers(m, e);
		return;
	}
	struct arena *arena = &m->catalogue->arena;
	struct catalogue_entry *entry = arena_alloc(arena, 1, sizeof(*entry));
	if (!entry || !category)
		return;
	entry->origin = m->origin;
	entry->category = category;
	entry_read(entry, e, per_cpu, arena);
	if (!arena->failed)
		store_entry(m->catalogue, category, entry);
	for (const struct xml_element *child = e->children; child; child = child->next)
		is_mistake(m, child);
}

/* Newest first; the order of option sets means nothing. */
static void add_extra(struct merge *m, const struct xml_element *e,
		      struct catalogue_category *category)
{
	struct xml_element *copy = arena_alloc(&m->catalogue->arena, 1, sizeof(*copy));
	if (!copy)
		return;
	*copy = *e;
	copy->next = category->extras;
	category->extras = copy;
}

static void check_category(struct merge *m, const struct xml_element *e)
{
	static const char *const known[] = { "name", "per_cpu", "counter_set" };
	for (size_t i = 0; i < e->attribute_count && catalogue_is_users(m->origin); i++) {
		struct suggestion s = { .word = e->attributes[i].name };
		for (size_t j = 0; j < ARRAY_SIZE(known); j++)
			suggestion_offer(&s, known[j]);
		if (!s.best[0] || xml_get(e, s.best))
			continue;
		struct error err;
		(void)xml_error(&err, e, "unknown attribute %s; did you mean %s?", s.word, s.best);
		remark(m, false, &err);
	}
}

static void add_category(struct merge *m, const struct xml_element *e)
{
	const char *name = xml_get_trimmed(e, "name", &m->catalogue->arena);
	struct catalogue_category *category =
		store_category(m->catalogue, name ? name : "Other", e);
	if (!category)
		return;

	check_category(m, e);
	struct error err;
	bool per_cpu = category->per_cpu;
	if (xml_get_bool(e, "per_cpu", &per_cpu, &err) < 0)
		remark(m, true, &err);
	for (const struct xml_element *child = e->children; child; child = child->next) {
		if (is(child, "event"))
			add_entry(m, child, category, per_cpu);
		else if (is(child, "counter_set"))
			add_set(m, child, category);
		else if (!is_mistake(m, child))
			add_extra(m, child, category);
	}
}

static void add_top_level(struct merge *m, const struct xml_element *e)
{
	if (is(e, "category")) {
		add_category(m, e);
	} else if (is(e, "counter_set")) {
		add_set(m, e, NULL);
	} else if (is(e, "event")) {
		const char *name = xml_get(e, "path") ? "Filesystem" : "Ftrace";
		struct catalogue_category *category = store_category(m->catalogue, name, NULL);
		add_entry(m, e, category, category && category->per_cpu);
	} else {
		is_mistake(m, e);
	}
}

/* Counts e and all within it. NOLINTNEXTLINE(misc-no-recursion): XML_LIMIT_DEPTH bounds it */
static int weigh(struct merge *m, const struct xml_element *e, struct error *err)
{
	struct catalogue_load *load = &m->load;
	if (m->origin == ORIGIN_HOST && (xml_get(e, "path") || xml_get(e, "initial_path")))
		return xml_error(err, e,
				 "a host may not name a path on the target; put this entry in "
				 "a file there, and give it to gatord with -E");
	if (is(e, "event") && ++load->entries > CATALOGUE_LIMIT_ENTRIES)
		return xml_error(err, e,
				 "the catalogue would have more entries than the limit of %d",
				 CATALOGUE_LIMIT_ENTRIES);
	if (is(e, "event") && !xml_get(e, "event") && catalogue_is_users(m->origin) &&
	    ++load->counters > CATALOGUE_LIMIT_COUNTERS)
		return xml_error(err, e,
				 "the catalogue would have more counters than the limit of %d",
				 CATALOGUE_LIMIT_COUNTERS);
	if ((is(e, "category") || is(e, "counter_set")) &&
	    ++load->groupings > CATALOGUE_LIMIT_CATEGORIES)
		return xml_error(
			err, e,
			"the catalogue would have more categories and counter sets than the "
			"limit of %d",
			CATALOGUE_LIMIT_CATEGORIES);

	int rc = 0;
	for (const struct xml_element *child = e->children; child && rc == 0; child = child->next)
		rc = weigh(m, child, err);
	return rc;
}

/* Refuses a document as a whole, before any of it is added. */
static int admit(struct merge *m, const struct xml_element *roots, struct error *err)
{
	for (const struct xml_element *e = roots; e; e = e->next) {
		if (!is(e, "events") && !is(e, "category") && !is(e, "event") &&
		    !is(e, "counter_set") && !is(e, "spe"))
			return xml_error(err, e,
					 "this is not events XML: expected <events> or <category>, "
					 "but found <%s>",
					 e->name);
		int rc = weigh(m, e, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

int catalogue_add_text(struct catalogue *c, enum catalogue_origin origin, const char *name,
		       const void *bytes, size_t length, struct error *err)
{
	/* A refused document counts too, since its tree stays in the arena. */
	if (length <= XML_LIMIT_BYTES && length > CATALOGUE_LIMIT_BYTES - c->load.bytes)
		return error_set(err, EFBIG,
				 "%s: the catalogue would be larger than the limit of %u bytes",
				 name, CATALOGUE_LIMIT_BYTES);
	c->load.bytes += length <= XML_LIMIT_BYTES ? length : 0;

	const struct xml_element *roots;
	int rc = xml_parse(&roots, &c->arena, name, bytes, length, err);
	return rc < 0 ? rc : catalogue_add_tree(c, origin, roots, err);
}

int catalogue_add_tree(struct catalogue *c, enum catalogue_origin origin,
		       const struct xml_element *roots, struct error *err)
{
	struct merge m = { c, origin, c->load };
	int rc = admit(&m, roots, err);
	if (rc < 0)
		return rc;

	c->load = m.load;
	if (roots && roots->warning && origin != ORIGIN_CAPTURE)
		store_remark(c, false, roots->warning);
	for (const struct xml_element *root = roots; root; root = root->next) {
		if (!is(root, "events"))
			add_top_level(&m, root);
		else
			for (const struct xml_element *e = root->children; e; e = e->next)
				add_top_level(&m, e);
	}
	return c->arena.failed ? error_no_memory(err) : 0;
}
