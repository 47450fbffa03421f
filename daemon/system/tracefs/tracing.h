/* tracing.h: the running kernel's tracefs: where it is, what it offers, and what we may do. */
#pragma once

#include <stdbool.h>

#include "events/catalogue/counter.h"
#include "events/decode/format.h"
#include "support/error.h"
#include "support/log.h"

struct tracing;

/*
 * Call once from main, before any thread exists. If tracefs is not mounted, root mounts it in a
 * mount namespace of the process's own. Then removes the instances and probes of dead daemons.
 * Failure is not fatal: tracing_dir() explains it to whoever needs tracefs.
 */
void tracing_prepare(const struct log *log);

/* Removes the instances and probes of dead daemons. The server calls it after a crashed capture. */
void tracing_sweep(const struct log *log);

/* Succeeds without tracefs too. Formats are cached, so open a new handle for each connection. */
int tracing_open(struct tracing **out, struct error *err);
void tracing_close(struct tracing *t);

/* The mount point; or NULL, with the cause and the cure in err. */
const char *tracing_dir(const struct tracing *t, struct error *err);

/* Whether this process may create trace instances; if not, err gives the cause and the cure. */
bool tracing_can_use_ftrace(const struct tracing *t, struct error *err);

struct formats *tracing_formats(struct tracing *t);

/* Appends a file, named from the top of tracefs. */
int tracing_read(const struct tracing *t, const char *file, struct buffer *out, struct error *err);

enum check_depth {
	CHECK_QUICKLY,	 /* only reads */
	CHECK_IN_KERNEL, /* also has the kernel try the counter's filters */
};

/*
 * Whether an ftrace_ counter can be collected here. Returns 0; -ENOENT if this kernel lacks what it
 * needs; -EACCES if a right is missing; or another error if the entry is faulty. The message has
 * no file and line. on_group, if not NULL, is called for each group that is known beforehand.
 */
int tracing_check(struct tracing *t, const struct counter *counter, enum check_depth depth,
		  void (*on_group)(void *argument, const char *group), void *argument,
		  struct error *err);

/* -EINVAL, with the kernel's reason, if it refuses the filter. */
int tracing_try_filter(struct tracing *t, const char *tracepoint, const char *filter,
		       struct error *err);

/* Removes the instance in which filters are tried, which is slow to make. So does closing. */
void tracing_checks_done(struct tracing *t);

/* Whether --forward-raw leaves the counter to the host: it uses only gatord's attributes. */
bool tracing_is_forwardable(const struct counter *counter);
