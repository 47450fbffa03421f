#include "support/wide.h"

#include <string.h>

static struct wide negated(struct wide w)
{
	struct wide result = { ~w.low, ~w.high };
	wide_add(&result, wide_from_u64(1));
	return result;
}

static struct wide magnitude(struct wide w)
{
	return wide_is_negative(w) ? negated(w) : w;
}

double wide_to_double(struct wide w)
{
	struct wide size = magnitude(w);
	double value = (double)size.high * 0x1p64 + (double)size.low;
	return wide_is_negative(w) ? -value : value;
}

struct wide wide_multiply(struct wide w, uint64_t factor)
{
	uint64_t a = w.low >> 32, b = w.low & UINT32_MAX, c = factor >> 32, d = factor & UINT32_MAX;
	struct wide product = { b * d, a * c + w.high * factor };
	wide_add(&product, (struct wide){ a * d << 32, a * d >> 32 });
	wide_add(&product, (struct wide){ b * c << 32, b * c >> 32 });
	return product;
}

struct wide wide_divide(struct wide w, uint64_t divisor, uint64_t *remainder)
{
	struct wide size = magnitude(w);
	struct wide quotient = { size.low / divisor, size.high / divisor };
	uint64_t rest = size.high % divisor;
	if (!rest) {
		rest = size.low % divisor;
	} else {
		for (int bit = 63; bit >= 0; bit--) {
			bool carries = rest >> 63;
			rest = rest << 1 | (size.low >> bit & 1);
			bool fits = carries || rest >= divisor;
			quotient.low = quotient.low << 1 | fits;
			rest -= fits ? divisor : 0;
		}
	}
	*remainder = rest;
	return wide_is_negative(w) ? negated(quotient) : quotient;
}

const char *wide_format(struct wide w, char out[WIDE_TEXT_BYTES])
{
	size_t first = WIDE_TEXT_BYTES - 1;
	struct wide rest = magnitude(w);
	out[first] = '\0';
	do {
		uint64_t digit;
		rest = wide_divide(rest, 10, &digit);
		out[--first] = (char)('0' + digit);
	} while (!wide_is_zero(rest));
	if (wide_is_negative(w))
		out[--first] = '-';
	return memmove(out, out + first, WIDE_TEXT_BYTES - first);
}
