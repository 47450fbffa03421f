/*
 * outbox.h: the bounded queue between a capture and its destination, and the thread that empties
 * it. Any thread may add to it, and none ever waits for the destination.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct outbox;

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

/*
 * How full the queue's share for outbox_put() is, in percent of 4 MiB; it may pass 100. Frames
 * queued with outbox_describe() do not count.
 */
unsigned outbox_pressure(struct outbox *o);

/* Like outbox_put(), for what is sent once and may be large: formats, maps, kernel symbols. */
void outbox_describe(struct outbox *o, const void *frame, size_t length);

/* Wakes the sender. Queued frames may wait for this, so that they leave in few large writes. */
void outbox_flush(struct outbox *o);
