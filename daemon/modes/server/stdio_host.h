/* stdio_host.h: --stdio, one host on standard input and output. */
#pragma once

#include "daemon/modes/common/daemon.h"

/* Returns an exit status. */
int stdio_host_serve(const struct daemon *d);
