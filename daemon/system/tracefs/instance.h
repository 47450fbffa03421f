/*
 * instance.h: a private trace instance. It starts switched off, on the capture's clock. If the
 * process is killed, the kernel switches it off and frees its buffers, and tracing_sweep() later
 * removes the rest.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/system/tracefs/tracing.h"

struct instance;

int instance_create(struct instance **out, const struct tracing *tracing, struct error *err);

/*
 * Opens one that somebody else made, and changes nothing in it. -ENOENT if there is none; -EBUSY
 * while another process has borrowed it.
 */
int instance_borrow(struct instance **out, const struct tracing *tracing, const char *name,
		    struct error *err);

/* Gives it the clock and the options that a new one has. That empties it. */
int instance_set_up(struct instance *i, struct error *err);

/*
 * Close every descriptor from instance_open() first. A borrowed one stays as it is. Accepts NULL.
 */
void instance_remove(struct instance *i);

int instance_write(struct instance *i, const char *file, const char *text, struct error *err);
int instance_append(struct instance *i, const char *file, const char *text, struct error *err);

/* Whether a record of over 4 KiB fits. It stays in the ring, so ask before the capture starts. */
bool instance_takes_long_marker(struct instance *i);

/* Sets an option that this kernel may not have. False if it does not. */
bool instance_set_option(struct instance *i, const char *option, bool on);

/* Returns a descriptor for non-blocking reads, or a negative errno. */
int instance_open(struct instance *i, const char *file, struct error *err);

/* Returns fallback if the file cannot be read. */
int64_t instance_read_number(struct instance *i, const char *file, int64_t fallback);

bool instance_file_holds(struct instance *i, const char *file, const char *text);

/* A filter that the kernel refuses gives -EINVAL, and the kernel's reason. */
int instance_set_filter(struct instance *i, const char *tracepoint, const char *filter,
			struct error *err);
int instance_enable(struct instance *i, const char *tracepoint, struct error *err);

/* False once the event has gone, as it does with its module. */
bool instance_is_enabled(struct instance *i, const char *tracepoint);

/* Reads one line, such as "overrun", of a per_cpu/cpuN/stats text. 0 if it is not there. */
uint64_t instance_stat(const char *stats, const char *name);
