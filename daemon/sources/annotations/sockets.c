#include "daemon/sources/annotations/sockets.h"

#include <netinet/in.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "support/file.h"

static int listen_at(const void *address, size_t size)
{
	const struct sockaddr *generic = address;
	int fd = socket(generic->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return error_result(errno);

	int on = 1;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
	    bind(fd, generic, (socklen_t)size) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;

	int rc = error_result(errno);
	close(fd);
	return rc;
}

int annotation_listen_abstract(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strnlen(name, sizeof(address.sun_path) - 1);
	memcpy(address.sun_path + 1, name, length);
	return listen_at(&address, offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

int annotation_listen_loopback(int family, uint16_t port)
{
	struct sockaddr_in v4 = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	struct sockaddr_in6 v6 = {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = IN6ADDR_LOOPBACK_INIT,
	};
	return family == AF_INET ? listen_at(&v4, sizeof(v4)) : listen_at(&v6, sizeof(v6));
}

int annotation_sockets_open(struct annotation_sockets *s, bool tcp, struct error *err)
{
	int fd = annotation_listen_abstract(WIRE_ANNOTATE_WAKE_SOCKET);
	*s = (struct annotation_sockets){ .wake_fd = fd < 0 ? -1 : fd, .tcp = tcp };
	if (fd == -EADDRINUSE)
		return error_set(err, EADDRINUSE, "another daemon has the annotation socket @%s",
				 WIRE_ANNOTATE_WAKE_SOCKET);
	if (fd < 0)
		return error_errno(err, -fd, "cannot open the annotation socket @%s",
				   WIRE_ANNOTATE_WAKE_SOCKET);
	return 0;
}

void annotation_sockets_close(struct annotation_sockets *s)
{
	file_close(&s->wake_fd);
}
