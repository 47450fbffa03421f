/* gavial profile: where time was spent on and off the CPUs, or where a tracepoint was hit. */
#include <string.h>
#include <sys/stat.h>

#include "host/analysis/analysis.h"
#include "host/analysis/event_list.h"
#include "host/client/remote_files.h"
#include "host/commands/commands.h"
#include "host/results/hotspots.h"
#include "host/results/saved_symbols.h"
#include "host/text/json.h"

enum {
	KEY_FOLDED = CLI_LONG_ONLY,
	KEY_SYMFS,
	KEY_OFF_CPU,
	KEY_CALLEES,
	KEY_IDLE,
};

struct profile_run {
	struct analysis analysis;
	struct event_list events;
	struct hotspot_view view;
	enum session_rate rate;
	struct narrowing narrowing;
	struct sched *model; /* NULL with -e */
	struct hotspots *hotspots;
};

static bool is_word(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && strncmp(text, word, length) == 0;
}

static int take_sort(struct hotspot_view *view, const char *list, struct error *err)
{
	/* The second spellings are perf's. */
	static const char *const words[HOTSPOT_KEYS][2] = {
		[HOTSPOT_COMMAND] = { "command", "comm" },
		[HOTSPOT_OBJECT] = { "object", "dso" },
		[HOTSPOT_SYMBOL] = { "symbol", "sym" },
	};

	view->key_count = 0;
	for (const char *at = list;; at++) {
		size_t length = strcspn(at, ",");
		size_t key = 0;
		while (key < HOTSPOT_KEYS && !is_word(at, length, words[key][0]) &&
		       !is_word(at, length, words[key][1]))
			key++;
		if (key == HOTSPOT_KEYS || view->key_count == HOTSPOT_KEYS)
			return error_set(err, EINVAL,
					 "--sort takes a comma list of command, object and symbol, "
					 "not \"%s\"",
					 list);
		view->keys[view->key_count++] = (enum hotspot_key)key;
		at += length;
		if (!*at)
			return 0;
	}
}

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct profile_run *run = context;
	struct stat status;
	switch (key) {
	case 'e':
		return event_list_add(&run->events, argument, "ftrace_", err);
	case KEY_FILTER:
		return event_list_filter(&run->events, argument, err);
	case 'r':
		return live_take_rate(&run->rate, argument, err);
	case 's':
		return take_sort(&run->view, argument, err);
	case 'n':
		return analysis_number("--rows", argument, 0, INT32_MAX, &run->view.max_rows, err);
	case KEY_SYMFS:
		run->view.symfs = argument;
		if (stat(argument, &status) < 0 || !S_ISDIR(status.st_mode))
			return error_set(err, ENOTDIR, "--symfs: %s is not a folder", argument);
		return 0;
	default:
		run->view.folded |= key == KEY_FOLDED;
		run->view.off_cpu |= key == KEY_OFF_CPU;
		run->view.by_callees |= key == KEY_CALLEES;
		run->view.with_idle |= key == KEY_IDLE;
		run->view.user_only |= key == 'u';
		analysis_take(&run->analysis, key, argument);
		return 0;
	}
}

static int plan_samples(struct profile_run *run, struct live *live, struct plan *plan)
{
	struct live_request *request = &plan->request;
	request->scheduler_trace = request->call_stacks = true;
	request->with_kernel = true;
	request->off_cpu = run->view.off_cpu;
	request->sample_rate = run->rate	   ? run->rate
			       : run->view.off_cpu ? SESSION_RATE_NONE
						   : SESSION_RATE_NORMAL;
	/* With no counter at all, the daemon would collect its own selection. */
	if (live_is_extended(live))
		plan_select(plan, LOST_EVENTS_COUNTER);
	return 0;
}

static int plan_capture(void *context, struct live *live, struct plan *plan, struct error *err)
{
	struct profile_run *run = context;
	plan->request.narrows = true;
	return run->events.events.count ? event_list_plan(&run->events, live, plan, "stacks", err)
					: plan_samples(run, live, plan);
}

static int open_hotspots(void *context, struct stream *stream, struct error *err)
{
	struct profile_run *run = context;
	stream_narrow(stream, &run->narrowing);
	stream_keep_symbols(stream);
	int rc = stream_check_cpus(stream, err);
	if (rc == 0 && !run->events.events.count)
		rc = sched_open(&run->model, stream, err);
	return rc < 0 ? rc : hotspots_open(&run->hotspots, stream, run->model, &run->view, err);
}

/* A daemon that follows the processes also follows their new children. */
static int attach(void *context, struct live *live, struct error *err)
{
	struct profile_run *run = context;
	if (live_follows_pids(live))
		run->narrowing.pid_count = 0;
	return open_hotspots(run, live_stream(live), err);
}

static void print(void *context, const struct results *r)
{
	hotspots_print(((struct profile_run *)context)->hotspots, r);
}

static json_t *json(void *context, const struct results *r)
{
	struct hotspots *hotspots = ((struct profile_run *)context)->hotspots;
	json_t *object = hotspots_json(hotspots);
	if (r->is_last)
		hotspots_explain(hotspots, r->notes);
	return object;
}

static void reset(void *context, const struct results *r)
{
	(void)r;
	hotspots_reset(((struct profile_run *)context)->hotspots);
}

static int check_content(void *context, const struct stream *stream, struct error *err)
{
	const struct profile_run *run = context;
	const struct stream_info *info = stream_info(stream);
	if (run->view.off_cpu && !info->has_switches)
		return error_set(
			err, ENODATA,
			"%s has no scheduler data; record it with --scheduler-trace yes -Y yes",
			info->source);
	if (!run->view.off_cpu && !info->has_samples && !hotspots_apply(stream))
		return error_set(err, ENODATA,
				 "%s has no PC samples; record it with -r normal -u yes",
				 info->source);
	return stream_check_narrowing(stream, err);
}

static int check_usage(const struct profile_run *run)
{
	const struct analysis *a = &run->analysis;
	const struct cli *cli = &a->cli;
	bool has_events = run->events.events.count;
	if (cli->operand_count > 1 || (cli->operand_count && cli->command))
		return cli_usage_error(cli,
				       "name one capture's folder, or put -- before a command");
	if (cli->operand_count && (has_events || run->rate || cli->target || cli->duration_ns ||
				   cli->interval_ns || a->save_to || a->all_cpus))
		return cli_usage_error(cli,
				       "\"%s\" is taken for a saved capture, and -e, -r, -a, -o, "
				       "--target, --duration and an interval are for a live run; "
				       "put -- before a command",
				       cli->operands[0]);
	if (!cli->operand_count && cli->narrowing.phase)
		return cli_usage_error(cli, "--phase needs a saved capture; make one with -o");
	if (has_events && (run->view.off_cpu || run->rate || run->view.by_callees))
		return cli_usage_error(cli,
				       "--off-cpu, --sample-rate and --callees do not go with -e");
	if (run->rate == SESSION_RATE_NONE && !run->view.off_cpu)
		return cli_usage_error(cli, "a profile needs samples; choose low, normal or high");
	return STATUS_CONTINUE;
}

/* What was printed may have named fewer files than the saved capture does. */
static int run_live(struct profile_run *run, const struct analysis_ops *ops)
{
	const struct analysis *a = &run->analysis;
	struct remote_files files = { 0 };
	run->view.target_files = run->view.symfs ? NULL : remote_files_open(&files, &a->cli);
	int status = analysis_run(a, ops, run);
	if (run->view.target_files && a->save_to && run->hotspots && status != STATUS_FAILED)
		saved_symbols_fetch(a->save_to, run->view.target_files, NULL, &a->cli.log);
	remote_files_close(&files);
	return status;
}

int command_profile(int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ KEY_OFF_CPU, "off-cpu", NULL,
		  "show blocked time, by where threads went to sleep" },
		OPTION_EVENT,
		OPTION_FILTER,
		{ 'r', "sample-rate", "RATE", "low, normal (default) or high" },
		{ 's', "sort", "KEYS", "the columns: any of command,object,symbol (the default)" },
		{ KEY_CALLEES, "callees", NULL, "order functions by their share with callees" },
		{ 'u', "user", NULL, "count the kernel's work for the code that entered it" },
		{ KEY_IDLE, "idle", NULL, "also count idle CPUs, and idle kernel threads" },
		{ KEY_FOLDED, "folded", NULL, "print whole stacks, for flame graph tools" },
		{ 'n', "rows", "N", "show N rows (default 30, or 10 with --off-cpu); 0 shows all" },
		{ KEY_SYMFS, "symfs", "FOLDER",
		  "read symbols from this copy of the target's files" },
		OPTION_TIMESTAMP,
		OPTION_ALL,
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "[options] [FOLDER | [interval [count]] [-- COMMAND]]",
		.purpose =
			"Show the functions in which time was spent, from PC samples: in a saved "
			"capture, in COMMAND or --pid, or on the whole machine. With --off-cpu, "
			"show where threads were blocked, and with -e, where a tracepoint was hit.",
		.examples = "gavial profile -- ./app\n"
			    "gavial profile --off-cpu -- ./app\n"
			    "gavial profile -e kmem:mm_page_alloc --user -- ./app\n"
			    "gavial profile --folded --duration 5 > stacks.txt\n",
		.shared = ANALYSIS_SHARED | CLI_OPERANDS | CLI_NARROW | CLI_FETCH,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};
	static const struct analysis_ops ops = {
		.doing = "Collecting stacks",
		.follows_command = true,
		.plan = plan_capture,
		.attach = attach,
		.attach_saved = open_hotspots,
		.check_saved = check_content,
		.print = print,
		.json = json,
		.reset = reset,
	};

	struct profile_run run = { .view.max_rows = UINT64_MAX };
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status == STATUS_CONTINUE)
		status = check_usage(&run);
	if (run.view.max_rows == UINT64_MAX)
		run.view.max_rows =
			run.view.off_cpu ? HOTSPOT_DEFAULT_STACKS : HOTSPOT_DEFAULT_ROWS;
	run.narrowing = run.analysis.cli.narrowing;
	run.analysis.is_bare = run.view.folded;
	if (status == STATUS_CONTINUE)
		status = run.analysis.cli.operand_count
				 ? analysis_run_saved(&run.analysis, &run.narrowing, &ops, &run)
				 : run_live(&run, &ops);
	hotspots_close(run.hotspots);
	sched_close(run.model);
	event_list_free(&run.events);
	return status;
}
