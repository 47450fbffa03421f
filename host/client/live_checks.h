/* live_checks.h: has the daemon try what it depends on. */
#pragma once

#include "host/client/live.h"
#include "protocol/documents/checks.h"

/* -ENOTSUP if the daemon does not know how. The caller calls checks_free(). */
int live_checks(struct live *l, struct checks_document *out, struct error *err);
