/* namespaces.h: whether this process sees pids and time as the kernel's tracing does. */
#pragma once

#include <stdbool.h>

/* In any other pid namespace, the ids in trace records are not the ones that /proc has. */
bool in_initial_pid_namespace(void);

/* In any other cgroup namespace, the paths in /proc start elsewhere than those in records. */
bool in_initial_cgroup_namespace(void);

/* Whether a time namespace shifts this process's monotonic clocks. */
bool in_shifted_time_namespace(void);

/* If not, this process's capabilities mean nothing to tracefs, perf or BPF. */
bool in_initial_user_namespace(void);
