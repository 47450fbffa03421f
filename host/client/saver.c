#include "host/client/saver.h"

#include "host/stream/decoder.h"
#include "protocol/extension.h"
#include "support/child.h"
#include "support/text.h"

static int put_document(struct folder_writer *w, const char *name, const struct buffer *document,
			struct error *err)
{
	return folder_writer_put(w, name, document->data, document->length, err);
}

/* Streamline may open the folder, so it gets the documents that Streamline would be served. */
static int fetch_document(struct folder_writer *w, const char *name, struct link *link,
			  enum request_type type, struct error *err)
{
	struct buffer document = { 0 };
	struct request request = { .type = type, .plain = link->handshake.extension > 0 };
	int rc = link_request(link, &request, &document, err);
	if (rc == 0)
		rc = put_document(w, name, &document, err);
	buffer_free(&document);
	return rc;
}

static int add_own_frame(struct folder_writer *w, struct extension_writer *own, struct error *err)
{
	int rc = own->frame.failed ? error_no_memory(err) : 0;
	if (rc == 0 && own->frame.length)
		rc = folder_writer_add(w, own->frame.data, own->frame.length, err);
	buffer_free(&own->frame);
	return rc;
}

int saver_begin(struct folder_writer *w, struct link *link, const struct buffer *captured,
		const struct buffer *events, struct error *err)
{
	int rc = put_document(w, FOLDER_CAPTURED, captured, err);
	if (rc == 0)
		rc = fetch_document(w, FOLDER_COUNTERS, link, REQUEST_COUNTERS, err);
	if (rc == 0)
		rc = link->handshake.extension
			     ? fetch_document(w, FOLDER_EVENTS, link, REQUEST_EVENTS, err)
			     : put_document(w, FOLDER_EVENTS, events, err);
	if (rc < 0 || link->handshake.extension)
		return rc;

	/* A plain capture has no end mark in a folder, so a reader could not tell it from a part.
	 */
	struct extension_writer own = { 0 };
	extension_write_fact(&own, FACT_PLAIN_DAEMON, "yes");
	return add_own_frame(w, &own, err);
}

int saver_add_command(struct folder_writer *w, char *const *argv, struct error *err)
{
	struct buffer text = { 0 };
	struct extension_writer own = { 0 };
	child_quote(&text, argv);
	extension_write_fact(&own, FACT_COMMAND, buffer_text(&text));
	own.frame.failed |= text.failed;
	buffer_free(&text);
	return add_own_frame(w, &own, err);
}

int saver_add_status(struct folder_writer *w, int status, struct error *err)
{
	char text[16];
	struct extension_writer own = { 0 };
	text_format(text, sizeof(text), "%d", status);
	extension_write_fact(&own, FACT_COMMAND_STATUS, text);
	return add_own_frame(w, &own, err);
}

int saver_end(struct folder_writer *w, const struct link *link, uint64_t end_ns,
	      const char *why_cut_short, struct error *err)
{
	struct extension_writer own = { 0 };
	if (why_cut_short)
		extension_write_fact(&own, FACT_CUT_SHORT, why_cut_short);
	else if (!link->handshake.extension)
		extension_write_end(&own, end_ns);
	int rc = add_own_frame(w, &own, err);
	return rc < 0 ? rc : folder_writer_finish(w, err);
}
