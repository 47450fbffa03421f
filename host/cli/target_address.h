/* target_address.h: what --target names. */
#pragma once

#include <stdbool.h>

#include "support/error.h"

enum target_scheme {
	SCHEME_TCP,
	SCHEME_SSH,
	SCHEME_ADB,
};

/* Parts that were not given are empty. */
struct target_address {
	enum target_scheme scheme;
	char user[256];
	char host[256]; /* an IPv6 address has lost its brackets; for adb, the serial */
	char port[8];
	const char *path; /* of gatord, over ssh or adb; points into the text */
};

/* HOST[:PORT], ssh://[USER@]HOST[:PORT][/PATH] or adb://[SERIAL][/PATH]. */
int target_address_parse(struct target_address *a, const char *text, struct error *err);

/* Whether it is an ssh:// or adb:// target. Accepts NULL. */
bool target_has_shell(const char *text);
