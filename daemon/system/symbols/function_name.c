#include "daemon/system/symbols/function_name.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

/* _ZT and _ZG begin thunks and the like, which lead to a function but are not it. */
static bool is_mangled(const char *stem)
{
	return stem[0] == '_' && (stem[1] == 'R' || (stem[1] == 'Z' && !strchr("TG", stem[2])));
}

bool function_name_is_unreadable(const char *stem)
{
	return !symbol_can_demangle() && is_mangled(stem);
}

static const char *show(struct function_name *n, const char *stem, enum name_form form)
{
	return is_mangled(stem) && symbol_demangle(&n->demangled, stem, form)
		       ? buffer_text(&n->demangled)
		       : stem;
}

const char *function_name_show(struct function_name *n, const char *stem, bool parameters)
{
	return show(n, stem, parameters ? FORM_SIGNATURE : FORM_PATH);
}

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

static char last_of(const struct buffer *b)
{
	return b->length ? (char)b->data[b->length - 1] : (char)0;
}

/* Shortens what has just been added, if people have a shorter way to write it. */
static void abbreviate(struct buffer *out)
{
	static const char *const forms[][2] = {
		{ "(anonymous namespace)::", "" },
		{ "std::__cxx11::", "std::" },
		{ "std::__1::", "std::" },
		{ "std::basic_string<char,std::char_traits<char>,std::allocator<char>>",
		  "std::string" },
		{ "std::basic_string_view<char,std::char_traits<char>>", "std::string_view" },
		{ "std::basic_ostream<char,std::char_traits<char>>", "std::ostream" },
		{ "std::basic_istream<char,std::char_traits<char>>", "std::istream" },
		{ "unsigned int", "unsigned" },
		{ "(void)", "()" },
		{ "::<", "<" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		size_t length = strlen(forms[i][0]);
		if (out->length >= length &&
		    memcmp(out->data + out->length - length, forms[i][0], length) == 0) {
			out->length -= length;
			buffer_add_text(out, forms[i][1]);
			return;
		}
	}
}

static void add_token(struct buffer *out, const char *token, size_t length, bool after_space)
{
	char last = last_of(out);
	/* Space matters only between words, and in "operator< <int>". */
	if ((in_word(last) && in_word(*token)) || (after_space && last == '<' && *token == '<'))
		buffer_add_byte(out, ' ');
	buffer_add(out, token, length);
	abbreviate(out);
}

/* Writes a name in one spelling: no needless space, and "char const*" for "const char *". */
static const char *respell(struct buffer *out, const char *text)
{
	uint64_t const_owed = 0; /* a bit for each open bracket, the innermost lowest */
	bool after_space = false;
	out->length = 0;
	for (size_t length; *text; text += length) {
		for (length = 1; in_word(*text) && in_word(text[length]);)
			length++;
		if (isspace((unsigned char)*text)) {
			after_space = true;
			continue;
		}
		if (length == strlen("const") && text_starts_with(text, "const") && out->length &&
		    strchr("(<,", last_of(out))) {
			const_owed |= 1;
			continue;
		}
		if ((const_owed & 1) && strchr("*&,)>", *text)) {
			add_token(out, "const", strlen("const"), false);
			const_owed--;
		}
		if (strchr("(<", *text))
			const_owed <<= 1;
		else if (strchr(")>", *text))
			const_owed >>= 1;
		add_token(out, text, length, after_space);
		after_space = false;
	}
	return buffer_text(out);
}

/* The bracket that closes one opened before text; NULL if there is none. */
static const char *closer(const char *text)
{
	for (size_t depth = 0; *text; text++) {
		if (*text == '-' && text[1] == '>')
			text++;
		else if (*text == '<' || *text == '[')
			depth++;
		else if ((*text == '>' || *text == ']') && depth-- == 0)
			return text;
	}
	return NULL;
}

/* Turns Rust's <Type>::method, and if asked <Type as Trait>::method, into Type::method. */
static bool unwrap_type(struct buffer *name, bool drop_trait)
{
	const char *text = buffer_text(name);
	const char *end = *text == '<' ? closer(text + 1) : NULL;
	if (!end)
		return false;

	const char *cut = text + 1;
	while (cut && cut < end && !text_starts_with(cut, " as ") &&
	       !(text_starts_with(cut, "as ") && !in_word(cut[-1]))) {
		cut = *cut == '<' ? closer(cut + 1) : cut;
		cut = cut ? cut + 1 : NULL;
	}
	if (!cut || (cut < end && !drop_trait))
		return false;
	size_t kept = (size_t)(cut - text) - 1, rest = strlen(end + 1);
	memmove(name->data, text + 1, kept);
	memmove(name->data + kept, end + 1, rest);
	name->length = kept + rest;
	return true;
}

/* Passes what a name may leave out: template arguments, default ones, and ABI tags. */
static const char *skip_optional(const char *text, char wanted)
{
	static const char *const defaults[] = { ",std::allocator<", ",std::less<", ",std::hash<",
						",std::default_delete<" };
	for (size_t i = 0; wanted == '>' && i < ARRAY_SIZE(defaults); i++)
		if (text_starts_with(text, defaults[i]))
			return closer(text);

	text += text_starts_with(text, " <");
	const char *end =
		*text == '<' || (*text == '[' && text[1] != ']') ? closer(text + 1) : NULL;
	return end ? end + 1 : NULL;
}

static enum name_fit compare(const char *wanted, const char *text)
{
	const char *start = text;
	while (*wanted || *text) {
		if (*wanted == *text) {
			wanted++, text++;
			continue;
		}
		if (!*wanted && text > start && text[-1] == ')' &&
		    !text[strspn(text, "const volatile&")])
			return FIT_BUT_QUALIFIERS;
		text = text > start ? skip_optional(text, *wanted) : NULL;
		if (!text)
			return FIT_NONE;
	}
	return FIT_FULL;
}

static enum name_fit fit_of(struct function_name *n, const char *shown)
{
	const char *wanted = buffer_text(&n->wanted);
	respell(&n->candidate, shown);
	unwrap_type(&n->candidate, *wanted != '<');
	return compare(wanted, buffer_text(&n->candidate));
}

enum name_fit function_name_fit(struct function_name *n, const char *stem)
{
	const char *wanted = buffer_text(&n->wanted);
	if (text_equal(stem, wanted))
		return FIT_FULL;
	if (!strstr(stem, buffer_text(&n->keyword)))
		return FIT_NONE;

	enum name_fit fit = fit_of(n, show(n, stem, FORM_PATH));
	if (!fit && strchr(wanted, '('))
		fit = fit_of(n, show(n, stem, FORM_SIGNATURE));
	if (!fit && strchr(wanted, '('))
		fit = fit_of(n, show(n, stem, FORM_DECLARED));
	return fit;
}

/* The last word outside brackets: get in io::get<int>(int) const, and Step in main.(*T).Step. */
static const char *own_name(const char *text, size_t *length)
{
	const char *name = "";
	int depth = 0;
	*length = 0;
	for (const char *c = text; *c; c++) {
		depth += !!strchr("(<[", *c) - !!strchr(")>]", *c);
		if (depth || !in_word(*c) || (c > text && !strchr(":. ", c[-1])))
			continue;
		for (name = c; in_word(c[1]);)
			c++;
		*length = (size_t)(c + 1 - name);
	}
	return name;
}

bool function_name_resembles(struct function_name *n, const char *stem)
{
	size_t length, other_length;
	const char *name = own_name(buffer_text(&n->wanted), &length);
	const char *other = own_name(show(n, stem, FORM_PATH), &other_length);
	return length && length == other_length && memcmp(name, other, length) == 0;
}

/* Demangling is slow. Mangling keeps words as they are, but for operators and some of std's. */
static void choose_keyword(struct function_name *n)
{
	size_t length;
	const char *wanted = buffer_text(&n->wanted);
	const char *name = own_name(wanted, &length);
	bool plain = !strstr(wanted, "operator") && !text_starts_with(wanted, "std::");
	for (size_t i = 0; i < length; i++)
		plain &= !(name[i] & 0x80);
	if (plain)
		buffer_add(&n->keyword, name, length);
}

void function_name_init(struct function_name *n, const char *name, size_t length)
{
	*n = (struct function_name){ 0 };
	buffer_add(&n->candidate, name, length);
	if (text_starts_with(respell(&n->wanted, buffer_text(&n->candidate)), "::"))
		buffer_consume(&n->wanted, 2);
	unwrap_type(&n->wanted, false);
	choose_keyword(n);
}

bool function_name_failed(const struct function_name *n)
{
	return n->wanted.failed || n->keyword.failed || n->demangled.failed || n->candidate.failed;
}

void function_name_free(struct function_name *n)
{
	buffer_free(&n->wanted);
	buffer_free(&n->keyword);
	buffer_free(&n->demangled);
	buffer_free(&n->candidate);
}
