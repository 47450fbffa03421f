#include "daemon/modes/server/peer.h"

#include <string.h>
#include <sys/un.h>

#include "protocol/wire.h"
#include "support/text.h"

static bool read_option(int fd, int name, void *value, socklen_t size)
{
	return getsockopt(fd, SOL_SOCKET, name, value, &size) == 0;
}

static bool is_connection(int fd)
{
	int type = 0;
	int listens = 0;
	return read_option(fd, SO_TYPE, &type, sizeof(type)) && type == SOCK_STREAM &&
	       read_option(fd, SO_ACCEPTCONN, &listens, sizeof(listens)) && !listens;
}

static bool identify_user(struct peer *p, int fd, const struct options *o, uid_t daemon_uid)
{
	struct ucred user;
	if (!read_option(fd, SO_PEERCRED, &user, sizeof(user)))
		return false;

	p->local = true;
	p->uid = user.uid;
	p->allowed = user.uid == 0 || user.uid == daemon_uid;
	for (size_t i = 0; i < o->allow_uids.count; i++)
		p->allowed |= user.uid == o->allow_uids.items[i];
	text_format(p->name, sizeof(p->name), "user %u", user.uid);
	return true;
}

/* getpeername() would fail for a host that has sent its commands and reset the connection. */
static bool identify_address(struct peer *p, int fd, const struct options *o, socklen_t length)
{
	struct sockaddr_storage from = { 0 };
	if (!read_option(fd, SO_PEERNAME, &from, length))
		return false;

	struct address address = address_from_socket((struct sockaddr *)&from);
	p->allowed = allow_list_admits(&o->allow, &address);
	address_format(&address, p->name);
	return true;
}

bool peer_identify(struct peer *p, int fd, const struct options *o, uid_t daemon_uid)
{
	static const struct sockaddr_un unix_socket = { AF_UNIX, "\0" WIRE_HOST_SOCKET };
	struct sockaddr_storage own = { 0 };
	socklen_t length = sizeof(own);

	*p = (struct peer){ 0 };
	if (!is_connection(fd) || getsockname(fd, (struct sockaddr *)&own, &length) < 0)
		return false;

	/* The peer of any other socket, such as one of the daemon's own pairs, may well be root. */
	if (own.ss_family == AF_UNIX)
		return length ==
			       offsetof(struct sockaddr_un, sun_path) + sizeof(WIRE_HOST_SOCKET) &&
		       memcmp(&own, &unix_socket, length) == 0 &&
		       identify_user(p, fd, o, daemon_uid);
	return (own.ss_family == AF_INET || own.ss_family == AF_INET6) && o->port &&
	       address_from_socket((struct sockaddr *)&own).port == o->port &&
	       identify_address(p, fd, o, length);
}

void peer_explain_refusal(const struct peer *p, struct error *why)
{
	if (p->local)
		error_format(why, 0,
			     "gatord's Unix socket does not serve %s; start it with --allow-uid %u "
			     "to change that",
			     p->name, p->uid);
	else
		error_format(why, 0,
			     "gatord does not serve %s; start it with --allow %s to change that",
			     p->name, p->name);
}
