/* configuration.h: configuration XML, the counters that a user has chosen. All zero is empty. */
#pragma once

#include "protocol/documents/document.h"
#include "support/array.h"
#include "support/xml/xml.h"

#define CONFIGURATION_LIMIT_COUNTERS 10000

struct configured {
	const char *counter;
	bool has_event;
	uint64_t event;
	uint64_t count; /* the period of event-based sampling; 0 for none */
	uint64_t cores;
};

struct configuration {
	ARRAY(struct configured) counters;
	const struct xml_element *root; /* as read, with any `template` children; or NULL */
	struct arena arena;
};

/* Takes any revision. A name may appear twice. */
int configuration_read(struct configuration *c, const char *name, const void *bytes, size_t length,
		       struct error *err);
/* The second half of that, for a root that has been put in the arena. */
int configuration_read_root(struct configuration *c, struct error *err);
void configuration_write(const struct configuration *c, struct buffer *out);
void configuration_free(struct configuration *c);

/* Appends a copy. */
int configuration_add(struct configuration *c, const struct configured *item, struct error *err);

/*
 * Appends a command line's "name[:event],...", where the event is decimal, or else hexadecimal.
 * Naming one counter twice is an error.
 */
int configuration_add_list(struct configuration *c, const char *list, struct error *err);
