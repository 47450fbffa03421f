/* tasks.h: the threads that exist when a capture starts, from /proc. */
#pragma once

#include <stdint.h>

#include "daemon/config/scope.h"

/* The kernel's limit, with the NUL. Names of kernel threads in /proc may be longer. */
#define TASK_NAME_BYTES 16

struct proc_task {
	int32_t pid;
	int32_t tid;
	const char *executable; /* "" for a kernel thread, or when it may not be read */
	const char *name;
	const char *maps; /* with the first thread of a process, if asked for; else NULL */
};

/* Calls visit for each thread of the scope. One that exits meanwhile is left out. */
void tasks_visit(const struct scope *scope, bool with_maps,
		 void (*visit)(void *argument, const struct proc_task *task), void *argument);
