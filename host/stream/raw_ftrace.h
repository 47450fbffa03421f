/* raw_ftrace.h: forwarded ftrace text and pages, as the values of regex counters. */
#pragma once

#include "host/stream/raw_annotations.h"
#include "host/stream/raw_perf.h"

/* Set the first three members, and leave the rest zero. */
struct raw_ftrace {
	struct dispatcher *dispatcher;
	const struct raw_perf *perf;
	struct raw_annotations *annotations; /* takes the streams that are theirs */
	struct evaluator evaluator;
	bool is_prepared;
	bool has_text; /* else pages */
	size_t page_bytes;
	unsigned long_bytes;
	uint32_t next_cpu;
	ARRAY(struct external_stream) streams;
	struct map open; /* the id of a stream -> index in streams */
};

void raw_ftrace_free(struct raw_ftrace *f);

/* The text of events/header_page, which gives the sizes of a page and of the kernel's long. */
void raw_ftrace_describe_page(struct raw_ftrace *f, const char *header_page);

/* One External frame. The origin must be known. */
void raw_ftrace_read(struct raw_ftrace *f, struct cursor *frame);

/* Reports a page that the capture left unfinished. */
void raw_ftrace_finish(struct raw_ftrace *f);
