/* merge.h: the command line over a session, over the defaults. */
#pragma once

#include "daemon/config/options.h"
#include "daemon/config/settings.h"

/* The settings of a capture, and the storage that they point into. Do not copy it. */
struct merged {
	struct settings settings;
	char *shell_argv[4];
};

/*
 * session is NULL if there is none; it and the options are borrowed. This is where a host is held
 * to what the command line allows it, so a failure is a refusal for that host to read.
 */
int merge_settings(struct merged *out, const struct options *o, const struct session *session,
		   bool extended_host, struct error *err);

/*
 * For the whole machine, with no host: only the flags that say how to collect counters apply. It
 * has neither scheduler data nor an end.
 */
struct settings merge_unattended(const struct options *o);

/* Fails if the settings are for one application, but name none. */
int merge_check_target(const struct settings *s, struct error *err);
