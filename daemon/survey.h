/* survey.h: a fresh look at the kernel and the events files: an inventory, and its tracefs. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/inventory/inventory.h"

/* All zero is closed. */
struct survey {
	struct tracing *tracing;
	struct inventory *inventory;
	struct configuration stored;
};

enum survey_strictness {
	SURVEY_STRICT,	 /* at start-up: a file of -e or -E that cannot be loaded is an error */
	SURVEY_TOLERANT, /* later: it is a warning */
};

/* Call survey_close() either way. */
int survey_open(struct survey *s, const struct daemon *d, bool system_wide,
		enum survey_strictness strictness, struct error *err);
void survey_close(struct survey *s);

/*
 * What the command line selects: -C, with the stored configuration if -c is given too; else the
 * stored configuration; else the defaults. Call it once.
 */
int survey_select(struct survey *s, const struct daemon *d, const struct selection **out,
		  struct error *err);

/* For start-up: fails if an events file cannot be loaded, and logs the faulty entries. */
int survey_check_files(const struct daemon *d, struct error *err);
