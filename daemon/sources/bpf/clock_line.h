/*
 * clock_line.h: turns CLOCK_MONOTONIC, which BPF programs read, into the capture's clock. NTP slews
 * the one against the other, so times are placed on a line between two readings of both.
 */
#pragma once

#include <stdint.h>

struct clock_pair {
	uint64_t monotonic_ns;
	uint64_t raw_ns;
};

/* All zero but `last` to start. */
struct clock_line {
	struct clock_pair last;
	double drift; /* what the raw clock gains in each monotonic nanosecond */
	uint64_t span_ns;
};

struct clock_pair clock_pair_read(void);

/*
 * Draws the line from the last reading to this one. Returns how far the old line missed it, which
 * bounds the error of the times in between if the rate changed once.
 */
uint64_t clock_line_extend(struct clock_line *line, struct clock_pair now);

static inline uint64_t clock_line_raw_ns(const struct clock_line *line, uint64_t monotonic_ns)
{
	int64_t after_ns = (int64_t)(monotonic_ns - line->last.monotonic_ns);
	return line->last.raw_ns + (uint64_t)(after_ns + (int64_t)((double)after_ns * line->drift));
}
