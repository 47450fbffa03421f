#include "daemon/system/process/service.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/text.h"

void service_notify(const char *state)
{
	struct sockaddr_un to = { .sun_family = AF_UNIX };
	const char *name = getenv("NOTIFY_SOCKET");
	if (!name || (name[0] != '/' && name[0] != '@') ||
	    !text_format(to.sun_path, sizeof(to.sun_path), "%s", name))
		return;
	if (name[0] == '@')
		to.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return;
	/* If this fails, the manager's own time limit reports it. */
	sendto(fd, state, strlen(state), 0, (const struct sockaddr *)&to,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name)));
	close(fd);
}

void service_forget(void)
{
	unsetenv("NOTIFY_SOCKET");
}

bool service_logs_to_journal(void)
{
	/* The variable is inherited by programs whose output has since been redirected. */
	struct stat status;
	char stream[64];
	return fstat(STDERR_FILENO, &status) == 0 &&
	       text_format(stream, sizeof(stream), "%llu:%llu", (unsigned long long)status.st_dev,
			   (unsigned long long)status.st_ino) &&
	       text_equal(stream, getenv("JOURNAL_STREAM"));
}
