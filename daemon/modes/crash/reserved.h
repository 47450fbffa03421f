/*
 * reserved.h: the trace instance in reserved memory that the user has named.
 *
 * The kernel keeps its pages through a reboot, but not whose they are, nor how many it overwrote;
 * and it empties a ring that it finds damaged. So each CPU's ring is *stamped*: markers fill one
 * page and begin a second, and then the first is read. That takes it out of the ring, where nothing
 * overwrites it, and the next boot gives it again. The second is the first to be overwritten.
 */
#pragma once

#include "daemon/system/machine/machine.h"
#include "daemon/system/tracefs/instance.h"
#include "events/engine/engine.h"

struct reserved {
	const char *name;
	const struct machine *machine;
	struct tracing *tracing;
	struct instance *instance;
};

/*
 * Changes nothing. -ENOENT if there is no such instance; -EINVAL if it is an ordinary one; -EBUSY
 * if another gatord has it. Call reserved_close() either way, which leaves it as it is.
 */
int reserved_open(struct reserved *r, const char *name, const struct machine *machine,
		  struct error *err);
void reserved_close(struct reserved *r);

/* -EBUSY if an event or a tracer is on. */
int reserved_check_unused(const struct reserved *r, struct error *err);

/* How much one CPU's ring holds. */
int reserved_count_bytes(const struct reserved *r, unsigned cpu, uint64_t *bytes,
			 struct error *err);

/* Returns a descriptor whose reads take one page each out of the ring, or a negative errno. */
int reserved_open_ring(const struct reserved *r, unsigned cpu, struct error *err);

/* Switches it and its events off, and empties it. */
int reserved_clear(const struct reserved *r, struct error *err);

/* Switches a cleared instance on, on the captures' clock. */
int reserved_start(const struct reserved *r, struct error *err);

/* Before any event is on. Returns 1, or 0 if this process cannot run on the CPU. */
int reserved_stamp(const struct reserved *r, unsigned cpu, const char *stamp, struct error *err);

int reserved_enable(const struct reserved *r, const struct channel_event *event, struct error *err);
