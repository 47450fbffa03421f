/* cli.h: the command line, --help, messages and exit statuses that every command shares. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/cli/narrowing.h"
#include "protocol/documents/session.h"
#include "support/error.h"
#include "support/log.h"

enum status {
	STATUS_CONTINUE = -1, /* from cli_parse() only */
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_INCOMPLETE = 3, /* with --strict */
	STATUS_LIMIT = 4,      /* one of --fail-if was exceeded */
};

/* Shared options and operands that a command may take. All take -h, --help. */
enum cli_shared {
	CLI_TARGET = 1 << 0,	 /* --target, --copy-gatord, -E/--events, --timeout, --debug */
	CLI_CAPTURE = 1 << 1,	 /* --collector, --duration, --on-target and `-- COMMAND` */
	CLI_RESOLUTION = 1 << 2, /* --resolution */
	CLI_JSON = 1 << 3,	 /* --json */
	CLI_STRICT = 1 << 4,	 /* --strict */
	CLI_INTERVAL = 1 << 5,	 /* `[interval [count]]`, taken off the end of the operands */
	CLI_OPERANDS = 1 << 6,	 /* other operands are allowed */
	CLI_NARROW = 1 << 7,	 /* --from, --to, --cpu, --pid, --comm, --phase */
	CLI_PID = 1 << 8,	 /* of those only --pid, for processes that already run */
	CLI_FETCH = 1 << 9,	 /* --no-fetch */
	CLI_LIVE = CLI_TARGET | CLI_CAPTURE | CLI_RESOLUTION | CLI_JSON | CLI_STRICT,
};

/* Keys of options with no letter start here. */
#define CLI_LONG_ONLY 256

struct cli_option {
	int key;	      /* its letter, or CLI_LONG_ONLY + n */
	const char *name;     /* the long name, without dashes */
	const char *argument; /* as --help calls it; NULL for a switch */
	const char *help;     /* wrapped for you */
};

struct cli_spec {
	const char *usage;    /* what follows "gavial NAME ", such as "[options] FOLDER" */
	const char *purpose;  /* a sentence or two, wrapped for you */
	const char *examples; /* whole lines, each ending in a newline; indented for you */
	unsigned shared;      /* enum cli_shared */
	const struct cli_option *options;
	size_t option_count;
	/* Called for each of the command's own options. A failure is a usage error. */
	int (*take)(void *context, int key, const char *argument, struct error *err);
};

#define CLI_LIMIT_EVENT_FILES 64

/* Points into argv; there is nothing to free. */
struct cli {
	const char *name; /* the command's */
	struct log log;
	const char *target; /* NULL for a private daemon */
	bool on_target;	    /* the target runs COMMAND; false if that is this machine */
	bool copy_gatord;
	bool no_fetch;
	const char *event_files[CLI_LIMIT_EVENT_FILES];
	size_t event_file_count;
	uint64_t timeout_ns;
	enum session_collector collector;
	bool has_resolution;
	uint64_t resolution_ns;
	uint64_t duration_ns;	 /* 0 for no limit */
	uint64_t interval_ns;	 /* 0 for none */
	uint64_t interval_count; /* 0 for no limit */
	struct narrowing narrowing;
	bool json;
	bool strict;
	char **operands;
	size_t operand_count;
	char **command; /* what follows "--", ending in NULL; NULL if nothing does */
};

/* argv[0] is the command's name. Returns STATUS_CONTINUE, or having printed, the exit status. */
int cli_parse(struct cli *cli, const struct cli_spec *spec, void *context, int argc, char **argv);

/* Whether there is a COMMAND, and it runs on the machine that is watched. */
static inline bool cli_command_is_watchable(const struct cli *cli)
{
	return cli->command && (!cli->target || cli->on_target);
}

/* Prints the message and a pointer to --help. Returns STATUS_USAGE. */
int cli_usage_error(const struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints the error. Returns STATUS_FAILED. */
int cli_fail(const struct cli *cli, const struct error *err);
