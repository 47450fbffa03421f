/* losses.h: the sum of a capture's notices. All zero is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/array.h"
#include "support/sink.h"

#define LOSSES_KINDS (NOTICE_SOURCE_FAILED + 1)
#define LOSSES_LIMIT_TEXTS 64

struct loss {
	uint64_t notices;
	uint64_t count; /* summed; for NOTICE_COARSENED, the widest bin */
	uint64_t from_ns;
	uint64_t to_ns;
};

struct loss_text {
	enum notice_kind kind;
	char *text;
	uint64_t count;
};

struct losses {
	struct loss of[LOSSES_KINDS];  /* by kind; 0 takes kinds newer than this program */
	ARRAY(uint64_t) events_by_cpu; /* NOTICE_LOST_EVENTS; may stop before the last CPU */
	ARRAY(struct loss_text) texts; /* each distinct text once, up to the limit */
};

void losses_add(struct losses *l, const struct notice *notice);

/* Whether any counter's total may be too low. Lost scheduler data and wide bins leave them exact.
 */
bool losses_affect_totals(const struct losses *l);

/* Whether anything at all is missing. */
bool losses_any(const struct losses *l);

/* Releases the memory and leaves it empty. */
void losses_free(struct losses *l);
