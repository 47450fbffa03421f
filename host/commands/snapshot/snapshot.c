/* gavial snapshot: saves a range of a daemon's history, or one of its stored snapshots. */
#include "host/client/live.h"
#include "host/commands/commands.h"
#include "host/commands/snapshot/stored.h"
#include "host/results/capture_json.h"
#include "host/results/sched.h"
#include "host/results/verdict.h"
#include "host/text/json.h"
#include "host/text/number.h"
#include "host/text/terminal.h"
#include "support/clock.h"

/* A private daemon would have no history. */
#define DEFAULT_TARGET "localhost"

enum {
	OPTION_LAST = CLI_LONG_ONLY,
	OPTION_LIST,
	OPTION_FETCH,
};

struct snapshot_arguments {
	const char *output;
	uint64_t last_ns; /* 0 when not given */
	bool list;
	const char *fetch;
};

static const struct cli_option options[] = {
	{ OPTION_LAST, "last", "TIME",
	  "how far to reach back, such as 3s or 10m (default: the daemon's --history)" },
	{ OPTION_LIST, "list", NULL, "show the snapshots that the daemon's triggers have saved" },
	{ OPTION_FETCH, "fetch", "WHICH", "copy one of those: its name, its number, or latest" },
	{ 'o', "output", "FOLDER", "where to save the capture; .apc is added if missing" },
};

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	struct snapshot_arguments *o = context;
	if (key == 'o')
		o->output = argument;
	else if (key == OPTION_LIST)
		o->list = true;
	else if (key == OPTION_FETCH)
		o->fetch = argument;
	else if (!clock_parse_duration(argument, NS_PER_S, &o->last_ns) || !o->last_ns ||
		 o->last_ns > INT64_MAX)
		return error_set(err, EINVAL, "--last takes a time such as 3s or 10m, not \"%s\"",
				 argument);
	return 0;
}

static const struct cli_spec spec = {
	.usage = "[options] -o FOLDER | --list",
	.purpose =
		"Save what has just happened, from the memory of a gatord that runs with "
		"--history. The result is an ordinary capture, and the daemon goes on recording. "
		"The target is that daemon's HOST[:PORT], by default localhost.",
	.examples = "gavial snapshot --target board --last 3s -o glitch.apc\n"
		    "gavial snapshot --target board --last 1h -o night.apc --json\n"
		    "gavial snapshot --target board --list\n"
		    "gavial snapshot --target board --fetch latest -o oom.apc\n",
	.shared = CLI_TARGET | CLI_JSON | CLI_STRICT,
	.options = options,
	.option_count = ARRAY_SIZE(options),
	.take = take_option,
};

static int print_result(struct live *live, const struct cli *cli,
			const struct snapshot_arguments *o, struct error *err)
{
	const struct stream *stream = live_stream(live);
	const struct stream_info *info = stream_info(stream);
	if (cli->json) {
		json_t *root = json_object();
		json_put(root, "folder", json_text(live_saved_path(live)));
		json_put(root, "bytes", json_u64(info->bytes_read));
		json_put(root, "asked_ns", o->last_ns ? json_u64(o->last_ns) : json_null());
		json_put(root, "capture", json_capture(stream));
		json_put(root, "verdict", verdict_json(stream));
		return json_print(stdout, root, JSON_INDENTED, err);
	}
	printf("Saved the last %s (%s) in ", number_duration(info->duration_ns).text,
	       number_bytes(info->bytes_read).text);
	terminal_put(stdout, live_saved_path(live));
	putchar('\n');
	verdict_print(stdout, stream);
	return 0;
}

static int use_stored(const struct cli *cli, const struct snapshot_arguments *o)
{
	struct link link = { 0 };
	struct error err;
	int rc = link_open(&link, cli, &err);
	if (rc == 0)
		rc = o->list ? stored_snapshots_list(&link, cli, &err)
			     : stored_snapshots_fetch(&link, cli, o->fetch, o->output, &err);
	link_close(&link);
	return rc < 0 ? cli_fail(cli, &err) : STATUS_OK;
}

static int take_snapshot(const struct cli *cli, const struct snapshot_arguments *o)
{
	const struct live_request request = { .from_history = true,
					      .last_ns = o->last_ns,
					      .save_to = o->output };
	struct live *live = NULL;
	struct sched *model = NULL; /* what it finds amiss belongs in the verdict */
	struct error err;
	int rc = live_open(&live, cli, &err);
	if (rc == 0)
		rc = live_start(live, &request, &err);
	if (rc == 0)
		rc = sched_open(&model, live_stream(live), &err);
	if (rc == 0)
		rc = live_run(live, NULL, NULL, &err);
	if (rc == 0)
		rc = print_result(live, cli, o, &err);
	int status = rc < 0 ? cli_fail(cli, &err) : live_status(live);
	live_close(live);
	sched_close(model);
	return status;
}

int command_snapshot(int argc, char **argv)
{
	struct cli cli;
	struct snapshot_arguments o = { 0 };
	int status = cli_parse(&cli, &spec, &o, argc, argv);
	if (status != STATUS_CONTINUE)
		return status;
	if (cli.event_file_count)
		return cli_usage_error(&cli,
				       "a history has the counters that its gatord was given");
	if (o.list + (o.fetch != NULL) + (o.last_ns != 0) > 1)
		return cli_usage_error(&cli, "--last, --list and --fetch exclude each other");
	if (o.list && o.output)
		return cli_usage_error(&cli,
				       "--list saves nothing; to copy a snapshot, use --fetch");
	if (!o.list && (!o.output || !*o.output))
		return cli_usage_error(&cli, "say where to save the snapshot: -o FOLDER");
	if (cli.strict && (o.list || o.fetch))
		return cli_usage_error(
			&cli, "for a stored snapshot's verdict, use gavial report --strict");
	cli.target = cli.target ? cli.target : DEFAULT_TARGET;
	return o.list || o.fetch ? use_stored(&cli, &o) : take_snapshot(&cli, &o);
}
