#include "host/commands/top/usage.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "support/clock.h"
#include "support/text.h"

#define METER_WIDTH 20
#define PERCENT_WIDTH 6
#define NAME_WIDTH 16
#define NUMBER_WIDTH 10

/* A CPU with more of its time unaccounted for has its figure marked. */
#define UNKNOWN_SHARE 0.001

static bool take_interval(struct usage *a, double ns)
{
	unsigned cpu_count = stream_info(a->dashboard->stream)->cpu_count;
	if (!a->cpus)
		a->cpus = calloc(cpu_count, sizeof(*a->cpus));
	if (!a->cpus || cpu_times_sort(&a->times, NULL) < 0)
		return false;
	for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
		const struct cpu_time *time = &a->times.cpus[cpu];
		a->cpus[cpu] = (struct cpu_usage){ fmin(100 * (double)time->busy_ns / ns, 100),
						   (double)time->unknown_ns > ns * UNKNOWN_SHARE };
	}

	a->rows.count = 0;
	for (size_t i = 0; i < a->times.processes.count; i++) {
		const struct process_times *p = &a->times.processes.items[i];
		struct usage_row row = { p->process->pid, p->process->name,
					 100 * (double)p->times.cpu_ns / ns,
					 (double)p->times.switches * NS_PER_S / ns, 0 };
		while (row.threads < p->thread_count && p->threads[row.threads].times.cpu_ns)
			row.threads++;
		if (row.threads && !array_push(&a->rows, row))
			return false;
	}
	return true;
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct usage *a = context;
	const struct sched_info *info = sched_info(a->model);
	uint64_t from_ns = MAX(a->shown_ns, info->from_ns);
	(void)time_ns;
	if (a->intervals == a->dashboard->intervals || !info->has_switches ||
	    info->to_ns <= from_ns)
		return;

	sched_catch_up(a->model);
	if (!take_interval(a, (double)(info->to_ns - from_ns)))
		stream_out_of_memory(a->dashboard->stream);
	cpu_times_reset(&a->times);
	sched_forget_dead(a->model);
	a->intervals = a->dashboard->intervals;
	a->shown_ns = info->to_ns;
}

int usage_init(struct usage *a, const struct dashboard *dashboard, struct error *err)
{
	static const struct sink_ops ops = { .progress = on_progress };
	a->dashboard = dashboard;
	int rc = sched_open(&a->model, dashboard->stream, err);
	if (rc == 0)
		rc = cpu_times_init(&a->times, dashboard->stream, a->model, err);
	return rc < 0 ? rc : stream_add_sink(dashboard->stream, (struct sink){ &ops, a }, err);
}

void usage_free(struct usage *a)
{
	cpu_times_free(&a->times);
	sched_close(a->model);
	free(a->cpus);
	free(a->rows.items);
}

static struct number percent_text(double percent, bool is_least)
{
	struct number out;
	text_format(out.text, sizeof(out.text), "%s%.1f%%", is_least ? ">" : "", percent);
	return out;
}

/* Returns the next line. */
static int draw_meters(const struct usage *a, int y, int cpus, int columns)
{
	int width = (COLS + 1) / columns;
	for (int cpu = 0; cpu < cpus; cpu++) {
		struct spot at = { y + cpu / columns, cpu % columns * width, width - 1 };
		char text[48];
		text_format(text, sizeof(text), "CPU%-*d %*s ", snprintf(NULL, 0, "%d", cpus - 1),
			    cpu, PERCENT_WIDTH,
			    percent_text(a->cpus[cpu].percent, a->cpus[cpu].is_least).text);
		paint_next(&at, STYLE_PLAIN, text);
		paint_bar(at, a->cpus[cpu].percent, 100);
	}
	return y + howmany(cpus, columns);
}

/* A cell shows the busiest of its CPUs. */
static int draw_strip(const struct usage *a, int y, int cpus)
{
	double sum = 0;
	bool is_least = false;
	for (int cpu = 0; cpu < cpus; cpu++) {
		sum += a->cpus[cpu].percent;
		is_least |= a->cpus[cpu].is_least;
	}
	char text[48];
	struct spot line = { y, 0, COLS };
	text_format(text, sizeof(text), "CPUs %*s ", PERCENT_WIDTH,
		    percent_text(sum / cpus, is_least).text);
	paint_next(&line, STYLE_PLAIN, text);

	int step = 1;
	while (howmany(cpus, step) > MAX(line.width, 1))
		step *= 2;
	for (int cpu = 0; cpu < cpus && line.width > 0; cpu += step) {
		double busiest = 0;
		for (int i = cpu; i < MIN(cpu + step, cpus); i++)
			busiest = fmax(busiest, a->cpus[i].percent);
		paint_heat(y, line.x + cpu / step, busiest, 100);
	}
	return y + 1;
}

/* Returns what is left of the line. */
static struct spot draw_cells(int y, enum style style, const char *name, const char *const cells[4])
{
	struct spot at = { y, NAME_WIDTH, NUMBER_WIDTH };
	paint_left((struct spot){ y, 0, COLS }, style, "");
	paint_name((struct spot){ y, 0, NAME_WIDTH }, style, name);
	for (int i = 0; i < 4 && at.x + at.width <= COLS; i++, at.x += at.width)
		paint_right(at, style, cells[i]);
	return (struct spot){ y, at.x + 1, COLS - at.x - 1 };
}

void usage_draw(const struct usage *a, int y, int end_y, const char *filter)
{
	int cpus = (int)stream_info(a->dashboard->stream)->cpu_count;
	int columns = MIN(MAX((COLS + 1) / METER_WIDTH, 1), cpus);
	y = howmany(cpus, columns) <= (end_y - y) / 2 ? draw_meters(a, y, cpus, columns)
						      : draw_strip(a, y, cpus);
	if (y < end_y)
		draw_cells(y++, STYLE_HEADING, "PROCESS",
			   (const char *[]){ "PID", "CPU", "THREADS", "SWITCH/s" });

	for (size_t i = 0; i < a->rows.count && y < end_y; i++) {
		const struct usage_row *row = &a->rows.items[i];
		if (!strcasestr(row->name, filter))
			continue;
		char pid[16];
		text_format(pid, sizeof(pid), "%d", row->pid);
		const struct number cells[] = { percent_text(row->percent, false),
						number_u64(row->threads),
						number_short(row->switches_per_second) };
		struct spot rest = draw_cells(
			y++, STYLE_PLAIN, *row->name ? row->name : "-",
			(const char *[]){ pid, cells[0].text, cells[1].text, cells[2].text });
		if (rest.width > 0)
			paint_bar(rest, row->percent, fmax(a->rows.items[0].percent, 100));
	}
}
