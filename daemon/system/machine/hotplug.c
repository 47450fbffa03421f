#include "daemon/machine/hotplug.h"

#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define CPU_DEVICE "@/devices/system/cpu/cpu"
#define KERNEL_UEVENT_GROUP 1
#define LEAST_SUSPEND_NS (100 * (int64_t)NS_PER_MS)

/*
 * The kernel's announcements miss nothing, however quick, but do not reach every container; so
 * sysfs is compared too. It shows a CPU online before perf is ready on it, and the announcement
 * comes after, so a difference counts only when it is seen twice.
 */
#define COMPARE_INTERVAL_NS (500 * NS_PER_MS)

struct hotplug {
	const struct machine *machine;
	int fd;
	uint64_t checked_ns;
	int64_t asleep_ns;
	uint64_t compared_ns[2]; /* the last time, and the one before */
	bool *online;
	bool *in_sysfs;
	bool *differed;
};

static int open_uevents(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENT_GROUP };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			NETLINK_KOBJECT_UEVENT);
	if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		file_close(&fd);
	return fd;
}

/* Read in this order, a delay between the two clocks can only make it seem less. */
static int64_t time_asleep_ns(void)
{
	uint64_t with_sleep_ns = clock_read_ns(CLOCK_BOOTTIME);
	return (int64_t)(with_sleep_ns - clock_read_ns(CLOCK_MONOTONIC));
}

int hotplug_open(struct hotplug **out, const struct machine *machine, struct error *err)
{
	struct hotplug *h = calloc(1, sizeof(*h));
	bool *flags = calloc(3, machine->cpu_count * sizeof(bool));
	if (!h || !flags) {
		free(h);
		free(flags);
		return error_no_memory(err);
	}
	uint64_t now_ns = clock_now_ns();
	*h = (struct hotplug){ .machine = machine,
			       .fd = open_uevents(),
			       .checked_ns = now_ns,
			       .asleep_ns = time_asleep_ns(),
			       .compared_ns = { now_ns, now_ns },
			       .online = flags,
			       .in_sysfs = flags + machine->cpu_count,
			       .differed = flags + 2 * (size_t)machine->cpu_count };

	int rc = machine_read_online(machine, h->online, err);
	if (rc < 0) {
		hotplug_close(h);
		return rc;
	}
	*out = h;
	return 0;
}

void hotplug_close(struct hotplug *h)
{
	if (!h)
		return;
	file_close(&h->fd);
	free(h->online);
	free(h);
}

int hotplug_fd(const struct hotplug *h)
{
	return h->fd;
}

bool hotplug_is_online(const struct hotplug *h, unsigned cpu)
{
	return h->online[cpu];
}

/* An announcement starts with a string such as "offline@/devices/system/cpu/cpu2". */
static bool parse_uevent(const char *text, uint64_t *cpu, bool *online)
{
	*online = text_starts_with(text, "online" CPU_DEVICE);
	return (*online || text_starts_with(text, "offline" CPU_DEVICE)) &&
	       text_to_u64(strchr(text, '@') + strlen(CPU_DEVICE), cpu);
}

/* Returns false if the kernel had more to say than the socket could hold. */
static bool read_uevents(struct hotplug *h, hotplug_visitor *changed, void *argument)
{
	bool whole = true;
	while (h->fd >= 0) {
		char text[256] = "";
		struct sockaddr_nl sender = { 0 };
		socklen_t length = sizeof(sender);
		if (recvfrom(h->fd, text, sizeof(text) - 1, 0, (struct sockaddr *)&sender,
			     &length) < 0) {
			if (errno != ENOBUFS)
				break;
			whole = false;
		}

		uint64_t cpu;
		bool online;
		if (sender.nl_pid == 0 && parse_uevent(text, &cpu, &online) &&
		    cpu < h->machine->cpu_count && h->online[cpu] != online) {
			h->online[cpu] = online;
			h->differed[cpu] = false;
			changed(argument, (unsigned)cpu, online, h->checked_ns);
		}
	}
	return whole;
}

static void compare_with_sysfs(struct hotplug *h, uint64_t now_ns, hotplug_visitor *changed,
			       void *argument)
{
	if (now_ns < h->compared_ns[0] + COMPARE_INTERVAL_NS ||
	    machine_read_online(h->machine, h->in_sysfs, NULL) < 0)
		return;

	uint64_t agreed_ns = h->compared_ns[1];
	h->compared_ns[1] = h->compared_ns[0];
	h->compared_ns[0] = now_ns;
	for (unsigned cpu = 0; cpu < h->machine->cpu_count; cpu++) {
		bool differs = h->in_sysfs[cpu] != h->online[cpu];
		bool confirmed = differs && h->differed[cpu];
		h->differed[cpu] = differs && !confirmed;
		if (confirmed) {
			h->online[cpu] = h->in_sysfs[cpu];
			changed(argument, cpu, h->online[cpu], agreed_ns);
		}
	}
}

void hotplug_check(struct hotplug *h, hotplug_visitor *changed, void *argument)
{
	uint64_t now_ns = clock_now_ns();
	int64_t asleep_ns = time_asleep_ns();

	/* A suspend takes CPUs offline and back with no announcement. If in doubt, say that all
	 * went. */
	bool in_doubt =
		!read_uevents(h, changed, argument) || asleep_ns > h->asleep_ns + LEAST_SUSPEND_NS;
	for (unsigned cpu = 0; in_doubt && cpu < h->machine->cpu_count; cpu++) {
		if (h->online[cpu]) {
			changed(argument, cpu, false, h->checked_ns);
			changed(argument, cpu, true, h->checked_ns);
		}
	}
	if (asleep_ns > h->asleep_ns)
		h->asleep_ns = asleep_ns;
	h->checked_ns = now_ns;
	compare_with_sysfs(h, now_ns, changed, argument);
}
