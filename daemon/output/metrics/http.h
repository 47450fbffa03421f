/* http.h: the sandboxed process that serves /metrics. It asks for each page as scrapes.h says. */
#pragma once

#include "daemon/config/address.h"
#include "daemon/system/process/sandbox.h"

/* Forks, so call it before there are threads or rings. The caller need not keep listen_fd. */
int http_start(struct sandbox *s, int listen_fd, const struct allow_list *allow, struct error *err);
