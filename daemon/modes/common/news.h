/* news.h: what a child tells the server, one byte at a time through a pipe. */
#pragma once

#include "support/file.h"

enum news {
	NEWS_ACTIVE,	/* the host has sent a command; or, a resident is at work */
	NEWS_CAPTURING, /* the host has sent APC Start */
	NEWS_RELEASED,	/* another host may come, though this process still has to tidy up */
	NEWS_EXIT,	/* the host has asked the daemon to exit */
};

/* fd is -1 when there is no server. If it has died, there is nobody left to tell. */
static inline void news_send(int fd, enum news news)
{
	uint8_t byte = (uint8_t)news;
	if (fd >= 0)
		(void)file_write_all(fd, &byte, 1);
}
