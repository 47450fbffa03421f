/* gavial stat: counts of any tracepoints and PMU events, laid out as perf stat does. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "events/catalogue/pmu_syntax.h"
#include "host/analysis/analysis.h"
#include "host/analysis/event_list.h"
#include "host/commands/commands.h"
#include "host/results/counter_figures.h"
#include "host/results/spread.h"
#include "host/results/verdict.h"
#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

#define MAX_REPEATS 10000
#define NAME_COLUMNS 36
#define UNIT_COLUMNS 4
#define KEY_PER_CPU CLI_LONG_ONLY

/* A figure over the runs so far. */
struct repeated {
	uint64_t sum; /* exact */
	struct spread spread;
};

struct counted {
	const char *counter; /* in the current run */
	double multiplier;
	const char *units; /* in the current run */
	bool is_estimate;
	struct repeated all;
	struct repeated *cpus;
};

struct stat_run {
	struct analysis analysis;
	struct event_list events;
	struct counter_figures figures;
	uint64_t repeats;
	bool per_cpu;

	struct counted *counted; /* one for each event */
	unsigned cpu_count;
	struct live *live;
	uint64_t runs;
	bool finished;
	bool has_heading;
	struct repeated elapsed_ns;
	struct repeated user_ns;
	struct repeated system_ns;
};

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct stat_run *run = context;
	if (key == 'e')
		return event_list_add(&run->events, argument, "ftrace_", err);
	if (key == 'C')
		return counter_figures_add(&run->figures, argument, err);
	if (key == KEY_FILTER)
		return event_list_filter(&run->events, argument, err);
	if (key == 'r')
		return analysis_number("--repeat", argument, 1, MAX_REPEATS, &run->repeats, err);
	run->per_cpu |= key == KEY_PER_CPU;
	analysis_take(&run->analysis, key, argument);
	return 0;
}

static int plan_events(void *context, struct live *live, struct plan *plan, struct error *err)
{
	struct stat_run *run = context;
	int rc = event_list_resolve(&run->events, live, err);
	if (rc < 0)
		return rc;
	if (!run->counted)
		run->counted = calloc(run->events.events.count + 1, sizeof(*run->counted));
	if (!run->counted)
		return error_no_memory(err);
	for (size_t i = 0; i < run->events.events.count; i++) {
		const struct event *event = &run->events.events.items[i];
		run->counted[i].counter = event_define(event, plan, NULL);
		/* A reading belongs to the interval in which it is taken. */
		plan->request.reads_often |=
			run->analysis.cli.interval_ns && pmu_spec_is_meant(event->name);
	}
	for (size_t i = 0; i < run->figures.names.count; i++)
		plan_select(plan, run->figures.names.items[i]);
	return 0;
}

static int attach(void *context, struct live *live, struct error *err)
{
	struct stat_run *run = context;
	run->live = live;
	if (run->runs)
		return 0;
	run->cpu_count = stream_info(live_stream(live))->cpu_count;
	for (size_t i = 0; i < run->events.events.count; i++) {
		run->counted[i].cpus = calloc(run->cpu_count, sizeof(struct repeated));
		if (!run->counted[i].cpus)
			return error_no_memory(err);
	}
	return 0;
}

static void repeated_add(struct repeated *r, uint64_t value, uint64_t runs)
{
	if (runs == 1)
		*r = (struct repeated){ 0 };
	r->sum += value;
	spread_add(&r->spread, (double)value, 0);
}

/* Of the mean. It is what perf shows after "+-". */
static double standard_error(const struct repeated *r)
{
	return spread_deviation(&r->spread) / sqrt((double)r->spread.runs);
}

static double error_percent(const struct repeated *r)
{
	return standard_error(r) * (r->spread.mean > 0 ? 100 / r->spread.mean : 0);
}

static void add_run(struct stat_run *run, const struct results *r)
{
	const struct command_result *command = live_command_result(run->live);
	bool by_command = analysis_follows_command(&run->analysis) && command->ended &&
			  !run->analysis.cli.interval_ns;

	run->runs = run->analysis.cli.interval_ns ? 1 : run->runs + 1;
	repeated_add(&run->elapsed_ns, by_command ? command->elapsed_ns : r->to_ns - r->from_ns,
		     run->runs);
	repeated_add(&run->user_ns, command->user_ns, run->runs);
	repeated_add(&run->system_ns, command->system_ns, run->runs);
	for (size_t i = 0; i < run->events.events.count; i++) {
		struct counted *c = &run->counted[i];
		uint32_t series = results_series(r, c->counter, "", "");
		const struct counter *counter =
			series == NO_SERIES ? NULL : stream_series(r->stream, series)->counter;
		c->multiplier = counter ? counter->multiplier : 1;
		c->units = counter ? counter->units : "";
		c->is_estimate = verdict_is_estimate(r->stream, c->counter);
		repeated_add(&c->all, results_sum(r, series, NO_CPU), run->runs);
		for (unsigned cpu = 0; cpu < run->cpu_count; cpu++)
			repeated_add(&c->cpus[cpu], results_sum(r, series, cpu), run->runs);
	}
}

/* An incomplete run ends the repeats, so that the verdict is about the figures beside it. */
static bool collect(void *context, const struct results *r)
{
	struct stat_run *run = context;
	bool interrupted = live_was_interrupted(run->live);
	if (!interrupted || !run->runs || run->analysis.cli.interval_ns)
		add_run(run, r);
	run->finished = interrupted || run->runs == run->repeats || !verdict_is_complete(r->stream);
	return run->finished;
}

static double rate_of(const struct stat_run *run, const struct repeated *count)
{
	return count->spread.mean / run->elapsed_ns.spread.mean * (double)NS_PER_S;
}

static void print_amount(const struct stat_run *run, const struct counted *c,
			 const struct repeated *count)
{
	printf("%18s ", c->multiplier == 1
				? number_u64((count->sum + run->runs / 2) / run->runs).text
				: number_fixed(count->spread.mean * c->multiplier, 2).text);
	terminal_put(stdout, c->units);
	size_t width = terminal_text_width(c->units);
	printf("%*s ", width < UNIT_COLUMNS ? (int)(UNIT_COLUMNS - width) : 0, "");
}

static void print_line(const struct stat_run *run, const struct event *event,
		       const struct counted *c, const struct repeated *count)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	double rate = rate_of(run, count) * c->multiplier;
	size_t unit = 0;
	for (; rate >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		rate /= 1000;

	print_amount(run, c, count);
	terminal_put(stdout, event->name);
	size_t width = terminal_text_width(event->name);
	printf("%*s # %8s %s", width < NAME_COLUMNS ? (int)(NAME_COLUMNS - width) : 0, "",
	       number_fixed(rate, 3).text, units[unit]);
	if (run->runs > 1)
		printf("%*s( +- %5.2f%% )", unit ? 2 : 3, "", error_percent(count));
	if (c->is_estimate)
		fputs("  (estimate)", stdout);
	if (event->filter) {
		fputs("  if ", stdout);
		terminal_put(stdout, event->filter);
	}
	putchar('\n');
}

static void print_counts(const struct stat_run *run, const struct results *r, const char *time)
{
	for (size_t i = 0; i < run->events.events.count; i++) {
		for (unsigned cpu = 0; cpu < (run->per_cpu ? run->cpu_count : 1); cpu++) {
			const struct counted *c = &run->counted[i];
			if (time)
				printf("%16s ", time);
			if (run->per_cpu)
				printf("CPU%-4u", cpu);
			print_line(run, &run->events.events.items[i], c,
				   run->per_cpu ? &c->cpus[cpu] : &c->all);
		}
	}
	counter_figures_print(&run->figures, r, run->per_cpu, time);
}

static void print_heading(const struct stat_run *run)
{
	static char *const whole_machine[] = { "system wide", NULL };
	char *const *word = analysis_follows_command(&run->analysis) ? run->analysis.cli.command
								     : whole_machine;
	fputs("\n Performance counter stats for '", stdout);
	const struct narrowing *n = &run->analysis.cli.narrowing;
	for (size_t i = 0; i < n->pid_count; i++)
		printf("%s%" PRId32 "%s", i ? "," : "pid ", n->pids[i],
		       i + 1 < n->pid_count ? "" : "'");
	for (; *word && !n->pid_count; word++) {
		terminal_put(stdout, *word);
		putchar(word[1] ? ' ' : '\'');
	}
	if (run->repeats > 1)
		printf(" (%" PRIu64 " run%s)", run->runs, text_plural(run->runs));
	fputs(":\n\n", stdout);
}

static void print_times(const struct stat_run *run)
{
	double second = (double)NS_PER_S;
	printf("\n%18.9f", run->elapsed_ns.spread.mean / second);
	if (run->runs > 1)
		printf(" +- %.9f seconds time elapsed  ( +- %5.2f%% )\n",
		       standard_error(&run->elapsed_ns) / second, error_percent(&run->elapsed_ns));
	else
		fputs(" seconds time elapsed\n", stdout);
	if (analysis_follows_command(&run->analysis) && live_command_result(run->live)->ended)
		printf("\n%18.9f seconds user\n%18.9f seconds sys\n",
		       run->user_ns.spread.mean / second, run->system_ns.spread.mean / second);
	putchar('\n');
}

static void print(void *context, const struct results *r)
{
	struct stat_run *run = context;
	if (!run->analysis.cli.interval_ns) {
		print_heading(run);
		print_counts(run, r, NULL);
		print_times(run);
		return;
	}
	if (!run->has_heading)
		printf("#%15s %s%18s      events\n", "time", run->per_cpu ? "CPU    " : "",
		       "counts");
	run->has_heading = true;
	print_counts(run, r, seconds_format(r->to_ns).text);
}

static json_t *count_json(const struct stat_run *run, json_t *object, const struct repeated *count)
{
	json_put(object, "count", json_u64(count->sum));
	json_put(object, "mean", json_double(count->spread.mean));
	json_put(object, "error_percent", json_double(error_percent(count)));
	json_put(object, "per_second", json_double(rate_of(run, count)));
	return object;
}

static json_t *json(void *context, const struct results *r)
{
	const struct stat_run *run = context;
	json_t *events = json_array();
	for (size_t i = 0; i < run->events.events.count; i++) {
		json_t *event = json_object();
		json_t *cpus = json_array();
		json_put(event, "name", json_text(run->events.events.items[i].name));
		json_put(event, "filter", json_text(run->events.events.items[i].filter));
		json_put(event, "units", json_text(run->counted[i].units));
		json_put(event, "multiplier", json_double(run->counted[i].multiplier));
		json_put(event, "estimate", json_boolean(run->counted[i].is_estimate));
		count_json(run, event, &run->counted[i].all);
		for (unsigned cpu = 0; cpu < run->cpu_count; cpu++)
			json_array_append_new(cpus, count_json(run, json_pack("{si}", "cpu", cpu),
							       &run->counted[i].cpus[cpu]));
		json_put(event, "per_cpu", cpus);
		json_array_append_new(events, event);
	}

	json_t *object = json_object();
	json_put(object, "runs", json_u64(run->runs));
	json_put(object, "whole_machine",
		 json_boolean(!analysis_follows_command(&run->analysis) &&
			      !run->analysis.cli.narrowing.pid_count));
	json_put(object, "elapsed_ns", json_u64(run->elapsed_ns.sum / run->runs));
	json_put(object, "elapsed_error_percent", json_double(error_percent(&run->elapsed_ns)));
	json_put(object, "events", events);
	json_put(object, "counters", counter_figures_json(&run->figures, r));
	return object;
}

static int check_usage(const struct stat_run *run)
{
	const struct cli *cli = &run->analysis.cli;
	if (!run->events.events.count && !run->figures.names.count)
		return cli_usage_error(
			cli, "name a tracepoint or a PMU's event with -e, or a counter with -C");
	if (run->repeats > 1 && run->figures.names.count)
		return cli_usage_error(cli, "--repeat does not go with -C");
	if (run->repeats > 1 && (cli->interval_ns || run->analysis.save_to))
		return cli_usage_error(cli, "--repeat goes with neither an interval nor -o");
	if (run->repeats > 1 && !cli->command && !cli->duration_ns)
		return cli_usage_error(cli, "--repeat needs -- COMMAND or --duration");
	return STATUS_CONTINUE;
}

static int repeat(struct stat_run *run)
{
	struct analysis_ops ops = {
		.doing = "Counting events",
		.follows_command = true,
		.plan = plan_events,
		.attach = attach,
		.collect = collect,
		.print = print,
		.json = json,
	};

	/* Ctrl-C between two runs then waits for the next, which ends at once and prints. */
	sigset_t interrupt;
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	if (run->repeats > 1)
		sigprocmask(SIG_BLOCK, &interrupt, NULL);

	int status;
	do {
		status = analysis_run(&run->analysis, &ops, run);
		ops.doing = NULL;
	} while (status == STATUS_OK && !run->finished);
	return status;
}

int command_stat(int argc, char **argv)
{
	static const struct cli_option options[] = {
		OPTION_EVENT,
		OPTION_FILTER,
		{ 'C', "counters", "LIST",
		  "also these counters of the catalogue, such as derived_ipc" },
		{ 'r', "repeat", "N", "run N times, and show the mean and its standard error" },
		{ KEY_PER_CPU, "per-cpu", NULL, "show a line for each CPU" },
		OPTION_ALL,
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "-e EVENTS [options] [interval [count]] [-- COMMAND]",
		.purpose =
			"Count any tracepoints, static probes (usdt:BINARY:PROVIDER:NAME) and PMU "
			"events (cycles, PMU/EVENT/, PMU/TERM=VALUE,.../), with no events XML.",
		.examples = "gavial stat -e 'syscalls:sys_enter_*read*' -- ls -R /usr\n"
			    "gavial stat -e sched:sched_switch --duration 5\n"
			    "gavial stat -e task-clock,page-faults -- ls -R /usr\n"
			    "gavial stat -e kmem:kmalloc --repeat 5 -- ./benchmark\n"
			    "gavial stat -e sched_switch --filter 'next_pid == 0' --per-cpu 1\n",
		.shared = ANALYSIS_SHARED | CLI_PID,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};

	struct stat_run run = { .repeats = 1 };
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status == STATUS_CONTINUE)
		status = check_usage(&run);
	if (status == STATUS_CONTINUE)
		status = repeat(&run);

	for (size_t i = 0; run.counted && i < run.events.events.count; i++)
		free(run.counted[i].cpus);
	free(run.counted);
	event_list_free(&run.events);
	counter_figures_free(&run.figures);
	return status;
}
