#include "host/cli/help.h"

#include <stdio.h>
#include <string.h>

#define PAGE_COLUMNS 80
#define HELP_COLUMN 28

/* Continues a line that already reaches `indent`. */
static void print_wrapped(const char *text, int indent)
{
	int column = indent;
	while (*text) {
		int length = (int)strcspn(text, " \n");
		if (column > indent && column + 1 + length > PAGE_COLUMNS)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%.*s", column > indent ? " " : "", length, text);
		text += length;
		text += strspn(text, " \n");
	}
	putchar('\n');
}

static void print_option(const struct cli_option *option)
{
	int column =
		option->key < CLI_LONG_ONLY ? printf("  -%c, ", option->key) : printf("%6s", "");
	column += printf("--%s", option->name);
	if (option->argument)
		column += printf(" %s", option->argument);
	if (column + 2 > HELP_COLUMN) {
		putchar('\n');
		column = 0;
	}
	printf("%*s", HELP_COLUMN - column, "");
	print_wrapped(option->help, HELP_COLUMN);
}

void help_print(const char *command, const struct cli_spec *spec, const struct cli_option *options,
		size_t option_count)
{
	puts("Examples:");
	for (const char *line = spec->examples; *line;) {
		int length = (int)strcspn(line, "\n");
		printf("  %.*s\n", length, line);
		line += length + (line[length] == '\n');
	}
	printf("\nUsage: gavial %s %s\n\n", command, spec->usage);
	print_wrapped(spec->purpose, 0);
	puts("\nOptions:");
	for (size_t i = 0; i < option_count; i++)
		print_option(&options[i]);
}
