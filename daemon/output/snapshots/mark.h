/* mark.h: marks a trigger in the capture that a snapshot becomes. */
#pragma once

#include "daemon/output/receiver.h"
#include "protocol/trigger_mark.h"

/*
 * Sends each as a fact for gavial, and as a bookmark for Streamline. Call it once, after the raw
 * sink's start and before any value. The marks' times count from origin_ns, the capture's.
 */
int snapshot_mark(const struct receiver *to, uint64_t origin_ns, const struct trigger_mark *marks,
		  size_t count, struct error *err);
