/* Lays out the pages of `gavial top` for whatever size the terminal has now. */
#include <curses.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "host/commands/top/paint.h"
#include "host/commands/top/screen.h"
#include "host/results/percentiles.h"
#include "host/results/verdict.h"
#include "support/clock.h"
#include "support/text.h"

#define TITLE_LINE 0
#define VERDICT_LINE 1
#define HEADING_LINE 2
#define FIRST_ROW_LINE 3

#define NOW_WIDTH 11
#define TOTAL_WIDTH 9
#define CPU_WIDTH 7
#define MIN_NAME_WIDTH 16
#define MIN_HISTORY_WIDTH 8
#define MIN_HEAT_WIDTH 11
#define MIN_USAGE_LINES 6
#define MAX_USAGE_LINES 24

/* Widths; a column that does not fit has 0. One space lies between columns. */
struct layout {
	int name;
	int total;
	int history;
	int cpus;
	int cpus_per_cell; /* in the heat strip; 0 when each CPU has a column of numbers */
};

static int cpu_count(const struct screen *s)
{
	return (int)stream_info(s->dashboard->stream)->cpu_count;
}

static struct spot whole_line(int y)
{
	return (struct spot){ y, 0, COLS };
}

/* Under the counters, with an empty line above. */
static int usage_lines(const struct screen *s)
{
	int lines = MIN(LINES * 2 / 5, MAX_USAGE_LINES);
	return s->page == PAGE_LIST && s->usage->cpus && lines >= MIN_USAGE_LINES ? lines : 0;
}

int screen_row_lines(const struct screen *s)
{
	return MAX(LINES - FIRST_ROW_LINE - 1 - usage_lines(s), 1);
}

static void plan_cpus(struct layout *l, int cpus, int room)
{
	int history = MIN_HISTORY_WIDTH + 1;
	if (cpus * CPU_WIDTH + history <= room) {
		l->cpus = cpus * CPU_WIDTH - 1;
	} else if (room > MIN_HEAT_WIDTH) {
		/* A power of two, so that cells follow clusters and sockets. */
		int cells = MAX(room - history - 1, MIN_HEAT_WIDTH);
		for (l->cpus_per_cell = 1; howmany(cpus, l->cpus_per_cell) > cells;)
			l->cpus_per_cell *= 2;
		l->cpus = MAX(howmany(cpus, l->cpus_per_cell), MIN_HEAT_WIDTH);
	}
}

static struct layout plan(const struct screen *s)
{
	struct layout l = { .name = MIN_NAME_WIDTH };
	size_t widest = (size_t)COLS * 2 / 5;
	for (size_t i = 0; i < s->listed.count; i++)
		l.name = MAX(l.name, (int)strnlen(s->listed.items[i]->label, widest));

	int room = COLS - l.name - (NOW_WIDTH + 1);
	if (room > TOTAL_WIDTH) {
		l.total = TOTAL_WIDTH;
		room -= TOTAL_WIDTH + 1;
	}
	plan_cpus(&l, cpu_count(s), room);
	room -= l.cpus ? l.cpus + 1 : 0;
	if (room > MIN_HISTORY_WIDTH)
		l.history = MIN(room - 1, DASHBOARD_HISTORY);
	return l;
}

/* Takes the next column from a line. */
static struct spot column(struct spot *line, int width)
{
	struct spot spot = { line->y, line->x, width };
	line->x += width ? width + 1 : 0;
	return spot;
}

static struct spot cpu_column(struct spot cpus, int cpu)
{
	return (struct spot){ cpus.y, cpus.x + cpu * CPU_WIDTH, CPU_WIDTH - 1 };
}

static void draw_cpu_heading(const struct screen *s, const struct layout *l, struct spot at)
{
	char text[48];
	if (l->cpus_per_cell) {
		text_format(text, sizeof(text), "CPU 0-%d", cpu_count(s) - 1);
		if (l->cpus_per_cell > 1)
			text_format(text, sizeof(text), "CPUs by %d", l->cpus_per_cell);
		paint_left(at, STYLE_HEADING, text);
		return;
	}
	for (int cpu = 0; cpu < cpu_count(s) && l->cpus; cpu++) {
		text_format(text, sizeof(text), "CPU%d", cpu);
		paint_right(cpu_column(at, cpu), STYLE_HEADING, text);
	}
}

static void draw_heading(const struct screen *s, const struct layout *l)
{
	struct spot line = whole_line(HEADING_LINE);
	enum style styles[SORT_ORDERS] = { STYLE_HEADING, STYLE_HEADING, STYLE_HEADING };
	styles[s->sort] = STYLE_SELECTED;

	paint_left(line, STYLE_HEADING, "");
	paint_left(column(&line, l->name), styles[SORT_NAME], "COUNTER");
	paint_right(column(&line, NOW_WIDTH), styles[SORT_NOW], "NOW");
	paint_right(column(&line, l->total), styles[SORT_TOTAL], "TOTAL");
	paint_right(column(&line, l->history), STYLE_HEADING, "HISTORY");
	draw_cpu_heading(s, l, column(&line, l->cpus));
}

static double largest_of(const double *values, int count)
{
	double largest = 0;
	for (int i = 0; i < count; i++)
		largest = fmax(largest, fabs(values[i]));
	return largest;
}

/* A cell shows the busiest of its CPUs, so that one hot CPU among many still stands out. */
static void draw_cpus(const struct dashboard_row *row, int cpus, const struct layout *l,
		      struct spot at)
{
	double largest = largest_of(row->per_cpu, cpus);
	int step = l->cpus_per_cell;
	for (int cpu = 0; cpu < cpus; cpu += MAX(step, 1)) {
		const double *value = &row->per_cpu[cpu];
		if (step)
			paint_heat(at.y, at.x + cpu / step,
				   largest_of(value, MIN(step, cpus - cpu)), largest);
		else
			paint_right(cpu_column(at, cpu),
				    fabs(*value) > 0 ? STYLE_PLAIN : STYLE_FAINT,
				    dashboard_short_text(row, *value).text);
	}
}

/* Sorted by name, a counter's groups and parts stand indented beneath it. */
static void draw_name(const struct screen *s, int index, struct spot at, enum style style)
{
	const struct dashboard_row *row = s->listed.items[index];
	const struct series *series = &row->series->series;
	if (s->sort != SORT_NAME || s->is_reversed || index == s->first_row ||
	    s->listed.items[index - 1]->series->counter != row->series->counter) {
		paint_name(at, style, row->label);
		return;
	}

	struct buffer name = { 0 };
	buffer_printf(&name, "  %s%s%s", series->group_name ? series->group_name : series->group,
		      series->part[0] ? "." : "", series->part);
	paint_name(at, style, buffer_text(&name));
	buffer_free(&name);
}

static void draw_row(const struct screen *s, const struct layout *l, int index, bool is_selected)
{
	const struct dashboard_row *row = s->listed.items[index];
	struct spot line = whole_line(FIRST_ROW_LINE + index - s->first_row);
	draw_name(s, index, column(&line, l->name), is_selected ? STYLE_SELECTED : STYLE_PLAIN);
	paint_right(column(&line, NOW_WIDTH), fabs(row->now) > 0 ? STYLE_STRONG : STYLE_FAINT,
		    dashboard_reading_text(row, row->now).text);
	paint_right(column(&line, l->total), STYLE_PLAIN, dashboard_total_text(row).text);
	paint_sparkline(column(&line, l->history), row->history, DASHBOARD_HISTORY);
	if (row->per_cpu && l->cpus)
		draw_cpus(row, cpu_count(s), l, column(&line, l->cpus));
}

static void draw_list(struct screen *s, int selected)
{
	struct layout l = plan(s);
	int count = (int)s->listed.count;
	s->first_row = MIN(s->first_row, MAX(count - screen_row_lines(s), 0));
	s->first_row = MAX(MIN(s->first_row, selected), selected - screen_row_lines(s) + 1);

	draw_heading(s, &l);
	for (int i = s->first_row; i < count && i - s->first_row < screen_row_lines(s); i++)
		draw_row(s, &l, i, s->selected && i == selected);
	if (!count)
		paint_left(whole_line(FIRST_ROW_LINE), STYLE_FAINT,
			   s->filter[0] ? "No counter matches the filter; Esc clears it."
					: "No events yet.");
	if (usage_lines(s))
		usage_draw(s->usage, LINES - usage_lines(s), LINES - 1, "");
}

static void draw_processes(const struct screen *s)
{
	if (s->usage->cpus)
		usage_draw(s->usage, HEADING_LINE, LINES - 1, s->filter);
	else
		paint_left(whole_line(HEADING_LINE), STYLE_FAINT,
			   "No scheduler data has come. It needs root, and --scheduler-trace yes.");
}

static void draw_cpu_bars(const struct dashboard_row *row, int cpus)
{
	double largest = largest_of(row->per_cpu, cpus);
	for (int cpu = 0; cpu < cpus; cpu++) {
		struct spot line = whole_line(FIRST_ROW_LINE + 1 + cpu);
		double value = row->per_cpu[cpu];
		char name[16];
		text_format(name, sizeof(name), "CPU %d", cpu);
		paint_left(column(&line, CPU_WIDTH), STYLE_PLAIN, name);
		paint_right(column(&line, NOW_WIDTH), STYLE_STRONG,
			    dashboard_reading_text(row, value).text);
		paint_bar(column(&line, COLS - line.x), value, largest);
	}
}

static void draw_cpu_grid(struct screen *s, const struct dashboard_row *row)
{
	int cpus = cpu_count(s);
	int digits = snprintf(NULL, 0, "%d", cpus - 1);
	int width = digits + CPU_WIDTH + 1;
	int columns = MAX((COLS + 1) / width, 1);
	int room = MAX(screen_row_lines(s) - 1, 1);
	s->first_cpu_line = MAX(MIN(s->first_cpu_line, howmany(cpus, columns) - room), 0);

	double largest = largest_of(row->per_cpu, cpus);
	int end = MIN(cpus, (s->first_cpu_line + room) * columns);
	for (int cpu = s->first_cpu_line * columns; cpu < end; cpu++) {
		int y = FIRST_ROW_LINE + 1 + cpu / columns - s->first_cpu_line;
		int x = cpu % columns * width;
		double value = row->per_cpu[cpu];
		char name[16];
		text_format(name, sizeof(name), "%d", cpu);
		paint_right((struct spot){ y, x, digits }, STYLE_FAINT, name);
		paint_heat(y, x + digits, value, largest);
		paint_left((struct spot){ y, x + digits + 1, CPU_WIDTH - 1 },
			   value == largest && largest > 0 ? STYLE_STRONG : STYLE_PLAIN,
			   dashboard_short_text(row, value).text);
	}
}

static void draw_details(struct screen *s, const struct dashboard_row *row)
{
	struct buffer text = { 0 };
	buffer_printf(&text, "%s  %s", row->label, dashboard_reading_text(row, row->now).text);
	if (row->series->series.kind == SERIES_TIMING)
		buffer_printf(&text, ", %s spans/s, longest %s",
			      number_short(row->spans_per_second).text,
			      number_duration(row->distribution.max_ns).text);
	paint_left(whole_line(HEADING_LINE), STYLE_HEADING, buffer_text(&text));

	buffer_clear(&text);
	if (row->distribution.count) {
		percentiles_describe(&text, row->series, &row->distribution);
		buffer_add_text(&text, ". ");
	}
	buffer_add_text(&text, row->series->counter->description);
	paint_left(whole_line(FIRST_ROW_LINE), row->distribution.count ? STYLE_PLAIN : STYLE_FAINT,
		   buffer_text(&text));
	buffer_free(&text);
	if (row->per_cpu && cpu_count(s) < screen_row_lines(s))
		draw_cpu_bars(row, cpu_count(s));
	else if (row->per_cpu)
		draw_cpu_grid(s, row);
	else
		paint_left(whole_line(FIRST_ROW_LINE + 1), STYLE_PLAIN,
			   "There are no values for single CPUs.");
}

static void draw_help(const struct screen *s)
{
	static const char *const entries[][2] = {
		{ "Up, Down, j, k", "choose a row; also PgUp, PgDn, Home and End" },
		{ "Enter", "show that row for each CPU, and go back" },
		{ "t", "fill the screen with the CPUs' use and the processes, and go back" },
		{ "s, r", "sort by name, now or total; reverse the order" },
		{ "/", "show only names that contain some text; Esc clears it" },
		{ "a", "also list groups that have had no events" },
		{ "p, Space", "pause the screen; counting goes on" },
		{ "Ctrl-L", "redraw" },
		{ "q", "quit" },
		{ "", "" },
		{ "NOW", "rate, level, span time per second, or mean latency" },
		{ "TOTAL", "the sum since the start" },
		{ "HISTORY", "one bar for each interval, the newest on the right" },
		{ "CPU strip", "denser is busier; \"by 8\" shows the busiest of each 8 CPUs" },
	};
	paint_left(whole_line(HEADING_LINE), STYLE_HEADING, "Keys and columns");
	for (int i = 0; i < (int)ARRAY_SIZE(entries) && i < screen_row_lines(s); i++) {
		struct spot line = whole_line(FIRST_ROW_LINE + i);
		paint_left(column(&line, MIN_NAME_WIDTH), STYLE_STRONG, entries[i][0]);
		paint_next(&line, STYLE_PLAIN, entries[i][1]);
	}
}

static void draw_title(const struct screen *s)
{
	const struct stream_info *info = stream_info(s->dashboard->stream);
	uint64_t seconds = s->dashboard->shown_ns / NS_PER_S;
	char text[128];
	text_format(text, sizeof(text), "  %u CPU%s  every %s  %" PRIu64 ":%02u:%02u",
		    info->cpu_count, text_plural(info->cpu_count),
		    number_duration(s->dashboard->interval_ns).text, seconds / 3600,
		    (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));

	struct spot line = whole_line(TITLE_LINE);
	paint_next(&line, STYLE_STRONG, "gavial top  ");
	paint_next(&line, STYLE_PLAIN, info->source);
	int width = MIN((int)strlen(text), line.width);
	paint_right((struct spot){ TITLE_LINE, COLS - width, width }, STYLE_PLAIN, text);
}

static void draw_verdict(const struct screen *s)
{
	const struct losses *losses = stream_losses(s->dashboard->stream);
	struct spot line = whole_line(VERDICT_LINE);
	if (s->dashboard->is_paused) {
		paint_next(&line, STYLE_SELECTED, " PAUSED ");
		paint_next(&line, STYLE_PLAIN, " ");
	}

	struct buffer text = { 0 };
	buffer_add_text(&text, " INCOMPLETE: ");
	verdict_brief(&text, losses);
	if (losses_harm(losses) != HARMS_NOTHING)
		paint_left(line, STYLE_ALARM, buffer_text(&text));
	else if (s->dashboard->intervals)
		paint_left(line, STYLE_GOOD, "Nothing lost");
	else
		paint_left(line, STYLE_FAINT, "Waiting for the first interval");
	buffer_free(&text);
}

/* Which rows are in view, when that is not all of them. */
static void draw_position(const struct screen *s, struct spot room)
{
	int count = (int)s->listed.count;
	if (count <= screen_row_lines(s))
		return;
	char text[48];
	text_format(text, sizeof(text), " %d-%d of %d", s->first_row + 1,
		    s->first_row + screen_row_lines(s), count);
	if ((int)strlen(text) <= room.width)
		paint_right(room, STYLE_FAINT, text);
}

static void draw_key(struct spot *line, const char *key, const char *meaning)
{
	paint_next(line, STYLE_STRONG, key);
	paint_next(line, STYLE_PLAIN, " ");
	paint_next(line, STYLE_FAINT, meaning);
	paint_next(line, STYLE_PLAIN, "  ");
}

static void draw_footer(const struct screen *s)
{
	struct spot line = whole_line(LINES - 1);
	if (s->is_typing || (s->filter[0] && (s->page == PAGE_LIST || s->page == PAGE_PROCESSES))) {
		paint_next(&line, STYLE_CAUTION, "Filter: ");
		paint_next(&line, STYLE_STRONG, s->filter);
		paint_next(&line, s->is_typing ? STYLE_HEADING : STYLE_PLAIN, " ");
		paint_next(&line, STYLE_PLAIN, " ");
	}
	if (s->is_typing) {
		draw_key(&line, "Enter", "keep");
		draw_key(&line, "Esc", "clear");
		return;
	}

	draw_key(&line, "q", "quit");
	draw_key(&line, "p", "pause");
	if (s->page != PAGE_LIST) {
		draw_key(&line, "Esc", "back");
		return;
	}
	draw_key(&line, "s", "sort");
	draw_key(&line, "/", "filter");
	draw_key(&line, "Enter", "CPUs");
	draw_key(&line, "t", "tasks");
	draw_key(&line, "?", "help");
	draw_position(s, line);
}

void screen_draw(struct screen *s)
{
	int selected = screen_arrange(s);
	erase();
	draw_title(s);
	draw_verdict(s);
	if (s->page == PAGE_HELP)
		draw_help(s);
	else if (s->page == PAGE_PROCESSES)
		draw_processes(s);
	else if (s->page == PAGE_CPUS && s->listed.count)
		draw_details(s, s->listed.items[selected]);
	else
		draw_list(s, selected);
	draw_footer(s);
	refresh();
}
