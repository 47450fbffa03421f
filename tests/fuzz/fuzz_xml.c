/* Every reader of XML. Whatever was read must also come back well-formed when it is written. */
#include "tests/fuzz/fuzz.h"

#include <libxml/parser.h>
#include <stdlib.h>

#include "events/catalogue/catalogue.h"
#include "protocol/documents/captured.h"
#include "protocol/documents/checks.h"
#include "protocol/documents/configuration.h"
#include "protocol/documents/counters.h"
#include "protocol/documents/request.h"
#include "protocol/documents/session.h"
#include "protocol/documents/tracepoints.h"

/* By libxml2 alone, with none of our leniency. */
static void require_well_formed(struct buffer *text)
{
	xmlDoc *document = xmlReadMemory((const char *)text->data, (int)text->length, "", NULL,
					 XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
	if (!document)
		abort();
	xmlFreeDoc(document);
	buffer_free(text);
}

static void put_entry(void *argument, const struct catalogue_entry *entry, struct xml_writer *w)
{
	(void)argument;
	xml_put_element(w, entry->element);
}

static void read_events(const uint8_t *data, size_t size)
{
	static const char *const clusters[] = { "Big", "Little" };
	struct catalogue *c;
	struct error err;
	if (catalogue_open(&c, &err) < 0)
		return;
	if (catalogue_add_text(c, ORIGIN_APPENDED, "input", data, size, &err) == 0 &&
	    catalogue_expand_clusters(c, clusters, ARRAY_SIZE(clusters), &err) == 0) {
		struct buffer text = { 0 };
		catalogue_write(c, &(struct xml_writer){ .out = &text }, put_entry, NULL);
		require_well_formed(&text);
	}
	catalogue_close(c);
}

#define READ_AND_WRITE(module, type)                                            \
	do {                                                                    \
		struct type document;                                           \
		struct buffer text = { 0 };                                     \
		if (module##_read(&document, "input", data, size, &err) == 0) { \
			module##_write(&document, &text);                       \
			require_well_formed(&text);                             \
		}                                                               \
		module##_free(&document);                                       \
	} while (0)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err;
	struct request request;
	read_events(data, size);
	request_read(&request, data, size, &err);
	READ_AND_WRITE(session, session);
	READ_AND_WRITE(configuration, configuration);
	READ_AND_WRITE(captured, captured);
	READ_AND_WRITE(counters, counters_document);
	READ_AND_WRITE(tracepoints, tracepoints_document);
	READ_AND_WRITE(checks, checks_document);
	return 0;
}
