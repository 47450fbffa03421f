#include "daemon/system/process/channel.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "support/array.h"
#include "support/file.h"

/* The kernel's layout of one descriptor. musl's CMSG macros do not compile without warnings. */
struct rights {
	_Alignas(struct cmsghdr) uint8_t header[sizeof(struct cmsghdr)];
	int fd;
};

#define RIGHTS_BYTES (offsetof(struct rights, fd) + sizeof(int))

int channel_open(int ends[2], struct error *err)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return error_errno(err, errno, "cannot connect two of gatord's processes");
	return 0;
}

static bool worth_retrying(int fd, short events, int timeout_ms)
{
	if (errno != EAGAIN || timeout_ms == CHANNEL_NO_WAIT)
		return errno == EINTR;
	struct pollfd p = { .fd = fd, .events = events };
	return TEMP_FAILURE_RETRY(poll(&p, 1, timeout_ms)) > 0;
}

int channel_send(int fd, uint32_t type, const void *body, size_t length, int passed_fd,
		 int timeout_ms)
{
	if (length > CHANNEL_MAX_BYTES)
		return -EMSGSIZE;

	struct iovec parts[] = { { &type, sizeof(type) }, { (void *)body, length } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	struct rights rights = { .fd = passed_fd };
	if (passed_fd >= 0) {
		const struct cmsghdr header = { .cmsg_len = RIGHTS_BYTES,
						.cmsg_level = SOL_SOCKET,
						.cmsg_type = SCM_RIGHTS };
		memcpy(rights.header, &header, sizeof(header));
		packet.msg_control = &rights;
		packet.msg_controllen = sizeof(rights);
	}
	while (sendmsg(fd, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		if (!worth_retrying(fd, POLLOUT, timeout_ms))
			return errno == ECONNRESET ? -EPIPE : error_result(errno);
	return 0;
}

int channel_receive(int fd, struct channel_message *m, int *passed_fd, int timeout_ms)
{
	struct iovec parts[] = { { &m->type, sizeof(m->type) }, { m->body, sizeof(m->body) } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	struct rights rights = { .fd = -1 };
	if (passed_fd) {
		*passed_fd = -1;
		/* With no room for padding, the kernel discards every descriptor but the first. */
		packet.msg_control = &rights;
		packet.msg_controllen = RIGHTS_BYTES;
	}

	/* A peer that closes over unread messages causes one reset, ahead of what it sent. */
	ssize_t got;
	while ((got = recvmsg(fd, &packet, MSG_CMSG_CLOEXEC | MSG_DONTWAIT)) < 0)
		if (errno != ECONNRESET && !worth_retrying(fd, POLLIN, timeout_ms))
			return error_result(errno);

	if ((size_t)got < sizeof(m->type) || packet.msg_flags & MSG_TRUNC) {
		file_close(&rights.fd);
		return got ? -EPROTO : -EPIPE;
	}
	m->length = (size_t)got - sizeof(m->type);
	if (passed_fd)
		*passed_fd = rights.fd;
	return 0;
}

bool channel_body(const struct channel_message *m, void *out, size_t size)
{
	if (m->length == size)
		memcpy(out, m->body, size);
	return m->length == size;
}
