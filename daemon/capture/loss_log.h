/* loss_log.h: tells the daemon's log what a capture lacks, since a plain client is not told. */
#pragma once

#include "support/log.h"
#include "support/losses.h"

/* Set `log`, and zero the rest. The owner frees `losses`. */
struct loss_log {
	const struct log *log;
	struct losses losses;
};

/* A sink for notices. It logs each new text at once, and adds the counts up. */
struct sink loss_log_sink(struct loss_log *l);

/* Logs the counts. */
void loss_log_totals(const struct loss_log *l);
