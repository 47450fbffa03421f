/*
 * arguments.c: system calls whose registers hold exactly what the caller chose.
 *
 * usage: arguments [REGISTER]...
 * For each, calls getpriority(7, REGISTER), which takes an int, and lseek(-1, REGISTER, 7), which
 * takes a long. Both fail, and no other program passes that 7. With none, it sends itself a byte
 * over TCP, for the sake of the network's tracepoints.
 */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MARK 7L

static int send_a_byte(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *any = (struct sockaddr *)&address;
	socklen_t length = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	int client = socket(AF_INET, SOCK_STREAM, 0);
	if (listener < 0 || client < 0 || bind(listener, any, length) < 0 ||
	    listen(listener, 1) < 0 || getsockname(listener, any, &length) < 0 ||
	    connect(client, any, length) < 0)
		return 1;
	return write(client, "x", 1) != 1;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		unsigned long value = (unsigned long)strtoull(argv[i], NULL, 0);
		syscall(SYS_getpriority, MARK, value);
		syscall(SYS_lseek, -1L, value, MARK);
	}
	return argc > 1 ? 0 : send_a_byte();
}
