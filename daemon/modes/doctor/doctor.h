/* doctor.h: tries each thing that gatord depends on, for gavial doctor. */
#pragma once

#include "daemon/modes/common/daemon.h"
#include "support/buffer.h"

/*
 * Appends a checks document. Blocks for seconds, and leaves the process and the kernel as they
 * were. A check that fails is no error; a stop signal gives -ECANCELED, and stays pending.
 */
int doctor_write(const struct daemon *d, struct buffer *out, struct error *err);
