/* terminal.h: other people's text, and a status line, on a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "support/error.h"

/* Writes text with its control characters spelt out. */
void terminal_put(FILE *out, const char *text);

/*
 * For when a piece of the results cannot be made. Says so and cuts off standard output, so that no
 * verdict follows results with a gap in them; the command then fails as after any failed write.
 */
void terminal_out_of_memory(void);

/* The columns that printable UTF-8 text takes. */
size_t terminal_text_width(const char *text);

/* The width of the terminal behind out; 0 if it is not one. */
unsigned terminal_columns(FILE *out);

/* One line on standard error that is rewritten in place, if that is a terminal. Start all zero. */
struct status_line {
	uint64_t next_ns;
	bool shown;
};

/* True at most five times a second, and never in the first fifth of a second or off a terminal. */
bool status_line_is_due(struct status_line *line);
void status_line_show(struct status_line *line, const char *format, ...) PRINTF_LIKE(2, 3);
void status_line_clear(struct status_line *line);
