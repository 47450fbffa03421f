/*
 * typed_request.h: a host's command as the holder passes it to the worker. The holder parses it
 * and packs the values. The worker unpacks them as untrusted bytes, and checks each one's range;
 * what the host is allowed is for the worker's later steps to decide.
 */
#pragma once

#include "protocol/documents/configuration.h"
#include "protocol/documents/request.h"
#include "protocol/documents/session.h"
#include "protocol/holder_messages.h"
#include "protocol/message.h"

#define UNKNOWN_DOCUMENT "the document is neither a session nor a configuration"

struct typed_definitions {
	const struct xml_element *roots;
	struct arena arena;
};

/* The type says which member is set. Whoever keeps one leaves zeros in its place. */
struct typed_request {
	enum holder_message type; /* from HOLDER_GREETING to HOLDER_FAULT */
	unsigned extension;
	uint8_t command;
	struct request request;
	struct session session;
	struct configuration configuration;
	struct typed_definitions definitions;
	struct error text;
};

/* In the holder. Appends the body, and returns the type. During a capture no XML is read. */
enum holder_message typed_request_pack(struct buffer *out, const struct message *command,
				       bool capturing);

/*
 * In the worker. Adds a message to `parts`, which starts empty. Returns 0 if more must follow, 1
 * when *r is set, or a negative errno: -EBADMSG for what no holder would send.
 */
int typed_request_unpack(struct typed_request *r, struct buffer *parts, uint32_t type,
			 const void *body, size_t length, struct error *err);

/* Also safe on a zeroed one, which it leaves. */
void typed_request_free(struct typed_request *r);
