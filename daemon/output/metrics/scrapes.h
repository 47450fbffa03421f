/* scrapes.h: how the sandboxed HTTP server gets a page from the process that has the registry. */
#pragma once

#include "daemon/output/metrics/registry.h"

/* The types of the messages on their channel. */
enum scrape_word {
	/* From the server, and without a body: all that it can say */
	SCRAPE_SERVING = 1,
	SCRAPE_ASK,
	/* To the server */
	SCRAPE_PART,
	SCRAPE_END,
	SCRAPE_NO_MEMORY,
};

/* In the server. Appends the page, or sets page->failed. */
void scrapes_ask(int channel_fd, struct buffer *page);

/*
 * Waits for one message of the server, and answers it. Returns its word; -ECANCELED once stop_fd is
 * readable; or another negative errno if the server has ended, or said anything else.
 */
int scrapes_answer(int channel_fd, int stop_fd, struct registry *registry);
