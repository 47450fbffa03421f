/* array.h: arrays that grow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* A growable array of `type`. All zero is empty; free(array.items) releases it. */
#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* items points at the array's pointer. Leaves the array as it was if memory runs out. */
bool array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Appends a value to an ARRAY, or yields false if memory runs out. Items may move. */
#define array_push(array, ...)                                                   \
	(((array)->count < (array)->capacity ||                                  \
	  array_reserve(&(array)->items, &(array)->capacity, (array)->count + 1, \
			sizeof(__typeof__(*(array)->items)))) &&                 \
	 ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))
