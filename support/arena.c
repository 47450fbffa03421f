#include "support/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Blocks double, since many arenas hold little, such as that of one tracepoint's format. */
#define FIRST_BLOCK_BYTES 1024
#define BLOCK_BYTES 16384

struct arena_block {
	struct arena_block *next;
	size_t size;
	size_t used;
	alignas(max_align_t) char bytes[];
};

static struct arena_block *add_block(struct arena *a, size_t size)
{
	/* A large item gets a block of its own, behind the one that is being filled. */
	bool large = size > BLOCK_BYTES / 4;
	if (!large) {
		size_t room = FIRST_BLOCK_BYTES;
		while (room < BLOCK_BYTES &&
		       (room < size || (a->blocks && room <= a->blocks->size)))
			room *= 2;
		size = room;
	}

	struct arena_block *block = size < SIZE_MAX / 2 ? calloc(1, sizeof(*block) + size) : NULL;
	if (!block) {
		a->failed = true;
		return NULL;
	}
	struct arena_block **link = large && a->blocks ? &a->blocks->next : &a->blocks;
	block->size = size;
	block->next = *link;
	*link = block;
	return block;
}

static void *take(struct arena *a, size_t size, size_t alignment)
{
	struct arena_block *block = a->blocks;
	size_t start = block ? (block->used + alignment - 1) & ~(alignment - 1) : 0;
	if (!block || start > block->size || size > block->size - start) {
		block = add_block(a, size);
		if (!block)
			return NULL;
		start = 0;
	}
	block->used = start + size;
	return block->bytes + start;
}

void *arena_alloc(struct arena *a, size_t count, size_t item_size)
{
	size_t size;
	if (__builtin_mul_overflow(count, item_size, &size))
		size = SIZE_MAX;
	return take(a, size, alignof(max_align_t));
}

void *arena_copy_items(struct arena *a, const void *items, size_t count, size_t item_size)
{
	void *copy = arena_alloc(a, count, item_size);
	return copy && count ? memcpy(copy, items, count * item_size) : copy;
}

const char *arena_copy_part(struct arena *a, const char *text, size_t length)
{
	char *copy = length ? take(a, length + 1, 1) : NULL;
	return copy ? memcpy(copy, text, length) : "";
}

const char *arena_copy(struct arena *a, const char *text)
{
	return text ? arena_copy_part(a, text, strlen(text)) : NULL;
}

const char *arena_printf(struct arena *a, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int length = vsnprintf(NULL, 0, format, args);
	va_end(args);

	char *text = length > 0 ? take(a, (size_t)length + 1, 1) : NULL;
	if (!text)
		return "";
	va_start(args, format);
	vsnprintf(text, (size_t)length + 1, format, args);
	va_end(args);
	return text;
}

void arena_free(struct arena *a)
{
	while (a->blocks) {
		struct arena_block *next = a->blocks->next;
		free(a->blocks);
		a->blocks = next;
	}
	a->failed = false;
}
