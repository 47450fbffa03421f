/*
 * outbox.h: the bounded queue between a capture and its destination, and the thread that empties
 * it. Any thread may add to it, and none ever waits for the destination.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"

#define OUTBOX_VALUE_BYTES (4U << 20) /* the share of outbox_put() at a pressure of 100 */
#define OUTBOX_RAW_BYTES (16U << 20)  /* the share of outbox_offer() */

/* If outbox_put() is called this far past its share all the same, the capture fails. */
#define OUTBOX_LIMIT_BYTES (64U << 20)

/* Called on the sender thread, and may block. After an error there are no more calls. */
struct destination {
	/* Takes whole responses, framed as on a socket. */
	int (*write)(void *context, const uint8_t *responses, size_t length, struct error *err);
	/* Takes one frame, which is the first `length` bytes of a file. */
	int (*write_file)(void *context, int fd, size_t length, struct error *err);
	/* The queue is empty: pass on what has been gathered. May be NULL. */
	int (*flush)(void *context, struct error *err);
	void *context;
};

struct outbox_config {
	struct destination destination;
	uint64_t one_shot_bytes; /* 0 for no limit; outbox_describe() does not count */
	int stop_fd; /* a latch, set when that much has been queued or the outbox has failed */
};

struct outbox;

int outbox_open(struct outbox **out, const struct outbox_config *config, struct error *err);

/* Finishes first, if the caller has not. Accepts NULL. */
void outbox_close(struct outbox *o);

/*
 * Queues one frame (its type first, no length) that must not be lost. A caller that can produce
 * such frames without end watches outbox_pressure().
 */
void outbox_put(struct outbox *o, const void *frame, size_t length);

/*
 * Queues one frame of raw data, unless the raw share of the queue is full: then it returns false,
 * and the caller reports NOTICE_RAW_DROPPED. Frames leave in the order queued by either call.
 */
bool outbox_offer(struct outbox *o, const void *frame, size_t length);

/* The same for a frame that the destination will enlarge by so much, which the share counts too. */
bool outbox_offer_growing(struct outbox *o, const void *frame, size_t length, size_t growth);

/* As outbox_offer(), for a frame that is in two pieces. */
bool outbox_offer_parts(struct outbox *o, const void *head, size_t head_length, const void *rest,
			size_t rest_length);

/*
 * How full the queue's share for outbox_put() is, in percent of 4 MiB; it may pass 100. Frames
 * queued with outbox_describe() do not count.
 */
unsigned outbox_pressure(struct outbox *o);

/* Like outbox_put(), for what is sent once and may be large: formats, maps, kernel symbols. */
void outbox_describe(struct outbox *o, const void *frame, size_t length);

/* The same, and frees the buffer. False if memory ran out while the frame was written. */
bool outbox_describe_buffer(struct outbox *o, struct buffer *frame);

/* The same for a frame that is the first `length` bytes of a file. The outbox closes fd. */
void outbox_describe_file(struct outbox *o, int fd, size_t length);

/* How much of what those have queued in memory is still to be sent. */
size_t outbox_described_bytes(struct outbox *o);

/* Fails the capture, for a caller that could not make a frame that must not be lost. */
void outbox_out_of_memory(struct outbox *o);

/* Wakes the sender. Queued frames may wait for this, so that they leave in few large writes. */
void outbox_flush(struct outbox *o);

/* Queues a response that has no body, behind the frames, and flushes. */
void outbox_respond(struct outbox *o, uint8_t code);

/* Sends an ACK ahead of the queue, at the next boundary between frames. */
void outbox_acknowledge(struct outbox *o);

/* While it is paused, only ACKs leave. outbox_sync() and outbox_finish() end a pause. */
void outbox_pause(struct outbox *o, bool paused);

bool outbox_one_shot_is_full(struct outbox *o);

/* Waits until what has been queued so far is written and flushed. Returns the first failure. */
int outbox_sync(struct outbox *o, struct error *err);

/*
 * Sends what is left and ends the sender, so the caller may then use the destination itself. Later
 * frames are ignored. Returns the first failure.
 */
int outbox_finish(struct outbox *o, struct error *err);
