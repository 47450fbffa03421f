#include "support/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (wanted <= *capacity)
		return true;

	size_t grown = *capacity < SIZE_MAX / 2 ? *capacity * 2 : SIZE_MAX;
	if (grown < wanted)
		grown = wanted < 4 ? 4 : wanted;

	void *memory;
	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, grown, item_size);
	if (!memory)
		return false;
	memcpy(items, &memory, sizeof(memory));
	*capacity = grown;
	return true;
}
