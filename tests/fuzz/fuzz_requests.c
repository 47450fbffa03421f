/*
 * Between a holder and its worker. An input that starts with '<' is a host's XML: what the holder
 * makes of it, the worker must take, and with the same meaning. Any other is a subverted holder's
 * message, its type first: whatever the worker takes must stay within a host's rights.
 */
#include <stdlib.h>
#include <string.h>

#include "daemon/config/merge.h"
#include "events/catalogue/catalogue.h"
#include "protocol/documents/typed_request.h"
#include "support/xml/writer.h"
#include "tests/fuzz/fuzz.h"

static int unpack(struct typed_request *r, uint32_t type, const uint8_t *body, size_t length)
{
	struct buffer parts = { 0 };
	struct error err;
	size_t half = length / 2;
	int rc = typed_request_unpack(r, &parts, HOLDER_PART, body, half, &err);
	if (rc == 0)
		rc = typed_request_unpack(r, &parts, type, half ? body + half : body, length - half,
					  &err);
	buffer_free(&parts);
	return rc;
}

static void check_rights(const struct session *session)
{
	const struct options options = { .mode = MODE_SERVER, .protocol = WIRE_PROTOCOL };
	struct merged merged;
	const struct target_settings *t = &merged.settings.target;
	if (merge_settings(&merged, &options, session, true, NULL) == 0 &&
	    (t->argv || t->user || t->working_dir || t->pid_count))
		abort();
}

static void define(const struct xml_element *roots)
{
	struct catalogue *catalogue;
	struct error err;
	if (catalogue_open(&catalogue, &err) < 0)
		abort();
	(void)catalogue_add_tree(catalogue, ORIGIN_HOST, roots, &err);
	catalogue_close(catalogue);
}

static void write_out(const struct typed_request *r, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	if (r->type == HOLDER_REQUEST)
		request_write(&r->request, out);
	if (r->type == HOLDER_SESSION)
		session_write(&r->session, out);
	if (r->type == HOLDER_CONFIGURATION) {
		configuration_write(&r->configuration, out);
		xml_put_element(&w, r->configuration.root);
	}
	for (const struct xml_element *e = r->definitions.roots; e; e = e->next)
		xml_put_element(&w, e);
}

static void read_directly(struct typed_request *r, const uint8_t *xml, size_t size)
{
	struct error err;
	int rc = 0;
	if (r->type == HOLDER_REQUEST)
		rc = request_read(&r->request, xml, size, &err);
	if (r->type == HOLDER_SESSION)
		rc = session_read(&r->session, "", xml, size, &err);
	if (r->type == HOLDER_CONFIGURATION)
		rc = configuration_read(&r->configuration, "", xml, size, &err);
	if (r->type == HOLDER_DEFINITIONS)
		rc = xml_parse(&r->definitions.roots, &r->definitions.arena, "", xml, size, &err);
	if (rc < 0)
		abort();
	r->session.image_count = 0;
}

static void play_host(uint8_t code, const uint8_t *xml, size_t size)
{
	struct buffer body = { 0 }, passed = { 0 }, direct = { 0 };
	const struct message command = { code, xml, size };
	struct typed_request r = { 0 };
	struct typed_request own = { .type = typed_request_pack(&body, &command, false) };
	if (unpack(&r, own.type, body.data, body.length) != 1)
		abort();

	read_directly(&own, xml, size);
	write_out(&r, &passed);
	write_out(&own, &direct);
	if (strcmp(buffer_text(&passed), buffer_text(&direct)) != 0)
		abort();
	typed_request_free(&r);
	typed_request_free(&own);
	buffer_free(&body);
	buffer_free(&passed);
	buffer_free(&direct);
}

static void play_holder(uint8_t type, const uint8_t *body, size_t length)
{
	struct typed_request r = { 0 };
	struct buffer out = { 0 };
	if (unpack(&r, type, body, length) != 1)
		return;
	write_out(&r, &out);
	if (r.type == HOLDER_SESSION)
		check_rights(&r.session);
	if (r.type == HOLDER_DEFINITIONS)
		define(r.definitions.roots);
	typed_request_free(&r);
	buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size && size <= WIRE_MAX_COMMAND_BYTES && data[0] == '<') {
		play_host(COMMAND_REQUEST_XML, data, size);
		play_host(COMMAND_DELIVER_XML, data, size);
	} else if (size) {
		play_holder(data[0], data + 1, size - 1);
	}
	return 0;
}
