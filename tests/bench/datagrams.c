/* datagrams.c: raises one NET_RX softirq for each datagram that it sends itself over loopback. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "support/text.h"

int main(int argc, char **argv)
{
	uint64_t count;
	if (argc != 2 || !text_to_u64(argv[1], &count)) {
		fputs("usage: bench_datagrams COUNT\n", stderr);
		return 2;
	}

	struct sockaddr_in self = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *address = (struct sockaddr *)&self;
	socklen_t length = sizeof(self);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool working = fd >= 0 && bind(fd, address, length) == 0 &&
		       getsockname(fd, address, &length) == 0 && connect(fd, address, length) == 0;

	char byte = 0;
	for (uint64_t i = 0; working && i < count; i++)
		working = send(fd, &byte, 1, 0) == 1 && recv(fd, &byte, 1, 0) == 1;
	if (!working)
		perror("bench_datagrams");
	return !working;
}
