#include "daemon/server/choices.h"

#include <stdlib.h>

#include "daemon/stored.h"

#define LIMIT_DEFINITION_DOCUMENTS 16

int choices_open(struct choices *c, const struct daemon *d, bool extended, struct error *err)
{
	*c = (struct choices){ .daemon = d, .extended = extended };
	c->has_configuration = stored_load(d, &c->configuration);
	return merge_settings(&c->merged, d->options, NULL, extended, err);
}

/* A selection lives as long as its inventory, so the two go together and memory stays bounded. */
static void forget_survey(struct choices *c)
{
	survey_close(&c->survey);
	c->selection = NULL;
}

void choices_close(struct choices *c)
{
	forget_survey(c);
	for (size_t i = 0; i < c->definitions.count; i++)
		buffer_free(&c->definitions.items[i]);
	free(c->definitions.items);
	configuration_free(&c->configuration);
	session_free(&c->session);
}

static int need_survey(struct choices *c, struct error *err)
{
	if (c->survey.inventory)
		return 0;

	int rc = survey_open(&c->survey, c->daemon, c->merged.settings.target.system_wide,
			     SURVEY_TOLERANT, err);
	for (size_t i = 0; rc == 0 && i < c->definitions.count; i++) {
		const struct buffer *document = &c->definitions.items[i];
		rc = inventory_define(c->survey.inventory, document->data, document->length, err);
	}
	if (rc < 0)
		forget_survey(c);
	return rc;
}

int choices_select(struct choices *c, struct error *err)
{
	int rc = need_survey(c, err);
	if (rc < 0 || c->selection)
		return rc;

	/* gavial names just what its user asked for; Streamline's list may be from another board.
	 */
	const struct configuration *chosen = c->has_configuration ? &c->configuration : NULL;
	bool strict = c->extended && c->delivered_configuration;
	rc = inventory_select(c->survey.inventory, strict ? chosen : NULL, strict ? NULL : chosen,
			      &c->selection, err);
	if (rc < 0)
		forget_survey(c);
	return rc;
}

static int take_session(struct choices *c, const void *bytes, size_t length, struct error *err)
{
	bool was_system_wide = c->merged.settings.target.system_wide;
	session_free(&c->session);
	int rc = session_read(&c->session, "session XML", bytes, length, err);
	if (rc == 0)
		rc = merge_settings(&c->merged, c->daemon->options, &c->session, c->extended, err);
	if (c->merged.settings.target.system_wide != was_system_wide)
		forget_survey(c);
	return rc;
}

static int take_configuration(struct choices *c, const void *bytes, size_t length,
			      struct error *err)
{
	struct configuration delivered = { 0 };
	int rc = 0;
	if (configuration_read(&delivered, "configuration XML", bytes, length, err) < 0)
		rc = CHOICES_DECLINED;
	else if (!c->extended && c->daemon->configuration_path[0])
		rc = stored_save(c->daemon, bytes, length, err);
	if (rc != 0) {
		configuration_free(&delivered);
		return rc;
	}

	if (c->selection)
		forget_survey(c);
	configuration_free(&c->configuration);
	c->configuration = delivered;
	c->has_configuration = c->delivered_configuration = true;
	return 0;
}

static int define(struct choices *c, const void *bytes, size_t length, struct error *err)
{
	const struct options *o = c->daemon->options;
	if (!o->allow_definitions && o->mode != MODE_STDIO)
		return error_set(
			err, EPERM,
			"this gatord takes no counter definitions from hosts; start it with "
			"--allow-definitions, or reach it through ssh://");
	if (c->definitions.count == LIMIT_DEFINITION_DOCUMENTS)
		return error_set(err, E2BIG, "a connection may deliver at most %d events documents",
				 LIMIT_DEFINITION_DOCUMENTS);

	if (c->selection)
		forget_survey(c);
	int rc = need_survey(c, err);
	if (rc == 0)
		rc = inventory_define(c->survey.inventory, bytes, length, err);

	struct buffer copy = { 0 };
	buffer_add(&copy, bytes, length);
	if (rc == 0 && (copy.failed || !array_push(&c->definitions, copy)))
		rc = error_no_memory(err);
	if (rc < 0) {
		buffer_free(&copy);
		forget_survey(c);
	}
	return rc;
}

int choices_deliver(struct choices *c, const void *bytes, size_t length, struct error *err)
{
	enum document_kind kind;
	if (document_identify(&kind, bytes, length, err) < 0)
		return CHOICES_DECLINED;
	if (kind == DOCUMENT_SESSION)
		return take_session(c, bytes, length, err);
	if (kind == DOCUMENT_CONFIGURATION)
		return take_configuration(c, bytes, length, err);
	if (kind == DOCUMENT_EVENTS && c->extended)
		return define(c, bytes, length, err) < 0 ? CHOICES_DECLINED : 0;

	error_format(err, 0, "the document is neither a session nor a configuration");
	return CHOICES_DECLINED;
}

static int write_document(struct choices *c, const struct request *request, struct buffer *out,
			  struct error *err)
{
	if (request->type == REQUEST_CONFIGURATION && c->has_configuration) {
		configuration_write(&c->configuration, out);
		return out->failed ? error_no_memory(err) : 0;
	}

	int rc = request->type == REQUEST_CAPTURED ? choices_select(c, err) : need_survey(c, err);
	if (rc < 0)
		return rc;

	struct inventory *inv = c->survey.inventory;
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

int choices_answer(struct choices *c, const void *bytes, size_t length, struct buffer *out,
		   struct error *err)
{
	struct request request;
	if (request_read(&request, bytes, length, err) < 0 ||
	    write_document(c, &request, out, err) < 0)
		return CHOICES_DECLINED;
	return 0;
}
