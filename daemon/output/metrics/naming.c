#include "daemon/output/metrics/naming.h"

#include <ctype.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

/* Prometheus names carry a base unit. */
static const struct unit {
	const char *label;
	const char *suffix;
	double factor;
} units[] = {
	{ "B", "_bytes", 1 },
	{ "bytes", "_bytes", 1 },
	{ "Hz", "_hertz", 1 },
	{ "s", "_seconds", 1 },
	{ "ms", "_seconds", 1e-3 },
	{ "us", "_seconds", 1e-6 },
	{ "ns", "_seconds", 1e-9 },
	{ "V", "_volts", 1 },
	{ "A", "_amperes", 1 },
	{ "W", "_watts", 1 },
	{ "J", "_joules", 1 },
	{ "\xc2\xb0"
	  "C",
	  "_celsius", 1 },
};

static void add_word(struct buffer *out, const char *text)
{
	buffer_add_byte(out, '_');
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		buffer_add_byte(out, *c < 0x80 && isalnum(*c) ? (uint8_t)tolower(*c) : '_');
}

static void add_suffix(struct buffer *out, const char *suffix)
{
	if (!text_ends_with(buffer_text(out), suffix))
		buffer_add_text(out, suffix);
}

static double add_unit(struct buffer *out, const struct counter *counter)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcmp(counter->units, units[i].label) == 0) {
			add_suffix(out, units[i].suffix);
			return counter->multiplier * units[i].factor;
		}
	}
	return counter->multiplier;
}

/* These endings would make a gauge look like a counter, or like part of a histogram. */
static void avoid_reserved_ending(struct buffer *out)
{
	static const char *const endings[] = { "_total", "_count", "_sum", "_bucket" };
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (text_ends_with(buffer_text(out), endings[i]))
			buffer_add_text(out, "_value");
}

double naming_add_metric(struct buffer *out, const struct counter *counter, const char *part,
			 enum series_kind kind)
{
	buffer_add_text(out, "gavial");
	add_word(out, counter->id);
	if (part[0])
		add_word(out, part);
	if (kind == SERIES_TIMING) {
		add_suffix(out, "_seconds");
		return 1e-9;
	}

	double factor = part[0] ? 1 : add_unit(out, counter);
	if (kind == SERIES_LEVEL)
		avoid_reserved_ending(out);
	else
		buffer_add_text(out, "_total");
	return factor;
}

void naming_add_spread(struct buffer *out, const struct counter *counter, const char *part,
		       const char *word, enum series_kind kind)
{
	buffer_add_text(out, "gavial");
	add_word(out, counter->id);
	if (part[0])
		add_word(out, part);
	add_word(out, word);
	if (kind == SERIES_TIMING)
		add_suffix(out, "_seconds");
	else
		add_unit(out, counter);
}

static void add_escaped(struct buffer *out, const char *text, const char *special)
{
	struct buffer printable = { 0 };
	text_add_printable(&printable, text, strlen(text));
	for (const char *c = buffer_text(&printable); *c; c++) {
		if (strchr(special, *c))
			buffer_add_byte(out, '\\');
		buffer_add_byte(out, (uint8_t)*c);
	}
	out->failed |= printable.failed;
	buffer_free(&printable);
}

void naming_add_help(struct buffer *out, const char *text)
{
	add_escaped(out, text, "\\");
}

void naming_add_label(struct buffer *out, const char *text)
{
	add_escaped(out, text, "\\\"");
}
