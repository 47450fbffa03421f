/* thread_source.h: what /proc says about one thread, for counters that are grouped by it. */
#pragma once

#include "events/series/threads.h"

extern const struct thread_source proc_thread_source;
