#include "daemon/modes/server/resident.h"

#include "daemon/modes/common/supervise.h"
#include "support/clock.h"

#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_PAUSE_NS (60 * NS_PER_S)

void restart_postpone(struct restart *r, const char *name, const struct log *log)
{
	uint64_t now_ns = clock_now_ns();
	bool ran_well = !r->pause_ns || now_ns - r->due_ns > LONGEST_PAUSE_NS;
	r->pause_ns = ran_well ? FIRST_PAUSE_NS : 2 * r->pause_ns;
	if (r->pause_ns > LONGEST_PAUSE_NS)
		r->pause_ns = LONGEST_PAUSE_NS;
	r->due_ns = now_ns + r->pause_ns;
	log_warn(log, "the %s process has stopped; starting it again in %u s", name,
		 (unsigned)(r->pause_ns / NS_PER_S));
}

uint64_t resident_due_ns(const struct resident *r)
{
	return r->wanted && !r->child.pid ? r->restart.due_ns : UINT64_MAX;
}

bool resident_is_ready(const struct resident *r)
{
	return !r->wanted || server_child_said(&r->child, NEWS_ACTIVE);
}

bool resident_reap(struct resident *r, const char *name, const struct log *log)
{
	int wait_status;
	if (!server_child_reap(&r->child, &wait_status))
		return false;

	child_conclude(log, name, wait_status);
	server_child_clear(&r->child);
	return true;
}

void resident_stop(struct resident *r)
{
	r->wanted = false;
	server_child_stop(&r->child);
}
