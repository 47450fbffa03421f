/* hotplug.h: notices CPUs going offline and coming back. A handle belongs to one thread. */
#pragma once

#include <stdbool.h>

#include "daemon/system/machine/machine.h"

struct hotplug;

int hotplug_open(struct hotplug **out, const struct machine *machine, struct error *err);
void hotplug_close(struct hotplug *h);

/* Polls readable when there may be news; -1 where the kernel's announcements cannot be had. */
int hotplug_fd(const struct hotplug *h);

bool hotplug_is_online(const struct hotplug *h, unsigned cpu);

/* since_ns is the earliest time at which the change may have happened. */
typedef void hotplug_visitor(void *argument, unsigned cpu, bool online, uint64_t since_ns);

/*
 * Reports each change since the last call, in order. Call it often, readable or not. The last call
 * also reports what it would otherwise wait to see again.
 */
void hotplug_check(struct hotplug *h, bool is_last, hotplug_visitor *changed, void *argument);
