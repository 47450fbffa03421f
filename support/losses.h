/* losses.h: the sum of a capture's notices. All zero is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/array.h"
#include "support/sink.h"

#define LOSSES_LIMIT_TEXTS 64 /* of each kind */

struct loss {
	uint64_t notices;
	uint64_t count; /* summed; for NOTICE_COARSENED, the widest bin */
	uint64_t from_ns;
	uint64_t to_ns;
	size_t texts;
};

struct loss_text {
	enum notice_kind kind;
	char *text;
	uint64_t count;
};

struct losses {
	struct loss of[NOTICE_KINDS];
	ARRAY(uint64_t) events_by_cpu; /* NOTICE_LOST_EVENTS; may stop before the last CPU */
	ARRAY(struct loss_text) texts; /* each distinct text once, up to the limit */
};

/* False if there was no memory for its text; it is counted all the same. */
bool losses_add(struct losses *l, const struct notice *notice);

/* The worst that any of them does. */
enum notice_harm losses_harm(const struct losses *l);

/* The number to show for a kind; 0 if it is not known. */
uint64_t losses_amount(const struct losses *l, enum notice_kind kind);

/* Releases the memory and leaves it empty. */
void losses_free(struct losses *l);
