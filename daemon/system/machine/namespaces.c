#include "daemon/machine/namespaces.h"

#include <string.h>
#include <sys/stat.h>

#include "support/file.h"

/* The kernel's fixed inode number for the first pid namespace. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU

bool in_initial_pid_namespace(void)
{
	struct stat status;
	return stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == INITIAL_PID_NAMESPACE;
}

/* The first line reads: monotonic SECONDS NANOSECONDS */
bool in_shifted_time_namespace(void)
{
	char line[128];
	return file_read_line("/proc/self/timens_offsets", line, sizeof(line)) == 0 &&
	       strpbrk(line, "123456789");
}
