/* namespaces.h: whether this process sees pids and time as the kernel's tracing does. */
#pragma once

#include <stdbool.h>

/* In any other pid namespace, the ids in trace records are not the ones that /proc has. */
bool in_initial_pid_namespace(void);

/* Whether a time namespace shifts this process's monotonic clocks. */
bool in_shifted_time_namespace(void);
