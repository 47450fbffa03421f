#include "daemon/modes/server/tcp_watch.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "support/clock.h"

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44 /* Linux 6.15 */
#endif

/* The queue belongs in the outbox, where ACKs can pass it and its pressure widens the bins. */
#define UNSENT_BYTES (64 << 10)

#define IDLE_PROBES_AFTER_S 10
#define IDLE_PROBE_PERIOD_S 5
#define CHECKS_PER_PATIENCE 6

bool tcp_is_connection(int fd)
{
	int protocol = 0;
	socklen_t size = sizeof(protocol);
	return getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
	       protocol == IPPROTO_TCP;
}

/* A kernel that lacks an option notices a lost peer later, or delays an ACK; no more. */
static void try_option(int fd, int level, int name, int value)
{
	(void)setsockopt(fd, level, name, &value, sizeof(value));
}

void tcp_watch_idle(int fd, int patience_s)
{
	try_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	try_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	try_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, IDLE_PROBES_AFTER_S);
	try_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, IDLE_PROBE_PERIOD_S);
	try_option(fd, IPPROTO_TCP, TCP_KEEPCNT,
		   (patience_s - IDLE_PROBES_AFTER_S) / IDLE_PROBE_PERIOD_S);
	/* Keep-alive probes are not sent while a response waits for its acknowledgement. */
	try_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, patience_s * 1000);
}

void tcp_watch_start(struct tcp_watch *w, int fd, uint64_t patience_ns)
{
	uint64_t period_ns = patience_ns / CHECKS_PER_PATIENCE;
	int period_s = period_ns < NS_PER_S ? 1 : (int)(period_ns / NS_PER_S);

	try_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES);
	try_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
	try_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, period_s);
	try_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, period_s);
	try_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 2 * CHECKS_PER_PATIENCE);
	/* Without it, the probes of a full window back off to one in two minutes. */
	try_option(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, period_s * 1000);

	*w = (struct tcp_watch){
		.fd = fd,
		.patience_ns = patience_ns,
		.next_ns = clock_now_ns() + period_ns,
	};
}

bool tcp_watch_finds_silence(struct tcp_watch *w)
{
	uint64_t now_ns = clock_now_ns();
	if (now_ns < w->next_ns)
		return false;
	w->next_ns = now_ns + w->patience_ns / CHECKS_PER_PATIENCE;

	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);
	if (getsockopt(w->fd, IPPROTO_TCP, TCP_INFO, &info, &size) < 0)
		return false;

	/* A single look may catch a probe that has only just left, after a long back-off. */
	bool unanswered = info.tcpi_probes || info.tcpi_retransmits;
	bool twice = unanswered && w->was_unanswered;
	w->was_unanswered = unanswered;
	return twice && info.tcpi_last_ack_recv * NS_PER_MS >= w->patience_ns;
}

size_t tcp_undelivered_bytes(int fd)
{
	int bytes = 0;
	return ioctl(fd, SIOCOUTQ, &bytes) == 0 && bytes > 0 ? (size_t)bytes : 0;
}
