#include "events/text/pattern_syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

/* What a part of a regex costs regcomp(), which copies a repeated part for each repeat. */
struct cost {
	unsigned long items;
	unsigned long sets;
	unsigned long groups;
	unsigned long anchors;
	bool may_be_empty;
};

/* The whole regex, or a group that is still open. */
struct nesting {
	struct cost total;
	bool branch_may_be_empty;
};

struct syntax_reader {
	const char *at;
	struct pattern_syntax *out;
	struct error *err;
	struct nesting levels[PATTERN_MAX_DEPTH + 1];
	size_t depth;
	size_t value_depth; /* of the value's group while that is open; else 0 */
	size_t key_depth;   /* likewise, of the outermost key */
	bool after_wildcard;
	bool has_endless_repeat;
};

static const struct cost ONE_BYTE = { .items = 1 };
static const struct cost ONE_SET = { .items = 1, .sets = 1 };
static const struct cost ANCHOR = { .items = 1, .anchors = 1, .may_be_empty = true };

static void copy(struct syntax_reader *r, size_t length)
{
	buffer_add(&r->out->posix, r->at, length);
	r->at += length;
}

static void replace(struct syntax_reader *r, size_t length, const char *text)
{
	buffer_add_text(&r->out->posix, text);
	r->at += length;
}

/* What an escape stands for inside brackets, or NULL. */
static const char *escape_members(char letter)
{
	switch (letter) {
	case 'd':
		return "0-9";
	case 's':
		return "[:space:]";
	case 'w':
		return "_[:alnum:]";
	case 't':
		return "\t";
	case 'n':
		return "\n";
	default:
		return NULL;
	}
}

static int read_bracket_member(struct syntax_reader *r)
{
	const char *at = r->at;
	if (at[0] == '[' && at[1] && strchr(":.=", at[1])) {
		const char *end = strstr(at + 2, (char[]){ at[1], ']', '\0' });
		if (!end)
			return error_set(r->err, EINVAL, "\"[%c\" is never closed", at[1]);
		copy(r, (size_t)(end + 2 - at));
	} else if (at[0] != '\\') {
		copy(r, 1);
	} else if (escape_members(at[1])) {
		replace(r, 2, escape_members(at[1]));
	} else if (at[1] && strchr("DSW", at[1])) {
		return error_set(r->err, EINVAL, "\\%c cannot be used inside brackets", at[1]);
	} else {
		copy(r, at[1] == '\\' ? 2 : 1);
	}
	return 0;
}

/*
 * A dash is a member only as the first, as the last or as the end of a range, and musl has no
 * "[.-.]". Returns true if the dash is left for the end of the set.
 */
static bool read_escaped_dash(struct syntax_reader *r, const char *first)
{
	const char *at = r->at;
	bool in_place = at == first || (at > first + 1 && at[-1] == '-' && at[-2] != '\\');
	bool starts_range = at[2] == '-' && at[3] != ']';

	/* The full stop is the character after the dash. */
	replace(r, 2, in_place ? "-" : starts_range ? "." : "");
	return !in_place;
}

static int read_brackets(struct syntax_reader *r)
{
	copy(r, r->at[1] == '^' ? 2 : 1);
	const char *first = r->at;
	bool owes_dash = false;
	if (*r->at == ']')
		copy(r, 1);
	while (*r->at != ']') {
		if (!*r->at)
			return error_set(r->err, EINVAL, "\"[\" is never closed");
		int rc = 0;
		if (text_starts_with(r->at, "\\-"))
			owes_dash |= read_escaped_dash(r, first);
		else
			rc = read_bracket_member(r);
		if (rc < 0)
			return rc;
	}
	if (owes_dash && !text_ends_with(buffer_text(&r->out->posix), "-"))
		buffer_add_byte(&r->out->posix, '-');
	copy(r, 1);
	return 0;
}

static int read_escape(struct syntax_reader *r, struct cost *cost)
{
	unsigned char letter = (unsigned char)r->at[1];
	if (!letter)
		return error_set(r->err, EINVAL, "it ends in a backslash");
	if (isdigit(letter))
		return error_set(r->err, E2BIG, "back-references such as \\%c are not allowed",
				 letter);

	if (strcmp(r->at, "\\s$") == 0) {
		replace(r, 3, PATTERN_SPACE_OR_END);
		*cost = ANCHOR;
	} else if (strchr("dswtnDSW", letter)) {
		buffer_printf(&r->out->posix, "[%s%s]", isupper(letter) ? "^" : "",
			      escape_members((char)tolower(letter)));
		r->at += 2;
		*cost = ONE_SET;
	} else if (letter == 'b') {
		copy(r, 2);
		*cost = ANCHOR;
	} else if (isalpha(letter)) {
		return error_set(r->err, EINVAL,
				 "\\%c means nothing here; there are \\d, \\s, \\w, their "
				 "capitals, \\b, \\t and \\n",
				 letter);
	} else if (strchr("<>`'", letter)) {
		/* To glibc alone these are anchors; whoever escapes one means the character. */
		r->at++;
		copy(r, 1);
	} else {
		copy(r, 2);
	}
	return 0;
}

/* Reads {n}, {n,}, {,m} or {n,m}, and gives the fewest repeats and the copies that it takes. */
static int read_bounds(struct syntax_reader *r, unsigned long *fewest, unsigned long *copies)
{
	const char *low = r->at + 1;
	const char *comma = low + strspn(low, "0123456789");
	const char *end = *comma == ',' ? comma + 1 + strspn(comma + 1, "0123456789") : comma;
	if (*end != '}' || end == low)
		return error_set(r->err, EINVAL, "\"{\" starts no repeat; write \\{ for a brace");

	*fewest = strtoul(low, NULL, 10);
	unsigned long most = end > comma + 1 ? strtoul(comma + 1, NULL, 10) : *fewest;
	if (*fewest > PATTERN_MAX_REPEAT || most > PATTERN_MAX_REPEAT)
		return error_set(r->err, E2BIG, "a repeat count is above the limit of %d",
				 PATTERN_MAX_REPEAT);
	r->has_endless_repeat |= end == comma + 1;
	*copies = most + (end == comma + 1 || most == 0);
	replace(r, 1, comma == low ? "{0" : "{"); /* musl has no {,m} */
	copy(r, (size_t)(end + 1 - r->at));
	return 0;
}

static bool is_repeat(char c)
{
	return c && strchr("*+?{", c);
}

static int read_repeat(struct syntax_reader *r, struct cost *cost)
{
	char symbol = *r->at;
	unsigned long fewest = symbol == '+';
	unsigned long copies = 1 + fewest;
	if (symbol == '{') {
		int rc = read_bounds(r, &fewest, &copies);
		if (rc < 0)
			return rc;
		cost->sets *= copies;
	} else {
		r->has_endless_repeat |= symbol != '?';
		copy(r, 1);
	}

	if (is_repeat(*r->at))
		return error_set(r->err, EINVAL,
				 "\"%c\" follows a repeat; there are no lazy or possessive repeats",
				 *r->at);
	/* glibc takes exponential time over some of these, and never returns from others. */
	if (symbol != '?' && (cost->may_be_empty || cost->anchors))
		return error_set(r->err, E2BIG,
				 "it repeats an anchor, or a part that can match the empty text");
	cost->items *= copies;
	cost->groups *= copies;
	cost->may_be_empty |= fewest == 0;
	return 0;
}

/* Adds a character, a set or a group to the open level, with the repeat that follows it. */
static int add_item(struct syntax_reader *r, struct cost cost)
{
	int rc = is_repeat(*r->at) ? read_repeat(r, &cost) : 0;
	if (rc < 0)
		return rc;

	struct nesting *level = &r->levels[r->depth];
	level->total.items += cost.items;
	level->total.sets += cost.sets;
	level->total.groups += cost.groups;
	level->total.anchors += cost.anchors;
	level->branch_may_be_empty &= cost.may_be_empty;
	if (level->total.items > PATTERN_MAX_ITEMS)
		return error_set(r->err, E2BIG,
				 "written out, its repeats are above the limit of %d items",
				 PATTERN_MAX_ITEMS);
	if (level->total.groups > PATTERN_MAX_GROUPS)
		return error_set(r->err, E2BIG,
				 "written out, its repeats are above the limit of %d groups",
				 PATTERN_MAX_GROUPS);
	if (level->total.anchors > PATTERN_MAX_ANCHORS)
		return error_set(r->err, E2BIG, "it is above the limit of %d anchors",
				 PATTERN_MAX_ANCHORS);
	return 0;
}

static int open_group(struct syntax_reader *r)
{
	if (r->at[1] == '?')
		return error_set(
			r->err, EINVAL,
			"\"(?\" is not POSIX; use plain groups, with the value in the first");
	if (r->depth == PATTERN_MAX_DEPTH)
		return error_set(r->err, E2BIG, "its groups nest deeper than the limit of %d",
				 PATTERN_MAX_DEPTH);
	unsigned number = ++r->out->group_count;
	if (!r->key_depth && number < 32 && r->out->key_groups >> number & 1)
		r->key_depth = r->depth + 1;
	if (!r->out->has_group && !r->key_depth) {
		r->out->has_group = true;
		r->out->group_number = number;
		r->out->group_start = r->out->posix.length;
		r->out->group_follows_wildcard = r->after_wildcard;
		r->value_depth = r->depth + 1;
	}
	copy(r, 1);
	r->levels[++r->depth] = (struct nesting){ .total.groups = 1, .branch_may_be_empty = true };
	return 0;
}

static void end_branch(struct syntax_reader *r)
{
	struct nesting *level = &r->levels[r->depth];
	level->total.may_be_empty |= level->branch_may_be_empty;
	level->branch_may_be_empty = true;
	r->out->has_alternatives |= r->depth == 0;
	copy(r, 1);
}

static int close_group(struct syntax_reader *r)
{
	end_branch(r);
	if (r->depth == r->value_depth) {
		r->out->group_end = r->out->posix.length;
		r->value_depth = 0;
	}
	if (r->depth == r->key_depth)
		r->key_depth = 0;
	return add_item(r, r->levels[r->depth--].total);
}

/* Whether an item can match "-". A dash between two members of a set only makes a range. */
static bool takes_minus(const char *item, const char *end)
{
	if (item[0] == '[')
		return item[1] == '^' || item[1] == '-' || end[-2] == '-' ||
		       memmem(item, (size_t)(end - item), "\\-", 2);
	if (item[0] == '\\')
		return strchr("-DSW", item[1]);
	return item[0] == '-' || item[0] == '.';
}

static int read_item(struct syntax_reader *r)
{
	const char *item = r->at;
	struct cost cost = *item == '^' || *item == '$' ? ANCHOR : ONE_BYTE;
	int rc = 0;

	if (*item == '.' || *item == '[')
		cost = ONE_SET;
	if (is_repeat(*item))
		rc = error_set(r->err, EINVAL,
			       "\"%c\" has nothing to repeat; write \\%c for the character", *item,
			       *item);
	else if (*item == '[')
		rc = read_brackets(r);
	else if (*item == '\\')
		rc = read_escape(r, &cost);
	else
		copy(r, 1);
	if (rc < 0)
		return rc;
	r->out->group_takes_minus |= r->value_depth && takes_minus(item, r->at);
	r->after_wildcard = *item == '.' || text_starts_with(item, "[^") ||
			    (*item == '\\' && strchr("DSWw", item[1]));
	return add_item(r, cost);
}

static bool is_in(const char *start, const char *end, const char *part)
{
	return memmem(start, (size_t)(end - start), part, strlen(part));
}

static void describe_group(struct pattern_syntax *s)
{
	static const char *const continuations[] = { "\\.", "[.]", "[0-9", "[[:digit",
						     "[[:xdigit" };
	const char *posix = buffer_text(&s->posix);
	const char *at = posix + s->group_start + 1;
	const char *end = posix + s->group_end;
	bool has_class = is_in(at, end, "[:xdigit:]");

	s->group_repeats = is_in(at, end, "+") || is_in(at, end, "*") || is_in(at, end, ",}");
	s->group_is_hexadecimal = has_class || ((is_in(at, end, "a-f") || is_in(at, end, "A-F")) &&
						!is_in(at, end, "x"));
	at += text_starts_with(at, "-?") ? 2 : 0;
	s->wants_hex_prefix =
		text_starts_with(at, "0x") ||
		(s->group_start >= 2 && text_starts_with(posix + s->group_start - 2, "0x"));
	at += text_starts_with(at, "0x") ? 2 : 0;
	s->group_is_digits = text_starts_with(at, "[[:digit:]]+)") ||
			     text_starts_with(at, "[[:xdigit:]]+)") ||
			     (*at == '[' && is_in(at, end, "0-9") &&
			      text_starts_with(at + 1 + strspn(at + 1, "09afAFx-"), "]+)"));

	end += strspn(end, "(");
	s->group_ends_freely = !isdigit((unsigned char)*end);
	for (size_t i = 0; i < ARRAY_SIZE(continuations); i++)
		s->group_ends_freely &= !text_starts_with(end, continuations[i]);
}

int pattern_syntax_read(struct pattern_syntax *out, const char *regex, struct error *err)
{
	if (strlen(regex) > PATTERN_MAX_BYTES)
		return error_set(err, E2BIG, "it is longer than the limit of %d bytes",
				 PATTERN_MAX_BYTES);

	struct syntax_reader r = { .at = regex, .out = out, .err = err, .after_wildcard = true };
	int rc = 0;
	while (*r.at && rc == 0) {
		if (*r.at == '(')
			rc = open_group(&r);
		else if (*r.at == ')' && r.depth)
			rc = close_group(&r);
		else if (*r.at == '|')
			end_branch(&r);
		else
			rc = read_item(&r);
	}
	if (rc == 0 && r.depth)
		return error_set(err, EINVAL, "\"(\" is never closed; write \\( for the character");
	/* "[ab]*a[ab]{255}c" takes glibc a second and 200 MB for one line. */
	if (rc == 0 && r.has_endless_repeat && r.levels[0].total.sets > PATTERN_MAX_SETS)
		return error_set(err, E2BIG,
				 "beside * or +, its sets and dots are above the limit of %d, once "
				 "repeats are written out",
				 PATTERN_MAX_SETS);
	if (rc == 0 && out->group_count < 31 && out->key_groups >> (out->group_count + 1))
		return error_set(err, EINVAL, "group_by names a group that it lacks; it has %u",
				 out->group_count);
	if (rc == 0 && out->posix.failed)
		return error_no_memory(err);
	if (rc == 0 && out->has_group)
		describe_group(out);
	return rc;
}
