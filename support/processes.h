/* processes.h: what /proc says about other processes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "support/array.h"
#include "support/error.h"

typedef ARRAY(pid_t) pid_list;

/* The process that a live process or thread id belongs to; 0 if there is none. */
pid_t process_of(pid_t id);

bool thread_is_alive(pid_t tid);

/* Whether any thread of the process is alive; a zombie is not. */
bool process_is_alive(pid_t pid);

/*
 * Appends the live processes whose name, first argument or executable is `name`, the last two with
 * or without their folder. The caller's own process is never among them.
 */
int processes_named(const char *name, pid_list *out, struct error *err);

/* Appends every descendant of the list's processes, but the caller and its own. */
int processes_add_descendants(pid_list *pids, struct error *err);

/* Replaces `tids` with the live threads of the processes and all their descendants. */
int processes_list_threads(const pid_list *roots, pid_list *tids, struct error *err);

/* Appends pid unless it is there already. False if memory runs out. */
bool pid_list_add(pid_list *list, pid_t pid);
