/* perf_data.h: Perf data frames: one CPU's ring records, packed. Conventions are in frame.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "protocol/frame.h"

/* A frame is begin, any number of adds, then end with what begin returned. */
size_t perf_data_begin(struct buffer *out, uint32_t cpu);
void perf_data_end(struct buffer *out, size_t begun);

/* length is a multiple of 8. A frame holds whole records, but one may be added in pieces. */
void perf_data_add(struct buffer *out, const void *records, size_t length);

/*
 * Replaces the content of `records` with the frame's unpacked words, aligned for uint64_t. The
 * records' own headers are not checked. Returns 0, -EBADMSG or -ENOMEM.
 */
int perf_data_read(struct cursor *c, uint32_t *cpu, struct buffer *records);
