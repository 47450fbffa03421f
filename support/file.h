/* file.h: whole files, and descriptors. Everything is opened with O_CLOEXEC. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"

/* Appends the file to out. One longer than limit_bytes gives -EFBIG. */
int file_read(const char *path, size_t limit_bytes, struct buffer *out, struct error *err);

/* Reads the first line of a small file, without its newline. Returns 0 or a negative errno. */
int file_read_line(const char *path, char *line, size_t size);

/* Reads a file that holds one number. Returns 0 or a negative errno. */
int file_read_i64(const char *path, int64_t *value);

/* Writes every byte to a blocking descriptor. Returns 0 or a negative errno. */
int file_write_all(int fd, const void *bytes, size_t length);

/* False if a write would still block after this long. Safe in a signal handler. */
bool file_await_room(int fd, int timeout_ms);

/* Like file_write_all(), but gives -ETIMEDOUT once the reader has taken nothing for this long. */
int file_write_unless_stalled(int fd, const void *bytes, size_t length, int patience_ms);

/* Makes fd one that reads as empty and cannot be written. Safe in a signal handler. */
void file_make_unwritable(int fd);

/* Does that to each standard stream that is closed, lest a socket or a file take its number. */
void file_fill_standard_streams(void);

/* Standard input then reads as empty, and standard output goes to standard error. Sets errno. */
bool file_leave_stdio(void);

/* Gives path this content in one step: a reader, or a crash, sees the old file or the new. */
int file_replace(const char *path, const void *bytes, size_t length, struct error *err);

/* Closes *fd unless it is negative, and sets it to -1. */
void file_close(int *fd);
