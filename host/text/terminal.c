#include "host/text/terminal.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "support/buffer.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define STATUS_PERIOD_NS (200 * NS_PER_MS)
#define USUAL_COLUMNS 80
#define ERASE_LINE "\r\033[K"

void terminal_out_of_memory(void)
{
	if (fflush(stdout) == EOF || ferror(stdout))
		return;
	fputs("gavial: out of memory for the results\n", stderr);
	file_make_unwritable(STDOUT_FILENO);
	putchar('\n');
	fflush(stdout);
}

void terminal_put(FILE *out, const char *text)
{
	struct buffer safe = { 0 };
	text_add_printable(&safe, text, strlen(text));
	if (safe.failed)
		terminal_out_of_memory();
	fputs(buffer_text(&safe), out);
	buffer_free(&safe);
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

/* A character that the current locale does not know counts as one column. */
static size_t width_in_locale(const char *text)
{
	size_t width = 0;
	for (size_t left = strlen(text); left;) {
		size_t size = text_utf8_length(text, left);
		mbstate_t state = { 0 };
		wchar_t character;
		int columns = size && mbrtowc(&character, text, size, &state) == size
				      ? wcwidth(character)
				      : 1;
		width += columns < 0 ? 1 : (size_t)columns;
		size = size ? size : 1;
		text += size;
		left -= size;
	}
	return width;
}

size_t terminal_text_width(const char *text)
{
	if (is_ascii(text))
		return strlen(text);

	/* The text is UTF-8 whatever the user's locale is. */
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	if (!utf8)
		return width_in_locale(text);
	locale_t before = uselocale(utf8);
	size_t width = width_in_locale(text);
	uselocale(before);
	freelocale(utf8);
	return width;
}

unsigned terminal_columns(FILE *out)
{
	struct winsize size;
	if (!isatty(fileno(out)))
		return 0;
	if (ioctl(fileno(out), TIOCGWINSZ, &size) < 0 || !size.ws_col)
		return USUAL_COLUMNS;
	return size.ws_col;
}

bool status_line_is_due(struct status_line *line)
{
	uint64_t now_ns = clock_now_ns();
	if (now_ns < line->next_ns)
		return false;
	bool is_first = !line->next_ns;
	line->next_ns = now_ns + STATUS_PERIOD_NS;
	return !is_first && isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

void status_line_show(struct status_line *line, const char *format, ...)
{
	char text[256];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	/* A line that wrapped could not be rewritten. */
	unsigned columns = terminal_columns(stderr);
	if (columns && columns <= sizeof(text))
		text[columns - 1] = '\0';
	fputs(ERASE_LINE, stderr);
	terminal_put(stderr, text);
	line->shown = true;
}

void status_line_clear(struct status_line *line)
{
	if (line->shown)
		fputs(ERASE_LINE, stderr);
	line->shown = false;
}
