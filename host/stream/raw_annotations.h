/* raw_annotations.h: the streams of streamline_annotate, versions 3 to 5, as phases. */
#pragma once

#include "host/stream/phase_reader.h"
#include "protocol/pack.h"

#define ANNOTATIONS_GREETING "ANNOTATE "

/* Set the first member, and leave the rest zero. */
struct raw_annotations {
	struct phase_reader *phases;
	uint64_t threads_seen;
	struct string_map texts;
	struct map channel_names; /* by phase_key(): an index in texts */
	ARRAY(struct program_counter) counters;
	struct map counter_places;	 /* by phase_key(): an index in counters */
	ARRAY(struct early_value) early; /* values that came before their counter's definition */
};

/* One thread's stream. All zero to start; buffer_free() what is pending. */
struct annotating_thread {
	uint64_t number; /* 0 until its greeting is all there */
	int32_t pid;
	int32_t tid;
	bool shares_ids; /* its counters' ids are the same in every process */
	bool is_unreadable;
	uint32_t to_skip; /* of a long message */
	struct buffer pending;
};

void raw_annotations_free(struct raw_annotations *a);

/* The next bytes of a stream, from just after ANNOTATIONS_GREETING. They may be cut anywhere. */
void raw_annotations_read(struct raw_annotations *a, struct annotating_thread *thread,
			  const uint8_t *bytes, size_t length);

/* Passes on the values of counters that were never defined. */
void raw_annotations_finish(struct raw_annotations *a);
