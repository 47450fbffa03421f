/* static_probe.h: the uprobes for a `function` of the form usdt:BINARY:PROVIDER:NAME. */
#pragma once

#include <limits.h>

#include "daemon/system/probes/static_notes.h"
#include "events/catalogue/counter.h"
#include "events/meters/config.h"
#include "support/arena.h"

struct static_uprobe {
	const struct static_site *site;
	const char *fields; /* the end of its definition */
	size_t variant;
};

/* A tracepoint has one type for each field, so sites that differ in theirs are variants. */
struct static_probe {
	int fd;
	char path[PATH_MAX]; /* by which it was opened */
	struct elf_file file;
	struct static_sites sites;
	struct static_uprobe *uprobes; /* one for each site */
	size_t variant_count;
	struct error unlogged; /* an argument that the counter's records lack; or empty */
	struct arena arena;
};

/* Fetches just the arguments that the counter uses. Call static_probe_close() in any case. */
int static_probe_open(struct static_probe *p, const struct counter *counter, struct error *err);
void static_probe_close(struct static_probe *p);
