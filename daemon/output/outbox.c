#include "daemon/output/outbox.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/message.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/worker.h"

/* The size of a write, and so the most data that an ACK waits for, but for one larger frame. */
#define CHUNK_BYTES (64U << 10)
#define SPARE_CHUNKS 4

/* With this much queued, the sender is woken without a flush. */
#define WAKE_BYTES (256U << 10)

#define ACKS_PER_WRITE 64

enum queue_share {
	SHARE_VALUES,
	SHARE_RAW,
	SHARE_DESCRIPTIONS,
	SHARE_COUNT,
};

/* Holds whole responses only, or stands for one frame in a file. */
struct chunk {
	struct chunk *next;
	int fd; /* the file, or -1 */
	size_t capacity;
	size_t length;
	size_t share_bytes[SHARE_COUNT];
	uint8_t bytes[];
};

struct outbox {
	struct outbox_config config;
	struct worker sender;

	pthread_mutex_t lock; /* guards the rest; never held while the destination is called */
	pthread_cond_t work;
	pthread_cond_t flushed;
	struct chunk *head;
	struct chunk *tail;
	struct chunk *spares;
	unsigned spare_count;
	size_t share_bytes[SHARE_COUNT];
	uint64_t one_shot_bytes;
	uint64_t queued_bytes; /* these four count from the start */
	uint64_t due_bytes;    /* the sender works until it has written this much */
	uint64_t sent_bytes;
	uint64_t flushed_bytes;
	uint64_t acks;
	bool paused;
	bool finishing;
	int failure;
	struct error error;
};

static void fail(struct outbox *o, int rc, const struct error *err)
{
	if (o->failure)
		return;
	o->failure = rc;
	o->error = *err;
	latch_set(o->config.stop_fd);
	pthread_cond_signal(&o->work);
	pthread_cond_broadcast(&o->flushed);
}

static void wake_sender(struct outbox *o)
{
	if (o->due_bytes == o->queued_bytes)
		return;
	o->due_bytes = o->queued_bytes;
	pthread_cond_signal(&o->work);
}

static void link_chunk(struct outbox *o, struct chunk *c)
{
	*(o->tail ? &o->tail->next : &o->head) = c;
	o->tail = c;
}

static void free_chunk(struct chunk *c)
{
	file_close(&c->fd);
	free(c);
}

static struct chunk *chunk_with_room(struct outbox *o, size_t length)
{
	if (o->tail && o->tail->fd < 0 && o->tail->capacity - o->tail->length >= length)
		return o->tail;

	size_t capacity = length > CHUNK_BYTES ? length : CHUNK_BYTES;
	struct chunk *c = o->spares;
	if (c && capacity == CHUNK_BYTES) {
		o->spares = c->next;
		o->spare_count--;
	} else if (!(c = malloc(sizeof(*c) + capacity))) {
		return NULL;
	}
	*c = (struct chunk){ .fd = -1, .capacity = capacity };
	link_chunk(o, c);
	return c;
}

static void retire_chunk(struct outbox *o, struct chunk *c)
{
	for (size_t i = 0; i < SHARE_COUNT; i++)
		o->share_bytes[i] -= c->share_bytes[i];
	o->sent_bytes += c->length;
	if (c->capacity != CHUNK_BYTES || o->spare_count == SPARE_CHUNKS) {
		free_chunk(c);
		return;
	}
	c->next = o->spares;
	o->spares = c;
	o->spare_count++;
}

static bool one_shot_is_full(const struct outbox *o)
{
	return o->config.one_shot_bytes && o->one_shot_bytes >= o->config.one_shot_bytes;
}

static void count_for_one_shot(struct outbox *o, size_t length)
{
	bool was_full = one_shot_is_full(o);
	o->one_shot_bytes += length;
	if (!was_full && one_shot_is_full(o))
		latch_set(o->config.stop_fd);
}

/* Returns where the body goes, or NULL. The caller fills it in before it unlocks. */
static uint8_t *append(struct outbox *o, enum queue_share share, uint8_t code, size_t length)
{
	if (o->failure || o->finishing)
		return NULL;

	struct error err;
	if (o->share_bytes[SHARE_VALUES] > OUTBOX_LIMIT_BYTES) {
		fail(o,
		     error_set(&err, ENOBUFS,
			       "over %u MiB of values are waiting to be sent; select fewer "
			       "counters or use a faster link",
			       OUTBOX_LIMIT_BYTES >> 20),
		     &err);
		return NULL;
	}

	size_t total = WIRE_HEADER_BYTES + length;
	struct chunk *c = chunk_with_room(o, total);
	if (!c) {
		fail(o, error_no_memory(&err), &err);
		return NULL;
	}
	message_header(c->bytes + c->length, code, length);
	c->length += total;
	c->share_bytes[share] += total;
	o->share_bytes[share] += total;
	o->queued_bytes += total;

	if (share != SHARE_DESCRIPTIONS)
		count_for_one_shot(o, total);
	if (o->queued_bytes - o->due_bytes >= WAKE_BYTES)
		wake_sender(o);
	return c->bytes + c->length - length;
}

static bool add_frame(struct outbox *o, enum queue_share share, const void *head,
		      size_t head_length, const void *rest, size_t rest_length, size_t growth)
{
	size_t length = head_length + rest_length;

	pthread_mutex_lock(&o->lock);
	bool fits =
		share != SHARE_RAW || o->share_bytes[share] + length + growth <= OUTBOX_RAW_BYTES;
	/* An empty frame would be the end marker. */
	uint8_t *body = fits && length ? append(o, share, RESPONSE_APC_DATA, length) : NULL;
	if (body) {
		memcpy(body, head, head_length);
		o->tail->share_bytes[share] += growth;
		o->share_bytes[share] += growth;
	}
	if (body && rest_length)
		memcpy(body + head_length, rest, rest_length);
	pthread_mutex_unlock(&o->lock);
	return fits;
}

void outbox_put(struct outbox *o, const void *frame, size_t length)
{
	add_frame(o, SHARE_VALUES, frame, length, NULL, 0, 0);
}

bool outbox_offer(struct outbox *o, const void *frame, size_t length)
{
	return add_frame(o, SHARE_RAW, frame, length, NULL, 0, 0);
}

bool outbox_offer_growing(struct outbox *o, const void *frame, size_t length, size_t growth)
{
	return add_frame(o, SHARE_RAW, frame, length, NULL, 0, growth);
}

bool outbox_offer_parts(struct outbox *o, const void *head, size_t head_length, const void *rest,
			size_t rest_length)
{
	return add_frame(o, SHARE_RAW, head, head_length, rest, rest_length, 0);
}

void outbox_describe(struct outbox *o, const void *frame, size_t length)
{
	add_frame(o, SHARE_DESCRIPTIONS, frame, length, NULL, 0, 0);
}

bool outbox_describe_buffer(struct outbox *o, struct buffer *frame)
{
	bool whole = !frame->failed;
	if (whole)
		outbox_describe(o, frame->data, frame->length);
	buffer_free(frame);
	return whole;
}

void outbox_describe_file(struct outbox *o, int fd, size_t length)
{
	struct chunk *c = malloc(sizeof(*c));
	struct error err;

	pthread_mutex_lock(&o->lock);
	if (!c)
		fail(o, error_no_memory(&err), &err);
	if (c && length && !o->failure && !o->finishing) {
		*c = (struct chunk){ .fd = fd, .length = length };
		link_chunk(o, c);
		o->queued_bytes += length;
	} else {
		file_close(&fd);
		free(c);
	}
	pthread_mutex_unlock(&o->lock);
}

unsigned outbox_pressure(struct outbox *o)
{
	pthread_mutex_lock(&o->lock);
	uint64_t bytes = o->share_bytes[SHARE_VALUES];
	pthread_mutex_unlock(&o->lock);
	return (unsigned)(bytes * 100 / OUTBOX_VALUE_BYTES);
}

size_t outbox_described_bytes(struct outbox *o)
{
	pthread_mutex_lock(&o->lock);
	size_t bytes = o->share_bytes[SHARE_DESCRIPTIONS];
	pthread_mutex_unlock(&o->lock);
	return bytes;
}

void outbox_out_of_memory(struct outbox *o)
{
	struct error err;
	pthread_mutex_lock(&o->lock);
	fail(o, error_no_memory(&err), &err);
	pthread_mutex_unlock(&o->lock);
}

void outbox_flush(struct outbox *o)
{
	pthread_mutex_lock(&o->lock);
	wake_sender(o);
	pthread_mutex_unlock(&o->lock);
}

void outbox_respond(struct outbox *o, uint8_t code)
{
	pthread_mutex_lock(&o->lock);
	append(o, SHARE_DESCRIPTIONS, code, 0);
	wake_sender(o);
	pthread_mutex_unlock(&o->lock);
}

void outbox_acknowledge(struct outbox *o)
{
	pthread_mutex_lock(&o->lock);
	/* Once the last frame has left, a stream of Pings must not keep the sender alive. */
	if (!o->finishing || o->sent_bytes < o->queued_bytes) {
		o->acks++;
		pthread_cond_signal(&o->work);
	}
	pthread_mutex_unlock(&o->lock);
}

void outbox_pause(struct outbox *o, bool paused)
{
	pthread_mutex_lock(&o->lock);
	o->paused = paused;
	o->due_bytes = o->queued_bytes;
	pthread_cond_signal(&o->work);
	pthread_mutex_unlock(&o->lock);
}

bool outbox_one_shot_is_full(struct outbox *o)
{
	pthread_mutex_lock(&o->lock);
	bool full = one_shot_is_full(o);
	pthread_mutex_unlock(&o->lock);
	return full;
}

/* Releases the lock meanwhile. With neither a file nor bytes, it flushes the destination. */
static void call_destination(struct outbox *o, int fd, const uint8_t *bytes, size_t length)
{
	const struct destination *d = &o->config.destination;
	struct error err;
	int rc = 0;

	pthread_mutex_unlock(&o->lock);
	if (fd >= 0)
		rc = d->write_file(d->context, fd, length, &err);
	else if (bytes)
		rc = d->write(d->context, bytes, length, &err);
	else if (d->flush)
		rc = d->flush(d->context, &err);
	pthread_mutex_lock(&o->lock);
	if (rc < 0)
		fail(o, rc, &err);
}

static void send_acks(struct outbox *o)
{
	uint8_t acks[ACKS_PER_WRITE][WIRE_HEADER_BYTES];
	size_t count = 0;
	for (; o->acks && count < ACKS_PER_WRITE; o->acks--)
		message_header(acks[count++], RESPONSE_ACK, 0);
	call_destination(o, -1, (const uint8_t *)acks, count * WIRE_HEADER_BYTES);
}

static void send_chunk(struct outbox *o)
{
	struct chunk *c = o->head;
	o->head = c->next;
	if (!o->head)
		o->tail = NULL;
	call_destination(o, c->fd, c->bytes, c->length);
	retire_chunk(o, c);

	if (o->sent_bytes >= o->due_bytes && !o->failure) {
		call_destination(o, -1, NULL, 0);
		o->flushed_bytes = o->sent_bytes;
		pthread_cond_broadcast(&o->flushed);
	}
}

static void *run_sender(void *argument)
{
	struct outbox *o = argument;

	pthread_mutex_lock(&o->lock);
	while (!o->failure) {
		if (o->acks)
			send_acks(o);
		if (o->sent_bytes < o->due_bytes && !o->paused && !o->failure)
			send_chunk(o);
		else if (o->acks || o->failure)
			continue;
		else if (o->finishing)
			break;
		else
			pthread_cond_wait(&o->work, &o->lock);
	}
	pthread_mutex_unlock(&o->lock);
	return NULL;
}

int outbox_sync(struct outbox *o, struct error *err)
{
	outbox_pause(o, false);
	pthread_mutex_lock(&o->lock);
	wake_sender(o);
	for (uint64_t wanted = o->queued_bytes; o->flushed_bytes < wanted && !o->failure;)
		pthread_cond_wait(&o->flushed, &o->lock);
	int rc = o->failure;
	if (rc < 0 && err)
		*err = o->error;
	pthread_mutex_unlock(&o->lock);
	return rc;
}

int outbox_finish(struct outbox *o, struct error *err)
{
	pthread_mutex_lock(&o->lock);
	o->finishing = true;
	o->paused = false;
	o->due_bytes = o->queued_bytes;
	pthread_cond_signal(&o->work);
	pthread_mutex_unlock(&o->lock);

	worker_join(&o->sender);
	return outbox_sync(o, err);
}

int outbox_open(struct outbox **out, const struct outbox_config *config, struct error *err)
{
	struct outbox *o = malloc(sizeof(*o));
	if (!o)
		return error_no_memory(err);
	*o = (struct outbox){
		.config = *config,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.work = PTHREAD_COND_INITIALIZER,
		.flushed = PTHREAD_COND_INITIALIZER,
	};

	int rc = worker_start(&o->sender, "gatord-sender", run_sender, o, err);
	if (rc < 0) {
		outbox_close(o);
		return rc;
	}
	*out = o;
	return 0;
}

static void free_chunks(struct chunk *c)
{
	while (c) {
		struct chunk *next = c->next;
		free_chunk(c);
		c = next;
	}
}

void outbox_close(struct outbox *o)
{
	if (!o)
		return;
	outbox_finish(o, NULL);
	free_chunks(o->head);
	free_chunks(o->spares);
	pthread_cond_destroy(&o->flushed);
	pthread_cond_destroy(&o->work);
	pthread_mutex_destroy(&o->lock);
	free(o);
}
