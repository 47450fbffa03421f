/*
 * catalogue.h: the merged content of events XML documents (docs/events-xml.md).
 *
 * Everything that it hands out stays valid until catalogue_close(), even once replaced.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "events/catalogue/counter.h"
#include "support/error.h"
#include "support/xml/writer.h"

/* The built-in counter that logs what programs write to trace_marker. */
#define MARKERS_COUNTER "ftrace_markers"

/* Over all documents together. */
#define CATALOGUE_LIMIT_BYTES (2 * XML_LIMIT_BYTES)
#define CATALOGUE_LIMIT_ENTRIES 50000
#define CATALOGUE_LIMIT_COUNTERS 10000	/* that users wrote, without PMU events */
#define CATALOGUE_LIMIT_CATEGORIES 2000 /* with the counter sets */

#define CATALOGUE_LIMIT_SLOTS 256 /* in one counter set */
#define CATALOGUE_LIMIT_ID_BYTES 200

/* In the events XML that gavial gets: why the target cannot collect the entry. */
#define ATTRIBUTE_UNAVAILABLE "unavailable"

/* An entry always replaces an earlier one with the same `counter`, except as noted. */
enum catalogue_origin {
	ORIGIN_BUILTIN,
	ORIGIN_GENERATED,   /* describes this machine; gives way to a user's entry */
	ORIGIN_REPLACEMENT, /* a user's whole catalogue */
	ORIGIN_APPENDED,    /* a user's; also replaces the same title and name in its category */
	ORIGIN_HOST,	    /* delivered over a connection; refused if it has a `path` */
	ORIGIN_CAPTURE,	    /* what a daemon served or saved; gives no warnings */
};

static inline bool catalogue_is_users(enum catalogue_origin origin)
{
	return origin == ORIGIN_REPLACEMENT || origin == ORIGIN_APPENDED || origin == ORIGIN_HOST;
}

struct catalogue_entry {
	struct counter counter; /* its id is "" for a PMU event that needs a slot */
	enum catalogue_origin origin;
	const struct xml_element *element; /* every attribute, with those we know tidied */
	const struct catalogue_category *category;
	const char *warning; /* a likely mistake that does not stop it, or NULL; has no line */
	bool replaced;	     /* a later entry took its place; skip it */
	bool is_cluster_copy;
	size_t index;		      /* counts up from 0 over the whole catalogue */
	struct catalogue_entry *next; /* in its category */
};

/* The slots <name>0 to <name><count - 1>. */
struct catalogue_set {
	const char *name;
	unsigned count;
	const struct xml_element *element;
	const struct catalogue_category *category; /* NULL at the top level */
	struct catalogue_set *next;
};

struct catalogue_category {
	const char *name;
	const char *counter_set; /* or NULL */
	bool per_cpu;
	const struct xml_element *element; /* NULL for one made for entries that had none */
	struct catalogue_entry *entries;
	struct catalogue_entry *last_entry;
	struct xml_element *extras; /* option sets, and children that we do not know */
	struct catalogue_category *next;
};

struct catalogue;

int catalogue_open(struct catalogue **out, struct error *err);
void catalogue_close(struct catalogue *c);

int catalogue_add_builtin(struct catalogue *c, struct error *err);

/* Adds just the built-in entries that every capture has, unless a user has redefined them. */
int catalogue_add_required(struct catalogue *c, struct error *err);

/*
 * Merges a document in; name is for messages. One that is not events XML, or is over a limit, adds
 * nothing. A faulty entry is no error: it gets counter.fault.
 */
int catalogue_add_text(struct catalogue *c, enum catalogue_origin origin, const char *name,
		       const void *bytes, size_t length, struct error *err);

/* The same for a document that has been parsed, and that outlives the catalogue. */
int catalogue_add_tree(struct catalogue *c, enum catalogue_origin origin,
		       const struct xml_element *roots, struct error *err);

/* The same for a file, or for a folder's *.xml in name order. Those only give a remark if broken.
 */
int catalogue_add_path(struct catalogue *c, enum catalogue_origin origin, const char *path,
		       struct error *err);

/* Replaces each entry whose counter begins with ${cluster} by one copy for each id. */
int catalogue_expand_clusters(struct catalogue *c, const char *const *ids, size_t count,
			      struct error *err);

/* Gives a counter the `multiplier` and `units` of its source, where it has none. "" is none. */
int catalogue_imply_units(struct catalogue *c, const struct counter *counter,
			  const char *multiplier, const char *units, struct error *err);

/* In any letter case; NULL if there is none. */
const struct counter *catalogue_find(const struct catalogue *c, const char *id);

/* Every entry that has a `counter` and was not replaced: start with NULL, stop at NULL. */
const struct counter *catalogue_next(const struct catalogue *c, const struct counter *previous);

/* The same, with the entries that have no `counter`. */
const struct catalogue_entry *catalogue_next_entry(const struct catalogue *c,
						   const struct catalogue_entry *previous);

/*
 * A counter for a PMU slot that counts an event of the category. listed is the event's entry, or
 * NULL if the category has none. It is no part of the catalogue. NULL if memory runs out.
 */
const struct counter *catalogue_make_slot(const struct catalogue_category *category,
					  const struct catalogue_entry *listed,
					  const char *slot_name, uint64_t event,
					  struct arena *arena);

/* These two take only counters that came from a catalogue. */
const struct catalogue_entry *catalogue_entry_of(const struct counter *counter);
const char *catalogue_attribute(const struct counter *counter, const char *name);

const struct catalogue_category *catalogue_categories(const struct catalogue *c);
const struct catalogue_set *catalogue_sets(const struct catalogue *c);

/* What was wrong outside any entry, with file and line. */
struct catalogue_remark {
	const char *text;
	bool is_fault; /* something that the user wrote was left out */
};

size_t catalogue_remarks(const struct catalogue *c, const struct catalogue_remark **remarks);

/* Records that a document could not be added, for a caller that carries on without it. */
void catalogue_add_fault(struct catalogue *c, const char *text);

/* Whether the attribute tells the daemon how to get the values of an ftrace_ counter. */
bool catalogue_is_evaluation(const char *attribute);

/* Opens a `category` element, with its attributes. */
void catalogue_open_category(const struct catalogue_category *category, struct xml_writer *w);

/* Writes events XML. put_entry writes any number of `event` elements for each entry. */
void catalogue_write(const struct catalogue *c, struct xml_writer *w,
		     void (*put_entry)(void *argument, const struct catalogue_entry *entry,
				       struct xml_writer *w),
		     void *argument);
