/* modes.h: the modes that serve no host. */
#pragma once

#include "daemon/modes/common/daemon.h"

/* -o. Returns an exit status. */
int local_capture_run(const struct daemon *d);

/* --print and --check append their text to out. */
int print_documents(const struct daemon *d, struct buffer *out, struct error *err);
int print_verdicts(const struct daemon *d, struct buffer *out, size_t *faults, struct error *err);

/* --probe-report. Fails only if the report cannot be written. */
int probe_report_write(const struct daemon *d, struct error *err);
