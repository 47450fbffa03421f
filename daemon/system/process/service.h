/* service.h: fitting in with systemd, by its documented protocols and without its library. */
#pragma once

#include <stdbool.h>

/* Sends a state such as "READY=1" if a service manager is listening; see sd_notify(3). */
void service_notify(const char *state);

/* Keeps commands that a capture runs from speaking for the service. Call it in a child. */
void service_forget(void);

bool service_logs_to_journal(void);
