/* symbol_name.h: what compilers do to the name of a function, undone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "support/buffer.h"

/* What a symbol is to the function that it is named after. */
enum symbol_role {
	SYMBOL_WHOLE, /* the function, or a copy that serves some callers in its place */
	SYMBOL_PART,  /* its later part, which its first part calls, inlined or not */
	SYMBOL_COLD,  /* a piece that it jumps to */
};

/* Gives the length of a symbol without the suffixes that compilers add, as in f.isra.0. */
size_t symbol_stem(const char *symbol, size_t length, bool in_go, enum symbol_role *role);

enum name_form {
	FORM_PATH,	/* io::get<int> */
	FORM_SIGNATURE, /* io::get<int>(int) */
	FORM_DECLARED,	/* int io::get<int>(int) */
};

/* Replaces out's content with a C++ or Rust name. False for any other symbol. */
bool symbol_demangle(struct buffer *out, const char *symbol, enum name_form form);

/* False in a build without libiberty. */
bool symbol_can_demangle(void);
