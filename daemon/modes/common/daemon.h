/* daemon.h: what every mode of gatord starts from. It does not change once it is open. */
#pragma once

#include <limits.h>

#include "daemon/config/options.h"
#include "daemon/system/machine/machine.h"
#include "support/log.h"

struct daemon {
	const struct options *options;
	struct log log;
	atomic_uint dropped_log_lines;
	struct machine machine;
	pid_t main_pid;
	int signal_fd;		  /* borrowed */
	char state_dir[PATH_MAX]; /* beside the program, or /var/lib/gatord once installed */
	char configuration_path[PATH_MAX]; /* empty when none is stored */
	char log_path[32];		   /* for reading --capture-log's file; else empty */
};

/* Sets up the log, also when it fails, and prepares tracefs. Call daemon_close() either way. */
int daemon_open(struct daemon *d, const struct options *options, int signal_fd, struct error *err);
void daemon_close(struct daemon *d);

/* The style and level that the flags and the environment ask for. */
struct log daemon_log(const struct options *options);

/* The path of one of gatord's own files. Makes the state folder if it is missing. */
int daemon_state_file(const struct daemon *d, const char *name, char path[PATH_MAX],
		      struct error *err);
