/* sleepers.c: COUNT threads that each call readv() once, and wait there until all have begun. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

static void *wait_for_end(void *fd)
{
	char byte;
	return readv(*(int *)fd, &(struct iovec){ &byte, 1 }, 1) ? fd : NULL;
}

int main(int argc, char **argv)
{
	static int ends[2];
	pthread_attr_t attr;
	if (argc != 2 || pipe(ends) || pthread_attr_init(&attr) ||
	    pthread_attr_setstacksize(&attr, (size_t)128 * 1024)) {
		fputs("usage: sleepers COUNT\n", stderr);
		return 2;
	}

	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		pthread_t thread;
		if (pthread_create(&thread, &attr, wait_for_end, ends))
			return 1;
	}
	close(ends[1]);
	pthread_exit(NULL);
}
