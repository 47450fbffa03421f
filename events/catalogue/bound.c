#include "events/catalogue/bound.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "events/catalogue/entry.h"
#include "support/clock.h"
#include "support/text.h"

/* The host tool runs in the user's locale, where the decimal point may be a comma. */
bool entry_parse_real(const char *text, double *value)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!plain)
		return false;
	char *end;
	*value = strtod_l(text, &end, plain);
	freelocale(plain);
	return !*end && end != text && isfinite(*value);
}

bool bound_parse(const char *text, double *bound, bool *is_time)
{
	uint64_t ns = 0;
	*is_time = !entry_parse_real(text, bound);
	if (*is_time && !clock_parse_duration(text, 0, &ns))
		return false;
	*bound = *is_time ? (double)ns : *bound;
	return true;
}

int bound_check(const struct counter *counter, bool is_time, struct error *err)
{
	if (counter->derived)
		return error_set(err, EINVAL, "%s has no values to watch: Streamline derives it",
				 counter->id);
	if (is_time && !counter_is_timed(counter) && !text_equal(counter->units, "ns"))
		return error_set(err, EINVAL,
				 "%s is not a time; give its threshold as a plain number",
				 counter->id);
	return 0;
}

bool trigger_bound(const struct counter *counter, bool below, double *bound)
{
	bool is_time;
	const char *text = catalogue_attribute(counter, trigger_attribute(below));
	return text && bound_parse(text, bound, &is_time);
}

int entry_check_trigger(const struct counter *counter, const char *attribute, const char *text,
			struct error *err)
{
	double bound;
	bool is_time;
	if (!text)
		return 0;
	if (!bound_parse(text, &bound, &is_time))
		return error_set(err, EINVAL,
				 "%s=\"%.100s\" must be a number, or a time such as 5ms", attribute,
				 text);
	int rc = bound_check(counter, is_time, err);
	if (rc < 0)
		error_prefix(err, "%s", attribute);
	return rc;
}
