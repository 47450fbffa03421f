/*
 * library.h: libmicrohttpd, loaded on demand. It brings a TLS library and seven more with it, which
 * would cost every gatord memory and start-up time, metrics or not.
 */
#pragma once

#include <microhttpd.h>

#include "support/error.h"

#define LIBRARY_FUNCTIONS(X)           \
	X(start_daemon)                \
	X(get_daemon_info)             \
	X(get_timeout)                 \
	X(run)                         \
	X(get_connection_info)         \
	X(create_response_from_buffer) \
	X(add_response_header)         \
	X(queue_response)              \
	X(destroy_response)

struct library {
#define LIBRARY_MEMBER(name) __typeof__(MHD_##name) *(name);
	LIBRARY_FUNCTIONS(LIBRARY_MEMBER)
};

/* It stays loaded until the process ends. */
int library_load(struct library *l, struct error *err);
