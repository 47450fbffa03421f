/* record.h: one hit of a tracepoint, as a decoder hands it to the meters. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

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
	uint32_t cpu; /* the engine fills it in */
};

/* These two read the header of a record that is at least RECORD_HEADER_BYTES long. */
static inline uint32_t record_event_id(const uint8_t *data)
{
	uint16_t id;
	memcpy(&id, data, sizeof(id));
	return id;
}

static inline int32_t record_tid(const uint8_t *data)
{
	int32_t tid;
	memcpy(&tid, data + RECORD_TID_OFFSET, sizeof(tid));
	return tid;
}
