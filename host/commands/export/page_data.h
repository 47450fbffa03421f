/* page_data.h: the page's data as JSON, each piece in an element that its script finds by id. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/commands/export/grid.h"
#include "host/commands/export/slices.h"
#include "host/commands/export/stack_tree.h"
#include "support/error.h"

/* Control characters are spelt out, as on a terminal, so that a name shows all that it holds. */
json_t *page_text(const char *text);

/* Releases the value. NULL is out of memory. */
int page_write_json(FILE *out, const char *id, json_t *value, struct error *err);

/* The columns that a lane needs beside its sums, if any cell of it holds several values. */
enum page_columns {
	PAGE_COUNT = 1,
	PAGE_MIN = 2,
	PAGE_MAX = 4,
};

/* `columns` may be NULL, for none. */
void page_write_grid(FILE *out, const char *id, const struct grid *g,
		     unsigned (*columns)(const void *context, uint64_t key), const void *context);

void page_write_slices(FILE *out, const char *id, const struct slices *s);

/* Writes NAME-stacks and NAME-cells. */
int page_write_stacks(FILE *out, const char *name, const struct stack_tree *t, struct error *err);
