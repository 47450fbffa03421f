#include "daemon/output/output.h"

#include <stdlib.h>

#include "daemon/output/command_relay.h"
#include "daemon/output/raw_encoder.h"
#include "protocol/message.h"
#include "support/clock.h"
#include "support/file.h"

#define LOG_LIMIT_BYTES (64U << 20)

static const struct host_patience patience = {
	.stalled_ns = 30 * NS_PER_S,
	.signalled_ns = 3 * NS_PER_S,
};

struct output {
	struct output_config config;
	struct host_link *link;
	struct local_folder *folder;
	struct outbox *outbox;
	struct encoder_config encoding;
	struct encoder *encoder;
	struct raw_encoder *raw_encoder;
	struct raw_sink raw;
	struct receiver receiver;
	struct command_relay *relay;
};

/* The published profile has no responses above NAK. */
static bool is_current_protocol(const struct output *o)
{
	return o->config.settings->protocol != WIRE_PROTOCOL_PUBLISHED;
}

int output_open(struct output **out, const struct output_config *config, struct error *err)
{
	struct output *o = calloc(1, sizeof(*o));
	if (!o)
		return error_no_memory(err);
	o->config = *config;

	struct host_link_config link = { .host = config->host,
					 .patience = patience,
					 .signal_fd = config->signal_fd,
					 .stop_fd = config->stop_fd,
					 .log = config->log };
	int rc = config->host ? host_link_open(&o->link, &link, err) : 0;
	if (rc < 0)
		free(o);
	else
		*out = o;
	return rc;
}

static int open_outbox(struct output *o, struct error *err)
{
	struct outbox_config config = {
		.destination = o->link ? host_link_destination(o->link)
				       : local_folder_destination(o->folder),
		.one_shot_bytes = o->config.settings->one_shot_bytes,
		.stop_fd = o->config.stop_fd,
	};
	int rc = outbox_open(&o->outbox, &config, err);
	return rc == 0 && o->link ? host_link_listen(o->link, o->outbox, err) : rc;
}

static uint64_t flush(void *context)
{
	return encoder_flush(context);
}

int output_start(struct output *o, struct error *err)
{
	const struct output_config *c = &o->config;
	int rc = o->link ? 0 : local_folder_open(&o->folder, c->folder, c->log, err);
	if (rc == 0)
		rc = open_outbox(o, err);

	o->encoding = (struct encoder_config){ c->settings, c->selection, c->machine,
					       o->outbox,   c->log,	  !o->link };
	if (rc == 0)
		rc = encoder_open(&o->encoder, &o->encoding, err);
	if (rc == 0)
		rc = raw_encoder_open(&o->raw_encoder, &o->encoding, o->encoder, err);
	if (rc < 0)
		return rc;

	o->raw = raw_encoder_sink(o->raw_encoder);
	o->receiver = (struct receiver){ .values = encoder_sink(o->encoder),
					 .raw = &o->raw,
					 .flush = flush,
					 .context = o->encoder };
	return 0;
}

const struct receiver *output_receiver(const struct output *o)
{
	return &o->receiver;
}

void output_announce_wait(struct output *o)
{
	if (o->link && is_current_protocol(o))
		outbox_respond(o->outbox, RESPONSE_ACTIVITY_STARTED);
}

void output_pause(struct output *o, bool paused)
{
	outbox_pause(o->outbox, paused);
}

int output_sync(struct output *o, struct error *err)
{
	return outbox_sync(o->outbox, err);
}

int output_relay_command(struct output *o, const int pipe_fds[2], struct error *err)
{
	return command_relay_open(&o->relay, o->outbox, pipe_fds, err);
}

void output_end_command(struct output *o, const struct command_result *result)
{
	command_relay_close(o->relay, result);
	o->relay = NULL;
}

void output_hurry(struct output *o)
{
	if (o->link)
		host_link_hurry(o->link);
}

void output_set_width(struct output *o, uint64_t from_ns, uint64_t width_ns)
{
	encoder_set_width(o->encoder, from_ns, width_ns);
}

bool output_has_predecessor(const struct output *o)
{
	return o->folder && local_folder_has_predecessor(o->folder);
}

/* The first frames reach the disk first: if it is full, an earlier capture must stay. */
int output_publish(struct output *o, struct error *err)
{
	if (!o->folder)
		return 0;
	int rc = outbox_sync(o->outbox, err);
	return rc < 0 ? rc : local_folder_publish(o->folder, err);
}

bool output_one_shot_is_full(struct output *o)
{
	return outbox_one_shot_is_full(o->outbox);
}

/* Returns whether a log goes with this capture. The caller has not logged `failure` yet. */
static bool read_log(const struct output *o, const char *failure, struct buffer *text)
{
	if (!o->config.log_path)
		return false;

	struct error why;
	if (file_read(o->config.log_path, LOG_LIMIT_BYTES, text, &why) < 0)
		log_warn(o->config.log, "The capture's log is incomplete: %s", why.text);
	if (failure)
		buffer_printf(text, "ERROR: %s\n", failure);
	return true;
}

static void take_leave(struct output *o, const char *failure)
{
	struct buffer text = { 0 };
	struct buffer last_words = { 0 };
	bool has_log = is_current_protocol(o) && read_log(o, failure, &text);
	message_write_last_words(&last_words, has_log ? &text : NULL, failure);
	buffer_free(&text);
	host_link_end(o->link, &last_words);
	buffer_free(&last_words);
}

static int finish_for_host(struct output *o, int rc, struct error *err)
{
	host_link_hurry(o->link);

	struct error why;
	int sent = o->outbox ? outbox_finish(o->outbox, &why) : 0;
	if (rc == 0)
		rc = host_link_fault(o->link, err);
	if (rc == 0 && sent < 0 && !host_link_is_lost(o->link)) {
		rc = sent;
		*err = why;
	}
	take_leave(o, rc < 0 ? err->text : NULL);
	return rc;
}

static int finish_folder(struct output *o, int rc, struct error *err)
{
	if (!local_folder_is_published(o->folder))
		return rc;

	struct error why;
	int written = outbox_finish(o->outbox, &why);
	if (written == 0) {
		struct buffer text = { 0 };
		bool has_log = read_log(o, rc < 0 ? err->text : NULL, &text);
		written = local_folder_finish(o->folder, has_log ? &text : NULL, &why);
		buffer_free(&text);
	}
	if (rc < 0 || written == 0)
		return rc;
	return error_set(err, -written,
			 "%s; the capture ended early, and %s holds what came before", why.text,
			 o->config.folder->path);
}

int output_finish(struct output *o, int rc, struct error *err)
{
	if (o->link)
		return finish_for_host(o, rc, err);
	return o->folder ? finish_folder(o, rc, err) : rc;
}

void output_close(struct output *o)
{
	if (!o)
		return;
	raw_encoder_close(o->raw_encoder);
	encoder_close(o->encoder);
	if (o->link)
		host_link_linger(o->link);
	host_link_close(o->link);
	outbox_close(o->outbox);
	local_folder_close(o->folder);
	free(o);
}
