/* stored.h: the snapshots that a daemon keeps in the folder of its --snapshots. */
#pragma once

#include "host/client/link.h"

/* Both print their result. */
int stored_snapshots_list(struct link *link, const struct cli *cli, struct error *err);

/* `which` is a snapshot's name, its number, or "latest". */
int stored_snapshots_fetch(struct link *link, const struct cli *cli, const char *which,
			   const char *output, struct error *err);
