/* capture_json.h: what every command's JSON says about the capture itself. */
#pragma once

#include "host/stream/stream.h"
#include "host/text/json.h"

/* {"source", "target", "uname", "cpus", "duration_ns", ...}. Commands put it under "capture". */
json_t *json_capture(const struct stream *s);
