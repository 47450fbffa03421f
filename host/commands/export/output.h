/* output.h: where an export goes. A file that exists is replaced only by a finished export. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "support/error.h"

struct export_file {
	FILE *file;
	const char *name;	/* for messages */
	char partial[PATH_MAX]; /* what is being written, if that is to be renamed to `name` */
	bool unnamed;		/* partial is not yet its name */
};

/* path is NULL or "-" for standard output, and is borrowed. */
int export_file_open(struct export_file *o, const char *path, struct error *err);

/* Fails if any write has. Call it right after writing, while errno still tells why. */
int export_file_check(const struct export_file *o, struct error *err);

/* Keeps what was written if rc, the export's result, is 0. Returns the final result. */
int export_file_close(struct export_file *o, int rc, struct error *err);
