#include "support/latch.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int latch_open(int *fd, struct error *err)
{
	*fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return *fd < 0 ? error_errno(err, errno, "cannot make an event descriptor") : 0;
}

void latch_set(int fd)
{
	/* It fails only when the count would overflow, and then the latch is set already. */
	(void)eventfd_write(fd, 1);
}

bool latch_wait(int fd, int timeout_ms)
{
	struct pollfd p = { .fd = fd, .events = POLLIN };
	return TEMP_FAILURE_RETRY(poll(&p, 1, timeout_ms)) > 0;
}
