/* rings.h: a private trace instance with its events on, and a reader for each CPU's ring. */
#pragma once

#include "daemon/sources/source.h"
#include "daemon/system/tracefs/instance.h"

/* From Linux 6.17: the instance gets a copy of what is written to the top-level trace_marker. */
#define COPY_MARKER_OPTION "options/copy_trace_marker"

enum rings_form {
	RINGS_PAGES,	    /* sub-buffers as large as the kernel allows, for few reads */
	RINGS_SYSTEM_PAGES, /* of the system's page size, which Streamline assumes */
	RINGS_TEXT,
	RINGS_MERGED_TEXT, /* one reader, the first, for all CPUs */
};

/* How collecting starts. A held command makes a few calls of ours before it is the application. */
enum rings_start {
	START_AT_ONCE,
	START_RINGS_AT_EXEC,  /* a trigger switches the instance on */
	START_EVENTS_AT_EXEC, /* a trigger for each event enables it */
};

/* One CPU's. ring_reader.c says what skips are. */
struct ftrace_ring {
	int fd;		     /* its reader, or -1 */
	int stats_fd;	     /* or -1 */
	uint64_t sure_bytes; /* that the reader has yet to give, at least */
	uint64_t skipped;
	uint64_t suspected; /* the fewest unread records since suspected_ns */
	uint64_t suspected_ns;
	unsigned sightings; /* of those in an empty ring */
};

struct ftrace_rings {
	const struct source_env *env;
	const struct channel *channel;
	struct instance *instance;
	enum rings_start start;
	bool stopped;
	bool is_merged;
	struct ftrace_ring *cpus;
	size_t read_bytes;
	size_t record_limit_bytes;
	unsigned long_bytes; /* the kernel's */
};

/* Call ftrace_rings_close() whatever the result. channel is borrowed until then. */
int ftrace_rings_open(struct ftrace_rings *r, const struct source_env *env,
		      const struct channel *channel, enum rings_form form, struct error *err);
void ftrace_rings_close(struct ftrace_rings *r);

int ftrace_rings_switch(struct ftrace_rings *r, bool on, struct error *err);

/* The most that read_bytes can be. */
#define FTRACE_READ_BYTES (64 * 1024)

/* Reads one page, or some text. Returns 0 when the ring is empty, or has failed and said so. */
size_t ftrace_rings_read(struct ftrace_rings *r, unsigned cpu, uint8_t bytes[FTRACE_READ_BYTES]);

/* The records that the CPU's ring has lost or skipped. Tells the engine if that cannot be read. */
uint64_t ftrace_rings_lost(struct ftrace_rings *r, unsigned cpu);

/* While the rings should be on: tells the engine if another program has switched them off. */
void ftrace_rings_report_switched_off(struct ftrace_rings *r);

/* Tells the engine of any event that vanished during the capture. */
void ftrace_rings_report_vanished(struct ftrace_rings *r);
