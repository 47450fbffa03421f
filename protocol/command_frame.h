/*
 * command_frame.h: FRAME_COMMAND, the news of a command that the daemon runs for its host. Each
 * frame holds one. Conventions are in frame.h.
 */
#pragma once

#include "protocol/frame.h"
#include "support/child.h"

enum command_news_kind {
	COMMAND_NEWS_OUTPUT = 1, /* these two have their descriptors' numbers */
	COMMAND_NEWS_ERRORS = 2,
	COMMAND_NEWS_STARTED = 3,
	COMMAND_NEWS_ENDED = 4,
};

struct command_news {
	enum command_news_kind kind;
	const uint8_t *bytes; /* of output */
	size_t length;
	struct command_result result; /* of its end */
};

/* Writes a whole frame. */
void command_frame_write(struct buffer *out, const struct command_news *news);

/* Returns 0 or -EBADMSG. The kind may be one that a later version added. */
int command_frame_read(struct cursor *c, struct command_news *out);
