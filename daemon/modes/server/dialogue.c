#include "daemon/server/dialogue.h"

#include <string.h>
#include <unistd.h>

#include "daemon/capture/capture.h"
#include "daemon/process/signals.h"
#include "daemon/process/status.h"
#include "daemon/server/choices.h"
#include "daemon/server/news.h"
#include "protocol/documents/current_config.h"

#define LIMIT_LOG_BYTES (64U << 20)

struct dialogue {
	const struct dialogue_config *config;
	const struct daemon *daemon;
	struct link *link;
	struct choices choices;
	bool finished;
	bool captured;
	bool signalled;
	int status;
};

bool dialogue_write_answer(const struct daemon *d, const struct handshake *h, struct buffer *out)
{
	unsigned extension = d->options->protocol == WIRE_PROTOCOL ? h->extension : 0;
	handshake_write_answer(out, d->options->protocol, extension);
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
	int rc = link_write(g->link, &response, err);
	buffer_free(&response);
	return rc;
}

static int decline(struct dialogue *g, struct error *err)
{
	log_debug(&g->daemon->log, "declined a command: %s", err->text);
	return link_respond(g->link, RESPONSE_NAK, err->text, strlen(err->text), err);
}

static int answer_request(struct dialogue *g, const struct message *command, struct error *err)
{
	struct buffer xml = { 0 };
	int rc = choices_answer(&g->choices, command->body, command->length, &xml, err);
	if (rc == 0)
		rc = link_respond(g->link, RESPONSE_XML, xml.data, xml.length, err);
	buffer_free(&xml);
	return rc == CHOICES_DECLINED ? decline(g, err) : rc;
}

static int take_delivery(struct dialogue *g, const struct message *command, struct error *err)
{
	int rc = choices_deliver(&g->choices, command->body, command->length, err);
	if (rc == 0)
		return link_respond(g->link, RESPONSE_ACK, "", 0, err);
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
	if (g->daemon->options->mode == MODE_SERVER && g->choices.survey.inventory)
		inventory_log_warnings(g->choices.survey.inventory);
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

	const struct capture_host host = {
		.in_fd = g->link->in_fd,
		.out_fd = g->link->out_fd,
		.on_ending = on_capture_ending,
		.argument = g,
	};
	const struct capture_request request = {
		.settings = &g->choices.merged.settings,
		.selection = g->choices.selection,
		.machine = &d->machine,
		.tracing = g->choices.survey.tracing,
		.host = &host,
		.signal_fd = d->signal_fd,
		.annotations = g->config->annotations,
		.log_path = d->log_path[0] ? d->log_path : NULL,
		.log = &d->log,
	};
	news_send(g->config->news_fd, NEWS_CAPTURING);
	link_hand_over(g->link);
	g->captured = true;
	g->finished = true;
	if (capture_run(&request, err) < 0) {
		log_failure(g, err);
		g->status = STATUS_FAILED;
	} else if (g->signalled) {
		g->status = STATUS_CAPTURE_STOPPED;
	}
	return 0;
}

static void finish(struct dialogue *g, enum news news)
{
	g->finished = true;
	news_send(g->config->news_fd, news);
	link_hang_up(g->link);
}

static int obey(struct dialogue *g, const struct message *command, struct error *err)
{
	log_trace(&g->daemon->log, "command %u with %zu bytes", command->code, command->length);
	switch (command->code) {
	case COMMAND_REQUEST_XML:
		return answer_request(g, command, err);
	case COMMAND_DELIVER_XML:
		return take_delivery(g, command, err);
	case COMMAND_APC_START:
		return capture(g, err);
	case COMMAND_APC_STOP:
	case COMMAND_DISCONNECT:
		finish(g, NEWS_RELEASED);
		return 0;
	case COMMAND_PING:
		return link_respond(g->link, RESPONSE_ACK, "", 0, err);
	case COMMAND_EXIT:
		finish(g, NEWS_EXIT);
		return 0;
	case COMMAND_CURRENT_CONFIG:
		return send_current_config(g, err);
	default:
		error_format(err, 0, "unknown command %u", command->code);
		return g->daemon->options->protocol == WIRE_PROTOCOL ? -EPROTO : decline(g, err);
	}
}

static void write_log(const struct daemon *d, struct buffer *out)
{
	struct buffer text = { 0 };
	/* Whatever could be read is still of use. */
	(void)file_read(d->log_path, LIMIT_LOG_BYTES, &text, NULL);
	for (size_t done = 0; done < text.length; done += WIRE_LOG_PIECE_BYTES) {
		size_t left = text.length - done;
		message_write(out, RESPONSE_LOG, text.data + done,
			      left < WIRE_LOG_PIECE_BYTES ? left : WIRE_LOG_PIECE_BYTES);
	}
	message_write(out, RESPONSE_LOG, "", 0);
	buffer_free(&text);
}

static void end_with_error(struct dialogue *g, const struct error *err)
{
	struct buffer ending = { 0 };
	if (g->daemon->log_path[0] && g->daemon->options->protocol == WIRE_PROTOCOL)
		write_log(g->daemon, &ending);
	message_write(&ending, RESPONSE_ERROR, err->text, strlen(err->text));
	message_write(&ending, RESPONSE_APC_DATA, "", 0);

	news_send(g->config->news_fd, NEWS_RELEASED);
	if (link_write(g->link, &ending, NULL) == 0)
		link_hang_up(g->link);
	buffer_free(&ending);
}

int dialogue_run(const struct dialogue_config *config)
{
	struct dialogue g = { .config = config, .daemon = config->daemon, .link = config->link };
	struct message command;
	struct error err;

	int rc = choices_open(&g.choices, g.daemon, config->extended, &err);
	for (bool first = true; rc == 0 && !g.finished; first = false) {
		rc = link_read_command(g.link, &command, &err);
		if (rc == 0 && first)
			news_send(config->news_fd, NEWS_ACTIVE);
		if (rc == 0)
			rc = obey(&g, &command, &err);
	}

	if (rc == -ECONNRESET || rc == -ECANCELED) {
		log_debug(&g.daemon->log, "%s", err.text);
		news_send(config->news_fd, NEWS_RELEASED);
	} else if (rc < 0) {
		log_failure(&g, &err);
		end_with_error(&g, &err);
		g.status = STATUS_FAILED;
	}
	if (!g.captured)
		log_warnings(&g);
	choices_close(&g.choices);
	return g.status;
}
