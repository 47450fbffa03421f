/* gavial functions: how often functions are called, and how long they take. */
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "host/analysis/analysis.h"
#include "host/commands/commands.h"
#include "host/results/function_tables.h"
#include "support/text.h"

#define MAX_TIMESTAMPS 1000000

enum {
	KEY_TIMESTAMPS = CLI_LONG_ONLY,
	KEY_TICKS,
	KEY_COUNT_ONLY,
	KEY_RETURN_PROBES
};

struct functions_run {
	struct analysis analysis;
	struct function_view view;
	uint64_t timestamps;
	bool count_only;
	bool return_probes;
};

static int take(void *context, int key, const char *argument, struct error *err)
{
	struct functions_run *run = context;
	if (key == KEY_TIMESTAMPS)
		return analysis_number("--timestamps", argument, 1, MAX_TIMESTAMPS,
				       &run->timestamps, err);
	run->view.ticks |= key == KEY_TICKS;
	run->count_only |= key == KEY_COUNT_ONLY;
	run->return_probes |= key == KEY_RETURN_PROBES;
	analysis_take(&run->analysis, key, argument);
	return 0;
}

/* Finds "libm" as libm.so.6 beside our own C library, which is of the right architecture. */
static bool find_library(const char *name, char path[PATH_MAX])
{
	Dl_info libc;
	const char *slash = dladdr(stdout, &libc) ? strrchr(libc.dli_fname, '/') : NULL;
	if (!slash || !text_starts_with(name, "lib") || strpbrk(name, "/*?[\\"))
		return false;

	glob_t found = { 0 };
	bool ok = text_format(path, PATH_MAX, "%.*s/%s%s", (int)(slash - libc.dli_fname),
			      libc.dli_fname, name, strstr(name, ".so") ? "" : ".so.[0-9]*") &&
		  glob(path, 0, NULL, &found) == 0 && realpath(found.gl_pathv[0], path);
	globfree(&found);
	return ok;
}

/* A binary on this machine may be named relative to the current folder, or be a library's name. */
static const char *absolute_function(const char *name, struct buffer *out)
{
	const char *symbol = counter_function_name(name);
	const char *colon = symbol ? symbol - 1 : NULL;
	char binary[PATH_MAX], absolute[PATH_MAX];
	if (!colon || !text_format(binary, sizeof(binary), "%.*s", (int)(colon - name), name))
		return name;
	if (!(strchr(binary, '/') ? realpath(binary, absolute) != NULL
				  : find_library(binary, absolute)))
		return name;
	buffer_printf(out, "%s%s", absolute, colon);
	return buffer_text(out);
}

/* Gavial 0.1.0's daemon has no way to time a program's function but return probes. */
static int can_time_safely(struct live *live, const struct cli *cli, const char *name, bool *safe,
			   struct error *err)
{
	const struct catalogue *catalogue;
	const struct counters_document *offer;
	if (!cli->target || !counter_function_name(name) || !live_is_extended(live))
		return 0;

	int rc = live_offer(live, &catalogue, &offer, err);
	*safe = offer->probes_instructions;
	if (rc == 0 && !*safe)
		log_warn(&cli->log,
			 "%s is only counted: the target's gatord would time it with return "
			 "probes, which kill some programs; update that gatord, or insist with "
			 "--return-probes",
			 name);
	return rc;
}

static int plan_probes(void *context, struct live *live, struct plan *plan, struct error *err)
{
	const struct functions_run *run = context;
	const struct cli *cli = &run->analysis.cli;

	for (size_t i = 0; i < cli->operand_count; i++) {
		const char *name = cli->operands[i];
		bool timed = !run->count_only && !counter_is_static_probe(name);
		int rc = timed && !run->return_probes
				 ? can_time_safely(live, cli, name, &timed, err)
				 : 0;
		if (rc < 0)
			return rc;

		struct buffer absolute = { 0 };
		const char *function = cli->target || counter_is_static_probe(name)
					       ? name
					       : absolute_function(name, &absolute);
		plan_define(plan, FUNCTION_COUNTER_PREFIX, name,
			    (const char *[]){ "function", function, "measure",
					      timed ? "time" : "count", "return_probes",
					      run->return_probes ? "yes" : NULL, NULL });
		buffer_free(&absolute);
	}
	if (run->timestamps) {
		plan->request.has_resolution = true;
		plan->request.resolution_ns = 0;
	}
	return 0;
}

static int attach(void *context, struct live *live, struct error *err)
{
	struct functions_run *run = context;
	if (!run->timestamps)
		return 0;
	return calls_open(&run->view.calls, live_stream(live), (size_t)run->timestamps, err);
}

static void print(void *context, const struct results *r)
{
	function_tables_print(&((const struct functions_run *)context)->view, r);
}

static json_t *json(void *context, const struct results *r)
{
	return function_tables_json(&((const struct functions_run *)context)->view, r);
}

int command_functions(int argc, char **argv)
{
	static const struct cli_option options[] = {
		OPTION_HISTOGRAMS,
		{ KEY_TIMESTAMPS, "timestamps", "N", "list each function's first N calls" },
		{ KEY_TICKS, "ticks", NULL, "add the times in ticks of the machine's timer" },
		{ KEY_COUNT_ONLY, "count-only", NULL, "count calls, and do not time them" },
		{ KEY_RETURN_PROBES, "return-probes", NULL,
		  "time by return probes, which can kill a program" },
		OPTION_NANOSECONDS,
		OPTION_TIMESTAMP,
		OPTION_ALL,
		OPTION_SAVE,
	};
	static const struct cli_spec spec = {
		.usage = "[options] NAME... [interval [count]] [-- COMMAND]",
		.purpose = "Count and time the calls of functions. NAME is a kernel function, or "
			   "BINARY:SYMBOL for one in a program or library.",
		.examples = "gavial functions -d vfs_read vfs_write 5 1\n"
			    "gavial functions --timestamps 10 ./app:parse -- ./app input.txt\n",
		.shared = ANALYSIS_SHARED | CLI_PID | CLI_OPERANDS,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = take,
	};
	static const struct analysis_ops ops = {
		.doing = "Timing functions",
		.follows_command = true,
		.plan = plan_probes,
		.attach = attach,
		.print = print,
		.json = json,
	};

	struct functions_run run = { 0 };
	int status = cli_parse(&run.analysis.cli, &spec, &run, argc, argv);
	if (status != STATUS_CONTINUE)
		return status;
	if (!run.analysis.cli.operand_count)
		return cli_usage_error(&run.analysis.cli,
				       "name a kernel function or a BINARY:SYMBOL");

	if (run.count_only && (run.return_probes || run.timestamps))
		return cli_usage_error(&run.analysis.cli,
				       "--count-only and %s cannot be used together",
				       run.timestamps ? "--timestamps" : "--return-probes");

	run.view.unit = run.analysis.unit;
	run.view.histograms = run.analysis.histograms;
	status = analysis_run(&run.analysis, &ops, &run);
	calls_close(run.view.calls);
	return status;
}
