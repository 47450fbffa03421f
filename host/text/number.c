#include "host/text/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

/* Beyond this, digits and commas would not fit a struct number. */
#define LARGEST_PLAIN 1e36
#define MOST_DECIMALS 12

/* Copies a plain number, with commas between the thousands of its whole part. */
static struct number with_commas(const char *plain)
{
	struct number n = { "" };
	size_t used = 0;
	if (*plain == '-')
		n.text[used++] = *plain++;
	for (size_t left = strspn(plain, "0123456789"); left; left--) {
		n.text[used++] = *plain++;
		if (left > 1 && left % 3 == 1)
			n.text[used++] = ',';
	}
	/* ncurses sets the user's locale, whose decimal point may be a comma. */
	if (*plain)
		text_format(n.text + used, sizeof(n.text) - used, ".%s",
			    plain + strcspn(plain, "0123456789"));
	return n;
}

struct number number_wide(struct wide value)
{
	char plain[WIDE_TEXT_BYTES];
	return with_commas(wide_format(value, plain));
}

struct number number_u64(uint64_t value)
{
	return number_wide(wide_from_u64(value));
}

struct number number_fixed(double value, int decimals)
{
	struct number n = { "-" };
	if (!isfinite(value))
		return n;
	if (fabs(value) >= LARGEST_PLAIN) {
		text_format(n.text, sizeof(n.text), "%.3g", value);
		return n;
	}
	text_format(n.text, sizeof(n.text), "%.*f",
		    decimals < MOST_DECIMALS ? decimals : MOST_DECIMALS, value);
	return with_commas(n.text);
}

struct number number_real(double value)
{
	int decimals = 0;
	double size = fabs(value);
	while (size > 0 && size < 99.95 && decimals < MOST_DECIMALS) {
		size *= 10;
		decimals++;
	}
	return number_fixed(value, decimals);
}

/* Three significant digits in the largest unit that leaves a whole part. */
static struct number scaled(double value, double step, const char *const *units, size_t unit_count)
{
	size_t unit = 0;
	while (fabs(value) >= 999.5 && unit + 1 < unit_count) {
		value /= step;
		unit++;
	}
	double size = fabs(value);
	int decimals = size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
	if (unit == 0 && value == trunc(value))
		decimals = 0;

	struct number n;
	text_format(n.text, sizeof(n.text), "%s%s", number_fixed(value, decimals).text,
		    units[unit]);
	return n;
}

struct number number_short(double value)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E", "Z", "Y" };
	if (!isfinite(value))
		return number_fixed(value, 0);
	if (fabs(value) >= 999.5e24)
		return (struct number){ "huge" };
	return scaled(value, 1000, units, ARRAY_SIZE(units));
}

struct number number_duration(uint64_t ns)
{
	static const char *const units[] = { " ns", " us", " ms", " s" };
	return scaled((double)ns, 1000, units, ARRAY_SIZE(units));
}

struct number number_bytes(uint64_t bytes)
{
	static const char *const units[] = { " B", " KiB", " MiB", " GiB", " TiB" };
	return scaled((double)bytes, 1024, units, ARRAY_SIZE(units));
}
