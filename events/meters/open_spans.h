/* open_spans.h: spans that have begun, as one stack for each key. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "events/series/groups.h"
#include "support/array.h"
#include "support/map.h"

struct open_span {
	uint64_t begin_ns;
	uint64_t irq_ns; /* the CPU's time in interrupts up to the beginning */
	uint64_t stack_pointer;
	struct group *group; /* NULL while the entry is free */
	uint32_t outer; /* the index of the span below it, or of the next free entry; plus one */
	int32_t tid;
	uint32_t caller; /* of a function: the low half of its return address */
	uint16_t cpu;
};

/* All zero is empty. */
struct open_spans {
	ARRAY(struct open_span) entries;
	struct map innermost; /* key to an index plus one */
	uint64_t first_key;   /* one key is kept out of the map: spans by CPU have no other */
	uint64_t first_innermost;
	uint32_t first_free;
	uint32_t count;
};

/* These two return NULL if there is none. Valid until the next push. */
struct open_span *open_spans_top(struct open_spans *s, uint64_t key);
struct open_span *open_spans_outer(struct open_spans *s, const struct open_span *span);

/* False if memory runs out. */
bool open_spans_push(struct open_spans *s, uint64_t key, const struct open_span *span);

/* Removes the innermost span of key into *out. False if there is none. */
bool open_spans_pop(struct open_spans *s, uint64_t key, struct open_span *out);

/* Leaves it empty. */
void open_spans_free(struct open_spans *s);
