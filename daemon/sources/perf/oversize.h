/* oversize.h: which events may have records that are too large for a trace instance. */
#pragma once

#include "events/decode/format.h"

bool oversize_is_possible(const struct format *format);
