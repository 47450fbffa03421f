/* The messages of an extension frame. What the reader accepts must survive being written again. */
#include <stdlib.h>
#include <string.h>

#include "protocol/extension.h"
#include "tests/fuzz/fuzz.h"

#define REWRITER(name, type)                                 \
	static void rewrite_##name(void *writer, type value) \
	{                                                    \
		extension_write_##name(writer, value);       \
	}

REWRITER(series, const struct series *)
REWRITER(sample, const struct sample *)
REWRITER(timing, const struct timing *)
REWRITER(values, const struct values *)
REWRITER(hit, const struct hit *)
REWRITER(notice, const struct notice *)
REWRITER(progress, uint64_t)
REWRITER(end, uint64_t)

static void rewrite_fact(void *writer, const char *name, const char *text)
{
	extension_write_fact(writer, name, text);
}

static void rewrite_route(void *writer, uint32_t key, uint32_t series)
{
	extension_write_route(writer, key, series);
}

static int rewrite(struct cursor messages, struct extension_writer *out)
{
	static const struct sink_ops ops = { rewrite_fact,   rewrite_series,   rewrite_sample,
					     rewrite_timing, rewrite_values,   rewrite_hit,
					     rewrite_notice, rewrite_progress, rewrite_end };
	struct extension_reader reader = { .sink = { &ops, out }, .route = rewrite_route };
	struct error err;
	int rc = extension_read(&reader, &messages, &err);
	extension_reader_free(&reader);
	return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct extension_writer first = { 0 }, second = { 0 };
	rewrite(cursor_over(data, size), &first);

	struct cursor again;
	if (frame_open(&again, first.frame.data, first.frame.length) == FRAME_EXTENSION &&
	    (rewrite(again, &second) < 0 || second.frame.length != first.frame.length ||
	     memcmp(first.frame.data, second.frame.data, first.frame.length) != 0))
		abort();
	buffer_free(&first.frame);
	buffer_free(&second.frame);
	return 0;
}
