/*
 * document.h: what the XML documents of the protocol share.
 *
 * X_read() fills a struct from bytes; `name` is for messages. Its strings and arrays then live in
 * the struct's arena until X_free(), which is also safe after a failure and on a zeroed struct.
 * X_write() appends a document to a buffer, from a struct that may borrow all it points to; the
 * caller checks out->failed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/arena.h"
#include "support/buffer.h"
#include "support/error.h"

enum document_kind {
	DOCUMENT_OTHER,
	DOCUMENT_SESSION,
	DOCUMENT_CONFIGURATION,
	DOCUMENT_EVENTS,
};

/* What a host has delivered. Fails if it is not XML. */
int document_identify(enum document_kind *kind, const void *bytes, size_t length,
		      struct error *err);
