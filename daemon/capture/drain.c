#include "daemon/capture/drain.h"

#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/worker.h"

#define CPUS_PER_THREAD 8
#define THREAD_NAME "gatord-drain"

/* A record is stamped a moment before it can be read, and its writer may be interrupted. */
#define SETTLING_NS (2 * NS_PER_MS)

/* Before Linux 6.1 a trace ring polls readable with a single record in it. */
#define LEAST_PAUSE_MS 2

/* The CPUs of one thread. */
struct drain_share {
	struct drain *drain;
	unsigned first_cpu;
	uint64_t fed_ns;
	struct worker thread;
	sem_t go;
};

struct drain {
	struct drain_config config;
	unsigned share_count;
	sem_t done;
	bool dismissed;
	uint64_t stopped_ns; /* 0 while the sources run */
	int stop_fd;
	struct pollfd *watched;
	struct drain_share shares[]; /* the first one's thread leads the rounds */
};

static void drain_share(struct drain_share *share)
{
	const struct drain_config *config = &share->drain->config;

	share->fed_ns = SOURCE_EMPTY;
	for (unsigned cpu = share->first_cpu;
	     cpu < config->cpu_count && cpu < share->first_cpu + CPUS_PER_THREAD; cpu++) {
		for (size_t i = 0; i < config->source_count; i++) {
			struct source *s = config->sources[i];
			uint64_t fed_ns = s->ops->drain ? s->ops->drain(s, cpu) : SOURCE_EMPTY;
			if (fed_ns < share->fed_ns)
				share->fed_ns = fed_ns;
		}
	}
}

static void *help(void *argument)
{
	struct drain_share *share = argument;
	while (TEMP_FAILURE_RETRY(sem_wait(&share->go)) == 0 && !share->drain->dismissed) {
		drain_share(share);
		sem_post(&share->drain->done);
	}
	return NULL;
}

/* Returns whether every ring was emptied. */
static bool run_round(struct drain *d)
{
	uint64_t horizon_ns = (d->stopped_ns ? d->stopped_ns : clock_now_ns()) - SETTLING_NS;

	for (unsigned i = 1; i < d->share_count; i++)
		sem_post(&d->shares[i].go);
	drain_share(&d->shares[0]);
	for (unsigned i = 1; i < d->share_count; i++)
		TEMP_FAILURE_RETRY(sem_wait(&d->done));

	bool emptied = true;
	for (unsigned i = 0; i < d->share_count; i++) {
		uint64_t fed_ns = d->shares[i].fed_ns;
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

static void watch(struct drain *d, nfds_t *count, int fd)
{
	if (fd >= 0)
		d->watched[(*count)++] = (struct pollfd){ .fd = fd, .events = POLLIN };
}

static void wait_for_work(struct drain *d)
{
	const struct drain_config *config = &d->config;
	uint64_t began_ns = clock_now_ns();
	nfds_t count = 0;

	watch(d, &count, d->stop_fd);
	if (config->hotplug)
		watch(d, &count, hotplug_fd(config->hotplug));
	nfds_t urgent = count;

	for (unsigned cpu = 0; cpu < config->cpu_count; cpu++) {
		/* The ring of a CPU that has never been online polls as an error, at once. */
		if (config->hotplug && !hotplug_is_online(config->hotplug, cpu))
			continue;
		for (size_t i = 0; i < config->source_count; i++) {
			struct source *s = config->sources[i];
			if (s->ops->wake_fd)
				watch(d, &count, s->ops->wake_fd(s, cpu));
			if (s->ops->second_wake_fd)
				watch(d, &count, s->ops->second_wake_fd(s, cpu));
		}
	}

	uint64_t pause_ns = config->interval_ns;
	if (config->grid_ns)
		pause_ns -= (began_ns + pause_ns - SETTLING_NS - config->grid_ns) % pause_ns;
	poll(d->watched, count, (int)((pause_ns + NS_PER_MS - 1) / NS_PER_MS));
	if (clock_now_ns() - began_ns < NS_PER_MS)
		poll(d->watched, urgent, LEAST_PAUSE_MS);
}

static void *lead(void *argument)
{
	struct drain *d = argument;

	for (bool is_last = false; !is_last;) {
		if (run_round(d))
			wait_for_work(d);
		is_last = latch_is_set(d->stop_fd);
		if (d->config.hotplug)
			hotplug_check(d->config.hotplug, is_last, cpu_changed, d);
	}

	if (d->config.stopping)
		d->config.stopping(d->config.argument);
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
static int start_threads(struct drain *d, struct error *err)
{
	int rc = latch_open(&d->stop_fd, err);
	for (unsigned i = 0; i < d->share_count; i++) {
		d->shares[i] = (struct drain_share){ .drain = d, .first_cpu = i * CPUS_PER_THREAD };
		sem_init(&d->shares[i].go, 0, 0);
	}
	for (unsigned i = 1; rc == 0 && i < d->share_count; i++)
		rc = worker_start(&d->shares[i].thread, THREAD_NAME, help, &d->shares[i], err);
	return rc < 0 ? rc : worker_start(&d->shares[0].thread, THREAD_NAME, lead, d, err);
}

int drain_start(struct drain **out, const struct drain_config *config, struct error *err)
{
	unsigned share_count = (config->cpu_count + CPUS_PER_THREAD - 1) / CPUS_PER_THREAD;
	struct drain *d = calloc(1, sizeof(*d) + share_count * sizeof(d->shares[0]));
	struct pollfd *watched =
		calloc(2 * config->source_count * config->cpu_count + 2, sizeof(*watched));
	if (!d || !watched) {
		free(d);
		free(watched);
		return error_no_memory(err);
	}

	*d = (struct drain){
		.config = *config, .share_count = share_count, .stop_fd = -1, .watched = watched
	};
	sem_init(&d->done, 0, 0);
	int rc = start_threads(d, err);
	if (rc < 0) {
		drain_stop(d);
		return rc;
	}
	*out = d;
	return 0;
}

uint64_t drain_stop(struct drain *d)
{
	if (!d)
		return 0;

	if (d->shares[0].thread.running)
		latch_set(d->stop_fd);
	worker_join(&d->shares[0].thread);
	d->dismissed = true;
	for (unsigned i = 1; i < d->share_count; i++) {
		sem_post(&d->shares[i].go);
		worker_join(&d->shares[i].thread);
	}

	uint64_t stopped_ns = d->stopped_ns;
	file_close(&d->stop_fd);
	free(d->watched);
	free(d);
	return stopped_ns;
}
