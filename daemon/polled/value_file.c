#include "daemon/polled/value_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_BYTES 4096

static int read_integer(const char *text, int64_t *value, char **end)
{
	errno = 0;
	*value = strtoll(text, end, 0);
	if (*end == text)
		return -EINVAL;
	return errno ? -ERANGE : 0;
}

int value_from_text(const char *text, const struct pattern *pattern, int64_t *value)
{
	char *end;
	if (!pattern) {
		int rc = read_integer(text, value, &end);
		end += strspn(end, " \t\r");
		return rc == 0 && *end && *end != '\n' ? -EINVAL : rc;
	}

	struct pattern_group group = { 0 };
	*value = pattern_search(pattern, text, strlen(text), &group);
	return *value && group.found ? read_integer(text + group.offset, value, &end) : 0;
}

/* Files in /proc may come in several pieces. */
static int read_text(const char *path, char text[TEXT_BYTES])
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return error_result(errno);

	size_t length = 0;
	ssize_t got = 1;
	while (length < TEXT_BYTES - 1 &&
	       (got = read(fd, text + length, TEXT_BYTES - 1 - length)) > 0)
		length += (size_t)got;
	int rc = got < 0 && !length ? error_result(errno) : 0;
	close(fd);
	text[length] = '\0';
	return rc;
}

int value_from_file(const char *path, const struct pattern *pattern, int64_t *value,
		    struct error *err)
{
	char text[TEXT_BYTES] = "";
	int rc = read_text(path, text);
	if (rc < 0)
		return error_errno(err, -rc, "cannot read %s", path);

	/* `echo 1 > file` empties it for a moment, which is no reading of 0. */
	if (!*text && !pattern)
		return error_set(err, ENODATA, "%s is empty", path);

	rc = value_from_text(text, pattern, value);
	if (rc == -ERANGE)
		return error_set(err, ERANGE, "the number in %s does not fit in 64 bits", path);
	if (rc < 0 && pattern)
		return error_set(err, EINVAL, "group 1 of the regex is not a number in %s", path);
	if (rc < 0)
		return error_set(err, EINVAL,
				 "%s does not hold just an integer; give the counter a regex",
				 path);
	return 0;
}
