/* user_function.h: where the uprobes for a `function` of the form BINARY:NAME go. */
#pragma once

#include <limits.h>

#include "daemon/system/code/sites.h"
#include "events/catalogue/counter.h"

struct user_function {
	int fd;
	char path[PATH_MAX]; /* by which it was opened */
	struct code_places places;
	struct code_image image;
	struct sites sites;
};

/* Returns a descriptor. A name without a slash is looked for on PATH, as a shell would. */
int user_binary_open(const char *name, char path[PATH_MAX], struct error *err);

/* Whether this kernel can probe a file with that e_machine. */
int user_binary_check(unsigned machine, const char *path, struct error *err);

/* Fails if probes would harm the program or miscount. Call user_function_close() in any case. */
int user_function_open(struct user_function *f, const struct counter *counter, struct error *err);
void user_function_close(struct user_function *f);

/* What a probe that has these roles records, as the end of its definition. */
void user_function_fields(const struct user_function *f, unsigned roles, char *out, size_t size);
