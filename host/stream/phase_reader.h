/* phase_reader.h: pairs the beginnings and ends of phases, and tells the watchers. */
#pragma once

#include "host/stream/dispatcher.h"
#include "host/stream/phases.h"

/* Longer names are cut. */
#define PHASE_NAME_BYTES 1024

struct phase_watch {
	phase_watcher *watcher;
	void *context;
};

/* Set the dispatcher, and leave the rest zero. */
struct phase_reader {
	struct dispatcher *dispatcher;
	ARRAY(struct phase_watch) watches;
	struct map open; /* a key -> the innermost struct open_phase */
	size_t open_count;
};

void phase_reader_free(struct phase_reader *r);

/* These take times on the capture's clock. A key stands for one pile of spans, such as a thread's.
 */
void phase_reader_emit(struct phase_reader *r, const struct phase *phase);
void phase_reader_begin(struct phase_reader *r, uint64_t key, const struct phase *phase);
void phase_reader_end(struct phase_reader *r, uint64_t key, uint64_t time_ns);

/* A hit of a counter that logs trace_marker. Lines that are not atrace's are passed over. */
void phase_reader_marker(struct phase_reader *r, const struct hit *hit);

/* Passes on the spans that are still open. */
void phase_reader_finish(struct phase_reader *r);

enum phase_key_kind {
	KEY_OF_THREAD,
	KEY_OF_COOKIE,
	KEY_OF_CHANNEL,
	KEY_OF_COUNTER,
};

static inline uint64_t phase_key(enum phase_key_kind kind, uint64_t first, uint64_t second)
{
	const uint64_t words[] = { kind, first, second };
	return map_hash(words, sizeof(words));
}
