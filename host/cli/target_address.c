#include "host/cli/target_address.h"

#include <stdint.h>
#include <string.h>

#include "support/text.h"

#define SSH_SCHEME "ssh://"
#define ADB_SCHEME "adb://"

/* ssh would read a leading dash as an option, and may pass a name on to a shell. */
static bool copy_name(char *out, size_t size, const char *start, const char *end)
{
	return end > start && *start != '-' &&
	       text_format(out, size, "%.*s", (int)(end - start), start) &&
	       !strpbrk(out, " \t\r\n'\"`$;&|<>(){}[]/");
}

static bool copy_port(struct target_address *a, const char *start, const char *end)
{
	uint64_t port;
	return text_format(a->port, sizeof(a->port), "%.*s", (int)(end - start), start) &&
	       !a->port[strspn(a->port, "0123456789")] && text_to_u64(a->port, &port) && port > 0 &&
	       port <= UINT16_MAX;
}

static bool split_host(struct target_address *a, const char *start, const char *end)
{
	size_t length = (size_t)(end - start);
	const char *host_end = memchr(start, *start == '[' ? ']' : ':', length);
	const char *rest = host_end;
	if (*start == '[') {
		if (!host_end)
			return false;
		start++;
		rest++;
	} else if (!host_end || host_end != memrchr(start, ':', length)) {
		/* No port, or an IPv6 address without brackets. */
		host_end = end;
		rest = end;
	}
	return copy_name(a->host, sizeof(a->host), start, host_end) &&
	       (rest == end || (*rest == ':' && copy_port(a, rest + 1, end)));
}

static bool split_ssh(struct target_address *a, const char *start)
{
	const char *end = start + strcspn(start, "/");
	const char *at = memrchr(start, '@', (size_t)(end - start));
	if (end[0] && end[1])
		a->path = end;
	return (!at || copy_name(a->user, sizeof(a->user), start, at)) &&
	       split_host(a, at ? at + 1 : start, end);
}

/* A serial is whatever `adb devices` shows, and meets no shell. */
static bool split_adb(struct target_address *a, const char *start)
{
	const char *end = start + strcspn(start, "/");
	if (end[0] && end[1])
		a->path = end;
	return *start != '-' &&
	       text_format(a->host, sizeof(a->host), "%.*s", (int)(end - start), start);
}

static bool split(struct target_address *a, const char *text)
{
	if (text_starts_with(text, SSH_SCHEME)) {
		a->scheme = SCHEME_SSH;
		return split_ssh(a, text + strlen(SSH_SCHEME));
	}
	if (text_starts_with(text, ADB_SCHEME)) {
		a->scheme = SCHEME_ADB;
		return split_adb(a, text + strlen(ADB_SCHEME));
	}
	return !strchr(text, '@') && split_host(a, text, text + strlen(text));
}

int target_address_parse(struct target_address *a, const char *text, struct error *err)
{
	*a = (struct target_address){ .path = "" };
	if (split(a, text))
		return 0;
	return error_set(err, EINVAL,
			 "--target takes HOST[:PORT], ssh://[USER@]HOST[:PORT][/GATORD] or "
			 "adb://[SERIAL][/GATORD], with a port from 1 to 65535, not \"%s\"",
			 text);
}

bool target_has_shell(const char *text)
{
	struct target_address a;
	return text && target_address_parse(&a, text, NULL) == 0 && a.scheme != SCHEME_TCP;
}
