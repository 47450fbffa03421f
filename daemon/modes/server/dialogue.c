#include "daemon/modes/server/dialogue.h"

#include <string.h>
#include <unistd.h>

#include "daemon/capture/capture.h"
#include "daemon/config/status.h"
#include "daemon/modes/common/news.h"
#include "daemon/modes/server/choices.h"
#include "daemon/modes/server/history_host.h"
#include "daemon/modes/server/server_link.h"
#include "daemon/system/process/signals.h"
#include "protocol/documents/current_config.h"
#include "support/clock.h"

#define LIMIT_LOG_BYTES (64U << 20)
#define SILENT_HOST_NS (30 * NS_PER_S)

struct dialogue {
	const struct dialogue_config *config;
	const struct daemon *daemon;
	struct server_link *link;
	struct choices choices;
	struct history_host history;
	bool finished;
	bool captured;
	bool signalled;
	int status;
};

bool dialogue_write_answer(const struct daemon *d, const struct handshake *h, struct buffer *out)
{
	unsigned extension = d->options->protocol == WIRE_PROTOCOL ? h->extension : 0;
	handshake_write_answer(out, protocol_number(d->options->protocol, d->options->announced),
			       extension);
	return extension > 0;
}

void dialogue_write_current_config(const struct daemon *d, bool second_host, struct buffer *out)
{
	const struct options *o = d->options;
	if (o->protocol != WIRE_PROTOCOL) {
		message_write(out, RESPONSE_NAK, "", 0);
		return;
	}

	char here[PATH_MAX];
	const char *working_dir = o->working_dir ? o->working_dir : getcwd(here, sizeof(here));
	const struct current_config config = {
		.pid = d->main_pid,
		.uid = geteuid(),
		.is_system_wide = options_system_wide(o),
		.is_waiting_on_command = second_host,
		.wait_for_process = o->wait_process,
		.working_directory = working_dir ? working_dir : "",
		.pids = o->pids.items,
		.pid_count = o->pids.count,
	};
	struct buffer xml = { 0 };
	current_config_write(&config, &xml);
	message_write(out, RESPONSE_CURRENT_CONFIG, xml.data, xml.length);
	out->failed |= xml.failed;
	buffer_free(&xml);
}

static int send_current_config(struct dialogue *g, struct error *err)
{
	struct buffer response = { 0 };
	dialogue_write_current_config(g->daemon, false, &response);
	int rc = server_link_write(g->link, &response, err);
	buffer_free(&response);
	return rc;
}

static int decline(struct dialogue *g, struct error *err)
{
	log_debug(&g->daemon->log, "declined a command: %s", err->text);
	return server_link_respond(g->link, RESPONSE_NAK, err->text, strlen(err->text), err);
}

static int answer_request(struct dialogue *g, const struct request *request, struct error *err)
{
	struct buffer xml = { 0 };
	int rc = 0;
	if (!g->config->extended || !history_host_serves(&g->history, request))
		rc = choices_answer(&g->choices, request, &xml, err);
	else if (history_host_answer(&g->history, g->daemon, request, &xml, err) < 0)
		rc = CHOICES_DECLINED;
	if (rc == 0)
		rc = server_link_respond(g->link, RESPONSE_XML, xml.data, xml.length, err);
	buffer_free(&xml);
	return rc == CHOICES_DECLINED ? decline(g, err) : rc;
}

static int take_delivery(struct dialogue *g, struct typed_request *delivery, struct error *err)
{
	int rc = choices_deliver(&g->choices, delivery, err);
	if (rc == 0)
		return server_link_respond(g->link, RESPONSE_ACK, "", 0, err);
	return rc == CHOICES_DECLINED ? decline(g, err) : rc;
}

static void on_capture_ending(void *argument)
{
	struct dialogue *g = argument;
	g->signalled = signals_pending(g->daemon->signal_fd);
	news_send(g->config->news_fd, NEWS_RELEASED);
}

/* gavial shows its user what a private daemon tells it; the log would say it a second time. */
static void log_failure(const struct dialogue *g, const struct error *err)
{
	bool shown = g->config->extended && g->daemon->options->mode == MODE_STDIO;
	log_write(&g->daemon->log, shown ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR, "%s", err->text);
}

/* The server logged them as it started, but the drop-ins may have changed since. */
static void log_warnings(const struct dialogue *g)
{
	if (g->daemon->options->mode == MODE_SERVER && g->choices.kernel.inventory)
		inventory_log_warnings(g->choices.kernel.inventory);
}

static struct capture_host begin_capture(struct dialogue *g)
{
	news_send(g->config->news_fd, NEWS_CAPTURING);
	g->captured = true;
	g->finished = true;
	return (struct capture_host){
		.holder = &g->link->holder,
		.pipe_fd = g->link->pipe_fd,
		.on_ending = on_capture_ending,
		.argument = g,
	};
}

static void conclude_capture(struct dialogue *g, int rc, const struct error *err)
{
	if (rc < 0) {
		log_failure(g, err);
		g->status = STATUS_FAILED;
	} else if (g->signalled) {
		g->status = STATUS_CAPTURE_STOPPED;
	}
}

static int replay(struct dialogue *g, struct error *err)
{
	const struct capture_host host = begin_capture(g);
	conclude_capture(g, history_host_replay(&g->history, g->daemon, &host, err), err);
	return 0;
}

static int capture(struct dialogue *g, struct error *err)
{
	const struct daemon *d = g->daemon;
	int rc = merge_check_target(&g->choices.merged.settings, err);
	if (rc == 0)
		rc = choices_select(&g->choices, err);
	if (rc < 0)
		return rc;
	log_warnings(g);

	/* If another daemon has the socket that wakes programs, new ones still find the capture. */
	struct annotation_sockets own = { .wake_fd = -1 };
	enum session_flag wanted = g->choices.session.annotations;
	bool opens_own = d->options->mode == MODE_STDIO && wanted == SESSION_YES;
	if (opens_own)
		annotation_sockets_open(&own, false, NULL);

	const struct capture_host host = begin_capture(g);
	const struct capture_request request = {
		.settings = &g->choices.merged.settings,
		.selection = g->choices.selection,
		.machine = &d->machine,
		.tracing = g->choices.kernel.tracing,
		.host = &host,
		.signal_fd = d->signal_fd,
		.annotations = opens_own	      ? &own
			       : wanted != SESSION_NO ? g->config->annotations
						      : NULL,
		.log_path = d->log_path[0] ? d->log_path : NULL,
		.log = &d->log,
	};
	conclude_capture(g, capture_run(&request, err), err);
	annotation_sockets_close(&own);
	return 0;
}

static void finish(struct dialogue *g, enum news news)
{
	g->finished = true;
	news_send(g->config->news_fd, news);
	server_link_hang_up(g->link);
}

static int obey_command(struct dialogue *g, uint8_t code, struct error *err)
{
	switch (code) {
	case COMMAND_APC_START:
		return g->history.has_excerpt ? replay(g, err) : capture(g, err);
	case COMMAND_APC_STOP:
	case COMMAND_DISCONNECT:
		finish(g, NEWS_RELEASED);
		return 0;
	case COMMAND_PING:
		return server_link_respond(g->link, RESPONSE_ACK, "", 0, err);
	case COMMAND_EXIT:
		finish(g, NEWS_EXIT);
		return 0;
	case COMMAND_CURRENT_CONFIG:
		return send_current_config(g, err);
	default:
		error_format(err, 0, "unknown command %u", code);
		return g->daemon->options->protocol == WIRE_PROTOCOL ? -EPROTO : decline(g, err);
	}
}

static int obey(struct dialogue *g, struct typed_request *r, struct error *err)
{
	log_trace(&g->daemon->log, "request of type %u, command %u", r->type, r->command);
	switch (r->type) {
	case HOLDER_COMMAND:
		return obey_command(g, r->command, err);
	case HOLDER_REQUEST:
		return answer_request(g, &r->request, err);
	case HOLDER_SESSION:
	case HOLDER_CONFIGURATION:
	case HOLDER_DEFINITIONS:
		return take_delivery(g, r, err);
	case HOLDER_DECLINED:
		return decline(g, &r->text);
	case HOLDER_FAULT:
		return error_set(err, EPROTO, "%s", r->text.text);
	default:
		return error_set(err, EPROTO, "the host has been greeted already");
	}
}

static void end_with_error(struct dialogue *g, const struct error *err)
{
	const struct daemon *d = g->daemon;
	struct buffer text = { 0 };
	struct buffer ending = { 0 };
	bool has_log = d->log_path[0] && d->options->protocol == WIRE_PROTOCOL;
	/* Whatever could be read is still of use. */
	if (has_log)
		(void)file_read(d->log_path, LIMIT_LOG_BYTES, &text, NULL);
	message_write_last_words(&ending, has_log ? &text : NULL, err->text);
	buffer_free(&text);
	message_write(&ending, RESPONSE_APC_DATA, "", 0);

	news_send(g->config->news_fd, NEWS_RELEASED);
	if (server_link_write(g->link, &ending, NULL) == 0)
		server_link_hang_up(g->link);
	buffer_free(&ending);
}

static bool is_an_ordinary_end(int rc)
{
	return rc == -ECONNRESET || rc == -ECANCELED;
}

static int converse(const struct dialogue_config *config, struct server_link *link)
{
	struct dialogue g = { .config = config,
			      .daemon = config->daemon,
			      .link = link,
			      .history.choice = config->history };
	struct typed_request request = { 0 };
	struct error err;

	int rc = choices_open(&g.choices, g.daemon, config->extended, &err);
	for (bool first = true; rc == 0 && !g.finished; first = false) {
		rc = server_link_read_request(link, &request, &err);
		if (rc == 0 && first)
			news_send(config->news_fd, NEWS_ACTIVE);
		if (rc == 0)
			rc = obey(&g, &request, &err);
		typed_request_free(&request);
	}

	if (is_an_ordinary_end(rc)) {
		log_debug(&g.daemon->log, "%s", err.text);
		finish(&g, NEWS_RELEASED);
	} else if (rc < 0) {
		log_failure(&g, &err);
		end_with_error(&g, &err);
		g.status = STATUS_FAILED;
	}
	if (!g.captured)
		log_warnings(&g);
	history_host_close(&g.history);
	choices_close(&g.choices);
	return g.status;
}

static int greet(struct dialogue_config *config, struct server_link *link, struct error *err)
{
	struct typed_request r = { 0 };
	struct buffer answer = { 0 };
	int rc = server_link_read_request(link, &r, err);
	if (rc == 0 && r.type != HOLDER_GREETING)
		rc = error_set(err, EPROTO, "%s",
			       r.type == HOLDER_FAULT ? r.text.text : "the host gave no greeting");
	if (rc == 0) {
		const struct handshake handshake = { .extension = r.extension };
		config->extended = dialogue_write_answer(config->daemon, &handshake, &answer);
		rc = server_link_write(link, &answer, err);
	}
	buffer_free(&answer);
	typed_request_free(&r);
	return rc;
}

static int serve(struct dialogue_config config, int in_fd, int out_fd)
{
	const struct daemon *d = config.daemon;
	struct holder_config holder = {
		.handover_fd = config.handover_fd,
		.in_fd = in_fd,
		.out_fd = out_fd,
		/* Events XML is what people save in their own encodings. */
		.any_encoding = choices_may_define(d->options),
		.silent_ns = SILENT_HOST_NS,
	};
	struct server_link link;
	struct error err;
	int rc = server_link_open(&link, &holder, d->signal_fd, &err);
	file_close(&holder.handover_fd);
	file_close(&holder.in_fd);
	file_close(&holder.out_fd);
	if (rc == 0 && config.handover_fd < 0)
		rc = greet(&config, &link, &err);

	int status = rc == 0 ? converse(&config, &link) : STATUS_OK;
	if (rc < 0 && !is_an_ordinary_end(rc)) {
		log_error(&d->log, "%s", err.text);
		status = STATUS_FAILED;
	}
	return server_link_close(&link, &d->log) ? status : STATUS_FAILED;
}

int dialogue_run(const struct dialogue_config *config)
{
	return serve(*config, -1, -1);
}

int dialogue_run_on(const struct daemon *d, int in_fd, int out_fd)
{
	return serve((struct dialogue_config){ .daemon = d, .handover_fd = -1, .news_fd = -1 },
		     in_fd, out_fd);
}
