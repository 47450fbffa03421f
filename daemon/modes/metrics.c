#include "daemon/metrics/metrics.h"

#include <poll.h>
#include <unistd.h>

#include "daemon/capture/capture.h"
#include "daemon/capture/recorder.h"
#include "daemon/cli/merge.h"
#include "daemon/metrics/http.h"
#include "daemon/server/news.h"
#include "daemon/survey.h"
#include "protocol/wire.h"
#include "support/clock.h"

#define SERIES_LIMIT 50000
/* Only totals are kept, so narrow bins would be wasted work. */
#define RESOLUTION_NS (100 * NS_PER_MS)
#define FRESHNESS_NS (250 * NS_PER_MS)

struct metrics {
	const struct daemon *daemon;
	struct survey survey;
	struct settings settings;
	struct scope scope;
	struct sink sink;
	struct recorder_config config;
	struct registry *registry;
	struct recorder *recorder;
	struct http *http;
};

/* The flags that say how to collect apply here too; those that shape a host's capture do not. */
static int settle(struct metrics *m, struct error *err)
{
	struct merged merged;
	int rc = merge_settings(&merged, m->daemon->options, NULL, true, err);
	if (rc < 0)
		return rc;

	m->scope.system_wide = true;
	m->settings = (struct settings){
		.protocol = WIRE_PROTOCOL,
		.extended = true,
		.collector = merged.settings.collector,
		.efficient_ftrace = merged.settings.efficient_ftrace,
		.mmap_pages = merged.settings.mmap_pages,
		.resolution_ns = RESOLUTION_NS,
		.live_rate_ns = FRESHNESS_NS,
		.target.system_wide = true,
	};
	return 0;
}

static int choose_counters(struct metrics *m, bool again, struct error *err)
{
	const struct daemon *d = m->daemon;
	int rc = survey_open(&m->survey, d, true, again ? SURVEY_TOLERANT : SURVEY_STRICT, err);
	if (rc == 0)
		rc = survey_select(&m->survey, d, &m->config.selection, err);

	for (size_t i = 0;
	     rc == 0 && d->options->counters.counters.count && i < m->config.selection->count;
	     i++) {
		const struct counter *counter = m->config.selection->items[i].counter;
		if (counter->derived)
			log_warn(&d->log,
				 "--metrics has no values for %s, which a host derives from "
				 "scheduler data",
				 counter->id);
	}
	return rc;
}

static int open_recorder(struct metrics *m, struct error *err)
{
	const struct daemon *d = m->daemon;
	const struct registry_config registry = { m->config.selection, &d->machine, &d->log,
						  SERIES_LIMIT };
	int rc = registry_open(&m->registry, &registry, err);
	if (rc < 0)
		return rc;

	m->sink = registry_sink(m->registry);
	m->config.settings = &m->settings;
	m->config.machine = &d->machine;
	m->config.scope = &m->scope;
	m->config.tracing = m->survey.tracing;
	m->config.sink = &m->sink;
	m->config.log = &d->log;
	capture_claim_resources();
	return recorder_open(&m->recorder, &m->config, err);
}

static int collect(struct metrics *m, int listen_fd, int news_fd, struct error *err)
{
	int rc = recorder_start(m->recorder, err);
	if (rc < 0)
		return rc;

	rc = http_open(&m->http, listen_fd, m->registry, &m->daemon->options->allow, err);
	if (rc == 0) {
		struct pollfd stop = { .fd = m->daemon->signal_fd, .events = POLLIN };
		news_send(news_fd, NEWS_ACTIVE);
		TEMP_FAILURE_RETRY(poll(&stop, 1, -1));
	}
	http_close(m->http);
	recorder_stop(m->recorder);
	return rc;
}

int metrics_run(const struct daemon *d, int listen_fd, int news_fd, bool again)
{
	struct metrics m = { .daemon = d };
	struct error err;

	int rc = settle(&m, &err);
	if (rc == 0)
		rc = choose_counters(&m, again, &err);
	if (rc == 0)
		rc = open_recorder(&m, &err);
	if (rc == 0)
		rc = collect(&m, listen_fd, news_fd, &err);
	if (rc < 0)
		log_error(&d->log, "--metrics: %s", err.text);

	recorder_close(m.recorder);
	registry_close(m.registry);
	survey_close(&m.survey);
	close(listen_fd);
	return rc < 0 ? STATUS_FAILED : STATUS_OK;
}
