/* stored.h: the configuration that is kept between connections. It is never deleted. */
#pragma once

#include "daemon/modes/common/daemon.h"

/* False if there is none. One that cannot be used is reported, left alone, and gives false too. */
bool stored_load(const struct daemon *d, struct configuration *out);

/* Replaces it in one step, with XML written here from its tree: root never reads a host's bytes. */
int stored_save(const struct daemon *d, const struct configuration *c, struct error *err);
