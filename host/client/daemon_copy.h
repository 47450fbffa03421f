/* daemon_copy.h: --copy-gatord, for an ssh:// or adb:// target that has no daemon of its own. */
#pragma once

#include "host/client/transport.h"

/* As transport_open(). It logs in once, and nothing stays on the target however the run ends. */
int daemon_copy_open(struct transport *t, const struct cli *cli, struct error *err);
