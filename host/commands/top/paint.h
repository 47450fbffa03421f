/* paint.h: text and small graphs on the curses screen. Whatever does not fit is cut. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_GRAPH,
	STYLE_GOOD,
	STYLE_CAUTION,
	STYLE_ALARM,
};

/* A stretch of one line. */
struct spot {
	int y;
	int x;
	int width;
};

/* Call once, after curses has started. */
void paint_start(void);

/* Control characters are spelt out. The rest of the spot is filled with spaces. */
void paint_left(struct spot at, enum style style, const char *text);
void paint_right(struct spot at, enum style style, const char *text);

/* Cuts the middle out of a name that is too long, since both of its ends tell it from others. */
void paint_name(struct spot at, enum style style, const char *name);

/* Like paint_left() with no filling. Moves the spot past the text. */
void paint_next(struct spot *at, enum style style, const char *text);

/* The last values that fit, as bars from zero. NAN leaves a gap. */
void paint_sparkline(struct spot at, const double *values, size_t count);

/* A bar that fills the spot when `value` is `largest`. */
void paint_bar(struct spot at, double value, double largest);

/* One cell, as dense as `value` is near to `largest`. */
void paint_heat(int y, int x, double value, double largest);
