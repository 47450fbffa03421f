#include "daemon/modes/doctor/cpu_tour.h"

#include <sched.h>
#include <sys/syscall.h>

#define MOST_CPUS 8192

static void *go_round(void *argument)
{
	struct cpu_tour *t = argument;
	t->tid = (pid_t)syscall(SYS_gettid);
	sem_post(&t->is_ready);
	TEMP_FAILURE_RETRY(sem_wait(&t->may_go));

	cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE] = { 0 };
	if (sched_getaffinity(0, sizeof(allowed), allowed) < 0)
		t->code = errno;
	for (unsigned cpu = 0; cpu < t->cpu_count; cpu++) {
		if (!CPU_ISSET_S(cpu, sizeof(allowed), allowed))
			continue;

		cpu_set_t one[MOST_CPUS / CPU_SETSIZE] = { 0 };
		CPU_SET_S(cpu, sizeof(one), one);
		if (sched_setaffinity(0, sizeof(one), one) < 0) {
			t->code = errno;
			continue;
		}
		t->visit(t->argument, cpu);
		t->visited++;
	}
	return NULL;
}

int cpu_tour_prepare(struct cpu_tour *t, struct error *err)
{
	sem_init(&t->is_ready, 0, 0);
	sem_init(&t->may_go, 0, 0);
	int rc = worker_start(&t->worker, "gatord-doctor", go_round, t, err);
	if (rc == 0)
		TEMP_FAILURE_RETRY(sem_wait(&t->is_ready));
	return rc;
}

int cpu_tour_run(struct cpu_tour *t, struct error *err)
{
	sem_post(&t->may_go);
	worker_join(&t->worker);
	return t->visited ? 0 : error_errno(err, t->code, "cannot put a thread on any CPU");
}

void cpu_tour_cancel(struct cpu_tour *t)
{
	t->cpu_count = 0;
	(void)cpu_tour_run(t, NULL);
}
