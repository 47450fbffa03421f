#include "host/commands/export/choice.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

int choice_add(struct choice *c, const char *list, struct error *err)
{
	for (const char *next = list; *next; next += *next == ',') {
		size_t length = strcspn(next, ",");
		char *pattern = strndup(next, length);
		next += length;
		if (!pattern || !array_push(&c->patterns, pattern)) {
			free(pattern);
			return error_no_memory(err);
		}
	}
	return c->patterns.count ? 0 : error_set(err, EINVAL, "the list of counters is empty");
}

void choice_free(struct choice *c)
{
	for (size_t i = 0; i < c->patterns.count; i++)
		free(c->patterns.items[i]);
	free(c->patterns.items);
}

/* In a pattern, brackets hold a group as in a label; only * and ? are special. */
static bool matches(const char *pattern, size_t length, const char *text)
{
	struct buffer glob = { 0 };
	for (size_t i = 0; i < length; i++) {
		if (strchr("[]\\", pattern[i]))
			buffer_add_byte(&glob, '\\');
		buffer_add_byte(&glob, (uint8_t)pattern[i]);
	}
	bool found = fnmatch(buffer_text(&glob), text, FNM_CASEFOLD) == 0;
	buffer_free(&glob);
	return found;
}

static bool pattern_includes(const char *pattern, const struct stream_series *series)
{
	return matches(pattern, strlen(pattern), series->counter->id) ||
	       matches(pattern, strlen(pattern), series->label) ||
	       matches(pattern, strlen(pattern), series->plain_label);
}

bool choice_includes(const struct choice *c, const struct stream_series *series)
{
	for (size_t i = 0; i < c->patterns.count; i++)
		if (pattern_includes(c->patterns.items[i], series))
			return true;
	return !c->patterns.count || (c->keeps_inputs && series->is_formula_input);
}

void choice_warn_if_empty(const struct choice *c, const struct stream *stream,
			  const struct log *log)
{
	for (size_t i = 0; i < c->patterns.count; i++) {
		uint32_t id = 0;
		while (id < stream_series_count(stream) &&
		       !pattern_includes(c->patterns.items[i], stream_series(stream, id)))
			id++;
		if (id == stream_series_count(stream))
			log_warn(log, "nothing was recorded for \"%s\"", c->patterns.items[i]);
	}
}

static int check_pattern(const struct stream *stream, const char *pattern, struct error *err)
{
	struct suggestion suggestion = { .word = pattern };
	for (size_t i = 0; i < stream_counter_count(stream); i++) {
		const char *id = stream_counter(stream, i)->id;
		if (matches(pattern, strlen(pattern), id) ||
		    matches(pattern, strcspn(pattern, "[."), id))
			return 0;
		suggestion_offer(&suggestion, id);
	}
	int rc = error_set(err, ENOENT, "%s has no counter \"%s\"; ", stream_info(stream)->source,
			   pattern);
	if (suggestion.best[0])
		error_append(err, "did you mean %s?", suggestion.best);
	else
		error_append(err, "gavial report lists what it has");
	return rc;
}

int choice_check(const struct choice *c, const struct stream *stream, struct error *err)
{
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < c->patterns.count; i++)
		rc = check_pattern(stream, c->patterns.items[i], err);
	return rc;
}
