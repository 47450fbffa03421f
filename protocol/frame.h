/*
 * frame.h: what the APC frames have in common, and the small ones: Name, Activity and External.
 *
 * In every frame module a writer appends to a buffer, which the caller checks once for `failed`.
 * A frame starts with its type; the length before it is the business of message.h or folder.h.
 * A reader's cursor covers one frame and stands after the type, as frame_open() leaves it. Readers
 * that yield messages return 1 for a message, 0 at the frame's end and -EBADMSG for a damaged one.
 * Pointers that they give out point into the frame.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/pack.h"
#include "protocol/wire.h"

/* Readers refuse CPU numbers from here up, so that callers may index tables with them. */
#define FRAME_MAX_CPUS 8192

/* Bytes of a frame, with no NUL after them. */
struct frame_text {
	const char *bytes;
	size_t length;
};

/* Sets *c to the rest of the frame and returns its enum wire_frame, or -1 if it has none. */
int frame_open(struct cursor *c, const void *frame, size_t length);

/* For the frame modules: fail the cursor on a bad value. */
uint32_t frame_unpack_cpu(struct cursor *c);
struct frame_text frame_unpack_text(struct cursor *c);

static inline int frame_result(const struct cursor *c, int if_sound)
{
	return c->failed ? -EBADMSG : if_sound;
}

/* Name frames (protocol 23): name_begin(), then any number of messages. */
void name_begin(struct buffer *out, uint32_t core);
void name_write_cookie(struct buffer *out, int32_t cookie, const char *executable);
void name_write_thread(struct buffer *out, uint64_t time_ns, int32_t tid, const char *name);

enum name_kind {
	NAME_COOKIE = 1,
	NAME_THREAD = 2,
};

struct name_message {
	enum name_kind kind;
	int32_t id;	  /* the cookie or the tid */
	uint64_t time_ns; /* NAME_THREAD only */
	struct frame_text name;
};

/* Reads the header and returns its core. Call it once before name_read(). */
uint32_t name_open(struct cursor *c);
int name_read(struct cursor *c, struct name_message *out);

/* Activity frames (protocol 23): activity_begin(), then any number of links. */
struct activity_link {
	uint64_t time_ns;
	int32_t cookie;
	int32_t pid;
	int32_t tid;
};

void activity_begin(struct buffer *out);
void activity_write_link(struct buffer *out, const struct activity_link *link);

/* Yields the next Link, and steps over Switch and Task exit messages. */
int activity_read_link(struct cursor *c, struct activity_link *out);

/* External frames: one piece of a byte stream, or its end. Each call writes a whole frame. */
#define EXTERNAL_FTRACE_TEXT "FTRACE 1\n"
#define EXTERNAL_FTRACE_PAGES "FTRACE 2\n"

void external_write(struct buffer *out, int32_t stream, const void *bytes, size_t length);
void external_write_close(struct buffer *out, int32_t stream);

struct external {
	int32_t stream;
	bool closed;
	const uint8_t *bytes;
	size_t length;
};

/* Returns 0 or -EBADMSG. */
int external_read(struct cursor *c, struct external *out);
