#include "daemon/capture/drain.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"

#define CPUS_PER_THREAD 8

/* A record is stamped a moment before it can be read, and its writer may be interrupted. */
#define SETTLING_NS (2 * NS_PER_MS)

/* Before Linux 6.1 a trace ring polls readable with a single record in it. */
#define LEAST_PAUSE_MS 2

struct worker {
	struct drain *drain;
	unsigned first_cpu;
	uint64_t fed_ns;
	pthread_t thread;
	sem_t go;
};

struct drain {
	struct drain_config config;
	struct worker *workers; /* the first leads the rounds */
	unsigned worker_count;
	unsigned started;
	sem_t done;
	bool dismissed;
	atomic_bool stopping;
	uint64_t stopped_ns; /* 0 while the sources run */
	int stop_fd;
	struct pollfd *watched;
};

static void drain_share(struct worker *w)
{
	const struct drain_config *config = &w->drain->config;

	w->fed_ns = SOURCE_EMPTY;
	for (unsigned cpu = w->first_cpu;
	     cpu < config->cpu_count && cpu < w->first_cpu + CPUS_PER_THREAD; cpu++) {
		for (size_t i = 0; i < config->source_count; i++) {
			struct source *s = config->sources[i];
			uint64_t fed_ns = s->ops->drain ? s->ops->drain(s, cpu) : SOURCE_EMPTY;
			if (fed_ns < w->fed_ns)
				w->fed_ns = fed_ns;
		}
	}
}

static void *help(void *argument)
{
	struct worker *w = argument;
	while (TEMP_FAILURE_RETRY(sem_wait(&w->go)) == 0 && !w->drain->dismissed) {
		drain_share(w);
		sem_post(&w->drain->done);
	}
	return NULL;
}

/* Returns whether every ring was emptied. */
static bool run_round(struct drain *d)
{
	uint64_t horizon_ns = (d->stopped_ns ? d->stopped_ns : clock_now_ns()) - SETTLING_NS;

	for (unsigned i = 1; i < d->worker_count; i++)
		sem_post(&d->workers[i].go);
	drain_share(&d->workers[0]);
	for (unsigned i = 1; i < d->worker_count; i++)
		TEMP_FAILURE_RETRY(sem_wait(&d->done));

	bool emptied = true;
	for (unsigned i = 0; i < d->worker_count; i++) {
		uint64_t fed_ns = d->workers[i].fed_ns;
		emptied = emptied && fed_ns == SOURCE_EMPTY;
		if (fed_ns < horizon_ns)
			horizon_ns = fed_ns;
	}
	d->config.round_ended(d->config.argument, horizon_ns);
	return emptied;
}

static void cpu_changed(void *argument, unsigned cpu, bool online, uint64_t since_ns)
{
	const struct drain *d = argument;

	for (size_t i = 0; i < d->config.source_count; i++) {
		struct source *s = d->config.sources[i];
		if (s->ops->cpu_changed)
			s->ops->cpu_changed(s, cpu, online, since_ns);
	}
}

static void wait_for_work(struct drain *d)
{
	const struct drain_config *config = &d->config;
	uint64_t began_ns = clock_now_ns();
	nfds_t count = 0;

	d->watched[count++] = (struct pollfd){ .fd = d->stop_fd, .events = POLLIN };
	if (config->hotplug)
		d->watched[count++] =
			(struct pollfd){ .fd = hotplug_fd(config->hotplug), .events = POLLIN };
	nfds_t urgent = count;

	for (unsigned cpu = 0; cpu < config->cpu_count; cpu++) {
		/* The ring of a CPU that has never been online polls as an error, at once. */
		if (config->hotplug && !hotplug_is_online(config->hotplug, cpu))
			continue;
		for (size_t i = 0; i < config->source_count; i++) {
			struct source *s = config->sources[i];
			int fd = s->ops->wake_fd ? s->ops->wake_fd(s, cpu) : -1;
			if (fd >= 0)
				d->watched[count++] = (struct pollfd){ .fd = fd, .events = POLLIN };
		}
	}

	poll(d->watched, count, (int)(config->interval_ns / NS_PER_MS));
	if (clock_now_ns() - began_ns < NS_PER_MS)
		poll(d->watched, urgent, LEAST_PAUSE_MS);
}

static void *lead(void *argument)
{
	struct drain *d = argument;

	pthread_setname_np(pthread_self(), "gatord-drain");
	while (!atomic_load(&d->stopping)) {
		if (run_round(d))
			wait_for_work(d);
		if (d->config.hotplug)
			hotplug_check(d->config.hotplug, cpu_changed, d);
	}

	for (size_t i = 0; i < d->config.source_count; i++) {
		struct source *s = d->config.sources[i];
		if (s->ops->stop)
			s->ops->stop(s);
	}
	d->stopped_ns = clock_now_ns();
	while (!run_round(d))
		continue;
	return NULL;
}

/* The helpers start first, so that the leader finds them all there. */
static int start_threads(struct drain *d)
{
	for (unsigned i = d->worker_count; i-- > 0; d->started++) {
		struct worker *w = &d->workers[i];
		*w = (struct worker){ .drain = d, .first_cpu = i * CPUS_PER_THREAD };
		sem_init(&w->go, 0, 0);

		int code = i ? pthread_create(&w->thread, NULL, help, w)
			     : pthread_create(&w->thread, NULL, lead, d);
		if (code)
			return code;
	}
	return 0;
}

int drain_start(struct drain **out, const struct drain_config *config, struct error *err)
{
	struct drain *d = calloc(1, sizeof(*d));
	if (!d)
		return error_no_memory(err);

	d->config = *config;
	d->worker_count = (config->cpu_count + CPUS_PER_THREAD - 1) / CPUS_PER_THREAD;
	d->workers = calloc(d->worker_count, sizeof(*d->workers));
	d->watched = calloc(config->source_count * config->cpu_count + 2, sizeof(*d->watched));
	d->stop_fd = eventfd(0, EFD_CLOEXEC);
	sem_init(&d->done, 0, 0);

	int code = ENOMEM;
	if (d->workers && d->watched)
		code = d->stop_fd < 0 ? errno : start_threads(d);
	if (code) {
		drain_stop(d);
		return error_errno(err, code,
				   "cannot start the threads that drain the kernel's rings");
	}
	*out = d;
	return 0;
}

uint64_t drain_stop(struct drain *d)
{
	if (!d)
		return 0;

	if (d->started && d->started == d->worker_count) {
		atomic_store(&d->stopping, true);
		eventfd_write(d->stop_fd, 1);
		pthread_join(d->workers[0].thread, NULL);
		d->started--;
	}
	d->dismissed = true;
	for (; d->workers && d->started; d->started--) {
		struct worker *w = &d->workers[d->worker_count - d->started];
		sem_post(&w->go);
		pthread_join(w->thread, NULL);
	}

	uint64_t stopped_ns = d->stopped_ns;
	file_close(&d->stop_fd);
	free(d->watched);
	free(d->workers);
	free(d);
	return stopped_ns;
}
