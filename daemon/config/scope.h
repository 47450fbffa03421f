/* scope.h: whose events a capture collects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct scope {
	bool system_wide;
	const pid_t *tids; /* every thread that exists now; none of them runs until the start */
	size_t tid_count;
	bool inherit;	   /* their new threads and children too */
	bool on_exec;	   /* count from their next exec(), not from the start */
	pid_t command_pid; /* the -A command, also in a system-wide capture; else 0 */
};
