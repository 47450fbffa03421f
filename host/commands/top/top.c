/* gavial top: live counters on a terminal. */
#include <curses.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/client/live.h"
#include "host/commands/commands.h"
#include "host/commands/top/paint.h"
#include "host/commands/top/screen.h"
#include "host/results/verdict.h"
#include "support/clock.h"
#include "support/text.h"

#define DEFAULT_INTERVAL_NS NS_PER_S
#define BINS_PER_INTERVAL 10

/* How soon a resize or a loss shows. Keys wake the loop at once. */
#define REDRAW_MS 200
#define ESCAPE_DELAY_MS 50

enum {
	OPTION_SORT = CLI_LONG_ONLY,
	OPTION_FILTER,
	OPTION_SCHEDULER_TRACE,
};

struct top {
	struct cli cli;
	ARRAY(const char *) counters;
	struct dashboard dashboard;
	bool scheduler_trace;
	struct usage usage;
	struct screen screen;
};

/* All are cheap enough to leave running. Those that the target lacks are left out. */
static const char *const default_counters[] = {
	"ftrace_softirq_time",
	"ftrace_hardirq_count",
	"ftrace_ipi_count",
	"ftrace_mce_count",
	"ftrace_thermal_trip_count",
	"PERF_COUNT_SW_CONTEXT_SWITCHES",
	"PERF_COUNT_SW_PAGE_FAULTS",
	"Linux_meminfo_memused2",
	"Linux_net_rx",
	"Linux_net_tx",
	"Linux_block_rq_rd",
	"Linux_block_rq_wr",
};

static int take_sort(struct screen *screen, const char *name, struct error *err)
{
	static const char *const names[SORT_ORDERS] = { "name", "now", "total" };
	for (enum sort_order order = 0; order < SORT_ORDERS; order++) {
		if (!strcmp(name, names[order])) {
			screen->sort = order;
			return 0;
		}
	}
	return error_set(err, EINVAL, "cannot sort by \"%s\"; there are name, now and total", name);
}

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	struct top *top = context;
	if (key == OPTION_SORT)
		return take_sort(&top->screen, argument, err);
	if (key == OPTION_SCHEDULER_TRACE)
		return text_to_bool(argument, &top->scheduler_trace)
			       ? 0
			       : error_set(err, EINVAL, "expected yes or no, not \"%s\"", argument);
	if (key == 'C')
		return array_push(&top->counters, argument) ? 0 : error_no_memory(err);
	if (text_format(top->screen.filter, sizeof(top->screen.filter), "%s", argument))
		return 0;
	return error_set(err, EINVAL, "the filter is longer than %zu bytes",
			 sizeof(top->screen.filter) - 1);
}

static int choose_defaults(struct top *top, struct live *live, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(default_counters); i++) {
		int rc = live_check_counter(live, default_counters[i], err);
		if (rc < 0 && rc != -ENOENT)
			return rc;
		if (rc == 0 && !array_push(&top->counters, default_counters[i]))
			return error_no_memory(err);
	}
	if (top->counters.count)
		return 0;
	return error_set(
		err, ENOENT,
		"none of the default counters is available; choose from gavial list with -C");
}

/* False if the user wants to quit. */
static bool read_keys(struct screen *screen, bool *changed)
{
	for (int key; (key = getch()) != ERR; *changed = true)
		if (!screen_key(screen, key))
			return false;
	return true;
}

/* Returns once the capture is over, or the user has seen enough. */
static int show(struct top *top, struct live *live, struct error *err)
{
	const struct dashboard *dashboard = &top->dashboard;
	uint64_t limit = top->cli.interval_count;
	uint64_t drawn_intervals = 0, next_draw_ns = 0;
	for (bool changed = true; read_keys(&top->screen, &changed); changed = false) {
		if (changed || dashboard->intervals != drawn_intervals ||
		    clock_now_ns() >= next_draw_ns) {
			screen_draw(&top->screen);
			drawn_intervals = dashboard->intervals;
			next_draw_ns = clock_now_ns() + REDRAW_MS * NS_PER_MS;
		}
		if (dashboard->out_of_memory)
			return error_no_memory(err);
		if (limit && dashboard->intervals >= limit)
			break;

		int rc = live_step(live, REDRAW_MS, STDIN_FILENO, err);
		if (rc <= 0)
			return rc;
	}
	return 0;
}

static int show_on_terminal(struct top *top, struct live *live, struct error *err)
{
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal) {
		const char *name = getenv("TERM");
		return error_set(err, ENOTTY, "cannot draw on a terminal of type \"%s\"; set TERM",
				 name ? name : "");
	}
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	paint_start();

	int rc = show(top, live, err);
	endwin();
	delscreen(terminal);
	return rc;
}

static int watch(struct top *top, struct live *live, struct error *err)
{
	int rc = top->counters.count ? 0 : choose_defaults(top, live, err);
	if (rc < 0)
		return rc;

	uint64_t interval_ns = top->cli.interval_ns ? top->cli.interval_ns : DEFAULT_INTERVAL_NS;
	const struct live_request request = {
		.counters = top->counters.items,
		.counter_count = top->counters.count,
		.has_resolution = true,
		.resolution_ns = interval_ns / BINS_PER_INTERVAL,
		.scheduler_trace = top->scheduler_trace,
	};
	rc = live_start(live, &request, err);
	if (rc == 0)
		rc = dashboard_init(&top->dashboard, live_stream(live), interval_ns, err);
	if (rc == 0)
		rc = usage_init(&top->usage, &top->dashboard, err);
	if (rc == 0)
		rc = show_on_terminal(top, live, err);
	if (rc < 0 || stream_info(live_stream(live))->state != STREAM_RUNNING)
		return rc;

	/* The last data says whether anything was lost. */
	live_stop(live);
	while ((rc = live_step(live, -1, -1, err)) > 0)
		continue;
	return rc;
}

static int run(struct top *top)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return cli_usage_error(&top->cli,
				       "this needs a terminal; in a script use gavial stat");
	/* Only for the characters: numbers must read the same everywhere. */
	setlocale(LC_CTYPE, "");

	struct error err;
	struct live *live;
	if (live_open(&live, &top->cli, &err) < 0)
		return cli_fail(&top->cli, &err);

	int status;
	if (watch(top, live, &err) < 0) {
		status = cli_fail(&top->cli, &err);
	} else {
		verdict_warn(live_stream(live));
		status = live_status(live);
	}
	live_close(live);
	return status;
}

int command_top(int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ 'C', "counters", "LIST",
		  "show these (default: interrupts, switches, faults, memory, network and disks)" },
		{ OPTION_SORT, "sort", "ORDER",
		  "start sorted by name (the default), now or total" },
		{ OPTION_FILTER, "filter", "TEXT", "start with only the names that contain this" },
		{ OPTION_SCHEDULER_TRACE, "scheduler-trace", "yes|no",
		  "follow context switches, for the CPUs' use and the processes (default yes)" },
	};
	static const struct cli_spec spec = {
		.usage = "[options] [interval [count]]",
		.purpose = "Watch counters, each CPU's use and the busiest processes. Press ? for "
			   "the keys.",
		.examples = "sudo gavial top\n"
			    "gavial top --target board -C ftrace_softirq_count,ftrace_ipi_latency\n"
			    "sudo gavial top --sort now 250ms\n",
		.shared = CLI_TARGET | CLI_INTERVAL | CLI_STRICT | CLI_PID,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take_option,
	};
	struct top top = { .scheduler_trace = true,
			   .screen = { .dashboard = &top.dashboard, .usage = &top.usage } };
	int status = cli_parse(&top.cli, &spec, &top, argc, argv);
	if (status == STATUS_CONTINUE)
		status = run(&top);
	screen_free(&top.screen);
	usage_free(&top.usage);
	dashboard_free(&top.dashboard);
	free(top.counters.items);
	return status;
}
