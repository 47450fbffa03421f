/* definitions.h: what a capture's documents say about its counters. All zero is empty. */
#pragma once

#include <stdint.h>

#include "events/catalogue/catalogue.h"
#include "protocol/documents/captured.h"
#include "support/arena.h"
#include "support/array.h"
#include "support/buffer.h"
#include "support/map.h"
#include "support/string_map.h"

/* Counters stay valid until definitions_free(). */
struct definitions {
	struct captured captured;
	struct catalogue *events;
	struct catalogue *complete; /* from FACT_DEFINITIONS; wins over events */
	ARRAY(const struct counter *) selected;
	struct string_map places; /* id -> index in selected */
	struct map by_key;	  /* key -> index in captured.counters */
	struct arena arena;	  /* counters that the documents do not define */
};

/* events may be empty. source is for messages. */
int definitions_read(struct definitions *d, const char *source, const struct buffer *captured,
		     const struct buffer *events, struct error *err);
void definitions_free(struct definitions *d);

/* Selects every counter of an events XML document. */
int definitions_add(struct definitions *d, const char *events_xml, struct error *err);

/* Selects a counter, making it up if need be. NULL if memory runs out. */
const struct counter *definitions_select(struct definitions *d, const char *id);

/* The same for a key of captured XML; NULL if that does not list it. */
const struct counter *definitions_select_key(struct definitions *d, uint32_t key);

/* An attribute of the counter that the capture's daemon did not know, or NULL. */
const char *definitions_ignored_attribute(const struct definitions *d,
					  const struct counter *counter);
