/*
 * preempted.c: runs NET_RX softirqs on one CPU, where a real-time thread keeps waking up to spin.
 * Prints the CPU time of the thread that ran them, and of the spinner, in nanoseconds.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SPINS 60
#define SPIN_NS 25000000
#define PAUSE_US 2000

static long long own_cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void *spin(void *spun_ns)
{
	for (int i = 0; i < SPINS; i++) {
		usleep(PAUSE_US);
		for (long long until_ns = own_cpu_ns() + SPIN_NS; own_cpu_ns() < until_ns;)
			continue;
	}
	atomic_store((atomic_llong *)spun_ns, own_cpu_ns());
	return NULL;
}

int main(int argc, char **argv)
{
	struct sockaddr_in discard = { .sin_family = AF_INET,
				       .sin_port = htons(9),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	atomic_llong spun_ns = 0;
	pthread_t spinner;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(argc == 2 ? strtoul(argv[1], NULL, 10) : 0, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) ||
	    pthread_create(&spinner, NULL, spin, &spun_ns) ||
	    pthread_setschedparam(spinner, SCHED_FIFO,
				  &(struct sched_param){ .sched_priority = 90 })) {
		fputs("usage: preempted CPU, as root\n", stderr);
		return 2;
	}

	while (!atomic_load(&spun_ns)) {
		if (sendto(fd, "", 1, 0, (struct sockaddr *)&discard, sizeof(discard)) < 0) {
			perror("sendto");
			return 1;
		}
	}
	pthread_join(spinner, NULL);
	printf("%lld %lld\n", own_cpu_ns(), atomic_load(&spun_ns));
	return 0;
}
