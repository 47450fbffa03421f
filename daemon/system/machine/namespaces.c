#include "daemon/system/machine/namespaces.h"

#include <string.h>
#include <sys/stat.h>

#include "support/file.h"

/* The kernel's fixed inode numbers for the first namespaces. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define INITIAL_CGROUP_NAMESPACE 0xeffffffbU

static bool is_namespace(const char *path, ino_t inode)
{
	struct stat status;
	return stat(path, &status) < 0 || status.st_ino == inode;
}

bool in_initial_pid_namespace(void)
{
	return is_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

bool in_initial_user_namespace(void)
{
	return is_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE);
}

bool in_initial_cgroup_namespace(void)
{
	return is_namespace("/proc/self/ns/cgroup", INITIAL_CGROUP_NAMESPACE);
}

/* The first line reads: monotonic SECONDS NANOSECONDS */
bool in_shifted_time_namespace(void)
{
	char line[128];
	return file_read_line("/proc/self/timens_offsets", line, sizeof(line)) == 0 &&
	       strpbrk(line, "123456789");
}
