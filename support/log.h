/* log.h: diagnostics on standard error, one write to a line. Any thread may log. */
#pragma once

#include <stdatomic.h>

#include "support/error.h"

/* How long gatord waits for a reader that has stalled, before it goes on without. */
#define LOG_PATIENCE_MS 1000

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARN,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
	LOG_LEVEL_TRACE,
};

enum log_style {
	LOG_STYLE_DAEMON,  /* "WARN: text", which gatord's scripts match */
	LOG_STYLE_JOURNAL, /* "<4>text", the priority prefix of sd-daemon(3) */
	LOG_STYLE_TOOL,	   /* "gavial: warning: text" */
};

struct log {
	enum log_level level; /* the most detailed level that is shown */
	enum log_style style;
	int copy_fd;	      /* also gets every line, if above 0 */
	atomic_uint *dropped; /* counts the lines that a stalled reader misses; may be NULL */
};

/* Control characters in the result are spelt out, so it may hold other people's text. */
void log_write(const struct log *log, enum log_level level, const char *format, ...)
	PRINTF_LIKE(3, 4);

#define log_error(log, ...) log_write((log), LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(log, ...) log_write((log), LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(log, ...) log_write((log), LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(log, ...) log_write((log), LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_trace(log, ...) log_write((log), LOG_LEVEL_TRACE, __VA_ARGS__)
