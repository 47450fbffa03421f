/*
 * churn.c: a program that never stops starting threads and processes. Each hands over to a
 * successor, so a counter that misses one of them misses the work that its last heir does.
 *
 * usage: churn GO_FILE COUNT
 * Once GO_FILE exists, the heir of each line calls fadvise64 COUNT times, with length 1.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINES 8
#define THREAD_LIFE_US 3000
#define PROCESS_LIFE_US 20000

struct plan {
	const char *go_file;
	long count;
	sem_t finished;
};

static void work(const struct plan *plan)
{
	for (long i = 0; i < plan->count; i++)
		(void)posix_fadvise(-1, 1, 1, POSIX_FADV_NORMAL);
	dprintf(STDOUT_FILENO, "worker tid=%ld cpu=0 count=%ld sum=%ld\n", syscall(SYS_gettid),
		plan->count, plan->count);
}

static void *run_thread(void *argument);

static void start_thread(struct plan *plan)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, run_thread, plan) || pthread_detach(thread))
		abort();
}

static void *run_thread(void *argument)
{
	struct plan *plan = argument;
	usleep(THREAD_LIFE_US);
	if (access(plan->go_file, F_OK) < 0) {
		start_thread(plan);
	} else {
		work(plan);
		sem_post(&plan->finished);
	}
	return NULL;
}

static _Noreturn void run_process(const struct plan *plan)
{
	while (access(plan->go_file, F_OK) < 0) {
		usleep(PROCESS_LIFE_US);
		if (fork() > 0)
			_exit(0);
	}
	work(plan);
	_exit(0);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	struct plan plan = { .go_file = argv[1], .count = strtol(argv[2], NULL, 10) };
	sem_init(&plan.finished, 0, 0);
	/* The orphans stay this process's descendants. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (int i = 0; i < LINES; i++) {
		if (fork() == 0)
			run_process(&plan);
		usleep(PROCESS_LIFE_US / LINES);
	}
	for (int i = 0; i < LINES; i++)
		start_thread(&plan);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());

	while (wait(NULL) > 0)
		continue;
	for (int i = 0; i < LINES; i++)
		sem_wait(&plan.finished);
	return 0;
}
