#include "daemon/modes/server/history_host.h"

#include "daemon/modes/history_door.h"
#include "daemon/output/history/replay.h"
#include "support/file.h"

bool history_host_serves(const struct history_host *h, const struct request *request)
{
	return request->type == REQUEST_HISTORY ||
	       (h->has_excerpt &&
		(request->type == REQUEST_EVENTS || request->type == REQUEST_COUNTERS ||
		 request->type == REQUEST_CAPTURED));
}

static int take_excerpt(struct history_host *h, const struct daemon *d, uint64_t length_ns,
			struct error *err)
{
	if (d->options->mode == MODE_STDIO)
		return error_set(
			err, ENOTSUP,
			"a gatord that is started for one host has no history; run one with "
			"--history, and give its HOST[:PORT] as the target");
	if (!h->choice)
		return error_set(
			err, ENOTSUP,
			"this gatord keeps no history; start it with --history 20s -C LIST");

	int fd = history_door_ask(h->choice->door[1],
				  length_ns ? length_ns : d->options->history_ns, err);
	if (fd < 0)
		return fd;
	history_host_close(h);
	h->excerpt_fd = fd;
	h->has_excerpt = true;
	return 0;
}

int history_host_answer(struct history_host *h, const struct daemon *d,
			const struct request *request, struct buffer *out, struct error *err)
{
	int rc = request->type == REQUEST_HISTORY ? take_excerpt(h, d, request->last_ns, err) : 0;
	if (rc < 0)
		return rc;

	const struct capture_folder *documents = &h->choice->folder;
	buffer_add_text(out, request->type == REQUEST_EVENTS	 ? documents->events_xml
			     : request->type == REQUEST_COUNTERS ? documents->counters_xml
								 : documents->captured_xml);
	return out->failed ? error_no_memory(err) : 0;
}

int history_host_replay(const struct history_host *h, const struct daemon *d,
			const struct capture_host *host, struct error *err)
{
	const struct replay_config config = {
		.output = { .settings = &h->choice->settings,
			    .selection = h->choice->selection,
			    .machine = &d->machine,
			    .host = host,
			    .signal_fd = d->signal_fd,
			    .log = &d->log },
		.excerpt_fd = h->excerpt_fd,
	};
	return replay_run(&config, err);
}

void history_host_close(struct history_host *h)
{
	if (h->has_excerpt)
		file_close(&h->excerpt_fd);
	h->has_excerpt = false;
}
