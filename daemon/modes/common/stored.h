/* stored.h: the configuration that is kept between connections. It is never deleted. */
#pragma once

#include "daemon/daemon.h"

/* False if there is none. One that cannot be used is reported, left alone, and gives false too. */
bool stored_load(const struct daemon *d, struct configuration *out);

/* Replaces it in one step, with the bytes unchanged. */
int stored_save(const struct daemon *d, const void *bytes, size_t length, struct error *err);
