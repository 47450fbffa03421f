/* latch.h: a flag that any thread can set once, and that poll() can wait for. */
#pragma once

#include <stdbool.h>

#include "support/error.h"

/* Sets *fd to a descriptor that is readable from latch_set() on. Close it with file_close(). */
int latch_open(int *fd, struct error *err);
void latch_set(int fd);

/* Waits up to timeout_ms for any descriptor to be readable, and reads nothing. -1 never is. */
bool latch_wait(int fd, int timeout_ms);

static inline bool latch_is_set(int fd)
{
	return latch_wait(fd, 0);
}
