/* format_state.h: what the files behind format.h share. Everyone else uses format.h. */
#pragma once

#include "events/decode/print_format.h"
#include "support/array.h"
#include "support/map.h"
#include "support/string_map.h"

struct loaded {
	struct format format; /* first, so that a format leads back here */
	ARRAY(struct field) fields;
	struct arena arena; /* its texts */
	bool any_group;
	struct print_format print;
};

struct formats {
	struct format_source source;
	ARRAY(struct loaded *) loaded;
	struct map by_id; /* to an index in loaded */
	struct buffer strings_text;
	struct buffer strings;	      /* each one ended by a NUL */
	struct map string_by_address; /* to an offset in strings */
	bool strings_tried;
	struct buffer value_names;	     /* each one ended by a NUL */
	struct string_map value_name_places; /* from "KIND VALUE" to an offset in those */
	unsigned long_bytes;		     /* for a format whose own fields do not tell */
	bool has_bare_arguments;
};

/* Fills in all of l->format but its text. head, which it cuts up, ends before the print format. */
bool format_read_head(struct loaded *l, const char *group, char *head);
