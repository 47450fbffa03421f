#include "events/decode/page.h"

#include <stdlib.h>

enum {
	TYPE_LONG_DATA = 0,
	TYPE_PADDING = 29,
	TYPE_TIME_EXTEND = 30,
	TYPE_TIME_STAMP = 31,
};

/* Flags above the length in the header's commit field. */
#define COMMIT_LOST (1U << 31)
#define COMMIT_LOST_STORED (1U << 30)
#define COMMIT_LENGTH_MASK ((1U << 27) - 1)

/* An absolute stamp holds the low 59 bits of the time. */
#define STAMP_MASK ((UINT64_C(1) << 59) - 1)

#define SMALLEST_PAGE_BYTES 4096
#define LARGEST_PAGE_BYTES (1U << 20)

/* In "field: local_t commit; offset:8; size:8;", the number after a label. */
static unsigned long header_number(const char *header_page, const char *field, const char *label)
{
	const char *at = strstr(header_page, field);
	at = at ? strstr(at, label) : NULL;
	return at ? strtoul(at + strlen(label), NULL, 10) : 0;
}

bool page_read_layout(const char *header_page, struct page_layout *out)
{
	out->long_bytes = (unsigned)header_number(header_page, " commit;", "size:");
	out->page_bytes = header_number(header_page, " data;", "offset:") +
			  header_number(header_page, " data;", "size:");
	return (out->long_bytes == 4 || out->long_bytes == 8) &&
	       out->page_bytes >= SMALLEST_PAGE_BYTES && out->page_bytes <= LARGEST_PAGE_BYTES;
}

void page_open(struct page_walk *walk, const uint8_t *page, size_t size, unsigned long_bytes)
{
	size_t header_bytes = sizeof(uint64_t) + long_bytes;
	*walk = (struct page_walk){ .next = page, .end = page, .damaged = true };
	if (size < header_bytes || (long_bytes != 4 && long_bytes != 8))
		return;

	uint32_t commit;
	memcpy(&walk->time_ns, page, sizeof(walk->time_ns));
	memcpy(&commit, page + sizeof(uint64_t), sizeof(commit));
	size_t length = commit & COMMIT_LENGTH_MASK;
	if (length > size - header_bytes)
		return;

	walk->damaged = false;
	walk->next = page + header_bytes;
	walk->end = walk->next + length;
	walk->follows_loss = commit & COMMIT_LOST;
	if ((commit & COMMIT_LOST_STORED) && size - header_bytes - length >= long_bytes)
		memcpy(&walk->lost_count, walk->end, long_bytes);
}

static uint32_t stop(struct page_walk *walk, bool damaged)
{
	walk->damaged = damaged;
	walk->next = walk->end;
	return 0;
}

uint32_t page_step_special(struct page_walk *walk, uint32_t header)
{
	uint32_t type = header & ((1U << PAGE_TYPE_BITS) - 1);
	uint32_t delta = header >> PAGE_TYPE_BITS;
	size_t left = (size_t)(walk->end - walk->next);

	if (type == TYPE_PADDING && delta == 0)
		return stop(walk, false); /* fills the rest of the page */

	uint32_t word;
	if (left < sizeof(word))
		return stop(walk, true);
	memcpy(&word, walk->next, sizeof(word));

	uint64_t long_time = (uint64_t)word << PAGE_DELTA_BITS | delta;
	switch (type) {
	case TYPE_LONG_DATA:
		if (word <= sizeof(word) || word > left)
			return stop(walk, true);
		walk->next += sizeof(word);
		return word - (uint32_t)sizeof(word);
	case TYPE_PADDING:
		/* A record that a filter discarded. The next one's time counts from it. */
		if (word < sizeof(word) || word > left)
			return stop(walk, true);
		walk->time_ns += delta;
		walk->next += word;
		return 0;
	case TYPE_TIME_EXTEND:
		walk->time_ns += long_time;
		break;
	default:
		walk->time_ns = (walk->time_ns & ~STAMP_MASK) | long_time;
		break;
	}
	walk->next += sizeof(word);
	return 0;
}
