#include "daemon/modes/server/host_table.h"

#include <string.h>
#include <unistd.h>

#include "daemon/config/status.h"
#include "daemon/modes/common/supervise.h"
#include "support/clock.h"

/* How long a newcomer waits for a host whose Disconnect may be on its way. */
#define GRACE_NS (200 * NS_PER_MS)
/* How long a host that has hung up, or has never sent a command, can keep a newcomer out. */
#define EVICTION_NS (3 * NS_PER_S)

static void release(struct host_table *t, struct host_slot *slot)
{
	t->exit_asked |= server_child_said(&slot->child, NEWS_EXIT);
	t->log_was_sent |= server_child_said(&slot->child, NEWS_CAPTURING);
	t->changed = true;
	slot->occupied = false;
}

void host_table_listen(struct host_table *t)
{
	for (struct host_slot *slot = t->slots; slot < t->slots + HOST_SLOTS; slot++) {
		server_child_listen(&slot->child);
		if (slot->occupied && (server_child_said(&slot->child, NEWS_RELEASED) ||
				       server_child_said(&slot->child, NEWS_EXIT)))
			release(t, slot);
	}
}

int host_table_reap(struct host_table *t)
{
	int result = STATUS_OK;
	for (struct host_slot *slot = t->slots; slot < t->slots + HOST_SLOTS; slot++) {
		int wait_status;
		if (!server_child_reap(&slot->child, &wait_status))
			continue;

		/* Clean up first: a host that is cut off may come straight back. */
		int status = child_conclude(&t->daemon->log, "capture", wait_status);
		if (result == STATUS_OK && status != STATUS_FAILED)
			result = status;
		if (slot->occupied)
			release(t, slot);
		server_child_clear(&slot->child);
		t->changed = true;
	}
	return result;
}

static void evict(struct host_table *t, struct host_slot *slot)
{
	/* A capture whose host has hung up is ending already, and may still be sending its rest. */
	if (!server_child_said(&slot->child, NEWS_CAPTURING)) {
		log_info(&t->daemon->log, "Dropping a silent host");
		server_child_stop(&slot->child);
	}
	release(t, slot);
}

static bool must_yield(const struct host_slot *slot, bool hung_up, uint64_t waited_ns)
{
	if (!server_child_said(&slot->child, NEWS_ACTIVE) &&
	    clock_now_ns() >= slot->child.started_ns + EVICTION_NS)
		return true;
	return hung_up && waited_ns >= EVICTION_NS;
}

struct admission_reply host_table_decide(struct host_table *t, const struct admission_offer *offer)
{
	/* A host that has just read its end marker may be this very connection. */
	host_table_listen(t);
	if (t->exit_asked)
		return (struct admission_reply){ .verdict = ADMISSION_DROP };

	/* Each capture runs the command of --app, which may not bear a second copy of itself. */
	bool exclusive = t->daemon->options->command;
	bool extended = offer->extended;
	uint64_t now_ns = clock_now_ns();
	uint64_t waited_ns = now_ns > offer->since_ns ? now_ns - offer->since_ns : 0;

	int room = extended && !exclusive ? LIMIT_GAVIAL_HOSTS : 1;
	bool one_is_leaving = false;
	struct host_slot *yielding = NULL;
	const struct host_slot *unused = NULL;
	for (unsigned i = 0; i < HOST_SLOTS; i++) {
		struct host_slot *slot = &t->slots[i];
		bool hung_up = offer->hung_up & 1U << i;
		if (!slot->child.pid)
			unused = slot;
		if (!slot->occupied || (!exclusive && slot->extended != extended))
			continue;
		room--;
		one_is_leaving |= hung_up;
		if (must_yield(slot, hung_up, waited_ns))
			yielding = slot;
	}
	if (room <= 0 && yielding) {
		evict(t, yielding);
		room++;
	}
	if (room > 0 && unused)
		return (struct admission_reply){ .verdict = ADMISSION_SERVED,
						 .slot = (uint16_t)(unused - t->slots) };

	uint64_t patience_ns = room > 0 || one_is_leaving ? EVICTION_NS : GRACE_NS;
	if (waited_ns >= patience_ns)
		return (struct admission_reply){ .verdict = ADMISSION_BUSY };
	return (struct admission_reply){ .verdict = ADMISSION_WAIT,
					 .again_ns = now_ns + patience_ns - waited_ns };
}

/* Each capture takes the log so far with it, so the next one starts afresh. */
static void renew_log(struct host_table *t)
{
	const struct log *log = &t->daemon->log;
	if (!t->log_was_sent || host_table_occupied(t))
		return;
	t->log_was_sent = false;
	if (log->copy_fd > 0 && ftruncate(log->copy_fd, 0) < 0)
		log_warn(log, "cannot empty the capture log: %s", strerror(errno));
}

pid_t host_table_start(struct host_table *t, unsigned slot, const char *name, bool extended,
		       int *news_fd, struct error *err)
{
	renew_log(t);
	log_info(&t->daemon->log, "Serving %s", name);
	pid_t pid = server_child_start(&t->slots[slot].child, "gatord-child", news_fd, err);
	t->slots[slot].occupied = pid > 0;
	t->slots[slot].extended = extended;
	return pid;
}

uint32_t host_table_occupied(const struct host_table *t)
{
	uint32_t bits = 0;
	for (unsigned i = 0; i < HOST_SLOTS; i++)
		bits |= (uint32_t)t->slots[i].occupied << i;
	return bits;
}

bool host_table_has_processes(const struct host_table *t)
{
	for (size_t i = 0; i < HOST_SLOTS; i++)
		if (t->slots[i].child.pid)
			return true;
	return false;
}

void host_table_drop_silent(struct host_table *t)
{
	for (struct host_slot *slot = t->slots; slot < t->slots + HOST_SLOTS; slot++)
		if (slot->occupied && !server_child_said(&slot->child, NEWS_ACTIVE))
			evict(t, slot);
}

bool host_table_lets_exit(const struct host_table *t)
{
	for (const struct host_slot *slot = t->slots; slot < t->slots + HOST_SLOTS; slot++)
		if (slot->child.pid && !server_child_said(&slot->child, NEWS_EXIT))
			return false;
	return t->exit_asked;
}

void host_table_stop(const struct host_table *t)
{
	for (size_t i = 0; i < HOST_SLOTS; i++)
		server_child_stop(&t->slots[i].child);
}

void host_table_close(struct host_table *t)
{
	for (size_t i = 0; i < HOST_SLOTS; i++)
		server_child_clear(&t->slots[i].child);
}
