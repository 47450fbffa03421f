/*
 * arena.h: many small allocations that are freed together. All zero is empty. Once memory has run
 * out, `failed` stays set, so a caller that makes many copies checks once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "support/error.h"

struct arena {
	struct arena_block *blocks;
	bool failed;
};

/* Zeroed room for count items, aligned for any type; or NULL. */
void *arena_alloc(struct arena *a, size_t count, size_t item_size);

/* A copy of count items, or NULL. items may be NULL when count is 0. */
void *arena_copy_items(struct arena *a, const void *items, size_t count, size_t item_size);

/* These three give "" if memory runs out. arena_copy() gives NULL for NULL. */
const char *arena_copy(struct arena *a, const char *text);
const char *arena_copy_part(struct arena *a, const char *text, size_t length);
const char *arena_printf(struct arena *a, const char *format, ...) PRINTF_LIKE(2, 3);

/* Leaves an empty arena. */
void arena_free(struct arena *a);
