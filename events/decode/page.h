/*
 * page.h: walks the records of one ftrace sub-buffer (a "page"), as trace_pipe_raw gives it.
 *
 * libtraceevent's kbuffer does the same, but trusts every length, and the host reads pages out of
 * captures that may be damaged. Little-endian layout only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "events/decode/record.h"

/* Each entry starts with 32 bits: 5 of type or length in words, and 27 of time. */
#define PAGE_TYPE_BITS 5
#define PAGE_DELTA_BITS 27
#define PAGE_TYPE_LONGEST_DATA 28

struct page_layout {
	unsigned long_bytes; /* the size of the kernel's long */
	size_t page_bytes;
};

/* Reads the text of events/header_page. False if it is not understood. */
bool page_read_layout(const char *header_page, struct page_layout *out);

struct page_walk {
	const uint8_t *next;
	const uint8_t *end;
	uint64_t time_ns;
	bool damaged;	     /* the walk stopped at something that makes no sense */
	bool follows_loss;   /* the kernel overwrote records just before this page */
	uint64_t lost_count; /* how many, or 0 if the page had no room to say */
};

void page_open(struct page_walk *walk, const uint8_t *page, size_t size, unsigned long_bytes);

/* Steps over an entry that is not plain data. Returns a long record's length, or 0. */
uint32_t page_step_special(struct page_walk *walk, uint32_t header);

/* Fills in the next record's time, event, thread and bytes. False at the end. */
static inline bool page_next(struct page_walk *walk, struct record *record)
{
	while (walk->end - walk->next >= 4) {
		uint32_t header;
		memcpy(&header, walk->next, sizeof(header));
		walk->next += sizeof(header);

		uint32_t type = header & ((1U << PAGE_TYPE_BITS) - 1);
		uint32_t length = type * 4;
		if (type == 0 || type > PAGE_TYPE_LONGEST_DATA) {
			length = page_step_special(walk, header);
			if (!length)
				continue;
		}
		if (length < RECORD_HEADER_BYTES || length > (size_t)(walk->end - walk->next)) {
			walk->damaged = true;
			walk->next = walk->end;
			return false;
		}
		walk->time_ns += header >> PAGE_TYPE_BITS;
		record->time_ns = walk->time_ns;
		record->event_id = record_event_id(walk->next);
		record->tid = record_tid(walk->next);
		record->data = walk->next;
		record->length = length;
		walk->next += length;
		return true;
	}
	return false;
}
