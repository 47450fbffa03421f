#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *err, int append_errno, const char *format, ...)
{
	if (!err)
		return;

	int saved_errno = errno;
	va_list args;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);

	if (append_errno) {
		/* Unlike strerror_r(), this is the same in glibc and musl. */
		errno = append_errno;
		error_append(err, ": %m");
	}
	errno = saved_errno;
}

void error_prefix(struct error *err, const char *format, ...)
{
	if (!err)
		return;

	struct error cause = *err;
	va_list args;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	error_append(err, ": %s", cause.text);
}

void error_append(struct error *err, const char *format, ...)
{
	if (!err)
		return;

	size_t used = strlen(err->text);
	va_list args;
	va_start(args, format);
	vsnprintf(err->text + used, sizeof(err->text) - used, format, args);
	va_end(args);
}
