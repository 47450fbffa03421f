/* survey.h: which stretches of time one CPU's rescued pages cover. It needs only their bytes. */
#pragma once

#include "events/decode/page.h"
#include "support/array.h"

/* Why records may be missing. */
enum gap_cause {
	GAP_NONE,
	GAP_OVERWRITTEN,
	GAP_DAMAGED,
	GAP_INTERRUPTED, /* the rescue was */
	GAP_EMPTIED,	 /* nothing at all is left */
};

struct surveyed_page {
	const uint8_t *bytes;
	uint64_t first_ns; /* of its records, without the stamps */
	uint64_t last_ns;
	enum gap_cause gap_before;
};

/* All zero is empty; free(pages.items) releases it. */
struct survey {
	ARRAY(struct surveyed_page) pages; /* those that have records, in the order of time */
	bool has_stamp;
	enum gap_cause gap_after; /* the last page, or in place of any */
};

/* The pages point into the bytes. reserved.h explains the stamp. False if memory ran out. */
bool survey_pages(struct survey *s, const uint8_t *bytes, size_t length,
		  const struct page_layout *layout, const char *stamp);
