#include "daemon/modes/server/listeners.h"

#include <string.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/config/settings.h"
#include "protocol/wire.h"
#include "support/file.h"
#include "support/text.h"

#define BACKLOG 128

static const char discovery_request[12] = "DST_REQ \0\0\0\x64";

/* Its integers are in this machine's byte order. */
struct discovery_answer {
	char magic[8];
	uint8_t unused[20];
	char host_name[40];
	uint32_t transport;
	uint32_t port; /* 0 for the default */
	uint32_t protocol;
	uint32_t reserved;
};

_Static_assert(sizeof(struct discovery_answer) == 84, "the answer has no padding");

/* Returns a descriptor or a negative errno. */
static int open_bound(int type, const void *address, socklen_t length)
{
	const struct sockaddr *to = address;
	int fd = socket(to->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return error_result(errno);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (to->sa_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (bind(fd, to, length) == 0 && (type == SOCK_DGRAM || listen(fd, BACKLOG) == 0))
		return fd;

	int rc = error_result(errno);
	close(fd);
	return rc;
}

static int open_ip(int *fd, int type, struct address at, uint16_t port, struct error *err)
{
	struct sockaddr_storage address;
	at.port = port;
	int rc = open_bound(type, &address, address_to_socket(&at, true, &address));
	if (rc == -EAFNOSUPPORT)
		rc = open_bound(type, &address, address_to_socket(&at, false, &address));

	char text[ADDRESS_TEXT_BYTES];
	if (rc < 0)
		return error_errno(err, -rc, "cannot listen on %s port %u of %s",
				   type == SOCK_DGRAM ? "UDP" : "TCP", port,
				   IN6_IS_ADDR_UNSPECIFIED(&at.ip) ? "this machine"
								   : address_format(&at, text));
	*fd = rc;
	return 0;
}

static int open_unix(int *fd, struct error *err)
{
	/* An abstract name starts with a NUL, and is exactly as long as the address says. */
	const struct sockaddr_un address = { AF_UNIX, "\0" WIRE_HOST_SOCKET };
	int rc = open_bound(SOCK_STREAM, &address,
			    offsetof(struct sockaddr_un, sun_path) + sizeof(WIRE_HOST_SOCKET));
	if (rc == -EADDRINUSE)
		return error_set(err, EADDRINUSE,
				 "another gatord has the Unix socket @" WIRE_HOST_SOCKET);
	if (rc < 0)
		return error_errno(err, -rc, "cannot listen on the Unix socket @" WIRE_HOST_SOCKET);
	*fd = rc;
	return 0;
}

static int open_network(struct listeners *l, const struct daemon *d, struct error *err)
{
	const struct options *o = d->options;
	int rc = open_ip(&l->tcp_fd, SOCK_STREAM, o->bind, o->port, err);
	if (rc == -EADDRINUSE)
		error_append(err, "; stop what listens there, or choose another with --port");
	if (rc == 0 && open_ip(&l->discovery_fd, SOCK_DGRAM, o->bind, WIRE_DISCOVERY_PORT, err) < 0)
		log_warn(&d->log, "%s; hosts will not discover this daemon", err->text);
	return rc;
}

static int open_local(struct listeners *l, const struct daemon *d, struct error *err)
{
	int rc = open_unix(&l->unix_fd, err);
	if (rc < 0 && l->tcp_fd < 0)
		return rc;
	if (rc < 0) {
		log_warn(&d->log, "%s; going on with TCP alone, and without annotations",
			 err->text);
		return 0;
	}

	l->annotated = annotation_sockets_open(&l->annotations, l->tcp_fd >= 0, err) == 0;
	if (!l->annotated) {
		log_warn(&d->log, "%s", err->text);
		annotation_sockets_close(&l->annotations);
	}
	return 0;
}

static void announce(const struct daemon *d)
{
	const struct options *o = d->options;
	char text[ADDRESS_TEXT_BYTES];
	if (!o->port)
		log_info(&d->log, "Listening on the Unix socket @" WIRE_HOST_SOCKET);
	else
		log_info(&d->log, "Listening on port %u of %s, for %s", o->port,
			 o->has_bind ? address_format(&o->bind, text) : "every address",
			 o->allow.networks.count
				 ? "the networks given with --allow"
				 : "loopback, private and link-local addresses only (see --allow)");
	if (o->metrics.port)
		log_info(&d->log, "Serving metrics on port %u of %s", o->metrics.port,
			 address_format(&o->metrics, text));
}

int listeners_open(struct listeners *l, const struct daemon *d, struct error *err)
{
	const struct options *o = d->options;
	*l = (struct listeners){
		.tcp_fd = -1, .unix_fd = -1, .discovery_fd = -1, .metrics_fd = -1
	};

	int rc = o->port ? open_network(l, d, err) : 0;
	if (rc == 0 && o->metrics.port)
		rc = open_ip(&l->metrics_fd, SOCK_STREAM, o->metrics, o->metrics.port, err);
	if (rc == 0)
		rc = open_local(l, d, err);
	if (rc == 0)
		announce(d);
	return rc;
}

void listeners_close_entrances(struct listeners *l)
{
	file_close(&l->tcp_fd);
	file_close(&l->unix_fd);
	file_close(&l->discovery_fd);
}

void listeners_close(struct listeners *l)
{
	listeners_close_entrances(l);
	file_close(&l->metrics_fd);
	if (l->annotated)
		annotation_sockets_close(&l->annotations);
	l->annotated = false;
}

void listeners_answer_discovery(const struct listeners *l, const struct options *o)
{
	char request[sizeof(discovery_request) + 1];
	struct sockaddr_storage storage = { 0 };
	struct sockaddr *from = (struct sockaddr *)&storage;
	socklen_t length = sizeof(storage);
	ssize_t got = recvfrom(l->discovery_fd, request, sizeof(request), 0, from, &length);
	if (got != sizeof(discovery_request) ||
	    memcmp(request, discovery_request, sizeof(discovery_request)) != 0)
		return;

	struct address peer = address_from_socket(from);
	if (!allow_list_admits(&o->allow, &peer))
		return;

	struct utsname system = { 0 };
	struct discovery_answer answer = {
		.magic = { 'S', 'T', 'R', '_', 'A', 'N', 'S', ' ' },
		.port = o->port == WIRE_DEFAULT_PORT ? 0 : o->port,
		.protocol = protocol_number(o->protocol, o->announced),
	};
	uname(&system);
	text_format(answer.host_name, sizeof(answer.host_name), "%s", system.nodename);
	/* The host asks again if this is lost. */
	sendto(l->discovery_fd, &answer, sizeof(answer), 0, from, length);
}
