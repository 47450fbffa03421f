/* markdown.h: GitHub's Markdown, in which other people's text stays text. */
#pragma once

#include "host/text/table.h"

/* As table_print(). Cells on the left are set as code; those on the right must be our own words. */
void markdown_print_table(struct table *t, FILE *out);
