#include "daemon/modes/server/stdio_host.h"

#include <fcntl.h>
#include <unistd.h>

#include "daemon/config/status.h"
#include "daemon/modes/common/kernel_inventory.h"
#include "daemon/modes/server/dialogue.h"
#include "support/file.h"

/* Moves the connection out of reach of a command that the capture runs, and of stray prints. */
static int take_descriptors(int *in_fd, int *out_fd, struct error *err)
{
	*in_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	*out_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (*in_fd < 0 || *out_fd < 0 || !file_leave_stdio())
		return error_errno(err, errno, "cannot take over standard input and output");
	return 0;
}

int stdio_host_serve(const struct daemon *d)
{
	struct error err;
	int in_fd;
	int out_fd;

	int rc = take_descriptors(&in_fd, &out_fd, &err);
	if (rc == 0 && (d->options->events_path || d->options->append_paths.count))
		rc = kernel_inventory_check_files(d, &err);
	if (rc == 0)
		return dialogue_run_on(d, in_fd, out_fd);

	log_error(&d->log, "%s", err.text);
	file_close(&in_fd);
	file_close(&out_fd);
	return STATUS_FAILED;
}
