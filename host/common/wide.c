#include "host/common/wide.h"

#include <string.h>

#include "support/array.h"

static struct wide magnitude(struct wide w)
{
	if (!wide_is_negative(w))
		return w;
	struct wide negated = { ~w.low, ~w.high };
	wide_add(&negated, wide_from_u64(1));
	return negated;
}

double wide_to_double(struct wide w)
{
	struct wide size = magnitude(w);
	double value = (double)size.high * 0x1p64 + (double)size.low;
	return wide_is_negative(w) ? -value : value;
}

/* Returns the remainder. */
static unsigned divide_by_ten(struct wide *w)
{
	uint64_t limbs[] = { w->high >> 32, w->high & UINT32_MAX, w->low >> 32,
			     w->low & UINT32_MAX };
	uint64_t rest = 0;
	for (size_t i = 0; i < ARRAY_SIZE(limbs); i++) {
		uint64_t part = rest << 32 | limbs[i];
		limbs[i] = part / 10;
		rest = part % 10;
	}
	*w = (struct wide){ .high = limbs[0] << 32 | limbs[1], .low = limbs[2] << 32 | limbs[3] };
	return (unsigned)rest;
}

const char *wide_format(struct wide w, char out[WIDE_TEXT_BYTES])
{
	size_t first = WIDE_TEXT_BYTES - 1;
	struct wide rest = magnitude(w);
	out[first] = '\0';
	do
		out[--first] = (char)('0' + divide_by_ten(&rest));
	while (!wide_is_zero(rest));
	if (wide_is_negative(w))
		out[--first] = '-';
	return memmove(out, out + first, WIDE_TEXT_BYTES - first);
}
