/* hog.c: takes every counter of the given CPU's PMU, as another profiler can. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_COUNTERS 32

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;

	struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE,
					  .size = sizeof(cycles),
					  .config = PERF_COUNT_HW_CPU_CYCLES,
					  .pinned = 1 };
	for (int i = 0; i < MOST_COUNTERS; i++) {
		if (syscall(SYS_perf_event_open, &cycles, -1, strtol(argv[1], NULL, 10), -1, 0) <
		    0) {
			perror("hog");
			return 1;
		}
	}
	puts("ready");
	fflush(stdout);
	return pause();
}
