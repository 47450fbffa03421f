/*
 * phased HOT_MS WARM_MS REST_MS: uses that much CPU time in hot() and in warm(), and then sleeps
 * under rest(). Each is also a phase on a channel of streamline_annotate, if a daemon listens.
 * Prints the nanoseconds that each took by the clock.
 */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define SOCKET_NAME "\0streamline-annotate"
#define TURNS_BETWEEN_LOOKS 500000

static uint64_t now_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The steps differ, or the compiler would make one function of the two. */
static inline __attribute__((always_inline)) void spin(uint64_t ms, unsigned step)
{
	uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile unsigned i = 0; i < TURNS_BETWEEN_LOOKS * step; i += step)
			continue;
}

static APART void hot(uint64_t ms)
{
	spin(ms, 1);
}

static APART void warm(uint64_t ms)
{
	spin(ms, 2);
}

/* A C library without frame pointers hides its direct caller, which is this one. */
static APART void nap(uint64_t ms)
{
	struct timespec left = { (time_t)(ms / 1000), (long)(ms % 1000 * 1000000) };
	while (nanosleep(&left, &left) < 0)
		continue;
}

static APART void rest(uint64_t ms)
{
	nap(ms);
	__asm__ volatile("");
}

static int connect_to_daemon(void)
{
	struct sockaddr_un address = { AF_UNIX, SOCKET_NAME };
	uint8_t greeting[20] = "ANNOTATE 5\n";
	uint32_t ids[] = { (uint32_t)getpid(), (uint32_t)getpid() };
	memcpy(greeting + strlen("ANNOTATE 5\n"), ids, sizeof(ids));
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	if (connect(fd, (struct sockaddr *)&address,
		    offsetof(struct sockaddr_un, sun_path) + sizeof(SOCKET_NAME) - 1) == 0)
		send(fd, greeting, sizeof(greeting), MSG_NOSIGNAL);
	return fd;
}

/* Puts the text on channel 0, and returns the time that it gave. */
static uint64_t annotate(int fd, const char *text)
{
	uint64_t time_ns = now_ns(CLOCK_MONOTONIC_RAW);
	uint8_t message[64] = { 1 };
	size_t length = 5;
	for (int shift = 0; shift < 63; shift += 7)
		message[length++] = (uint8_t)((time_ns >> shift & 0x7f) | (shift < 56 ? 0x80 : 0));
	for (length++; *text; text++)
		message[length++] = (uint8_t)*text;
	message[1] = (uint8_t)(length - 5);
	send(fd, message, length, MSG_NOSIGNAL);
	return time_ns;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	int fd = connect_to_daemon();
	uint64_t times_ns[4] = { annotate(fd, "first") };
	hot(strtoull(argv[1], NULL, 10));
	times_ns[1] = annotate(fd, "second");
	warm(strtoull(argv[2], NULL, 10));
	times_ns[2] = annotate(fd, "third");
	rest(strtoull(argv[3], NULL, 10));
	times_ns[3] = annotate(fd, "");
	for (int i = 0; i < 3; i++)
		printf("took %llu\n", (unsigned long long)(times_ns[i + 1] - times_ns[i]));
	return 0;
}
