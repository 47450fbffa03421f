#include "host/text/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "host/text/terminal.h"
#include "support/text.h"

#define COLUMN_GAP 2

static void PRINTF_LIKE(2, 0) add_cell(struct table *t, const char *format, va_list args)
{
	char *text;
	if (!t->columns.count || vasprintf(&text, format, args) < 0) {
		t->failed = true;
		return;
	}
	size_t start = t->cells.length;
	text_add_printable(&t->cells, text, strlen(text));
	buffer_add_byte(&t->cells, '\0');
	free(text);
	if (t->cells.failed) {
		t->failed = true;
		return;
	}

	struct table_column *column = &t->columns.items[t->cell_count++ % t->columns.count];
	size_t width = terminal_text_width((const char *)t->cells.data + start);
	if (width > column->width)
		column->width = width;
}

void table_column(struct table *t, enum table_align align, const char *format, ...)
{
	if (!array_push(&t->columns, (struct table_column){ .align = align }))
		t->failed = true;
	va_list args;
	va_start(args, format);
	add_cell(t, format, args);
	va_end(args);
}

void table_cell(struct table *t, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	add_cell(t, format, args);
	va_end(args);
}

void table_end_row(struct table *t)
{
	while (!t->failed && t->columns.count && t->cell_count % t->columns.count)
		table_cell(t, "%s", "");
}

/* Spaces are written only once text follows them, so that no line ends in one. */
static const char *print_row(const struct table *t, const char *cell, FILE *out)
{
	size_t spaces = 0;
	fputs(t->indent ? t->indent : "", out);
	for (size_t i = 0; i < t->columns.count; i++) {
		const struct table_column *column = &t->columns.items[i];
		size_t padding = column->width - terminal_text_width(cell);
		size_t before = column->align == TABLE_RIGHT ? padding : 0;
		spaces += before;
		if (*cell) {
			fprintf(out, "%*s%s", (int)spaces, "", cell);
			spaces = 0;
		}
		spaces += padding - before + COLUMN_GAP;
		cell += strlen(cell) + 1;
	}
	fputc('\n', out);
	return cell;
}

void table_print(struct table *t, FILE *out)
{
	table_end_row(t);
	if (t->failed) {
		terminal_out_of_memory();
	} else if (t->cell_count) {
		const char *cell = (const char *)t->cells.data;
		const char *end = cell + t->cells.length;
		size_t empty = 0;
		while (empty < t->columns.count && !cell[empty])
			empty++;
		if (empty == t->columns.count)
			cell += empty;
		while (cell < end)
			cell = print_row(t, cell, out);
	}
	free(t->columns.items);
	buffer_free(&t->cells);
	*t = (struct table){ 0 };
}
