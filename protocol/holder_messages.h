/*
 * holder_messages.h: what passes on the channel between a host's two processes. The holder has the
 * connection and no rights; the worker has the rights, and believes nothing that the holder says.
 * Responses and frames go back through a pipe, as the host is to get them.
 */
#pragma once

enum holder_message {
	/* The host's requests. typed_request.c has their bodies. */
	HOLDER_PART,	 /* more of the body of the next message */
	HOLDER_GREETING, /* one byte: the version of the extension */
	HOLDER_COMMAND,	 /* one byte: the code of a command without XML, or of any in a capture */
	HOLDER_REQUEST,
	HOLDER_SESSION,
	HOLDER_CONFIGURATION,
	HOLDER_DEFINITIONS,
	HOLDER_DECLINED, /* the text of a NAK */
	HOLDER_FAULT,	 /* the text of an Error; no request follows */

	/* The state of the connection. The channel closes when the holder has finished. */
	HOLDER_INPUT_END,   /* the host will send no more, but may still read */
	HOLDER_CLOSED,	    /* it cannot be written to */
	HOLDER_SILENT,	    /* in a capture, its TCP has stopped answering */
	HOLDER_UNDELIVERED, /* after WORKER_END: a uint64_t, the bytes that it has yet to take */
};

enum worker_message {
	WORKER_END, /* all is in the pipe: deliver it, end the stream and finish */
};
