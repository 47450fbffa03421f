#include "daemon/modes/metrics.h"

#include <unistd.h>

#include "daemon/capture/capture.h"
#include "daemon/capture/recorder.h"
#include "daemon/config/merge.h"
#include "daemon/modes/common/news.h"
#include "daemon/output/metrics/http.h"
#include "daemon/output/metrics/scrapes.h"
#include "support/clock.h"

#define SERIES_LIMIT 50000
/* Only totals are kept, so narrow bins would be wasted work. */
#define RESOLUTION_NS (100 * NS_PER_MS)
#define FRESHNESS_NS (250 * NS_PER_MS)

struct metrics {
	const struct daemon *daemon;
	struct settings settings;
	struct scope scope;
	struct receiver receiver;
	struct recorder_config config;
	struct registry *registry;
	struct recorder *recorder;
	struct sandbox http;
};

static struct settings metrics_settings(const struct options *o)
{
	struct settings s = merge_unattended(o);
	s.resolution_ns = RESOLUTION_NS;
	s.bin_levels = false;
	s.live_rate_ns = FRESHNESS_NS;
	return s;
}

int metrics_choose(struct metrics_choice *choice, const struct daemon *d, struct error *err)
{
	int rc = kernel_inventory_open(&choice->kernel, d, true, KERNEL_INVENTORY_STRICT, err);
	if (rc == 0)
		rc = kernel_inventory_select(&choice->kernel, d, false, &choice->selection, err);
	if (rc < 0) {
		error_prefix(err, "--metrics");
		return rc;
	}

	for (size_t i = 0; d->options->counters.counters.count && i < choice->selection->count;
	     i++) {
		const struct counter *counter = choice->selection->items[i].counter;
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

	m->receiver.values = registry_sink(m->registry);
	m->config.settings = &m->settings;
	m->config.machine = &d->machine;
	m->config.scope = &m->scope;
	m->config.receiver = &m->receiver;
	m->config.log = &d->log;
	capture_claim_resources();
	return recorder_open(&m->recorder, &m->config, err);
}

static int collect(struct metrics *m, int news_fd, struct error *err)
{
	int rc = recorder_start(m->recorder, err);
	if (rc < 0)
		return rc;

	while ((rc = scrapes_answer(m->http.channel_fd, m->daemon->signal_fd, m->registry)) > 0)
		if (rc == SCRAPE_SERVING)
			news_send(news_fd, NEWS_ACTIVE);
	recorder_stop(m->recorder);
	return rc == -ECANCELED ? 0 : error_errno(err, -rc, "its HTTP server has failed");
}

int metrics_run(const struct daemon *d, const struct selection *selection, int listen_fd,
		int news_fd)
{
	struct metrics m = { .daemon = d,
			     .settings = metrics_settings(d->options),
			     .scope.system_wide = true,
			     .config.selection = selection };
	struct error err;

	int rc = http_start(&m.http, listen_fd, &d->options->allow, &err);
	close(listen_fd);
	if (rc == 0)
		rc = tracing_open(&m.config.tracing, &err);
	if (rc == 0)
		rc = open_recorder(&m, &err);
	if (rc == 0)
		rc = collect(&m, news_fd, &err);
	if (rc < 0)
		log_error(&d->log, "--metrics: %s", err.text);

	sandbox_stop(&m.http);
	recorder_close(m.recorder);
	registry_close(m.registry);
	if (m.config.tracing)
		tracing_close(m.config.tracing);
	return rc < 0 ? STATUS_FAILED : STATUS_OK;
}
