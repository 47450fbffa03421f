/*
 * lives.c: processes whose CPU time the kernel itself reports. For each child it prints "NAME PID
 * CPU_NS STOLEN_NS", and then exits with 7. The last is what interrupts and a hypervisor took from
 * the whole machine meanwhile, rounded up to a tick.
 *
 *   threads   "busy" works for 300 ms, and "napper" sleeps 50 times for 2 ms
 *   hopper    works on each of two CPUs in turn, 20 times
 *   execer    its second thread works, then runs this program again, which works as "reborn"
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long own_cpu_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void work(int ms)
{
	for (long long end_us = own_cpu_us() + ms * 1000LL; own_cpu_us() < end_us;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

static void *be_busy(void *unused)
{
	prctl(PR_SET_NAME, "busy");
	work(300);
	return unused;
}

static void *nap(void *unused)
{
	prctl(PR_SET_NAME, "napper");
	for (int i = 0; i < 50; i++)
		usleep(2000);
	return unused;
}

static void run_threads(void)
{
	pthread_t busy, napper;
	if (pthread_create(&busy, NULL, be_busy, NULL) || pthread_create(&napper, NULL, nap, NULL))
		abort();
	pthread_join(busy, NULL);
	pthread_join(napper, NULL);
}

static void hop(void)
{
	cpu_set_t allowed, one;
	size_t cpus[2] = { 0 }, found = 0;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (size_t cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	for (int i = 0; i < 20; i++) {
		CPU_ZERO(&one);
		CPU_SET(cpus[i % 2], &one);
		sched_setaffinity(0, sizeof(one), &one);
		work(10);
	}
}

static void *run_again(void *unused)
{
	work(100);
	execl("/proc/self/exe", "lives", "reborn", (char *)NULL);
	return unused;
}

static void exec_from_thread(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, run_again, NULL) == 0)
		pthread_join(thread, NULL);
	abort();
}

static long long nanoseconds(struct timeval t)
{
	return t.tv_sec * 1000000000LL + t.tv_usec * 1000LL;
}

/* In the ticks of /proc/stat. */
static long long stolen_ticks(void)
{
	char line[512];
	FILE *file = fopen("/proc/stat", "re");
	if (!file || !fgets(line, sizeof(line), file))
		abort();
	fclose(file);
	long long sum = 0;
	char *next = line + strlen("cpu");
	for (int field = 0; field < 8; field++) {
		long long ticks = strtoll(next, &next, 10);
		sum += field >= 5 ? ticks : 0;
	}
	return sum;
}

static void run_child(const char *name, void (*body)(void))
{
	long long before = stolen_ticks();
	pid_t pid = fork();
	if (!pid) {
		prctl(PR_SET_NAME, name);
		body();
		_exit(0);
	}
	struct rusage used;
	if (pid < 0 || wait4(pid, NULL, 0, &used) != pid)
		abort();
	long long ticks = stolen_ticks() - before;
	printf("%s %d %lld %lld\n", name, pid,
	       nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime),
	       (ticks + 1) * 1000000000 / sysconf(_SC_CLK_TCK));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "reborn")) {
		prctl(PR_SET_NAME, "reborn");
		work(100);
		return 0;
	}
	run_child("threads", run_threads);
	run_child("hopper", hop);
	run_child("execer", exec_from_thread);
	return 7;
}
