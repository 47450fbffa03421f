/* programs.h: the sandbox that holds the annotating programs' connections. */
#pragma once

#include "daemon/sources/annotations/streams.h"

/* What its parent sends. It answers as streams.h describes. */
enum programs_order {
	PROGRAMS_LISTEN_WAKE, /* a client waits for one byte, which tells it to connect for data */
	PROGRAMS_LISTEN_DATA, /* both bring a listening socket */
	PROGRAMS_DISMISS,     /* the body is a stream's number, as a uint32_t */
};

/* Once the parent has shut its side of the channel, it passes on what is left and returns. */
int programs_serve(int channel_fd, void *unused);
