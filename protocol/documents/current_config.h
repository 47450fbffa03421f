/* current_config.h: the answer to the command that asks what a daemon is doing. */
#pragma once

#include <sys/types.h>

#include "protocol/documents/document.h"

struct current_config {
	pid_t pid; /* the daemon's main process */
	uid_t uid;
	bool is_system_wide;
	bool is_waiting_on_command;
	const char *wait_for_process; /* or NULL */
	const char *working_directory;
	const pid_t *pids;
	size_t pid_count;
};

void current_config_write(const struct current_config *c, struct buffer *out);
