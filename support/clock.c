#include "support/clock.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "support/array.h"

uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now = { 0 };
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC_RAW);
}

int clock_timeout_ms(uint64_t deadline_ns)
{
	if (deadline_ns == UINT64_MAX)
		return -1;

	uint64_t now_ns = clock_now_ns();
	if (deadline_ns <= now_ns)
		return 0;

	uint64_t ms = (deadline_ns - now_ns - 1) / NS_PER_MS + 1;
	return ms > INT_MAX ? INT_MAX : (int)ms;
}

static uint64_t unit_named(const char *name)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "ns", 1 },	   { "us", NS_PER_US },	   { "ms", NS_PER_MS },
		{ "s", NS_PER_S }, { "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strcmp(name, units[i].name) == 0)
			return units[i].ns;
	return 0;
}

bool clock_parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
	if (strcmp(text, "0") == 0) {
		*ns = 0;
		return true;
	}

	const char *unit = text + strspn(text, "0123456789.");
	uint64_t unit_ns = *unit ? unit_named(unit) : bare_unit_ns;
	if (!unit_ns || strcspn(text, "0123456789") >= (size_t)(unit - text))
		return false;

	uint64_t total = 0;
	for (; isdigit((unsigned char)*text); text++)
		if (__builtin_mul_overflow(total, 10U, &total) ||
		    __builtin_add_overflow(total, (uint64_t)(*text - '0') * unit_ns, &total))
			return false;
	if (*text == '.')
		text++;
	for (; isdigit((unsigned char)*text); text++) {
		unit_ns /= 10;
		if (__builtin_add_overflow(total, (uint64_t)(*text - '0') * unit_ns, &total))
			return false;
	}
	*ns = total;
	return text == unit && total <= INT64_MAX;
}
