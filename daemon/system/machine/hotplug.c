#include "daemon/system/machine/hotplug.h"

#include <limits.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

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

struct cpu_state {
	bool online;
	bool differed;
	ino_t topology; /* the kernel makes this folder anew each time that the CPU comes online */
};

struct hotplug {
	const struct machine *machine;
	int fd;
	uint64_t checked_ns;
	int64_t asleep_ns;
	uint64_t compared_ns[2]; /* the last time, and the one before */
	bool *in_sysfs;
	struct cpu_state cpus[];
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

static struct cpu_state state_now(const struct hotplug *h, unsigned cpu, bool online)
{
	char path[PATH_MAX];
	struct stat status;
	text_format(path, sizeof(path), "%s/sys/devices/system/cpu/cpu%u/topology",
		    h->machine->root, cpu);
	return (struct cpu_state){ .online = online,
				   .topology =
					   online && stat(path, &status) == 0 ? status.st_ino : 0 };
}

/* A CPU that was online and is again has been away. */
static void change(struct hotplug *h, unsigned cpu, bool online, uint64_t since_ns,
		   hotplug_visitor *changed, void *argument)
{
	bool has_returned = online && h->cpus[cpu].online;
	h->cpus[cpu] = state_now(h, cpu, online);
	if (has_returned)
		changed(argument, cpu, false, since_ns);
	changed(argument, cpu, online, since_ns);
}

int hotplug_open(struct hotplug **out, const struct machine *machine, struct error *err)
{
	struct hotplug *h = calloc(1, sizeof(*h) + machine->cpu_count * sizeof(h->cpus[0]));
	bool *flags = calloc(machine->cpu_count, sizeof(bool));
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
			       .in_sysfs = flags };

	int rc = machine_read_online(machine, h->in_sysfs, err);
	if (rc < 0) {
		hotplug_close(h);
		return rc;
	}
	for (unsigned cpu = 0; cpu < machine->cpu_count; cpu++)
		h->cpus[cpu] = state_now(h, cpu, h->in_sysfs[cpu]);
	*out = h;
	return 0;
}

void hotplug_close(struct hotplug *h)
{
	if (!h)
		return;
	file_close(&h->fd);
	free(h->in_sysfs);
	free(h);
}

int hotplug_fd(const struct hotplug *h)
{
	return h->fd;
}

bool hotplug_is_online(const struct hotplug *h, unsigned cpu)
{
	return h->cpus[cpu].online;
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
		    cpu < h->machine->cpu_count && h->cpus[cpu].online != online)
			change(h, (unsigned)cpu, online, h->checked_ns, changed, argument);
	}
	return whole;
}

static void compare_with_sysfs(struct hotplug *h, uint64_t now_ns, bool is_last,
			       hotplug_visitor *changed, void *argument)
{
	if ((!is_last && now_ns < h->compared_ns[0] + COMPARE_INTERVAL_NS) ||
	    machine_read_online(h->machine, h->in_sysfs, NULL) < 0)
		return;

	uint64_t agreed_ns = h->compared_ns[1];
	h->compared_ns[1] = h->compared_ns[0];
	h->compared_ns[0] = now_ns;
	for (unsigned cpu = 0; cpu < h->machine->cpu_count; cpu++) {
		struct cpu_state *known = &h->cpus[cpu];
		struct cpu_state seen = state_now(h, cpu, h->in_sysfs[cpu]);
		bool differs = seen.online != known->online || seen.topology != known->topology;
		if (differs && (known->differed || is_last))
			change(h, cpu, seen.online, agreed_ns, changed, argument);
		else
			known->differed = differs;
	}
}

void hotplug_check(struct hotplug *h, bool is_last, hotplug_visitor *changed, void *argument)
{
	uint64_t now_ns = clock_now_ns();
	int64_t asleep_ns = time_asleep_ns();

	/* A suspend takes CPUs offline and back with no announcement. If in doubt, say that all
	 * went. */
	bool in_doubt =
		!read_uevents(h, changed, argument) || asleep_ns > h->asleep_ns + LEAST_SUSPEND_NS;
	for (unsigned cpu = 0; in_doubt && cpu < h->machine->cpu_count; cpu++)
		if (h->cpus[cpu].online)
			change(h, cpu, true, h->checked_ns, changed, argument);
	if (asleep_ns > h->asleep_ns)
		h->asleep_ns = asleep_ns;
	h->checked_ns = now_ns;
	compare_with_sysfs(h, now_ns, is_last, changed, argument);
}
