/* function_name.h: compares a name as people write it with symbols of C, C++, Rust and Go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "support/buffer.h"
#include "support/elf/symbol_name.h"

enum name_fit {
	FIT_NONE,
	FIT_BUT_QUALIFIERS, /* get(int) against get(int) const */
	FIT_FULL,
};

/* Set up by function_name_init(). The caller asks function_name_failed() once, at the end. */
struct function_name {
	struct buffer wanted;  /* in the one spelling in which names are compared */
	struct buffer keyword; /* what every mangled symbol that fits must hold */
	struct buffer demangled;
	struct buffer candidate;
};

void function_name_init(struct function_name *n, const char *name, size_t length);
void function_name_free(struct function_name *n);
bool function_name_failed(const struct function_name *n);

enum name_fit function_name_fit(struct function_name *n, const char *stem);

/* Whether someone who wrote the name may have meant this function, in another scope or form. */
bool function_name_resembles(struct function_name *n, const char *stem);

/* A stem as people write it, with or without its parameters. Valid until n is next used. */
const char *function_name_show(struct function_name *n, const char *stem, bool parameters);

/* Whether the stem is a C++ or Rust name that this build cannot read. */
bool function_name_is_unreadable(const char *stem);
