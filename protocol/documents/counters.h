/* counters.h: counters XML, the part of the catalogue that a target can collect. */
#pragma once

#include "protocol/documents/document.h"

struct setup_warning {
	const char *heading;
	const char *detail; /* may be "" */
};

struct counters_cpu {
	unsigned id;
	unsigned cluster; /* below cluster_count */
};

struct counters_document {
	unsigned protocol;	  /* writing: WIRE_PROTOCOL_PUBLISHED gets the names alone */
	bool probes_instructions; /* it uses no return probe on a program unless it is told to */
	bool relays_commands;	  /* it knows a session's `command` */
	const char *const *names;
	size_t name_count;
	const struct setup_warning *warnings;
	size_t warning_count;
	const char *const *clusters;
	size_t cluster_count;
	const struct counters_cpu *cpus;
	size_t cpu_count;
	struct arena arena;
};

int counters_read(struct counters_document *d, const char *name, const void *bytes, size_t length,
		  struct error *err);
void counters_write(const struct counters_document *d, struct buffer *out);
void counters_free(struct counters_document *d);

/* The listed spelling of a name given in any letter case, or NULL. */
const char *counters_find(const struct counters_document *d, const char *name);
