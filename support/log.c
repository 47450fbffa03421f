#include "support/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/file.h"
#include "support/text.h"

static const char *const prefixes[][LOG_LEVEL_TRACE + 1] = {
	[LOG_STYLE_DAEMON] = { "ERROR: ", "WARN: ", "", "DEBUG: ", "TRACE: " },
	[LOG_STYLE_JOURNAL] = { "<3>", "<4>", "<6>", "<7>", "<7>" },
	[LOG_STYLE_TOOL] = { "gavial: ", "gavial: warning: ", "",
			     "gavial: debug: ", "gavial: trace: " },
};

static void add_line(struct buffer *out, const char *prefix, const char *text)
{
	buffer_add_text(out, prefix);
	text_add_printable(out, text, strlen(text));
	buffer_add_byte(out, '\n');
}

/* A reader that stalls must not hold up a capture, so it gets one wait and then loses lines. */
static void write_or_drop(const struct log *log, const struct buffer *line)
{
	unsigned dropped = log->dropped ? atomic_exchange(log->dropped, 0) : 0;
	int rc = 0;
	if (dropped) {
		char note[96];
		text_format(note, sizeof(note), "%sNobody read this log; lines dropped: %u\n",
			    prefixes[log->style][LOG_LEVEL_WARN], dropped);
		rc = file_write_unless_stalled(STDERR_FILENO, note, strlen(note), 0);
	}
	if (rc == 0) {
		dropped = 0;
		rc = file_write_unless_stalled(STDERR_FILENO, line->data, line->length,
					       LOG_PATIENCE_MS);
	}
	/* Any other failure to log has nowhere to be reported. */
	if (rc == -ETIMEDOUT && log->dropped)
		atomic_fetch_add(log->dropped, dropped + 1);
}

void log_write(const struct log *log, enum log_level level, const char *format, ...)
{
	if (level > log->level)
		return;

	int saved_errno = errno;
	char text[2048];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	struct buffer line = { 0 };
	add_line(&line, prefixes[log->style][level], text);
	/* A tool's messages are part of its result: a failure must show in ferror(). */
	if (log->style == LOG_STYLE_TOOL)
		fputs(buffer_text(&line), stderr);
	else
		write_or_drop(log, &line);
	if (log->copy_fd > 0) {
		buffer_clear(&line);
		add_line(&line, prefixes[LOG_STYLE_DAEMON][level], text);
		(void)file_write_all(log->copy_fd, line.data, line.length);
	}
	buffer_free(&line);
	errno = saved_errno;
}
