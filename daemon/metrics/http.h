/* http.h: serves a registry at /metrics, on a thread of its own. */
#pragma once

#include "daemon/metrics/registry.h"
#include "daemon/server/address.h"

struct http;

/* Borrows all three until http_close(), which leaves the socket listening. */
int http_open(struct http **out, int listen_fd, struct registry *registry,
	      const struct allow_list *allow, struct error *err);
void http_close(struct http *h);
