/* playback.h: plays a scenario to an engine, as a kernel and the daemon's rounds would. */
#pragma once

#include "support/sink.h"
#include "tests/unit/events/scenario.h"

/* Each entry's counter is named by its index, as one digit. */
void playback_run(struct scenario *s, struct sink sink);
