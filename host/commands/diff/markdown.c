#include "host/commands/diff/markdown.h"

#include <stdlib.h>
#include <string.h>

#include "host/text/terminal.h"

static void put_ticks(FILE *out, size_t count)
{
	while (count--)
		fputc('`', out);
}

/* Only code is safe from links, mentions and emoji. The text has no control characters. */
static void put_code(FILE *out, const char *text)
{
	size_t longest = 0;
	for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
		longest = strspn(at, "`") > longest ? strspn(at, "`") : longest;

	put_ticks(out, longest + 1);
	fputs(longest ? " " : "", out);
	for (const char *at = text; *at; at++) {
		/* Renderers disagree on whether \\| ends a cell. */
		if (*at == '|')
			fputs(at > text && at[-1] == '\\' ? "\\x7c" : "\\|", out);
		else
			fputc(*at, out);
	}
	fputs(longest ? " " : "", out);
	put_ticks(out, longest + 1);
}

void markdown_print_table(struct table *t, FILE *out)
{
	table_end_row(t);
	if (t->failed)
		terminal_out_of_memory();

	size_t columns = t->columns.count;
	const char *cell = (const char *)t->cells.data;
	for (size_t i = 0; columns && !t->failed && i < t->cell_count;
	     i++, cell += strlen(cell) + 1) {
		fputs("| ", out);
		if (i >= columns && *cell && t->columns.items[i % columns].align == TABLE_LEFT)
			put_code(out, cell);
		else
			fputs(cell, out);
		fputs((i + 1) % columns ? " " : " |\n", out);
		for (size_t j = 0; i + 1 == columns && j < columns; j++)
			fprintf(out, "|%s%s",
				t->columns.items[j].align == TABLE_LEFT ? "---" : "--:",
				j + 1 == columns ? "|\n" : "");
	}
	free(t->columns.items);
	buffer_free(&t->cells);
	*t = (struct table){ 0 };
}
