/* gavial: the host tool. This file only finds the command. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "host/cli/cli.h"
#include "host/client/stop.h"
#include "host/commands/commands.h"
#include "host/text/json.h"
#include "support/array.h"
#include "support/file.h"
#include "support/text.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
#define ROW(name, summary) { #name, command_##name, summary },
	COMMANDS(ROW)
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
	file_fill_standard_streams();
	json_watch_memory();

	int status = dispatch(&log, argc - 1, argv + 1);
	bool is_written = fflush(stdout) != EOF && !ferror(stdout);
	stop_if_unread();
	if (!is_written && status != STATUS_FAILED) {
		log_error(&log, "could not write all of the results to standard output");
		return STATUS_FAILED;
	}
	return status;
}
