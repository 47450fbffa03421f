#include "daemon/modes/crash/survey.h"

struct page_content {
	struct surveyed_page page;
	bool has_stamp;
	bool has_records;
	bool is_blank;
	struct page_walk walk; /* at its end */
};

static struct page_content read_page(const uint8_t *bytes, const struct page_layout *layout,
				     const char *stamp)
{
	struct page_content c = { .page.bytes = bytes };
	page_open(&c.walk, bytes, layout->page_bytes, layout->long_bytes);
	c.is_blank = !c.walk.time_ns && !c.walk.damaged;

	for (struct record record; page_next(&c.walk, &record);) {
		if (!c.has_records && memmem(record.data, record.length, stamp, strlen(stamp))) {
			c.has_stamp = true;
			continue;
		}
		if (!c.has_records)
			c.page.first_ns = record.time_ns;
		if (record.time_ns > c.page.last_ns)
			c.page.last_ns = record.time_ns;
		c.has_records = true;
	}
	return c;
}

/* A reboot gives the page that was being read once more, and from Linux 6.17 those before it. */
static bool is_out_of_order(const struct survey *s, const struct surveyed_page *page)
{
	if (!s->pages.count)
		return false;
	uint64_t newest_ns = s->pages.items[s->pages.count - 1].last_ns;
	return page->first_ns < newest_ns ||
	       (page->first_ns == newest_ns && s->gap_after == GAP_INTERRUPTED);
}

static void note_damage(struct survey *s)
{
	if (s->gap_after != GAP_INTERRUPTED)
		s->gap_after = GAP_DAMAGED;
}

bool survey_pages(struct survey *s, const uint8_t *bytes, size_t length,
		  const struct page_layout *layout, const char *stamp)
{
	s->gap_after = GAP_OVERWRITTEN;
	for (size_t at = 0; length - at >= layout->page_bytes; at += layout->page_bytes) {
		struct page_content c = read_page(bytes + at, layout, stamp);
		if (c.is_blank) {
			s->gap_after = GAP_INTERRUPTED;
			continue;
		}
		if (c.has_stamp && s->has_stamp && s->gap_after == GAP_OVERWRITTEN)
			s->gap_after = GAP_NONE;
		s->has_stamp |= c.has_stamp;

		bool is_misplaced = c.has_records && is_out_of_order(s, &c.page);
		if (is_misplaced || (c.walk.follows_loss && s->gap_after == GAP_NONE))
			note_damage(s);
		if (c.has_records && !is_misplaced) {
			c.page.gap_before = s->gap_after;
			s->gap_after = GAP_NONE;
			if (!array_push(&s->pages, c.page))
				return false;
		}
		if (c.walk.damaged)
			note_damage(s);
	}

	if (length % layout->page_bytes)
		note_damage(s);
	if (s->gap_after == GAP_OVERWRITTEN)
		s->gap_after = GAP_EMPTIED;
	return true;
}
