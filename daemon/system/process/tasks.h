/* tasks.h: the threads that exist when a capture starts, from /proc. */
#pragma once

#include "daemon/collectors/source.h"

/* The kernel's limit, with the NUL. Names of kernel threads in /proc may be longer. */
#define TASK_NAME_BYTES 16

struct task {
	int32_t pid;
	int32_t tid;
	const char *executable; /* "" for a kernel thread, or when it may not be read */
	const char *name;
	bool starts_process; /* it is the first that is visited of its process */
};

/* Calls visit for each thread of the scope. One that exits meanwhile is left out. */
void tasks_visit(const struct scope *scope, void (*visit)(void *argument, const struct task *task),
		 void *argument);

/* Queues a Comm message for each thread of the capture, and if asked the maps of each process. */
void tasks_describe(const struct source_env *env, bool with_maps);
