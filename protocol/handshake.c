#include "protocol/handshake.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "protocol/wire.h"
#include "support/text.h"

/* Unknown lines are skipped, so that hosts can add some; but not for ever. */
#define MAX_GREETING_BYTES 4096

#define HOST_VERSION "VERSION "
#define HOST_READY "STREAMLINE"
#define DAEMON_VERSION "GATOR "
#define EXTENSION "GAVIAL "
#define HTTP_HOST "Host:"

void handshake_write_greeting(struct buffer *out, unsigned protocol, unsigned extension)
{
	buffer_printf(out, HOST_VERSION "%u\n", protocol);
	if (extension)
		buffer_printf(out, EXTENSION "%u\n", extension);
	buffer_add_text(out, HOST_READY "\n");
}

void handshake_write_answer(struct buffer *out, unsigned protocol, unsigned extension)
{
	buffer_printf(out, DAEMON_VERSION "%u", protocol);
	if (extension)
		buffer_printf(out, " " EXTENSION "%u", extension);
	buffer_add_byte(out, '\n');
}

/* Reads `word` and the number after it. Returns what follows, or NULL. */
static const char *read_number_after(const char *text, const char *word, unsigned *number)
{
	if (!text_starts_with(text, word))
		return NULL;
	text += strlen(word);
	if (!isdigit((unsigned char)*text))
		return NULL;

	unsigned value = 0;
	for (; isdigit((unsigned char)*text); text++) {
		value = value * 10 + (unsigned)(*text - '0');
		if (value > HANDSHAKE_MAX_NUMBER)
			return NULL;
	}
	*number = value;
	return text;
}

static void read_extension(struct handshake *h, const char *text)
{
	unsigned version;
	if (read_number_after(text, EXTENSION, &version))
		h->extension = version < WIRE_EXTENSION_VERSION ? version : WIRE_EXTENSION_VERSION;
}

/* Takes one byte. True when it ended a line, which is then in h->line, cut short if need be. */
static bool take_byte(struct handshake *h, struct cursor *in)
{
	char byte = (char)*in->next++;
	h->total_bytes++;
	if (byte == '\n' || byte == '\r' || byte == '\0') {
		h->line[h->line_length] = '\0';
		h->line_length = 0;
		return true;
	}
	if (h->line_length < sizeof(h->line) - 1)
		h->line[h->line_length++] = byte;
	return false;
}

int handshake_read_greeting(struct handshake *h, struct cursor *in, struct error *err)
{
	while (cursor_left(in)) {
		if (h->total_bytes >= MAX_GREETING_BYTES)
			return error_set(err, EPROTO,
					 "not a Streamline host: no " HOST_READY
					 " line in its first %d bytes",
					 MAX_GREETING_BYTES);
		if (!take_byte(h, in))
			continue;
		if (!strcmp(h->line, HOST_READY))
			return 1;
		/* A web page can make a browser send a greeting and commands as a request's body.
		 */
		if (!strncasecmp(h->line, HTTP_HOST, strlen(HTTP_HOST)))
			return error_set(err, EPROTO,
					 "not a Streamline host: this is an HTTP request");
		read_number_after(h->line, HOST_VERSION, &h->protocol);
		read_extension(h, h->line);
	}
	return 0;
}

static int not_a_daemon(const char *line, size_t length, struct error *err)
{
	struct buffer shown = { 0 };
	text_add_printable(&shown, line, length);
	int rc = error_set(err, EPROTO, "not a gatord: it answered \"%s\"", buffer_text(&shown));
	buffer_free(&shown);
	return rc;
}

int handshake_read_answer(struct handshake *h, struct cursor *in, struct error *err)
{
	while (cursor_left(in)) {
		if (h->total_bytes >= sizeof(h->line))
			return not_a_daemon(h->line, h->line_length, err);
		if (!take_byte(h, in))
			continue;

		const char *rest = read_number_after(h->line, DAEMON_VERSION, &h->protocol);
		if (!rest || (*rest && *rest != ' '))
			return not_a_daemon(h->line, strlen(h->line), err);
		if (*rest)
			read_extension(h, rest + 1);
		return 1;
	}
	return 0;
}
