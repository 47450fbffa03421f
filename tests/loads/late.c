/*
 * late.c: a real-time thread, "loop", wakes every millisecond on one CPU. Halfway through, "hog"
 * holds that CPU once, at a higher priority. Prints the two threads' ids, the times that the loop
 * slept, and the most that it woke late, in nanoseconds.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL

static long long hold_ns;
static long hog_tid;
static sem_t go;

static long long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void sleep_until(long long time_ns)
{
	struct timespec until = { (time_t)(time_ns / (1000 * MS)), (long)(time_ns % (1000 * MS)) };
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* It begins while the loop sleeps. */
static void *hog(void *unused)
{
	hog_tid = syscall(SYS_gettid);
	prctl(PR_SET_NAME, "hog");
	sem_wait(&go);
	sleep_until(now_ns() + MS / 2);
	for (long long until_ns = now_ns() + hold_ns; now_ns() < until_ns;)
		continue;
	return unused;
}

static int make_real_time(pthread_t thread, int priority)
{
	return pthread_setschedparam(thread, SCHED_FIFO,
				     &(struct sched_param){ .sched_priority = priority });
}

int main(int argc, char **argv)
{
	pthread_t other;
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(argc == 4 ? strtoul(argv[1], NULL, 10) : 0, &cpus);
	hold_ns = argc == 4 ? strtol(argv[3], NULL, 10) * MS : 0;
	if (argc != 4 || sched_setaffinity(0, sizeof(cpus), &cpus) || sem_init(&go, 0, 0) ||
	    pthread_create(&other, NULL, hog, NULL) || make_real_time(other, 90) ||
	    make_real_time(pthread_self(), 80)) {
		fputs("usage: late CPU SLEEPS HOLD_MS, as root\n", stderr);
		return 2;
	}
	prctl(PR_SET_NAME, "loop");

	long sleeps = strtol(argv[2], NULL, 10);
	long long worst_ns = 0;
	for (long i = 0; i < sleeps; i++) {
		if (i == sleeps / 2)
			sem_post(&go);
		long long due_ns = now_ns() + MS;
		sleep_until(due_ns);
		long long late_ns = now_ns() - due_ns;
		worst_ns = late_ns > worst_ns ? late_ns : worst_ns;
	}
	pthread_join(other, NULL);
	printf("%ld %ld %ld %lld\n", (long)getpid(), hog_tid, sleeps, worst_ns);
	return 0;
}
