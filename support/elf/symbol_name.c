#include "support/elf/symbol_name.h"

#include <string.h>

#include "support/array.h"

#ifdef GAVIAL_DEMANGLE
#define HAVE_DECL_BASENAME 1 /* or its header declares one that clashes */
#include <demangle.h>
#endif

static bool is_word(const char *text, size_t length, const char *word)
{
	return strlen(word) == length && memcmp(text, word, length) == 0;
}

/* Where the last ".word" of symbol[0..length) begins; 0 if there is none. */
static size_t last_dot(const char *symbol, size_t length)
{
	const char *dot = memrchr(symbol, '.', length);
	return dot ? (size_t)(dot - symbol) : 0;
}

/* Other suffixes, such as ._omp_fn.0 and .resume, mark code that is no call of the function. */
size_t symbol_stem(const char *symbol, size_t length, bool in_go, enum symbol_role *role)
{
	static const char *const copies[] = { ".isra",	  ".constprop",	  ".lto_priv", ".llvm",
					      ".__uniq",  ".specialized", ".clone",    ".argprom",
					      ".argelim", ".localalias" };
	*role = SYMBOL_WHOLE;
	for (size_t dot; (dot = last_dot(symbol, length));) {
		bool numbered = dot + 1 < length &&
				strspn(symbol + dot + 1, "0123456789") >= length - dot - 1;
		size_t start = numbered ? last_dot(symbol, dot) : dot;
		size_t size = (numbered ? dot : length) - start;
		const char *word = symbol + start;
		/* Go's own names hold dots: main.cold is a function, and main.f.1 a closure. */
		if (in_go && !numbered)
			return is_word(word, size, ".abi0") ? start : length;
		if (!start)
			return in_go ? length : dot; /* a nested function, f.0 */

		bool is_copy = false;
		for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
			is_copy |= is_word(word, size, copies[i]);
		if (is_word(word, size, ".cold") || is_word(word, size, ".__part") ||
		    is_word(word, size, ".eh"))
			*role = SYMBOL_COLD;
		else if (is_word(word, size, ".part"))
			*role = *role == SYMBOL_COLD ? SYMBOL_COLD : SYMBOL_PART;
		else if (!is_copy)
			break;
		length = start;
	}
	return length;
}

#ifdef GAVIAL_DEMANGLE
static void add_demangled(const char *text, size_t length, void *out)
{
	buffer_add(out, text, length);
}

/* Rust's older symbols are also valid as C++, with a hash for a last name. */
bool symbol_demangle(struct buffer *out, const char *symbol, enum name_form form)
{
	static const int options[] = { [FORM_PATH] = 0,
				       [FORM_SIGNATURE] = DMGL_PARAMS | DMGL_RET_DROP,
				       [FORM_DECLARED] = DMGL_PARAMS };
	out->length = 0;
	if (rust_demangle_callback(symbol, 0, add_demangled, out))
		return true;
	out->length = 0;
	return cplus_demangle_v3_callback(symbol, options[form], add_demangled, out);
}

bool symbol_can_demangle(void)
{
	return true;
}
#else
bool symbol_demangle(struct buffer *out, const char *symbol, enum name_form form)
{
	(void)out, (void)symbol, (void)form;
	return false;
}

bool symbol_can_demangle(void)
{
	return false;
}
#endif
