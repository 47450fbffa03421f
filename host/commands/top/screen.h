/* screen.h: the pages of `gavial top`, and the keys that change them. curses must be running. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "host/commands/top/dashboard.h"
#include "host/commands/top/usage.h"

enum sort_order {
	SORT_NAME,
	SORT_NOW,
	SORT_TOTAL,
	SORT_ORDERS,
};

enum screen_page {
	PAGE_LIST,
	PAGE_CPUS,
	PAGE_PROCESSES,
	PAGE_HELP,
};

/* Set `dashboard` and `usage`, and `sort` and `filter` if wanted; leave the rest zero. */
struct screen {
	struct dashboard *dashboard;
	const struct usage *usage;
	enum sort_order sort;
	bool is_reversed;
	char filter[64];
	bool is_typing;
	bool shows_idle;
	enum screen_page page;

	ARRAY(const struct dashboard_row *) listed; /* as last arranged */
	const char *selected; /* a row's own label; NULL until the user moves */
	int first_row;
	int first_cpu_line;
};

/* Fills `listed` from the dashboard, and returns the index of the selected row. */
int screen_arrange(struct screen *s);
void screen_draw(struct screen *s);

/* How many of the counters' rows fit. */
int screen_row_lines(const struct screen *s);

/* Takes a key from getch(). False if the user wants to quit. */
bool screen_key(struct screen *s, int key);
void screen_free(struct screen *s);
