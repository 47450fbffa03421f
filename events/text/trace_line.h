/* trace_line.h: the text that ftrace prints, as read from trace_pipe or trace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"

#define TRACE_EVENT_NAME_BYTES 128

/* What a line that was written to trace_marker starts with. */
#define TRACE_MARKER_EVENT "tracing_mark_write"

/* Twice the most that the kernel prints for one record. */
#define TRACE_ENTRY_MAX_BYTES 16384

enum trace_line_kind {
	TRACE_LINE_EVENT,
	TRACE_LINE_LOST, /* "CPU:1 [LOST 9398 EVENTS]": only cpu and lost are set */
	TRACE_LINE_OTHER,
};

struct trace_line {
	uint64_t time_ns;
	uint32_t cpu;
	int32_t tid;
	const char *text; /* from the event's name onward; points into the line */
	size_t length;
	uint64_t lost; /* 0 when the kernel does not know how many */
};

/* The line comes without its final newline. The irq-info and tgid columns are optional. */
enum trace_line_kind trace_line_parse(const char *line, size_t length, struct trace_line *out);

/*
 * Writes the name of the event that an entry's text belongs to, with a NUL, and returns its length;
 * 0 if the text names none. "sys_NAME(" is sys_enter_NAME and "sys_NAME ->" is sys_exit_NAME.
 */
size_t trace_line_event(const char *text, size_t length, char name[TRACE_EVENT_NAME_BYTES]);

/*
 * Cuts a stream of text into entries. A newline may be part of a task's name or of a field, so an
 * entry ends only where the next one starts, or at a flush. Set `entry` and `context`, and zero the
 * rest. A splitter belongs to one thread at a time.
 */
struct trace_splitter {
	/* kind is TRACE_LINE_EVENT or TRACE_LINE_LOST. The line is borrowed for the call. */
	void (*entry)(void *context, enum trace_line_kind kind, const struct trace_line *line);
	void *context;
	uint64_t not_understood; /* lines so far; the caller may reset it */

	struct buffer held;
	bool skipping; /* the rest of a line that is too long */
};

/* The text may be cut anywhere. The newest entry is held back. */
void trace_splitter_feed(struct trace_splitter *s, const char *text, size_t length);

/*
 * Delivers the entry that is held back, if it has its newline. Call it whenever the source has been
 * read empty: the kernel hands out whole entries, so nothing more of that one can follow.
 */
void trace_splitter_flush(struct trace_splitter *s);

/* At the end of the stream: flushes, and counts a last line with no newline as not understood. */
void trace_splitter_finish(struct trace_splitter *s);

/* Releases the memory, and delivers nothing. */
void trace_splitter_free(struct trace_splitter *s);
