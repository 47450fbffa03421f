/* help.h: what gatord says about itself. */
#pragma once

#include "support/buffer.h"

void help_write(struct buffer *out);

/* The lines that open standard output. Scripts match the first, so it has the form of Arm's. */
void help_write_banner(struct buffer *out);

/* The banner, and the options that were built in. */
void help_write_version(struct buffer *out);
