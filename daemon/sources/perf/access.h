/* access.h: perf_event_open(2), what this process may do with it, and why a call was refused. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "daemon/system/machine/machine.h"
#include "support/error.h"

/* Each includes those before it. */
enum perf_access {
	PERF_ACCESS_NONE,
	PERF_ACCESS_USER,    /* one's own processes in user mode: perf_event_paranoid 2 */
	PERF_ACCESS_KERNEL,  /* and in the kernel: 1 */
	PERF_ACCESS_MACHINE, /* whole CPUs: 0 */
	PERF_ACCESS_FIELDS,  /* the fields of tracepoints: -1, or CAP_PERFMON */
};

/* Returns a descriptor, or a negative errno. */
int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd);

/* ioctl() for a request that reads. Those do not fit the int that musl's takes. */
int perf_query(int fd, unsigned long request, void *answer);

/* An event on the capture's clock, with no other attribute set. */
struct perf_event_attr perf_attr(uint32_t type, uint64_t config);

/* An event that counts nothing, and needs no more than PERF_ACCESS_USER. */
struct perf_event_attr perf_attr_dummy(void);

static inline bool perf_attr_uses_pmu(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

bool process_has_capability(unsigned capability);

/* The sysctl may have changed since a server started. INT_MAX if the kernel has no perf. */
int perf_paranoid_now(const struct machine *machine);

/* Asks the kernel, since a container or a security module may refuse what the sysctl allows. */
enum perf_access perf_access_probe(const struct machine *machine);

/*
 * Whether a tracepoint should be opened with exclude_kernel. The kernel files system calls under
 * user mode, so they need less access that way; any other tracepoint would count nothing.
 */
bool perf_hides_kernel(enum perf_access access, const char *tracepoint);

/* Sets err to the cause and the cure of lacking `needed`, and yields -EACCES. */
int perf_access_explain(const struct machine *machine, enum perf_access needed, struct error *err);

/* Sets err to the cause and the cure of perf_open() having failed with `code`, and yields it. */
int perf_open_explain(const struct machine *machine, const struct perf_event_attr *attr, pid_t tid,
		      int code, struct error *err);

/* How many bytes of rings this process may map; SIZE_MAX if there is no limit. */
size_t perf_lockable_bytes(const struct machine *machine);
