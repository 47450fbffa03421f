/* series_form.h: what the history must know of a series, to tell which range a value is in. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/output/receiver.h"

struct series_form {
	enum series_kind kind;
	bool per_cpu;
	bool histogram;
	bool stamp_at_end;
	bool follows_records; /* its value depends on earlier records, as a level's or a span's does
			       */
	bool is_read;	      /* a value is what a running total gained since its last reading */
};

struct series_form series_form_of(const struct series *series, const struct selection *selection);

/* An instant of the stretch that a value is about. */
static inline uint64_t series_place_ns(struct series_form form, uint64_t stamp_ns)
{
	return stamp_ns - (form.stamp_at_end && stamp_ns);
}

/* For a grid of at least 1. */
static inline uint64_t grid_floor(uint64_t time_ns, uint64_t grid_ns)
{
	return time_ns - time_ns % grid_ns;
}

static inline uint64_t grid_ceiling(uint64_t time_ns, uint64_t grid_ns)
{
	return grid_floor(time_ns + grid_ns - 1, grid_ns);
}
