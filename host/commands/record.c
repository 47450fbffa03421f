/* gavial record: saves a live capture as an .apc folder. */
#include <stdlib.h>

#include "host/client/live.h"
#include "host/client/remote_files.h"
#include "host/commands/commands.h"
#include "host/results/capture_json.h"
#include "host/results/hotspots.h"
#include "host/results/saved_symbols.h"
#include "host/results/verdict.h"
#include "host/text/json.h"
#include "host/text/number.h"
#include "host/text/terminal.h"
#include "support/text.h"

#define STATUS_POLL_MS 200

enum {
	OPTION_SCHEDULER_TRACE = CLI_LONG_ONLY,
	OPTION_ONLY_COMMAND,
	OPTION_MARKERS,
	OPTION_WAKEUPS,
};

struct record_options {
	ARRAY(const char *) counters;
	struct live_request request;
	bool chose_stacks;
	bool chose_markers;
};

static const struct cli_option options[] = {
	{ 'C', "counters", "LIST",
	  "counters to record, with commas between; repeatable. The default is the daemon's own "
	  "selection" },
	{ 'o', "output", "FOLDER", "where to save the capture; .apc is added if missing" },
	{ OPTION_ONLY_COMMAND, "only-command", NULL, "count only COMMAND and its children" },
	{ 'r', "sample-rate", "RATE",
	  "PC samples: none, low, normal, high (default normal, or none with -C)" },
	{ 'u', "call-stack-unwinding", "yes|no",
	  "add call stacks to PC samples (default yes, or no with -C)" },
	{ 'Y', "off-cpu-time", "yes|no", "record the stacks of sleeps (default no)" },
	{ OPTION_MARKERS, "markers", "yes|no",
	  "record trace_marker, for atrace's phases (default yes from Linux 6.17, or no with -C)" },
	{ OPTION_WAKEUPS, "wakeups", "yes|no",
	  "time wake-ups and explain the worst, for gavial latency (default no)" },
	{ 'f', "use-efficient-ftrace", "yes|no",
	  "no matches each counter's regex against ftrace text (default yes)" },
	{ OPTION_SCHEDULER_TRACE, "scheduler-trace", "yes|no",
	  "record context switches, which PC samples also need (default yes)" },
};

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	struct record_options *o = context;
	bool yes = false;
	switch (key) {
	case 'C':
		return array_push(&o->counters, argument) ? 0 : error_no_memory(err);
	case 'o':
		o->request.save_to = argument;
		return 0;
	case 'r':
		return live_take_rate(&o->request.sample_rate, argument, err);
	case OPTION_ONLY_COMMAND:
		o->request.only_command = true;
		return 0;
	default:
		if (!text_to_bool(argument, &yes))
			return error_set(err, EINVAL, "expected yes or no, not \"%s\"", argument);
	}
	o->chose_stacks |= key == 'u';
	o->chose_markers |= key == OPTION_MARKERS;
	if (key == 'u')
		o->request.call_stacks = yes;
	else if (key == 'Y')
		o->request.off_cpu = yes;
	else if (key == OPTION_MARKERS)
		o->request.markers = yes;
	else if (key == OPTION_WAKEUPS)
		o->request.wakeups = yes;
	else if (key == 'f')
		o->request.text_collection = !yes;
	else
		o->request.scheduler_trace = yes;
	return 0;
}

static const struct cli_spec spec = {
	.usage = "[options] -o FOLDER [-- COMMAND...]",
	.purpose =
		"Record counters until --duration has passed, COMMAND ends or you press Ctrl-C. "
		"The whole machine is watched; COMMAND only sets for how long. The "
		"folder is readable at every moment, and replaces an earlier capture only once the "
		"new one has started.",
	.examples = "gavial record -C ftrace_kmem_kmalloc -o run.apc -- make\n"
		    "gavial record -C ftrace_softirq_time,Linux_net_rx -o run.apc --duration 10\n"
		    "gavial record --target ssh://board -E my.xml -C ftrace_my_event -o run.apc\n",
	.shared = CLI_LIVE | CLI_PID | CLI_FETCH,
	.options = options,
	.option_count = ARRAY_SIZE(options),
	.take = take_option,
};

static void show_status(struct status_line *status, const struct stream *stream)
{
	const struct stream_info *info = stream_info(stream);
	struct buffer losses = { 0 };
	verdict_brief(&losses, stream_losses(stream));
	if (info->started)
		status_line_show(status, "Recording: %s, %s, %s. Ctrl-C stops.",
				 number_duration(info->duration_ns).text,
				 number_bytes(info->bytes_read).text,
				 losses.length ? buffer_text(&losses) : "nothing lost");
	else
		status_line_show(status, "Starting the capture...");
	buffer_free(&losses);
}

static int run(struct live *live, struct error *err)
{
	struct status_line status = { 0 };
	int timeout_ms = terminal_columns(stderr) ? STATUS_POLL_MS : -1;
	int rc;
	while ((rc = live_step(live, timeout_ms, -1, err)) > 0)
		if (status_line_is_due(&status))
			show_status(&status, live_stream(live));
	status_line_clear(&status);
	return rc;
}

static int print_result(struct live *live, const struct cli *cli, struct error *err)
{
	const struct stream *stream = live_stream(live);
	const struct stream_info *info = stream_info(stream);
	if (cli->json) {
		const struct command_result *command = live_command_result(live);
		json_t *root = json_object();
		json_put(root, "folder", json_text(live_saved_path(live)));
		json_put(root, "bytes", json_u64(info->bytes_read));
		json_put(root, "command_status",
			 command->ended ? json_integer(command->status) : json_null());
		json_put(root, "capture", json_capture(stream));
		json_put(root, "verdict", verdict_json(stream));
		return json_print(stdout, root, JSON_INDENTED, err);
	}
	printf("Recorded %s (%s) in ", number_duration(info->duration_ns).text,
	       number_bytes(info->bytes_read).text);
	terminal_put(stdout, live_saved_path(live));
	putchar('\n');
	verdict_print(stdout, stream);
	return 0;
}

static void fetch_symbols(struct live *live, const struct cli *cli, const struct live_request *r)
{
	const struct stream *stream = live_stream(live);
	struct remote_files files;
	const struct file_source *source = remote_files_open(&files, cli);
	fflush(stdout);
	if (source && stream_info(stream)->state == STREAM_ENDED &&
	    (r->sample_rate > SESSION_RATE_NONE || r->off_cpu || hotspots_apply(stream)))
		saved_symbols_fetch(live_saved_path(live), source, stderr, &cli->log);
	remote_files_close(&files);
}

static int record(const struct cli *cli, struct record_options *o)
{
	if (!o->request.save_to || !*o->request.save_to)
		return cli_usage_error(cli, "say where to save the capture: -o FOLDER");
	if (o->request.only_command && (!cli_command_is_watchable(cli) || cli->narrowing.pid_count))
		return cli_usage_error(cli, "--only-command needs -- COMMAND, with --target also "
					    "--on-target, and no --pid");
	if (!o->counters.count) {
		o->request.sample_rate =
			o->request.sample_rate ? o->request.sample_rate : SESSION_RATE_NORMAL;
		o->request.call_stacks |= !o->chose_stacks;
		o->request.cheap_markers = !o->chose_markers;
	}
	o->request.counters = o->counters.items;
	o->request.counter_count = o->counters.count;

	struct live *live = NULL;
	struct error err;
	int rc = live_open(&live, cli, &err);
	if (rc == 0)
		rc = live_start(live, &o->request, &err);
	if (rc == 0)
		rc = run(live, &err);
	if (rc == 0)
		rc = print_result(live, cli, &err);
	if (rc == 0)
		fetch_symbols(live, cli, &o->request);
	int status = rc < 0 ? cli_fail(cli, &err) : live_status(live);
	live_close(live);
	return status;
}

int command_record(int argc, char **argv)
{
	struct cli cli;
	struct record_options o = { .request.scheduler_trace = true };
	int status = cli_parse(&cli, &spec, &o, argc, argv);
	if (status == STATUS_CONTINUE)
		status = record(&cli, &o);
	free(o.counters.items);
	return status;
}
