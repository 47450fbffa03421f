#include "daemon/sources/perf/release.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/file.h"
#include "support/processes.h"

static int highest_descriptor(void)
{
	pid_list fds = { 0 };
	int highest = -1;
	if (processes_list_ids("/proc/self/fd", &fds) == 0)
		for (size_t i = 0; i < fds.count; i++)
			highest = fds.items[i] > highest ? fds.items[i] : highest;
	free(fds.items);
	return highest;
}

static bool is_among(int fd, const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fds[i] == fd)
			return true;
	return false;
}

/* The parent has threads, so this makes system calls only. */
static _Noreturn void outlast_parent(const int *fds, size_t count, int highest, int wait_fd)
{
	(void)prctl(PR_SET_NAME, "gatord-release");
	(void)!chdir("/");
	for (int fd = 0; fd <= highest; fd++)
		if (fd != wait_fd && !is_among(fd, fds, count))
			close(fd);

	char none;
	(void)!TEMP_FAILURE_RETRY(read(wait_fd, &none, 1));
	_exit(0);
}

bool perf_release_in_background(int *fds, size_t count)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;

	int highest = highest_descriptor();
	pid_t pid = highest < 0 ? -1 : fork();
	if (pid == 0)
		outlast_parent(fds, count, highest, ends[0]);
	for (size_t i = 0; pid > 0 && i < count; i++)
		file_close(&fds[i]);
	close(ends[0]);
	close(ends[1]);
	return pid > 0;
}
