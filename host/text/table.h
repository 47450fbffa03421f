/* table.h: columns as wide as their content, for a terminal or a pipe. All zero is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "support/array.h"
#include "support/buffer.h"
#include "support/error.h"

enum table_align {
	TABLE_LEFT,
	TABLE_RIGHT,
};

struct table_column {
	enum table_align align;
	size_t width;
};

struct table {
	const char *indent; /* before each line; may be NULL */
	ARRAY(struct table_column) columns;
	struct buffer cells; /* each ends in a NUL, the headings first */
	size_t cell_count;
	bool failed;
};

/* Add every column first. If all headings are empty there is no heading line. */
void table_column(struct table *t, enum table_align align, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Cells fill rows from left to right. Control characters are spelt out. */
void table_cell(struct table *t, const char *format, ...) PRINTF_LIKE(2, 3);

/* Leaves the rest of a row that has been begun empty. */
void table_end_row(struct table *t);

/* Prints the table, releases its memory and leaves it empty. */
void table_print(struct table *t, FILE *out);
