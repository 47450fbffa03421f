/*
 * inventory.h: the catalogue, and what of it this machine can collect. Open one for each
 * connection, so that it sees new drop-ins and modules. A counter is checked when first needed.
 * A handle belongs to one thread. Documents are appended to `out`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "daemon/config/selection.h"
#include "daemon/config/settings.h"
#include "daemon/sources/source.h"
#include "protocol/documents/configuration.h"
#include "protocol/documents/request.h"

/* Copied, but what it points to is borrowed until inventory_close(). */
struct inventory_config {
	struct provider_env env;
	const struct source_type *const *sources; /* source_types, but in tests */
	const char *events_path;		  /* -e, or NULL */
	const char *drop_in_dir;		  /* read before -E; may be NULL, or not exist */
	const char *const *append_paths;	  /* -E: files and folders */
	size_t append_count;
	/* A file of -e or -E that cannot be loaded is a warning, as one in a folder always is. */
	bool tolerant;
	bool forward_raw;
};

enum inventory_client {
	CLIENT_PLAIN, /* Streamline, and the files of a capture folder */
	CLIENT_EXTENDED,
};

struct inventory;

int inventory_open(struct inventory **out, const struct inventory_config *config,
		   struct error *err);
void inventory_close(struct inventory *inv);

/* Adds a host's events document, which it borrows. Faulty entries show when they are selected. */
int inventory_define(struct inventory *inv, const struct xml_element *roots, struct error *err);

/* Logs what is wrong with the user's files and entries. Counters XML carries the same. */
void inventory_log_warnings(struct inventory *inv);

int inventory_events_xml(struct inventory *inv, enum inventory_client client, struct buffer *out,
			 struct error *err);
int inventory_counters_xml(struct inventory *inv, enum inventory_client client, struct buffer *out,
			   struct error *err);
int inventory_defaults_xml(struct inventory *inv, struct buffer *out, struct error *err);
int inventory_tracepoints_xml(struct inventory *inv, const struct request *request,
			      struct buffer *out, struct error *err);

/* The text of --print counters, or of --print detailed-counters. */
int inventory_print_counters(struct inventory *inv, bool detailed, struct buffer *out,
			     struct error *err);

/* The text of --check: a verdict for each entry. The exit status is 1 if *faults is above 0. */
int inventory_check(struct inventory *inv, struct buffer *out, size_t *faults, struct error *err);

/*
 * Resolves names into a selection, which lives as long as the inventory. An unknown or unusable
 * counter is an error in `required` (-C, or gavial's choice), and is logged and dropped in `wanted`
 * (a stored or delivered configuration). Either may be NULL; if both are, the defaults apply.
 */
int inventory_select(struct inventory *inv, const struct configuration *required,
		     const struct configuration *wanted, const struct selection **out,
		     struct error *err);

/* Adds each counter that has a trigger. */
int inventory_list_triggered(struct inventory *inv, struct configuration *out, struct error *err);

/* The entry of LOST_EVENTS_COUNTER. */
const struct counter *inventory_lost_events(const struct inventory *inv);

/* selection must have come from inventory_select(). */
int inventory_captured_xml(struct inventory *inv, const struct selection *selection,
			   const struct settings *settings, bool local_capture, struct buffer *out,
			   struct error *err);
