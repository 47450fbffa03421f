/* folder.h: a capture on disk, the .apc folder. A handle belongs to one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"

#define FOLDER_SUFFIX ".apc"
#define FOLDER_DATA "0000000000"
#define FOLDER_SIDE "gavial.dat"
#define FOLDER_CAPTURED "captured.xml"
#define FOLDER_COUNTERS "counters.xml"
#define FOLDER_EVENTS "events.xml"
#define FOLDER_SESSION "session.xml"
#define FOLDER_LOG "gator-log.txt"
#define FOLDER_PAGE "gavial-timeline.html" /* made by `gavial view` */

/* Before each frame of the data file: a u32le length. */
#define FOLDER_DATA_PREFIX_BYTES 4

/* The side file starts with this text and a u32le version. */
#define FOLDER_SIDE_MAGIC "GAVIAL\r\n"
#define FOLDER_SIDE_VERSION 1
#define FOLDER_SIDE_HEADER_BYTES 12

/* Before each of its frames: a u32le length, then the data file's length as a u64le. */
#define FOLDER_SIDE_PREFIX_BYTES 12

struct folder_writer;

/*
 * Starts a capture for `path`, which gains FOLDER_SUFFIX if it lacks it. Until
 * folder_writer_publish() everything goes to a hidden folder, and an earlier capture is untouched.
 * Fails if something other than a capture or an empty folder is there, or one still being written.
 */
int folder_writer_open(struct folder_writer **out, const char *path, struct error *err);

/* The final path, with its suffix. */
const char *folder_writer_path(const struct folder_writer *w);

/* Writes or replaces a whole file in one step, at any time. */
int folder_writer_put(struct folder_writer *w, const char *name, const void *bytes, size_t length,
		      struct error *err);

/* Copies a file, such as a program image, in under its base name. */
int folder_writer_copy(struct folder_writer *w, const char *source, struct error *err);

/*
 * Adds one frame, its type first. Extension frames go to the side file, which the first of them
 * creates. Frames are written when enough have gathered, or on a flush. Once a write has failed
 * (-ENOSPC, say) every later call gives the same error, and what was written stays readable.
 */
int folder_writer_add(struct folder_writer *w, const void *frame, size_t length, struct error *err);
int folder_writer_flush(struct folder_writer *w, struct error *err);

/* Adds a plain frame, too large to hold in memory, from the first `length` bytes of a file. */
int folder_writer_add_file(struct folder_writer *w, int fd, size_t length, struct error *err);

/*
 * Call when the capture has started: it takes its final path, replacing an earlier capture's files
 * and the database that Streamline made from them. Other files there stay. Later calls do nothing.
 */
int folder_writer_publish(struct folder_writer *w, struct error *err);

/* Flushes, publishes and waits until the data is on the disk. */
int folder_writer_finish(struct folder_writer *w, struct error *err);

/* Accepts NULL. A published capture is flushed and kept; any other is removed. */
void folder_writer_close(struct folder_writer *w);

struct folder_reader;

/* Tries `path`, then `path` with FOLDER_SUFFIX. A capture still being written is read up to now. */
int folder_reader_open(struct folder_reader **out, const char *path, struct error *err);

/* Accepts NULL. */
void folder_reader_close(struct folder_reader *r);

const char *folder_reader_path(const struct folder_reader *r);

/* Whether there is a side file, and so there may be extension frames. */
bool folder_reader_is_extended(const struct folder_reader *r);

/* Appends a file such as FOLDER_CAPTURED to out. -ENOENT if the folder lacks it. */
int folder_reader_get(const struct folder_reader *r, const char *name, struct buffer *out,
		      struct error *err);

/*
 * Yields the frames of both files in the order they were added. Returns 1 with a frame that is
 * valid until the next call, 0 at the end, or a negative errno.
 */
int folder_reader_next(struct folder_reader *r, const uint8_t **frame, size_t *length,
		       struct error *err);

/* After the end: whether a file was cut off, so that the capture ended early. */
bool folder_reader_ended_early(const struct folder_reader *r);

/* Bytes read so far, and in all. */
void folder_reader_progress(const struct folder_reader *r, uint64_t *done, uint64_t *total);
