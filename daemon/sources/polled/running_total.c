#include "daemon/sources/polled/running_total.h"

#include "daemon/sources/polled/tables.h"

enum total_move running_total_read(struct running_total *t, int64_t value, bool is_negative,
				   uint64_t *rise)
{
	/* An int goes on from 2^31 - 1 to -2^31, and so on up to 0. */
	bool is_int = is_negative && value >= INT32_MIN && t->last <= UINT32_MAX;
	uint64_t now = is_int ? (uint32_t)value : (uint64_t)value;
	uint64_t before = t->has_reading ? t->last : now;
	t->last = now;
	t->has_reading = true;

	*rise = now - before;
	/* No int rises by half its range between two readings: it has fallen below 0. */
	if (now >= before && is_negative && *rise > (is_int ? INT32_MAX : INT64_MAX)) {
		*rise = 0;
		return TOTAL_WAS_RESET;
	}
	if (now >= before)
		return TOTAL_ROSE;
	if (before < t->wraps_at) {
		*rise += t->wraps_at;
		return TOTAL_ROSE;
	}
	if (!t->wraps_at && *rise <= UINT64_MAX / 4)
		return TOTAL_WRAPPED;

	*rise = t->wraps_at ? now : total_advance(before, now);
	if (*rise != now)
		return TOTAL_WRAPPED;
	if (is_negative)
		*rise = 0;
	return TOTAL_WAS_RESET;
}
