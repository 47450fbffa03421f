/*
 * syscall_filter.h: the seccomp filter of a sandbox. It always allows memory that cannot be run,
 * clocks, poll(), and reading, writing and socket options on the descriptors that are there. Any
 * other call fails with ENOSYS, from which a C library falls back on an older one.
 */
#pragma once

#include "support/error.h"

enum sandbox_grant {
	SANDBOX_ACCEPT = 1,	/* accept4(), epoll and uname() */
	SANDBOX_READ_FILES = 2, /* what its user may read; also to load a library */
};

/* Takes no_new_privs. Returns -ENOTSUP if this build or this kernel has no filters. */
int syscall_filter_install(unsigned grants, struct error *err);
