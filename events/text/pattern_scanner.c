/*
 * POSIX asks for the leftmost match, then the longest, then for each ".*" to take all that it can.
 * So the first piece goes as far left as it fits, and the others, last first, as far right. That
 * needs no backtracking as long as the number is fenced by characters that cannot be part of it.
 */
#include "events/text/pattern_scanner.h"

#include <stdlib.h>
#include <string.h>

#include "events/text/pattern_syntax.h"
#include "support/array.h"

#define MAX_PIECES 8

enum ending {
	ENDS_ANYWHERE,
	ENDS_WITH_TEXT,
	ENDS_WITH_TEXT_OR_SPACE,
};

/* What lies between two ".*": a literal, or a literal, the number and another literal. */
struct piece {
	const char *head;
	size_t head_length;
	bool has_number;
	size_t tail_length; /* the tail is stored after the head */
	enum ending ending;
};

struct scanner {
	bool anchored;
	bool takes_minus;
	bool needs_0x;
	bool is_digit[256];
	struct piece pieces[MAX_PIECES];
	size_t piece_count;
	char literals[];
};

static bool skip(const char **at, const char *prefix)
{
	size_t length = strlen(prefix);
	if (strncmp(*at, prefix, length) != 0)
		return false;
	*at += length;
	return true;
}

static bool is_plain_digit(char c)
{
	return c && strchr("0123456789abcdefABCDEFx.", c);
}

/* Reads a set such as [0-9a-f], after its opening bracket. */
static bool read_digit_set(struct scanner *s, const char **at)
{
	static const char *const classes[][2] = {
		{ "[:digit:]", "0123456789" }, { "[:xdigit:]", "0123456789abcdefABCDEF" },
		{ "0-9", "0123456789" },       { "a-f", "abcdef" },
		{ "A-F", "ABCDEF" },
	};

	do {
		char single[2] = { **at };
		const char *members = NULL;
		for (size_t i = 0; i < ARRAY_SIZE(classes) && !members; i++)
			if (skip(at, classes[i][0]))
				members = classes[i][1];
		if (!members && !(is_plain_digit(**at) && skip(at, single)))
			return false;
		for (members = members ? members : single; *members; members++)
			s->is_digit[(unsigned char)*members] = true;
	} while (!skip(at, "]"));
	return true;
}

static bool read_number_group(struct scanner *s, const char **at)
{
	s->takes_minus = skip(at, "-?");
	s->needs_0x = skip(at, "0x");
	return skip(at, "[") && read_digit_set(s, at) && skip(at, "+)");
}

static bool read_literal(const char **at, char *byte)
{
	const char *c = *at;
	if (*c == '\\' && strchr(".[]()*+?{}|^$\\-:/= ", c[1]))
		c++;
	else if (strchr(".[()*+?{|^$\\", *c))
		return false;
	*byte = *c;
	*at = c + 1;
	return true;
}

static bool read_pieces(struct scanner *s, const char *at)
{
	char *stored = s->literals;
	struct piece *piece = &s->pieces[s->piece_count++];
	bool has_number = false;

	piece->head = stored;
	s->anchored = skip(&at, "^");
	while (*at) {
		if (strcmp(at, "$") == 0 || strcmp(at, PATTERN_SPACE_OR_END) == 0) {
			piece->ending = *at == '$' ? ENDS_WITH_TEXT : ENDS_WITH_TEXT_OR_SPACE;
			break;
		}
		if (skip(&at, ".*")) {
			if (s->piece_count == MAX_PIECES)
				return false;
			piece = &s->pieces[s->piece_count++];
			piece->head = stored;
		} else if (skip(&at, "(")) {
			if (has_number || !read_number_group(s, &at))
				return false;
			has_number = piece->has_number = true;
		} else if (read_literal(&at, stored++)) {
			++*(piece->has_number ? &piece->tail_length : &piece->head_length);
		} else {
			return false;
		}
	}
	return true;
}

static bool fences_number(const struct scanner *s, char c)
{
	return !s->is_digit[(unsigned char)c] && !(s->takes_minus && c == '-') &&
	       !(s->needs_0x && (c == '0' || c == 'x'));
}

static bool number_is_fenced(const struct scanner *s)
{
	for (size_t i = 0; i < s->piece_count; i++) {
		const struct piece *piece = &s->pieces[i];
		if (!piece->has_number)
			continue;
		/* Literals are stored end to end, so this is the next one, in whichever piece. */
		const char *next = piece->head + piece->head_length;
		if (*next && !fences_number(s, *next))
			return false;
		return piece->head_length ? fences_number(s, next[-1]) : i == 0;
	}
	return true;
}

struct scanner *scanner_make(const char *posix)
{
	struct scanner *s = calloc(1, sizeof(*s) + strlen(posix) + 1);
	if (s && read_pieces(s, posix) && number_is_fenced(s))
		return s;
	free(s);
	return NULL;
}

/* One search. Pieces that are still to be placed must lie between `from` and `to`. */
struct scan {
	const struct scanner *scanner;
	const char *text;
	const char *end;
	const char *from;
	const char *to;
	struct pattern_group *group;
};

static const char *skip_number(const struct scanner *s, const char *at, const char *end)
{
	if (s->takes_minus && at < end && *at == '-')
		at++;
	if (s->needs_0x) {
		if (end - at < 2 || at[0] != '0' || at[1] != 'x')
			return NULL;
		at += 2;
	}
	const char *digits = at;
	while (at < end && s->is_digit[(unsigned char)*at])
		at++;
	return at > digits ? at : NULL;
}

static bool ends_well(const struct piece *piece, const char *at, const char *end)
{
	if (piece->ending == ENDS_ANYWHERE || at == end)
		return true;
	return piece->ending == ENDS_WITH_TEXT_OR_SPACE && at + 1 == end && *at &&
	       strchr(" \t\n\v\f\r", *at);
}

/* Returns the end of the piece if it matches at `at`, else NULL. */
static const char *match_piece(const struct scan *s, const struct piece *piece, const char *at)
{
	if ((size_t)(s->to - at) < piece->head_length ||
	    memcmp(at, piece->head, piece->head_length) != 0)
		return NULL;
	at += piece->head_length;
	if (!piece->has_number)
		return ends_well(piece, at, s->end) ? at : NULL;

	const char *after = skip_number(s->scanner, at, s->to);
	if (!after || (size_t)(s->to - after) < piece->tail_length ||
	    memcmp(after, piece->head + piece->head_length, piece->tail_length) != 0 ||
	    !ends_well(piece, after + piece->tail_length, s->end))
		return NULL;
	*s->group = (struct pattern_group){ true, (size_t)(at - s->text), (size_t)(after - at) };
	return after + piece->tail_length;
}

static bool place_first(struct scan *s, const struct piece *piece)
{
	for (const char *at = s->text;; at++) {
		s->from = match_piece(s, piece, at);
		if (s->from || s->scanner->anchored || at == s->end)
			return s->from;
		if (!piece->head_length)
			continue;
		const char *next = memchr(at + 1, piece->head[0], (size_t)(s->end - at - 1));
		if (!next)
			return false;
		at = next - 1;
	}
}

static bool place_last(struct scan *s, const struct piece *piece)
{
	if (!piece->head_length)
		return true;
	if ((size_t)(s->to - s->from) < piece->head_length)
		return false;

	size_t starts = (size_t)(s->to - s->from) - piece->head_length + 1;
	const char *at;
	while ((at = memrchr(s->from, piece->head[0], starts))) {
		if (match_piece(s, piece, at)) {
			s->to = at;
			return true;
		}
		starts = (size_t)(at - s->from);
	}
	return false;
}

bool scanner_search(const struct scanner *s, const char *text, size_t length,
		    struct pattern_group *group)
{
	const char *end = text + length;
	struct scan search = { s, text, end, text, end, group };

	if (!place_first(&search, &s->pieces[0]))
		return false;
	for (size_t i = s->piece_count - 1; i > 0; i--)
		if (!place_last(&search, &s->pieces[i]))
			return false;
	return true;
}
