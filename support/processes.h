/* processes.h: what /proc says about other processes, and ending a family of them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "support/array.h"
#include "support/error.h"

typedef ARRAY(pid_t) pid_list;

/* Appends the numbers above 0 that name a folder's entries. Returns 0 or a negative errno. */
int processes_list_ids(const char *path, pid_list *out);

/* The process of a thread that /proc has, be it a zombie; 0 if there is none. */
pid_t thread_group_of(pid_t tid);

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

/*
 * Replaces `tids` with the threads of the processes and all their descendants. Zombies are among
 * them, since a new one is the only sign of a brief process, which may have left a child.
 */
int processes_list_threads(const pid_list *roots, pid_list *tids, struct error *err);

/*
 * Sends the process and its descendants SIGTERM, and those that are left after two seconds SIGKILL.
 * Returns once they are gone, or a second after that. Reaps none of them.
 */
void processes_end_family(pid_t root);

/* Appends pid unless it is there already. False if memory runs out. */
bool pid_list_add(pid_list *list, pid_t pid);
