/* calls.h: a sink that keeps the first calls of each timed function, from single spans. */
#pragma once

#include "host/stream/stream.h"

struct call {
	uint64_t begin_ns;
	uint64_t duration_ns;
	uint32_t cpu; /* where it began */
	int32_t tid;
};

struct calls;

/* Keeps `wanted` calls of each series. Adds itself to the stream. */
int calls_open(struct calls **out, struct stream *stream, size_t wanted, struct error *err);
void calls_close(struct calls *c);

/* The calls that began first, in that order. Valid until the stream's next step. */
size_t calls_first(struct calls *c, uint32_t series, const struct call **calls);

/* Whether some calls that may belong among the first came summed, and so are not listed. */
bool calls_has_gaps(struct calls *c, uint32_t series);
