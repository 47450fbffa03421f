/* gavial: the host tool. This file only finds the command. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "host/analyses/commands.h"
#include "host/commands.h"
#include "host/common/cli.h"
#include "host/views/commands.h"
#include "support/array.h"
#include "support/text.h"

struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
};

static const struct command commands[] = {
	{ "list", command_list, "the counters and tracepoints that a target has" },
	{ "record", command_record, "save a capture as an .apc folder" },
	{ "report", command_report, "the totals of a saved capture, and whether it is complete" },
	{ "softirqs", command_softirqs, "time in each softirq, its runs, or its delay" },
	{ "hardirqs", command_hardirqs, "time in each interrupt handler, or its runs" },
	{ "ipi", command_ipi, "interrupts between CPUs: reasons, senders and latency" },
	{ "functions", command_functions, "count and time the calls of kernel or user functions" },
	{ "stat", command_stat, "count any tracepoints" },
	{ "profile", command_profile, "where a tracepoint's hits happened" },
	{ "trace", command_trace, "log events in time order, and the time between two" },
	{ "watch", command_watch, "run a script at an event or a threshold" },
	{ "top", command_top, "watch counters live, for each CPU" },
	{ "view", command_view, "open a saved capture as charts in a browser" },
	{ "export", command_export, "write a saved capture as HTML, Perfetto, CSV or JSON" },
};

static void print_help(FILE *out)
{
	fputs("Examples:\n"
	      "  gavial top                                   watch this machine\n"
	      "  gavial softirqs --target ssh://board 1       softirq time, every second\n"
	      "  gavial stat -e sched:sched_switch -- make    count a tracepoint\n"
	      "  gavial record -C ftrace_kmem_kmalloc -o run.apc --duration 5\n"
	      "  gavial report run.apc\n"
	      "\n"
	      "Usage: gavial COMMAND [options]\n"
	      "\n"
	      "Counts and times Linux kernel events through gatord, here or on another machine.\n"
	      "\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-11s%s\n", commands[i].name, commands[i].summary);
	fputs("\n"
	      "Options:\n"
	      "  -h, --help     show this help; each command has its own\n"
	      "      --version  show the version\n",
	      out);
}

static int run_command(const struct log *log, int argc, char **argv)
{
	struct suggestion s = { .word = argv[0] };
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (text_equal(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
		suggestion_offer(&s, commands[i].name);
	}
	if (argv[0][0] == '-')
		log_error(log, "the command comes before options such as %s", argv[0]);
	else if (*s.best)
		log_error(log, "unknown command \"%s\"; did you mean %s?", argv[0], s.best);
	else
		log_error(log, "unknown command \"%s\"", argv[0]);
	log_info(log, "Try 'gavial --help'.");
	return STATUS_USAGE;
}

static int dispatch(const struct log *log, int argc, char **argv)
{
	if (argc < 1) {
		print_help(stderr);
		return STATUS_USAGE;
	}
	if (text_equal(argv[0], "help") && argc > 1)
		return run_command(log, 2, (char *[]){ argv[1], (char[]){ "--help" }, NULL });
	if (text_equal(argv[0], "help") || text_equal(argv[0], "--help") ||
	    text_equal(argv[0], "-h")) {
		print_help(stdout);
		return STATUS_OK;
	}
	if (text_equal(argv[0], "--version")) {
		puts("gavial " GAVIAL_VERSION);
		return STATUS_OK;
	}
	return run_command(log, argc, argv);
}

int main(int argc, char **argv)
{
	const struct log log = { .level = LOG_LEVEL_INFO, .style = LOG_STYLE_TOOL };
	/* With SIGCHLD ignored, as a parent may leave it, children would end unseen. */
	signal(SIGCHLD, SIG_DFL);
	int status = dispatch(&log, argc - 1, argv + 1);
	if ((fflush(stdout) == EOF || ferror(stdout)) && status != STATUS_FAILED) {
		log_error(&log, "could not write all of the results to standard output");
		return STATUS_FAILED;
	}
	return status;
}
