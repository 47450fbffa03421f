#include "host/commands/top/screen.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define CONTROL(letter) (0x1f & (letter))

static double sort_value(const struct dashboard_row *row, enum sort_order order)
{
	double value = order == SORT_NOW ? row->now : dashboard_total(row);
	return isnan(value) ? -INFINITY : value;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct dashboard_row *a = *(const struct dashboard_row *const *)left;
	const struct dashboard_row *b = *(const struct dashboard_row *const *)right;
	const struct screen *s = context;

	int order = 0;
	if (s->sort != SORT_NAME) {
		double first = sort_value(a, s->sort), second = sort_value(b, s->sort);
		order = (first < second) - (first > second);
	}
	if (!order)
		order = strcasecmp(a->label, b->label);
	return s->is_reversed ? -order : order;
}

/* A counter that was asked for is listed even at zero; its quiet groups and parts are not. */
static bool is_listed(const struct screen *s, const struct dashboard_row *row)
{
	const struct series *series = &row->series->series;
	bool is_extra = (series->group[0] && !row->is_sum) || series->part[0] ||
			!strcmp(series->counter, LOST_EVENTS_COUNTER);
	return (row->is_active || !is_extra || s->shows_idle) && strcasestr(row->label, s->filter);
}

int screen_arrange(struct screen *s)
{
	s->listed.count = 0;
	for (size_t i = 0; i < s->dashboard->rows.count; i++)
		if (is_listed(s, &s->dashboard->rows.items[i]))
			s->dashboard->out_of_memory |=
				!array_push(&s->listed, &s->dashboard->rows.items[i]);
	if (s->listed.count)
		qsort_r(s->listed.items, s->listed.count, sizeof(const struct dashboard_row *),
			compare_rows, s);

	for (size_t i = 0; i < s->listed.count; i++)
		if (s->listed.items[i]->label == s->selected)
			return (int)i;
	return 0;
}

static void move_by(struct screen *s, int count)
{
	if (s->page == PAGE_CPUS) {
		s->first_cpu_line += count;
		return;
	}
	int index = screen_arrange(s) + count;
	if (index >= (int)s->listed.count)
		index = (int)s->listed.count - 1;
	if (s->listed.count)
		s->selected = s->listed.items[index < 0 ? 0 : index]->label;
}

static void type_key(struct screen *s, int key)
{
	size_t length = strlen(s->filter);
	if (key == KEY_ESCAPE || key == CONTROL('U')) {
		s->filter[0] = '\0';
	} else if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
		s->filter[length ? length - 1 : 0] = '\0';
	} else if (key >= ' ' && key < KEY_MIN && length + 1 < sizeof(s->filter)) {
		s->filter[length] = (char)key;
		s->filter[length + 1] = '\0';
	}
	s->is_typing = key != KEY_ESCAPE && key != '\n' && key != KEY_ENTER;
}

static bool move_key(struct screen *s, int key)
{
	int page = screen_row_lines(s);
	const struct {
		int keys[2];
		int count;
	} moves[] = {
		{ { KEY_UP, 'k' }, -1 },
		{ { KEY_DOWN, 'j' }, 1 },
		{ { KEY_PPAGE, CONTROL('B') }, -page },
		{ { KEY_NPAGE, CONTROL('F') }, page },
		{ { KEY_HOME, 'g' }, -STREAM_LIMIT_SERIES },
		{ { KEY_END, 'G' }, STREAM_LIMIT_SERIES },
	};
	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		if (key == moves[i].keys[0] || key == moves[i].keys[1]) {
			move_by(s, moves[i].count);
			return true;
		}
	}
	return false;
}

static void turn_to(struct screen *s, enum screen_page page)
{
	/* Pin the row, or the page would follow whichever one sorts first. */
	if (s->page == PAGE_LIST)
		move_by(s, 0);
	s->page = s->page == page ? PAGE_LIST : page;
	s->first_cpu_line = 0;
}

static void command_key(struct screen *s, int key)
{
	switch (key) {
	case 's':
		s->sort = (s->sort + 1) % SORT_ORDERS;
		break;
	case 'r':
		s->is_reversed = !s->is_reversed;
		break;
	case 'a':
		s->shows_idle = !s->shows_idle;
		break;
	case 'p':
	case ' ':
		s->dashboard->is_paused = !s->dashboard->is_paused;
		break;
	case '/':
		if (s->page != PAGE_PROCESSES)
			s->page = PAGE_LIST;
		s->is_typing = true;
		break;
	case '\n':
	case KEY_ENTER:
		turn_to(s, PAGE_CPUS);
		break;
	case 't':
		turn_to(s, PAGE_PROCESSES);
		break;
	case '?':
	case 'h':
		turn_to(s, PAGE_HELP);
		break;
	case KEY_ESCAPE:
		if (s->page == PAGE_LIST)
			s->filter[0] = '\0';
		s->page = PAGE_LIST;
		break;
	case CONTROL('L'):
		clearok(curscr, TRUE);
		break;
	default:
		break;
	}
}

bool screen_key(struct screen *s, int key)
{
	if (s->is_typing)
		type_key(s, key);
	else if (key == 'q')
		return false;
	else if (!move_key(s, key))
		command_key(s, key);
	return true;
}

void screen_free(struct screen *s)
{
	free(s->listed.items);
}
