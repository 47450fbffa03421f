/* hotplug.h: notices CPUs going offline and coming back. A handle belongs to one thread. */
#pragma once

#include <stdbool.h>

#include "daemon/machine/machine.h"

struct hotplug;

int hotplug_open(struct hotplug **out, const struct machine *machine, struct error *err);
void hotplug_close(struct hotplug *h);

/* Polls readable when there may be news; -1 where the kernel's announcements cannot be had. */
int hotplug_fd(const struct hotplug *h);

bool hotplug_is_online(const struct hotplug *h, unsigned cpu);

/* Reports each change since the last call, in order. Call it often, readable or not. */
void hotplug_check(struct hotplug *h, void (*changed)(void *argument, unsigned cpu, bool online),
		   void *argument);
