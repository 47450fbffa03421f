#include "daemon/modes/history_door.h"

#include "daemon/output/history/replay.h"
#include "daemon/system/process/channel.h"
#include "support/file.h"

/* Less than gavial's own patience, so that its user learns the cause. */
#define ANSWER_MS 8000

/* It brings a channel for the answer, which is an excerpt's descriptor or the text of an error. */
struct door_request {
	uint64_t asked_ns; /* absolute */
	uint64_t length_ns;
};

int history_door_ask(int door_fd, uint64_t length_ns, struct error *err)
{
	const struct door_request request = { clock_now_ns(), length_ns };
	struct channel_message answer;
	int ends[2];
	int excerpt_fd = -1;

	int rc = channel_open(ends, err);
	if (rc < 0)
		return rc;
	rc = channel_send(door_fd, 0, &request, sizeof(request), ends[1], CHANNEL_NO_WAIT);
	file_close(&ends[1]);
	if (rc == 0)
		rc = channel_receive(ends[0], &answer, &excerpt_fd, ANSWER_MS);
	file_close(&ends[0]);

	if (rc != 0)
		return error_set(
			err, -rc,
			"the process that keeps the --history does not answer; gatord's log "
			"may say why");
	if (excerpt_fd < 0)
		return error_set(err, EIO, "%.*s", (int)answer.length, (const char *)answer.body);
	return excerpt_fd;
}

void history_door_answer(int door_fd, struct history *h)
{
	struct channel_message message;
	struct door_request request;
	struct error err;
	int answer_fd = -1;

	if (channel_receive(door_fd, &message, &answer_fd, CHANNEL_NO_WAIT) < 0 ||
	    !channel_body(&message, &request, sizeof(request))) {
		file_close(&answer_fd);
		return;
	}

	/* It may have waited through a restart. */
	uint64_t origin_ns = history_origin_ns(h);
	struct history_range range = {
		request.asked_ns > origin_ns ? request.asked_ns - origin_ns : HISTORY_NOW,
		request.length_ns,
	};
	int excerpt_fd = excerpt_create(&err);
	int rc = excerpt_fd < 0 ? excerpt_fd : history_excerpt(h, range, excerpt_fd, &err);
	/* If the asker has gone, nobody is left to tell. */
	(void)channel_send(answer_fd, 0, err.text, rc < 0 ? strlen(err.text) : 0,
			   rc < 0 ? -1 : excerpt_fd, CHANNEL_NO_WAIT);
	file_close(&excerpt_fd);
	file_close(&answer_fd);
}
