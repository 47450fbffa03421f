#include "daemon/modes/server/choices.h"

#include <stdlib.h>

#include "daemon/inventory/defaults.h"
#include "daemon/modes/common/stored.h"
#include "daemon/modes/doctor/doctor.h"
#include "daemon/output/snapshots/listing.h"
#include "daemon/sources/source.h"
#include "events/meters/wait.h"

#define LIMIT_DEFINITION_DOCUMENTS 16

int choices_open(struct choices *c, const struct daemon *d, bool extended, struct error *err)
{
	*c = (struct choices){ .daemon = d, .extended = extended };
	c->has_configuration = stored_load(d, &c->configuration);
	return merge_settings(&c->merged, d->options, NULL, extended, err);
}

/* A selection lives as long as its inventory, so the two go together and memory stays bounded. */
static void forget_kernel_inventory(struct choices *c)
{
	kernel_inventory_close(&c->kernel);
	c->selection = NULL;
}

void choices_close(struct choices *c)
{
	forget_kernel_inventory(c);
	for (size_t i = 0; i < c->definitions.count; i++)
		arena_free(&c->definitions.items[i].arena);
	free(c->definitions.items);
	configuration_free(&c->configuration);
	session_free(&c->session);
}

static int need_kernel_inventory(struct choices *c, struct error *err)
{
	if (c->kernel.inventory)
		return 0;

	int rc = kernel_inventory_open(&c->kernel, c->daemon, c->merged.settings.target.system_wide,
				       KERNEL_INVENTORY_TOLERANT, err);
	for (size_t i = 0; rc == 0 && i < c->definitions.count; i++)
		rc = inventory_define(c->kernel.inventory, c->definitions.items[i].roots, err);
	if (rc < 0)
		forget_kernel_inventory(c);
	return rc;
}

static bool wants_markers(const struct choices *c)
{
	return c->extended &&
	       (c->session.markers == SESSION_YES ||
		(c->session.cheap_markers == SESSION_YES && c->merged.settings.target.system_wide &&
		 ftrace_can_copy_markers(c->kernel.tracing)));
}

static bool wants_wakeups(const struct choices *c)
{
	return c->extended && c->session.wakeups == SESSION_YES;
}

/* Makes `more` what would have been chosen, and the counters that the session adds. */
static int add_extras(struct choices *c, struct configuration *more, struct error *err)
{
	const struct configuration *chosen = &c->configuration;
	int rc = c->has_configuration ? 0 : defaults_choose(c->kernel.inventory, more, err);
	more->root = chosen->root;
	for (size_t i = 0; rc == 0 && c->has_configuration && i < chosen->counters.count; i++)
		rc = configuration_add(more, &chosen->counters.items[i], err);
	if (rc == 0 && wants_markers(c))
		rc = configuration_add(more, &(struct configured){ .counter = MARKERS_COUNTER },
				       err);
	if (rc == 0 && wants_wakeups(c))
		rc = configuration_add(more, &(struct configured){ .counter = WAKEUP_COUNTER },
				       err);
	return rc;
}

int choices_select(struct choices *c, struct error *err)
{
	int rc = need_kernel_inventory(c, err);
	if (rc < 0 || c->selection)
		return rc;

	/* gavial names just what its user asked for; Streamline's list may be from another board.
	 */
	const struct configuration *chosen = c->has_configuration ? &c->configuration : NULL;
	bool strict = c->extended && c->delivered_configuration;
	struct configuration more = { 0 };
	if (wants_markers(c) || wants_wakeups(c)) {
		rc = add_extras(c, &more, err);
		chosen = &more;
	}
	if (rc == 0)
		rc = inventory_select(c->kernel.inventory, strict ? chosen : NULL,
				      strict ? NULL : chosen, &c->selection, err);
	configuration_free(&more);
	if (rc < 0)
		forget_kernel_inventory(c);
	return rc;
}

static int take_session(struct choices *c, struct session *delivered, struct error *err)
{
	bool was_system_wide = c->merged.settings.target.system_wide;
	session_free(&c->session);
	c->session = *delivered;
	*delivered = (struct session){ 0 };
	int rc = merge_settings(&c->merged, c->daemon->options, &c->session, c->extended, err);
	if (c->merged.settings.target.system_wide != was_system_wide)
		forget_kernel_inventory(c);
	return rc;
}

static int take_configuration(struct choices *c, struct configuration *delivered, struct error *err)
{
	bool is_stored = !c->extended && c->daemon->configuration_path[0];
	int rc = is_stored ? stored_save(c->daemon, delivered, err) : 0;
	if (rc < 0)
		return rc;

	if (c->selection)
		forget_kernel_inventory(c);
	configuration_free(&c->configuration);
	c->configuration = *delivered;
	*delivered = (struct configuration){ 0 };
	c->has_configuration = c->delivered_configuration = true;
	return 0;
}

bool choices_may_define(const struct options *o)
{
	return o->allow_definitions || o->mode == MODE_STDIO;
}

static int define(struct choices *c, struct typed_definitions *delivered, struct error *err)
{
	if (!choices_may_define(c->daemon->options))
		return error_set(
			err, EPERM,
			"this gatord takes no counter definitions from hosts; start it with "
			"--allow-definitions, or reach it through ssh://");
	if (c->definitions.count == LIMIT_DEFINITION_DOCUMENTS)
		return error_set(err, E2BIG, "a connection may deliver at most %d events documents",
				 LIMIT_DEFINITION_DOCUMENTS);

	if (c->selection)
		forget_kernel_inventory(c);
	int rc = need_kernel_inventory(c, err);
	if (rc == 0)
		rc = inventory_define(c->kernel.inventory, delivered->roots, err);
	if (rc == 0 && !array_push(&c->definitions, *delivered))
		rc = error_no_memory(err);
	if (rc < 0)
		forget_kernel_inventory(c);
	else
		*delivered = (struct typed_definitions){ 0 };
	return rc;
}

int choices_deliver(struct choices *c, struct typed_request *delivery, struct error *err)
{
	if (delivery->type == HOLDER_SESSION)
		return take_session(c, &delivery->session, err);
	if (delivery->type == HOLDER_CONFIGURATION)
		return take_configuration(c, &delivery->configuration, err);
	if (c->extended)
		return define(c, &delivery->definitions, err) < 0 ? CHOICES_DECLINED : 0;

	error_format(err, 0, UNKNOWN_DOCUMENT);
	return CHOICES_DECLINED;
}

static int write_document(struct choices *c, const struct request *request, struct buffer *out,
			  struct error *err)
{
	if (request->type == REQUEST_DOCTOR)
		return c->extended ? doctor_write(c->daemon, out, err)
				   : error_set(err, EINVAL, "unknown request type \"doctor\"");
	if (request->type == REQUEST_SNAPSHOTS || request->type == REQUEST_SNAPSHOT_FILE)
		return c->extended ? snapshot_answer(c->daemon->options->snapshots.folder, request,
						     out, err)
				   : error_set(err, EINVAL, "unknown request type");
	/* An extended host's goes to history_host.h. */
	if (request->type == REQUEST_HISTORY)
		return error_set(err, EINVAL, "unknown request type");
	if (request->type == REQUEST_CONFIGURATION && c->has_configuration) {
		configuration_write(&c->configuration, out);
		return out->failed ? error_no_memory(err) : 0;
	}

	int rc = request->type == REQUEST_CAPTURED ? choices_select(c, err)
						   : need_kernel_inventory(c, err);
	if (rc < 0)
		return rc;

	struct inventory *inv = c->kernel.inventory;
	enum inventory_client client =
		c->extended && !request->plain ? CLIENT_EXTENDED : CLIENT_PLAIN;
	switch (request->type) {
	case REQUEST_EVENTS:
		return inventory_events_xml(inv, client, out, err);
	case REQUEST_COUNTERS:
		return inventory_counters_xml(inv, client, out, err);
	case REQUEST_CAPTURED:
		return inventory_captured_xml(inv, c->selection, &c->merged.settings, false, out,
					      err);
	case REQUEST_TRACEPOINTS:
		if (!c->extended)
			return error_set(err, EINVAL, "unknown request type \"tracepoints\"");
		return inventory_tracepoints_xml(inv, request, out, err);
	default:
		return inventory_defaults_xml(inv, out, err);
	}
}

int choices_answer(struct choices *c, const struct request *request, struct buffer *out,
		   struct error *err)
{
	return write_document(c, request, out, err) < 0 ? CHOICES_DECLINED : 0;
}
