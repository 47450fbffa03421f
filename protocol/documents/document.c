#include "protocol/documents/document.h"

#include "support/text.h"
#include "support/xml/xml.h"

static enum document_kind kind_of(const char *root)
{
	if (text_equal(root, "session"))
		return DOCUMENT_SESSION;
	if (text_equal(root, "configurations"))
		return DOCUMENT_CONFIGURATION;
	if (text_equal(root, "events") || text_equal(root, "category") || text_equal(root, "event"))
		return DOCUMENT_EVENTS;
	return DOCUMENT_OTHER;
}

int document_identify(enum document_kind *kind, const void *bytes, size_t length, struct error *err)
{
	struct arena arena = { 0 };
	const struct xml_element *root;
	int rc = xml_parse(&root, &arena, "the delivered XML", bytes, length, err);
	*kind = root ? kind_of(root->name) : DOCUMENT_OTHER;
	arena_free(&arena);
	return rc;
}
