/* format_state.h: what format.c and format_print.c share. Everyone else uses format.h. */
#pragma once

#include <event-parse.h>

#include "events/format.h"
#include "support/array.h"
#include "support/map.h"

struct loaded {
	struct format format; /* first, so that a format leads back here */
	struct tep_event *event;
	struct field *fields;
	char *tracepoint;
	char *text;
	bool any_group;
	bool printable;
};

struct formats {
	struct format_source source;
	struct tep_handle *tep;
	ARRAY(struct loaded *) loaded;
	struct map by_id; /* to an index in loaded */
	struct buffer strings_text;
	struct buffer strings;	      /* each one ended by a NUL */
	struct map string_by_address; /* to an offset in strings */
	bool strings_tried;
};
