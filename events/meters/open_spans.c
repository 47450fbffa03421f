#include "events/meters/open_spans.h"

#include <stdlib.h>

static inline uint64_t *innermost_of(struct open_spans *s, uint64_t key)
{
	return s->first_innermost && s->first_key == key ? &s->first_innermost
							 : map_find(&s->innermost, key);
}

struct open_span *open_spans_top(struct open_spans *s, uint64_t key)
{
	const uint64_t *top = innermost_of(s, key);
	return top ? &s->entries.items[*top - 1] : NULL;
}

struct open_span *open_spans_outer(struct open_spans *s, const struct open_span *span)
{
	return span->outer ? &s->entries.items[span->outer - 1] : NULL;
}

bool open_spans_push(struct open_spans *s, uint64_t key, const struct open_span *span)
{
	if (!s->first_free) {
		if (!array_push(&s->entries, (struct open_span){ 0 }))
			return false;
		s->first_free = (uint32_t)s->entries.count;
	}

	uint32_t place = s->first_free;
	uint64_t *top = innermost_of(s, key);
	uint32_t outer = top ? (uint32_t)*top : 0;
	if (top) {
		*top = place;
	} else if (!s->first_innermost) {
		s->first_key = key;
		s->first_innermost = place;
	} else if (!map_put(&s->innermost, key, place)) {
		return false;
	}

	struct open_span *entry = &s->entries.items[place - 1];
	s->first_free = entry->outer;
	*entry = *span;
	entry->outer = outer;
	s->count++;
	return true;
}

bool open_spans_pop(struct open_spans *s, uint64_t key, struct open_span *out)
{
	uint64_t *top = innermost_of(s, key);
	if (!top)
		return false;

	uint32_t place = (uint32_t)*top;
	struct open_span *entry = &s->entries.items[place - 1];
	*out = *entry;
	if (entry->outer || top == &s->first_innermost)
		*top = entry->outer;
	else
		map_remove(&s->innermost, key);

	*entry = (struct open_span){ .outer = s->first_free };
	s->first_free = place;
	s->count--;
	return true;
}

void open_spans_free(struct open_spans *s)
{
	free(s->entries.items);
	map_free(&s->innermost);
	*s = (struct open_spans){ 0 };
}
