#include "daemon/sources/polled/value_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "events/text/pattern_syntax.h"

#define TEXT_BYTES 65536
#define DIGITS "0123456789"

/* Zeros in front are padding, as in the 08 of a time, and do not make a number octal. */
static int read_integer(const char *text, bool is_hexadecimal, int64_t *value, char **end)
{
	const char *digits = text + strspn(text, " \t\n\v\f\r+-");
	int base = is_hexadecimal || strncasecmp(digits, "0x", 2) == 0 ? 16 : 10;

	errno = 0;
	*value = strtoll(text, end, base);
	if (*end == text)
		return -EINVAL;
	if (!errno || *value < 0)
		return errno ? -ERANGE : 0;

	errno = 0;
	*value = (int64_t)strtoull(text, end, base);
	return errno ? -ERANGE : VALUE_IS_LARGE;
}

/* If the whole text does not match, each line is tried, so that ^ and $ work as in grep. */
static bool search(const struct pattern *pattern, const char *text, size_t length,
		   struct pattern_group *group)
{
	if (pattern_search(pattern, text, length, group))
		return true;
	for (size_t at = 0, line; at < length; at += line + 1) {
		const char *newline = memchr(text + at, '\n', length - at);
		line = newline ? (size_t)(newline - text) - at : length - at;
		if (pattern_search(pattern, text + at, line, group)) {
			group->offset += at;
			return true;
		}
	}
	return false;
}

/* A wildcard before the group takes all that it can: the sign, and all digits but the last. */
static const char *number_start(const char *text, const char *at)
{
	while (at > text && isdigit((unsigned char)at[-1]))
		at--;
	bool has_sign =
		at > text && at[-1] == '-' && (at - 1 == text || !isalnum((unsigned char)at[-2]));
	return at - has_sign;
}

/* Whether a fraction, a group of thousands or an exponent follows an integer. */
static bool number_goes_on(const char *end)
{
	if (*end == '.')
		return strspn(end + 1, "0") < strspn(end + 1, DIGITS);
	if (*end == ',')
		return strspn(end + 1, DIGITS) == 3;
	return (*end == 'e' || *end == 'E') &&
	       isdigit((unsigned char)end[1 + (end[1] == '+' || end[1] == '-')]);
}

int value_from_text(const char *text, size_t length, const struct pattern *pattern, int64_t *value)
{
	char *end;
	if (!pattern) {
		int rc = read_integer(text, false, value, &end);
		end += strspn(end, " \t\r");
		return rc >= 0 && *end && *end != '\n' ? -EINVAL : rc;
	}

	const struct pattern_syntax *syntax = pattern_syntax(pattern);
	struct pattern_group group;
	*value = search(pattern, text, length, &group);
	if (!*value)
		return syntax->has_group ? VALUE_IS_ABSENT : 0;
	if (!group.found)
		return 0;

	const char *start = text + group.offset, *group_end = start + group.length;
	bool is_hexadecimal = pattern_is_hexadecimal(pattern);
	if (syntax->group_follows_wildcard && syntax->group_repeats && !is_hexadecimal &&
	    isdigit((unsigned char)*start))
		start = number_start(text, start);
	int rc = read_integer(start, is_hexadecimal, value, &end);
	bool rest_is_spelt = end >= group_end && !syntax->group_ends_freely;
	return rc == 0 && !rest_is_spelt && number_goes_on(end) ? VALUE_IS_CUT : rc;
}

/* Files in /proc may come in several pieces. */
static int read_text(const char *path, char *text, size_t *out_length)
{
	*text = '\0';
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
	*out_length = length;
	return rc;
}

/* Whether the part of the file that was not read could change what the pattern gives. */
static bool is_cut_short(const char *text, size_t length, const struct pattern *pattern)
{
	struct pattern_group group = { 0 };
	return length == TEXT_BYTES - 1 &&
	       (!search(pattern, text, length, &group) || group.offset + group.length == length);
}

static int read_value(const char *path, const struct pattern *pattern, char *text, int64_t *value,
		      struct error *err)
{
	size_t length = 0;
	int rc = read_text(path, text, &length);
	if (rc < 0)
		return error_errno(err, -rc, "cannot read %s", path);

	/* `echo 1 > file` empties it for a moment, which is no reading of 0. */
	if (!*text && !pattern)
		return error_set(err, ENODATA, "%s is empty", path);

	if (pattern && is_cut_short(text, length, pattern))
		return error_set(err, EFBIG,
				 "the regex matches nothing in the first 64 KiB of %s, and no more "
				 "is read; use a smaller file",
				 path);

	/* The strings of a device tree, or of a command line, end in a NUL. */
	while (length && !text[length - 1])
		length--;
	rc = value_from_text(text, length, pattern, value);
	if (rc == VALUE_IS_CUT)
		error_format(
			err, 0,
			"only the first digits of the number in %s are read; if that is meant, "
			"spell out the rest, as in ([0-9]+)\\.[0-9]+",
			path);
	if (rc == VALUE_IS_ABSENT)
		error_format(err, 0, "the value is 0 while the regex matches nothing in %s", path);
	if (rc == -ERANGE)
		return error_set(err, ERANGE, "the number in %s does not fit in 64 bits", path);
	if (rc < 0 && pattern)
		return error_set(err, EINVAL, "group 1 of the regex is not a number in %s", path);
	if (rc < 0)
		return error_set(err, EINVAL,
				 "%s does not hold just an integer; give the counter a regex",
				 path);
	return rc;
}

int value_from_file(const char *path, const struct pattern *pattern, int64_t *value,
		    struct error *err)
{
	char *text = malloc(TEXT_BYTES);
	int rc = text ? read_value(path, pattern, text, value, err) : error_no_memory(err);
	free(text);
	return rc;
}
