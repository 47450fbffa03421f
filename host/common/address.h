/* address.h: what --target names. */
#pragma once

#include <stdbool.h>

#include "support/error.h"

/* Parts that were not given are empty. */
struct address {
	bool is_ssh;
	char user[256];
	char host[256]; /* an IPv6 address has lost its brackets */
	char port[8];
	const char *path; /* of gatord, over ssh; points into the text */
};

/* HOST[:PORT], or ssh://[USER@]HOST[:PORT][/PATH]. */
int address_parse(struct address *a, const char *text, struct error *err);
