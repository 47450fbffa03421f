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

static void write_line(int fd, const char *prefix, const char *text)
{
	struct buffer line = { 0 };
	buffer_add_text(&line, prefix);
	text_add_printable(&line, text, strlen(text));
	buffer_add_byte(&line, '\n');
	/* A failure to log has nowhere to be reported. */
	(void)file_write_all(fd, line.data, line.length);
	buffer_free(&line);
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

	write_line(STDERR_FILENO, prefixes[log->style][level], text);
	if (log->copy_fd > 0)
		write_line(log->copy_fd, prefixes[LOG_STYLE_DAEMON][level], text);
	errno = saved_errno;
}
