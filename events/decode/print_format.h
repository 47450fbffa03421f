/*
 * print_format.h: the "print fmt" of a format file, which is a printk() format and its arguments
 * in C. For the modules behind format.h.
 *
 * libtraceevent can follow one too, but its text is not the kernel's (it compares without sign,
 * and prints with the C library), and it trusts both format and record, which a capture may have
 * damaged. Here every read is checked, and what cannot be worked out has no value.
 */
#pragma once

#include "events/decode/c_type.h"
#include "events/decode/format.h"
#include "support/arena.h"
#include "support/array.h"

struct c_number {
	uint64_t bits; /* extended by the type's sign */
	struct c_type type;
};

enum print_node_kind {
	NODE_UNKNOWN, /* a variable or function of the kernel, or syntax that is not read */
	NODE_NUMBER,
	NODE_STRING,
	NODE_FIELD,
	NODE_CAST,
	NODE_UNARY,
	NODE_BINARY,
	NODE_CHOICE,
	NODE_INDEX,
	NODE_CALL,
	NODE_ROW, /* { value, "name" } */
};

/* An operator is its character, or two in one number. */
#define OPERATOR(first, second) ((first) << 8 | (second))

enum helper {
	HELPER_FIRST_ARGUMENT,
	HELPER_LENGTH,
	HELPER_IS_CONSTANT,
	HELPER_SWAP_16,
	HELPER_SWAP_32,
	HELPER_SYMBOLIC,
	HELPER_FLAGS,
	HELPER_HEX,
	HELPER_HEX_STRING,
	HELPER_ARRAY,
	HELPER_DYNAMIC_ARRAY,
	HELPER_BITMASK,
};

struct print_node {
	enum print_node_kind kind;
	int operation;		/* an operator, or an enum helper */
	struct c_number number; /* a cast has just the type, of size 0 if it is not known */
	struct c_type element;	/* of an array field, or of a cast to a pointer */
	const char *text;
	const struct field *field;
	const struct print_node *operands; /* the first; `next` leads to the others */
	const struct print_node *next;
	unsigned height;
};

/* NULL for the row that ends a table. */
static inline const char *print_row_name(const struct print_node *row)
{
	const struct print_node *name =
		row && row->kind == NODE_ROW && row->operands ? row->operands->next : NULL;
	return name ? name->text : NULL;
}

/* Literal text, and the conversion that follows it. */
struct print_piece {
	const char *lead;
	size_t lead_length;
	char conversion;       /* 0 in the last piece */
	const char *extension; /* the letters after %p */
	bool is_left, is_zero_padded, is_alternate;
	char plus; /* what stands before a number that is not negative, or 0 */
	uint32_t size;
	const struct print_node *width; /* these two may be NULL */
	const struct print_node *precision;
	const struct print_node *value;
};

/* A piece's place in a set of them. The last bit stands for all the rest. */
static inline uint64_t print_piece_bit(size_t index)
{
	return UINT64_C(1) << (index < 63 ? index : 63);
}

struct print_format {
	ARRAY(struct print_piece) pieces; /* none if it could not be read */
	unsigned long_bytes;
	struct arena arena;
};

/* text is what follows "print fmt:". *out is zero but for long_bytes. False if memory ran out. */
bool print_format_parse(struct print_format *out, const struct format *format, const char *text);
void print_format_free(struct print_format *p);

const struct print_format *format_print(const struct format *format);

/* One record being printed. Without a record, only constants have values. */
struct printing {
	const struct formats *formats;
	const struct record *record;
	unsigned long_bytes;
	struct buffer *out;
	bool is_approximate; /* a number stands for a name that only the kernel knows */
	bool is_damaged;     /* a length or an index leads out of the record */
};

/* These give false if the expression, which may be NULL, has no such value. */
bool print_number(struct printing *p, const struct print_node *e, struct c_number *out);
bool print_bytes(struct printing *p, const struct print_node *e, const uint8_t **bytes,
		 size_t *length);

/* Follows casts and ?: to what gives a text or an array. NULL if a condition has no value. */
const struct print_node *print_chosen(struct printing *p, const struct print_node *e);

/* Appends a piece's conversion. False if it cannot. */
bool print_conversion(struct printing *p, const struct print_piece *piece);

/* Appends a piece of a sys_enter_NAME event, with its lead. False if it has no value. */
bool print_call_piece(struct printing *p, const struct print_format *print, size_t index);

/* Appends a %p with an extension that reads memory. count is the width. */
bool print_pointee(struct printing *p, const char *extension, const uint8_t *bytes, size_t length,
		   size_t count);
