/* summary.h: Summary frames. Conventions are in frame.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/frame.h"

struct summary_clocks {
	uint64_t realtime_ns;
	uint64_t boottime_ns;
	uint64_t origin_ns;    /* CLOCK_MONOTONIC_RAW */
	uint64_t monotonic_ns; /* on the wire from protocol 910; else read as 0 */
};

struct summary_attribute {
	const char *name; /* not empty */
	const char *value;
};

/* Each writes a whole frame. */
void summary_write(struct buffer *out, unsigned protocol, const struct summary_clocks *clocks,
		   const struct summary_attribute *attributes, size_t attribute_count);
void summary_write_core_name(struct buffer *out, uint32_t core, uint32_t cpuid, const char *name);

struct summary_message {
	enum wire_summary_message kind;

	/* SUMMARY_CLOCKS */
	struct summary_clocks clocks;
	struct cursor attributes; /* for summary_next_attribute() */

	/* SUMMARY_CORE_NAME */
	uint32_t core;
	uint32_t cpuid;
	struct frame_text name;
};

int summary_read(struct cursor *c, unsigned protocol, struct summary_message *out);

/* False after the last one. summary_read() has already checked them. */
bool summary_next_attribute(struct cursor *attributes, struct frame_text *name,
			    struct frame_text *value);
