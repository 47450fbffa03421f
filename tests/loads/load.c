/* load.c: makes the kernel do a known amount of work on chosen CPUs, and says what it did. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_WORKERS 256
#define NS_PER_S 1000000000

static const char usage[] =
	"usage: load KIND [OPTION]... [CPU:COUNT]...\n"
	"Each CPU:COUNT is one worker, which does COUNT steps on that CPU.\n"
	"  signal    signal_generate, with sig=23 and the value in errno\n"
	"  fadvise   sys_enter_fadvise64, with fd=-1, len=1 and the value in offset\n"
	"  recurse   load_recurse(), nested --depth deep, sleeping --sleep-us at each level\n"
	"  pingpong  a byte passed to and fro; workers play in pairs\n"
	"  spin      a millisecond of CPU time in load_spin()\n"
	"  idle      nothing\n"
	"--value N     every step's value; otherwise they run from 1 to 1000, over and over\n"
	"--sleep-us N  sleep after each step\n"
	"--forks       workers are processes, not threads\n"
	"--main        the first worker is the main thread\n"
	"--name NAME   the workers' task name\n"
	"--wait FILE   print \"ready PID\", then wait until FILE exists\n"
	"--early       create the workers before that wait\n";

struct worker;

struct plan {
	void (*step)(const struct worker *worker, int64_t value);
	bool has_value, forks, use_main, early;
	int64_t value;
	unsigned depth, sleep_us;
	const char *name, *go_file;
};

struct worker {
	const struct plan *plan;
	unsigned index, cpu;
	uint64_t count;
	int inbox[2];
	const struct worker *partner;
	pthread_t thread;
	pid_t pid;
};

/* Tests probe these two and look for them in profiles, by name. */
unsigned load_recurse(unsigned depth, unsigned sleep_us);
void load_spin(void);

static void check(bool ok, const char *what)
{
	if (!ok) {
		perror(what);
		_exit(1);
	}
}

static void pause_us(unsigned us)
{
	struct timespec time = { (time_t)(us / 1000000), (long)(us % 1000000 * 1000) };
	if (us)
		TEMP_FAILURE_RETRY(nanosleep(&time, &time));
}

__attribute__((noinline)) unsigned load_recurse(unsigned depth, unsigned sleep_us)
{
	/* Calling through a volatile pointer stops the compiler from making a loop or a clone. */
	unsigned (*volatile self)(unsigned, unsigned) = load_recurse;

	pause_us(sleep_us);
	return depth > 1 ? self(depth - 1, sleep_us) + 1 : 1;
}

static int64_t cpu_time_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (int64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

__attribute__((noinline)) void load_spin(void)
{
	for (int64_t end = cpu_time_ns() + NS_PER_S / 1000; cpu_time_ns() < end;)
		for (volatile unsigned i = 0; i < 20000;)
			i = i + 1;
}

static void step_signal(const struct worker *worker, int64_t value)
{
	/* SIGURG is ignored by default, so the tracepoint fires and nothing is delivered. */
	siginfo_t info = { .si_signo = SIGURG, .si_errno = (int)value, .si_code = SI_QUEUE };
	check(syscall(SYS_rt_sigqueueinfo, worker->pid, SIGURG, &info) == 0, "rt_sigqueueinfo");
}

static void step_fadvise(const struct worker *worker, int64_t value)
{
	(void)worker;
	check(posix_fadvise(-1, value, 1, POSIX_FADV_NORMAL) == EBADF, "posix_fadvise");
}

static void step_recurse(const struct worker *worker, int64_t value)
{
	(void)value;
	load_recurse(worker->plan->depth, worker->plan->sleep_us);
}

static void step_pingpong(const struct worker *worker, int64_t value)
{
	char ball = (char)value;
	bool serves = worker->index % 2 == 0;

	check(serves || read(worker->inbox[0], &ball, 1) == 1, "read");
	check(write(worker->partner->inbox[1], &ball, 1) == 1, "write");
	check(!serves || read(worker->inbox[0], &ball, 1) == 1, "read");
}

static void step_spin(const struct worker *worker, int64_t value)
{
	(void)worker;
	(void)value;
	load_spin();
}

static void step_idle(const struct worker *worker, int64_t value)
{
	(void)worker;
	(void)value;
}

/* The cue is a file because that needs no signal, and a host can create it for a guest. */
static void wait_for_go_file(const struct plan *plan)
{
	while (plan->go_file && access(plan->go_file, F_OK) < 0)
		pause_us(10000);
}

static void announce_and_wait(const struct plan *plan)
{
	if (plan->go_file)
		dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	wait_for_go_file(plan);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	const struct plan *plan = worker->plan;
	uint64_t sum = 0;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(worker->cpu, &cpus);
	check(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "sched_setaffinity");
	if (plan->name)
		prctl(PR_SET_NAME, plan->name);
	worker->pid = getpid();
	wait_for_go_file(plan);

	for (uint64_t i = 0; i < worker->count; i++) {
		int64_t value = plan->has_value ? plan->value : (int64_t)(i % 1000 + 1);
		plan->step(worker, value);
		sum += (uint64_t)value;
		if (plan->step != step_recurse)
			pause_us(plan->sleep_us);
	}
	dprintf(STDOUT_FILENO, "worker tid=%ld cpu=%u count=%" PRIu64 " sum=%" PRId64 "\n",
		syscall(SYS_gettid), worker->cpu, worker->count, (int64_t)sum);
	return NULL;
}

static void start(struct worker *worker)
{
	if (!worker->plan->forks) {
		errno = pthread_create(&worker->thread, NULL, work, worker);
		check(errno == 0, "pthread_create");
		return;
	}
	/* A fork() whose child sends no SIGCHLD, which would be one more hit of signal_generate. */
	worker->pid = (pid_t)syscall(SYS_clone, 0L, NULL, NULL, NULL, NULL);
	check(worker->pid >= 0, "clone");
	if (worker->pid == 0) {
		work(worker);
		_exit(0);
	}
}

static bool finish(const struct worker *worker)
{
	int status;

	if (!worker->plan->forks)
		return pthread_join(worker->thread, NULL) == 0;
	return waitpid(worker->pid, &status, __WALL) == worker->pid && status == 0;
}

static bool parse_kind(const char *name, struct plan *plan)
{
	static const struct {
		const char *name;
		void (*step)(const struct worker *worker, int64_t value);
	} kinds[] = {
		{ "signal", step_signal },     { "fadvise", step_fadvise },
		{ "recurse", step_recurse },   { "spin", step_spin },
		{ "pingpong", step_pingpong }, { "idle", step_idle },
	};

	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (strcmp(name, kinds[i].name) == 0)
			plan->step = kinds[i].step;
	return plan->step != NULL;
}

static bool parse_options(int argc, char **argv, struct plan *plan)
{
	static const struct option options[] = {
		{ "value", required_argument, NULL, 'v' },
		{ "depth", required_argument, NULL, 'd' },
		{ "sleep-us", required_argument, NULL, 's' },
		{ "name", required_argument, NULL, 'n' },
		{ "wait", required_argument, NULL, 'w' },
		{ "forks", no_argument, NULL, 'f' },
		{ "main", no_argument, NULL, 'm' },
		{ "early", no_argument, NULL, 'e' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		switch (option) {
		case 'v':
			plan->has_value = true;
			plan->value = strtoll(optarg, NULL, 0);
			break;
		case 'd':
			plan->depth = (unsigned)strtoul(optarg, NULL, 0);
			break;
		case 's':
			plan->sleep_us = (unsigned)strtoul(optarg, NULL, 0);
			break;
		case 'n':
			plan->name = optarg;
			break;
		case 'w':
			plan->go_file = optarg;
			break;
		case 'f':
			plan->forks = true;
			break;
		case 'm':
			plan->use_main = true;
			break;
		case 'e':
			plan->early = true;
			break;
		default:
			return false;
		}
	}
	return optind < argc && parse_kind(argv[optind++], plan);
}

static bool parse_workers(char **words, unsigned count, const struct plan *plan,
			  struct worker *workers)
{
	if (count > MAX_WORKERS || (plan->step == step_pingpong && count % 2))
		return false;
	for (unsigned i = 0; i < count; i++) {
		struct worker *worker = &workers[i];
		char *end;

		*worker = (struct worker){ .plan = plan, .index = i, .partner = &workers[i ^ 1] };
		worker->cpu = (unsigned)strtoul(words[i], &end, 10);
		if (*end != ':')
			return false;
		worker->count = strtoull(end + 1, NULL, 10);
		check(plan->step != step_pingpong || pipe2(worker->inbox, O_CLOEXEC) == 0, "pipe");
	}
	return true;
}

int main(int argc, char **argv)
{
	struct plan plan = { .depth = 1 };
	struct worker workers[MAX_WORKERS];

	bool ok = parse_options(argc, argv, &plan);
	unsigned count = (unsigned)(argc - optind);
	if (!ok || !parse_workers(argv + optind, count, &plan, workers)) {
		fputs(usage, stderr);
		return 2;
	}

	unsigned first = plan.use_main && count ? 1 : 0;
	if (!plan.early)
		announce_and_wait(&plan);
	for (unsigned i = first; i < count; i++)
		start(&workers[i]);
	if (plan.early)
		announce_and_wait(&plan);
	if (first)
		work(&workers[0]);
	for (unsigned i = first; i < count; i++)
		ok = finish(&workers[i]) && ok;
	return ok ? 0 : 1;
}
