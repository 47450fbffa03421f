/*
 * extension.h: FRAME_EXTENSION, which carries sink calls to a host that asked for them.
 * Conventions are in frame.h.
 */
#pragma once

#include <stdint.h>

#include "protocol/frame.h"
#include "support/array.h"
#include "support/error.h"
#include "support/sink.h"

/* In a route: the key's plain values are to be ignored, as exact ones come in extension frames. */
#define ROUTE_IGNORE UINT32_MAX

/*
 * Builds extension frames. All zero to start. Send `frame` whenever it is not empty, then
 * buffer_clear() it: the next call starts a new frame. buffer_free() it at the end.
 */
struct extension_writer {
	struct buffer frame;
	uint64_t time_ns; /* times are written as differences from this */
};

void extension_write_fact(struct extension_writer *w, const char *name, const char *text);
void extension_write_series(struct extension_writer *w, const struct series *series);
void extension_write_sample(struct extension_writer *w, const struct sample *sample);
void extension_write_timing(struct extension_writer *w, const struct timing *timing);
void extension_write_values(struct extension_writer *w, const struct values *values);
void extension_write_hit(struct extension_writer *w, const struct hit *hit);
void extension_write_notice(struct extension_writer *w, const struct notice *notice);
void extension_write_progress(struct extension_writer *w, uint64_t time_ns);
void extension_write_end(struct extension_writer *w, uint64_t time_ns);

/* Plain values under `key` belong to an announced amount or level series, or ROUTE_IGNORE. */
void extension_write_route(struct extension_writer *w, uint32_t key, uint32_t series);

/* Set the first two members and leave the rest zero. One reader serves one whole capture. */
struct extension_reader {
	struct sink sink;
	/* Gets sink.context. May be NULL. */
	void (*route)(void *context, uint32_t key, uint32_t series);

	ARRAY(uint8_t) kinds; /* the enum series_kind of each series */
	ARRAY(uint64_t) stack;
	struct distribution distribution; /* of the message being read */
	bool has_buckets;		  /* those of the next timing have been read */
};

/*
 * Calls the sink for each message of one frame. The sink sees only series that count up from 0,
 * data for announced series of the right kind, CPUs below FRAME_MAX_CPUS (or NO_CPU where sink.h
 * allows it) and consistent distributions. A notice's kind may be one that a later version added.
 * Returns 0, -EBADMSG or -ENOMEM; messages before a damaged one have been delivered.
 */
int extension_read(struct extension_reader *r, struct cursor *c, struct error *err);
void extension_reader_free(struct extension_reader *r);
