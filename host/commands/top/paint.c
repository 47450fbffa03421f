#include "host/commands/top/paint.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "support/array.h"
#include "support/text.h"

#define MAX_CHARACTERS 512

enum colour_pair {
	PAIR_CYAN = 1,
	PAIR_GREEN,
	PAIR_YELLOW,
	PAIR_RED,
};

struct characters {
	wchar_t items[MAX_CHARACTERS];
	int count;
	int width;
};

static bool has_unicode(void)
{
	return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

void paint_start(void)
{
	const char *no_color = getenv("NO_COLOR");
	if ((no_color && *no_color) || !has_colors() || start_color() == ERR)
		return;

	short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
	init_pair(PAIR_CYAN, COLOR_CYAN, background);
	init_pair(PAIR_GREEN, COLOR_GREEN, background);
	init_pair(PAIR_YELLOW, COLOR_YELLOW, background);
	init_pair(PAIR_RED, COLOR_RED, background);
}

static void use_style(enum style style)
{
	static const struct {
		attr_t attributes;
		short pair;
	} styles[] = {
		[STYLE_PLAIN] = { A_NORMAL, 0 },
		[STYLE_STRONG] = { A_BOLD, 0 },
		[STYLE_FAINT] = { A_DIM, 0 },
		[STYLE_HEADING] = { A_REVERSE, 0 },
		[STYLE_SELECTED] = { A_REVERSE, PAIR_CYAN },
		[STYLE_GRAPH] = { A_NORMAL, PAIR_CYAN },
		[STYLE_GOOD] = { A_NORMAL, PAIR_GREEN },
		[STYLE_CAUTION] = { A_NORMAL, PAIR_YELLOW },
		[STYLE_ALARM] = { A_REVERSE | A_BOLD, PAIR_RED },
	};
	short pair = 0;
	if (COLOR_PAIRS > 0)
		pair = styles[style].pair;
	(wattr_set)(stdscr, styles[style].attributes, pair, NULL);
}

/* What the locale cannot show, or what has no width and so could hide, becomes "?". */
static void decode(const char *text, struct characters *out)
{
	struct buffer shown = { 0 };
	text_add_printable(&shown, text, strlen(text));
	out->count = out->width = 0;
	for (const char *next = buffer_text(&shown); *next && out->count < MAX_CHARACTERS;) {
		size_t length = text_utf8_length(next, strnlen(next, MB_LEN_MAX));
		mbstate_t state = { 0 };
		wchar_t character;
		if (!length || mbrtowc(&character, next, length, &state) != length ||
		    wcwidth(character) <= 0)
			character = L'?';
		out->items[out->count++] = character;
		out->width += wcwidth(character);
		next += length ? length : 1;
	}
	buffer_free(&shown);
}

/* Draws characters from `first` on, as far as they fit, and moves the spot past them. */
static void put(struct spot *at, const struct characters *text, int first)
{
	for (int i = first; i < text->count; i++) {
		int width = wcwidth(text->items[i]);
		if (width > at->width || at->x + width > COLS)
			return;
		mvaddnwstr(at->y, at->x, &text->items[i], 1);
		at->x += width;
		at->width -= width;
	}
}

static void fill(struct spot at)
{
	for (int x = at.x; x < at.x + at.width && x < COLS; x++)
		mvaddch(at.y, x, ' ');
}

void paint_next(struct spot *at, enum style style, const char *text)
{
	struct characters characters;
	decode(text, &characters);
	use_style(style);
	put(at, &characters, 0);
}

void paint_left(struct spot at, enum style style, const char *text)
{
	paint_next(&at, style, text);
	fill(at);
}

void paint_right(struct spot at, enum style style, const char *text)
{
	struct characters characters;
	decode(text, &characters);
	use_style(style);
	fill(at);
	if (characters.width < at.width)
		at = (struct spot){ at.y, at.x + at.width - characters.width, characters.width };
	put(&at, &characters, 0);
}

void paint_name(struct spot at, enum style style, const char *name)
{
	struct characters characters;
	decode(name, &characters);
	paint_left(at, style, name);
	if (characters.width <= at.width)
		return;

	int first = characters.count, tail_width = 0;
	while (first > 0 && tail_width + wcwidth(characters.items[first - 1]) <= at.width * 2 / 3)
		tail_width += wcwidth(characters.items[--first]);
	struct spot tail = { at.y, at.x + at.width - tail_width - 1, tail_width + 1 };
	paint_next(&tail, style, has_unicode() ? "\u2026" : "~");
	put(&tail, &characters, first);
}

/* 0 only for zero, so that the least activity shows; then 1 to steps - 1. */
static size_t step_of(double value, double largest, size_t steps)
{
	double share = fabs(value) / largest;
	if (!(share > 0))
		return 0;
	return share >= 1 ? steps - 1 : (size_t)ceil(share * (double)(steps - 1));
}

/* No bar is a full cell high, or those of neighbouring rows would run together. */
void paint_sparkline(struct spot at, const double *values, size_t count)
{
	static const wchar_t bars[] = L"\u2581\u2581\u2582\u2583\u2584\u2585\u2586\u2587";
	static const wchar_t ascii[] = L"_.:-=+*#";
	if (at.width <= 0)
		return;
	size_t first = count > (size_t)at.width ? count - (size_t)at.width : 0;
	double largest = 0;
	for (size_t i = first; i < count; i++)
		largest = fmax(largest, fabs(values[i]));

	for (size_t i = first; i < count; i++) {
		if (isnan(values[i]))
			continue;
		size_t step = step_of(values[i], largest, ARRAY_SIZE(bars) - 1);
		use_style(step ? STYLE_GRAPH : STYLE_FAINT);
		mvaddnwstr(at.y, at.x + at.width - (int)(count - i),
			   has_unicode() ? &bars[step] : &ascii[step], 1);
	}
}

void paint_bar(struct spot at, double value, double largest)
{
	size_t length = at.width > 0 ? step_of(value, largest, (size_t)at.width + 1) : 0;
	use_style(STYLE_GRAPH);
	for (int i = 0; i < (int)length; i++)
		mvaddnwstr(at.y, at.x + i, has_unicode() ? L"\u25a0" : L"#", 1);
}

/* Shades carry the meaning, so it reads without colour too. */
void paint_heat(int y, int x, double value, double largest)
{
	static const wchar_t shades[] = L"\u00b7\u2591\u2592\u2593\u2588";
	static const wchar_t ascii[] = L".-+*#";
	size_t step = step_of(value, largest, ARRAY_SIZE(shades) - 1);
	use_style(step ? STYLE_CAUTION : STYLE_FAINT);
	mvaddnwstr(y, x, has_unicode() ? &shades[step] : &ascii[step], 1);
}
