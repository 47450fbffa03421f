#include "daemon/output/metrics/scrapes.h"

#include <poll.h>

#include "daemon/system/process/channel.h"
#include "support/array.h"

void scrapes_ask(int channel_fd, struct buffer *page)
{
	struct channel_message m;
	int rc = channel_send(channel_fd, SCRAPE_ASK, NULL, 0, -1, CHANNEL_FOR_EVER);
	while (rc == 0 && (rc = channel_receive(channel_fd, &m, NULL, CHANNEL_FOR_EVER)) == 0 &&
	       m.type == SCRAPE_PART)
		buffer_add(page, m.body, m.length);
	page->failed |= rc != 0 || m.type != SCRAPE_END;
}

static int await(int channel_fd, short events, int stop_fd)
{
	struct pollfd fds[] = { { stop_fd, POLLIN, 0 }, { channel_fd, events, 0 } };
	if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0)
		return error_result(errno);
	return fds[0].revents ? -ECANCELED : 0;
}

static int send_part(int channel_fd, int stop_fd, enum scrape_word word, const void *bytes,
		     size_t length)
{
	int rc = await(channel_fd, POLLOUT, stop_fd);
	return rc < 0 ? rc : channel_send(channel_fd, word, bytes, length, -1, CHANNEL_NO_WAIT);
}

static int send_page(int channel_fd, int stop_fd, const struct buffer *page)
{
	for (size_t done = 0; !page->failed && done < page->length; done += CHANNEL_MAX_BYTES) {
		size_t left = page->length - done;
		int rc = send_part(channel_fd, stop_fd, SCRAPE_PART, page->data + done,
				   left < CHANNEL_MAX_BYTES ? left : CHANNEL_MAX_BYTES);
		if (rc < 0)
			return rc;
	}
	return send_part(channel_fd, stop_fd, page->failed ? SCRAPE_NO_MEMORY : SCRAPE_END, NULL,
			 0);
}

int scrapes_answer(int channel_fd, int stop_fd, struct registry *registry)
{
	struct channel_message m;
	int rc = await(channel_fd, POLLIN, stop_fd);
	if (rc < 0)
		return rc;
	rc = channel_receive(channel_fd, &m, NULL, CHANNEL_NO_WAIT);
	if (rc < 0)
		return rc;
	if (m.length || (m.type != SCRAPE_SERVING && m.type != SCRAPE_ASK))
		return -EPROTO;

	if (m.type == SCRAPE_ASK) {
		struct buffer page = { 0 };
		registry_write(registry, &page);
		rc = send_page(channel_fd, stop_fd, &page);
		buffer_free(&page);
	}
	return rc < 0 ? rc : (int)m.type;
}
