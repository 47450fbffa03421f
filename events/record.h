/* record.h: one hit of a tracepoint, as a decoder hands it to the meters. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Every kernel record starts with a 16-bit event id, and has the thread id at offset 4. */
#define RECORD_HEADER_BYTES 8
#define RECORD_TID_OFFSET 4

/* Pointers are borrowed for the call that it is passed to, and need not be aligned. */
struct record {
	uint64_t time_ns; /* absolute CLOCK_MONOTONIC_RAW */
	uint32_t event_id;
	int32_t tid;
	int32_t pid;	     /* 0 when not known */
	uint32_t length;     /* 0 when perf was not asked for the fields */
	const uint8_t *data; /* from the event id onward */
	const uint64_t *stack;
	uint32_t depth;
};
