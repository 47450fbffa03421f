/* running.h: who has each CPU, from /proc. A CPU that never switches threads gives no record. */
#pragma once

#include "support/buffer.h"

/* Appends the text of FACT_RUNNING. */
void running_describe(struct buffer *out);
