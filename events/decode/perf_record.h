/*
 * perf_record.h: the records of a perf ring, decoded with every length checked. A record is passed
 * as 64-bit words, which is how both the ring and a Perf data frame hold it. Decoded pointers lead
 * into those words.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "events/decode/record.h"

/* Bits that are newer than some toolchains' kernel headers. */
#define PERF_READ_LOST (1U << 4)      /* PERF_FORMAT_LOST, Linux 6.0 */
#define PERF_MISC_BUILD_ID (1U << 14) /* PERF_RECORD_MISC_MMAP_BUILD_ID, Linux 5.12 */

/* What an event's attr says about the event and its records. */
struct perf_layout {
	uint32_t type; /* PERF_TYPE_* */
	uint64_t config;
	uint64_t sample_type;
	uint64_t read_format;
	bool sample_id_all;
};

/* Counts, as in a sample or from read(). Use perf_values_at(). */
struct perf_values {
	const uint64_t *words;
	uint64_t read_format;
	size_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct perf_value {
	uint64_t value;
	uint64_t id;
	uint64_t lost;
};

struct perf_sample {
	uint64_t ip;
	uint64_t period;
	struct perf_values values;
	const uint64_t *stack; /* innermost first, with PERF_CONTEXT_* markers */
	uint32_t depth;
	const uint8_t *raw; /* a tracepoint's record */
	uint32_t raw_length;
};

struct perf_comm {
	const char *name;
	bool is_exec;
};

/* FORK and EXIT. */
struct perf_task {
	int32_t parent_pid;
	int32_t parent_tid;
};

/* MMAP and MMAP2. */
struct perf_mapping {
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	const char *path;
	const uint8_t *build_id;
	size_t build_id_length;
	uint64_t inode; /* where there is no build id */
};

/* SWITCH and SWITCH_CPU_WIDE. Only the second names the other thread. */
struct perf_switch {
	bool is_out;
	bool preempted;
	int32_t other_pid;
	int32_t other_tid;
};

/* What a record does not hold is 0 or NULL. */
struct perf_record {
	uint32_t type; /* PERF_RECORD_* */
	uint16_t misc;
	uint64_t id; /* of the event that wrote it */
	uint64_t time_ns;
	uint32_t cpu;
	int32_t pid; /* for COMM, FORK, EXIT and MMAP: the task that the record is about */
	int32_t tid;
	union {
		struct perf_sample sample;
		struct perf_comm comm;
		struct perf_task task;
		struct perf_mapping mapping;
		struct perf_switch context_switch;
		uint64_t lost; /* LOST and LOST_SAMPLES */
	};
};

/* Reads a struct perf_event_attr of any version. False if it is too short. */
bool perf_layout_from_attr(struct perf_layout *layout, const void *attr, size_t length);

static inline struct perf_event_header perf_record_header(const uint64_t *words)
{
	struct perf_event_header header;
	memcpy(&header, words, sizeof(header));
	return header;
}

/* The length in words of the record at `words`; 0 if it is malformed or exceeds `available`. */
static inline size_t perf_record_words(const uint64_t *words, size_t available)
{
	if (!available)
		return 0;
	size_t bytes = perf_record_header(words).size;
	return bytes % 8 || bytes / 8 > available ? 0 : bytes / 8;
}

/*
 * Says which event wrote a record, and so which layout decodes it, in a ring whose events all have
 * PERF_SAMPLE_IDENTIFIER and sample_id_all. count is the record's length.
 */
bool perf_record_identifier(const uint64_t *words, size_t count, uint64_t *id);

/*
 * False if the record is malformed. Other types than those above give the common members only; so
 * do THROTTLE and UNTHROTTLE. The parts of a sample that follow its raw data are not read.
 */
bool perf_record_decode(struct perf_record *out, const struct perf_layout *layout,
			const uint64_t *words, size_t count);

/* A decoded sample of a tracepoint, as the engine takes it. */
struct record perf_record_hit(const struct perf_record *record, const struct perf_layout *layout);

/* Decodes what read() gave. Returns the number of words used; 0 if there are too few. */
size_t perf_values_decode(struct perf_values *out, uint64_t read_format, const uint64_t *words,
			  size_t count);

/* index is below values->count. In a group, the leader comes first. */
struct perf_value perf_values_at(const struct perf_values *values, size_t index);
