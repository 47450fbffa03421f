/* warnings.h: what a user should hear about the catalogue. */
#pragma once

#include "daemon/inventory/state.h"
#include "protocol/documents/counters.h"

#define WARNINGS_LIMIT 200

struct warnings {
	struct setup_warning items[WARNINGS_LIMIT + 1]; /* the last says how many were left out */
	size_t count;
	size_t left_out;
};

/*
 * Collects what is wrong with users' files and entries. With `rights` it also says which rights
 * the built-in counters lack, for which all of them have to be checked.
 */
void warnings_collect(struct inventory *inv, bool rights, struct warnings *out);

/* The text with the entry's "file:line: " before it, if it is from a file of the user's. */
const char *warnings_locate(struct inventory *inv, const struct counter *counter, const char *text);
