/* losses.h: tells the daemon's log what a capture lacks, since a plain client is not told. */
#pragma once

#include "support/log.h"
#include "support/sink.h"

/* Set `log`, and zero the rest. */
struct losses {
	const struct log *log;
	bool seen[NOTICE_SOURCE_FAILED + 1];
	uint64_t counts[NOTICE_SOURCE_FAILED + 1];
	unsigned texts_logged;
};

/* A sink for notices. It logs remarks and failures at once, and adds the rest up. */
struct sink losses_sink(struct losses *l);

void losses_log(const struct losses *l);
