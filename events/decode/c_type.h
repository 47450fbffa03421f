/* c_type.h: the kernel's integer types, by the names that format files give them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct c_type {
	uint32_t size;
	bool is_signed;
};

/* False if the name is not known. A pointer is an unsigned long; const and volatile are skipped. */
bool c_type_find(const char *name, size_t length, unsigned long_bytes, struct c_type *out);

/* Converts as a cast does, and extends the result to 64 bits by the type's sign. */
static inline uint64_t c_type_convert(struct c_type type, uint64_t value)
{
	if (type.size >= sizeof(value) || !type.size)
		return value;
	uint64_t sign = UINT64_C(1) << (8 * type.size - 1);
	value &= 2 * sign - 1;
	return type.is_signed ? (value ^ sign) - sign : value;
}
