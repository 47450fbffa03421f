/* Reads a print format into pieces and expressions. */
#include <ctype.h>
#include <stdlib.h>

#include "events/decode/print_format.h"
#include "support/text.h"

/* These bound the stack, and the time that a record takes. */
#define LIMIT_DEPTH 200
#define LIMIT_PIECES 256
#define LIMIT_BYTES ((size_t)128 * 1024)

#define DIGITS "0123456789"
#define WORD DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SPACE " \t\n"

struct parser {
	struct print_format *out;
	const struct format *format;
	const char *at;
	unsigned depth;
};

static struct print_node *read_expression(struct parser *p);
static struct print_node *read_unary(struct parser *p);

static char peek(struct parser *p)
{
	p->at += strspn(p->at, SPACE);
	return *p->at;
}

static bool take(struct parser *p, const char *token)
{
	bool found = peek(p) && text_starts_with(p->at, token);
	p->at += found ? strlen(token) : 0;
	return found;
}

static bool is_word(const char *at, size_t length, const char *word)
{
	return strncmp(at, word, length) == 0 && !word[length];
}

/* Makes a node, or the number that it comes to. Every reader gives NULL for failure. */
static struct print_node *make(struct parser *p, struct print_node e)
{
	bool is_constant = e.operands;
	for (const struct print_node *operand = e.operands; operand; operand = operand->next) {
		is_constant &= operand->kind == NODE_NUMBER;
		e.height = operand->height < e.height ? e.height : operand->height + 1;
	}
	struct printing constants = { .long_bytes = p->out->long_bytes };
	struct c_number number;
	if (is_constant && print_number(&constants, &e, &number))
		e = (struct print_node){ .kind = NODE_NUMBER, .number = number };
	return e.height > LIMIT_DEPTH ? NULL : arena_copy_items(&p->out->arena, &e, 1, sizeof(e));
}

static struct print_node *make_number(struct parser *p, uint64_t bits, struct c_type type)
{
	return make(p, (struct print_node){ .kind = NODE_NUMBER, .number = { bits, type } });
}

static struct print_node *join(struct parser *p, enum print_node_kind kind, int operation,
			       struct print_node *left, const struct print_node *right)
{
	if (!left || !right)
		return NULL;
	left->next = right;
	return make(p,
		    (struct print_node){ .kind = kind, .operation = operation, .operands = left });
}

static char read_character(const char **at)
{
	char c = *(*at)++;
	if (c != '\\' || !**at)
		return c;
	c = *(*at)++;
	return (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == '0' ? '\0' : c);
}

/* Adjacent literals are one string. */
static const char *read_string(struct parser *p)
{
	struct buffer text = { 0 };
	bool is_closed = false;
	while (take(p, "\"")) {
		while (*p->at && *p->at != '"')
			buffer_add_byte(&text, (uint8_t)read_character(&p->at));
		is_closed = take(p, "\"");
	}
	const char *copy = is_closed ? arena_copy(&p->out->arena, buffer_text(&text)) : NULL;
	p->out->arena.failed |= text.failed;
	buffer_free(&text);
	return copy;
}

/* A literal has the first type that holds it; a decimal one stays signed. */
static struct print_node *read_number(struct parser *p)
{
	char *suffix;
	bool is_decimal = *p->at != '0';
	uint64_t bits = strtoull(p->at, &suffix, 0);
	struct c_type type = { 4, true };
	unsigned longs = 0;

	for (p->at = suffix; *p->at && strchr("uUlL", *p->at); p->at++) {
		if (tolower((unsigned char)*p->at) == 'u')
			type.is_signed = false;
		else
			type.size = longs++ ? 8 : p->out->long_bytes;
	}
	if (bits > (type.is_signed && is_decimal ? INT32_MAX : UINT32_MAX))
		type.size = 8;
	type.is_signed &= bits >> (8 * type.size - 1) == 0;
	return make_number(p, bits, type);
}

static struct print_node *read_field(struct parser *p, const char *name, size_t length)
{
	struct print_node e = { .kind = NODE_UNKNOWN };
	for (size_t i = 0; i < p->format->field_count && !e.field; i++)
		if (is_word(name, length, p->format->fields[i].name))
			e.field = &p->format->fields[i];
	if (e.field) {
		const char *type = e.field->declared_type;
		if (text_starts_with(type, "__data_loc") || text_starts_with(type, "__rel_loc"))
			type += strcspn(type, " ");
		e.kind = NODE_FIELD;
		if (!c_type_find(type, strcspn(type, "["), p->out->long_bytes, &e.element))
			e.element.size = 0;
	}
	return make(p, e);
}

/* Reads the operands of a call or a row, up to the closing bracket. */
static struct print_node *read_list(struct parser *p, struct print_node e, const char *closing)
{
	struct print_node *last = NULL;
	while (!take(p, closing)) {
		struct print_node *item = read_expression(p);
		if (!item || !(take(p, ",") || peek(p) == *closing))
			return NULL;
		*(last ? &last->next : &e.operands) = item;
		last = item;
	}
	return make(p, e);
}

static struct print_node *read_call(struct parser *p, const char *name)
{
	static const struct {
		const char *name;
		enum helper helper;
	} helpers[] = {
		{ "__get_str", HELPER_FIRST_ARGUMENT },
		{ "__get_rel_str", HELPER_FIRST_ARGUMENT },
		{ "__get_dynamic_array", HELPER_FIRST_ARGUMENT },
		{ "__get_rel_dynamic_array", HELPER_FIRST_ARGUMENT },
		{ "__get_sockaddr", HELPER_FIRST_ARGUMENT },
		{ "__builtin_expect", HELPER_FIRST_ARGUMENT },
		{ "__get_dynamic_array_len", HELPER_LENGTH },
		{ "__get_rel_dynamic_array_len", HELPER_LENGTH },
		{ "__builtin_constant_p", HELPER_IS_CONSTANT },
		{ "__builtin_bswap16", HELPER_SWAP_16 },
		{ "__fswab16", HELPER_SWAP_16 },
		{ "__builtin_bswap32", HELPER_SWAP_32 },
		{ "__fswab32", HELPER_SWAP_32 },
		{ "__print_symbolic", HELPER_SYMBOLIC },
		{ "__print_symbolic_u64", HELPER_SYMBOLIC },
		{ "__print_flags", HELPER_FLAGS },
		{ "__print_flags_u64", HELPER_FLAGS },
		{ "__print_hex", HELPER_HEX },
		{ "__print_hex_str", HELPER_HEX_STRING },
		{ "__print_array", HELPER_ARRAY },
		{ "__print_dynamic_array", HELPER_DYNAMIC_ARRAY },
		{ "__get_bitmask", HELPER_BITMASK },
		{ "__get_cpumask", HELPER_BITMASK },
	};
	struct print_node e = { .kind = NODE_UNKNOWN };
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		if (strcmp(name, helpers[i].name) == 0) {
			e.kind = NODE_CALL;
			e.operation = (int)helpers[i].helper;
		}
	}
	if (e.kind == NODE_CALL && text_ends_with(name, "_u64"))
		e.number.type.size = 8;
	return read_list(p, e, ")");
}

/* The length of what may be a type's name, if a closing bracket follows it; else 0. */
static size_t type_length(const char *at)
{
	size_t length = strspn(at, WORD " ");
	length += strspn(at + length, "* ");
	return at[length] == ')' && !isdigit((unsigned char)at[strspn(at, " ")]) ? length : 0;
}

static struct print_node *read_name(struct parser *p)
{
	const char *name = p->at;
	size_t length = strspn(name, WORD);
	struct c_type type;

	p->at += length;
	if (is_word(name, length, "true") || is_word(name, length, "false"))
		return make_number(p, *name == 't', (struct c_type){ 4, true });
	if (is_word(name, length, "REC") && take(p, "->")) {
		name = p->at;
		p->at += strspn(name, WORD);
		return read_field(p, name, (size_t)(p->at - name));
	}
	if (!take(p, "(")) {
		/* Helpers are given a dynamic field by its bare name. */
		struct print_node *e = read_field(p, name, length);
		if (e && e->field && e->field->type != FIELD_DYNAMIC_TEXT &&
		    e->field->type != FIELD_DYNAMIC_ARRAY)
			e->kind = NODE_UNKNOWN;
		return e;
	}
	if (!is_word(name, length, "sizeof"))
		return read_call(p, arena_copy_part(&p->out->arena, name, length));

	length = type_length(p->at);
	if (!c_type_find(p->at, length, p->out->long_bytes, &type))
		return NULL;
	p->at += length + 1;
	return make_number(p, type.size, (struct c_type){ p->out->long_bytes, false });
}

/* After an opening bracket. A name that we do not know is a type if an operand follows it. */
static struct print_node *read_bracketed(struct parser *p)
{
	struct print_node cast = { .kind = NODE_CAST };
	size_t length = type_length(p->at);
	const char *after = p->at + length + (length > 0);
	after += strspn(after, SPACE);

	bool is_known = c_type_find(p->at, length, p->out->long_bytes, &cast.number.type);
	if (!is_known && !(length && strspn(after, WORD "("))) {
		struct print_node *inner = read_expression(p);
		return take(p, ")") ? inner : NULL;
	}
	size_t pointee = strcspn(p->at, "*)");
	if (pointee == length || !c_type_find(p->at, pointee, p->out->long_bytes, &cast.element))
		cast.element.size = 0;
	if (!is_known)
		cast.number.type.size = 0;
	p->at = after;
	cast.operands = read_unary(p);
	return cast.operands ? make(p, cast) : NULL;
}

static struct print_node *read_primary(struct parser *p)
{
	if (isdigit((unsigned char)peek(p)))
		return read_number(p);
	if (strspn(p->at, WORD))
		return read_name(p);
	if (take(p, "("))
		return read_bracketed(p);
	if (take(p, "{"))
		return read_list(p, (struct print_node){ .kind = NODE_ROW }, "}");
	if (take(p, "'") && *p->at) {
		uint8_t c = (uint8_t)read_character(&p->at);
		return take(p, "'") ? make_number(p, c, (struct c_type){ 4, true }) : NULL;
	}
	const char *text = read_string(p);
	return text ? make(p, (struct print_node){ .kind = NODE_STRING, .text = text }) : NULL;
}

static struct print_node *read_unary(struct parser *p)
{
	struct print_node *e = NULL;
	if (p->depth >= LIMIT_DEPTH)
		return NULL;
	p->depth++;
	if (peek(p) && strchr("-+!~&", *p->at)) {
		struct print_node unary = { .kind = NODE_UNARY, .operation = *p->at++ };
		unary.operands = read_unary(p);
		e = unary.operands ? make(p, unary) : NULL;
	} else {
		e = read_primary(p);
	}
	while (e && take(p, "[")) {
		e = join(p, NODE_INDEX, 0, e, read_expression(p));
		e = take(p, "]") ? e : NULL;
	}
	p->depth--;
	return e;
}

static struct print_node *read_binary(struct parser *p, unsigned least_precedence)
{
	static const struct {
		char text[3];
		unsigned precedence;
	} operators[] = {
		{ "||", 1 }, { "&&", 2 }, { "==", 6 }, { "!=", 6 }, { "<=", 7 }, { ">=", 7 },
		{ "<<", 8 }, { ">>", 8 }, { "|", 3 },  { "^", 4 },  { "&", 5 },	 { "<", 7 },
		{ ">", 7 },  { "+", 9 },  { "-", 9 },  { "*", 10 }, { "/", 10 }, { "%", 10 },
	};
	struct print_node *left = read_unary(p);
	while (left && peek(p)) {
		size_t i = 0;
		while (i < ARRAY_SIZE(operators) && !text_starts_with(p->at, operators[i].text))
			i++;
		if (i == ARRAY_SIZE(operators) || operators[i].precedence < least_precedence)
			break;
		const char *text = operators[i].text;
		p->at += strlen(text);
		left = join(p, NODE_BINARY, text[1] ? OPERATOR(text[0], text[1]) : text[0], left,
			    read_binary(p, operators[i].precedence + 1));
	}
	return left;
}

static struct print_node *read_expression(struct parser *p)
{
	struct print_node *condition = read_binary(p, 0);
	if (!condition || !take(p, "?"))
		return condition;

	p->depth++;
	struct print_node *yes = read_expression(p);
	if (yes)
		yes->next = take(p, ":") ? read_expression(p) : NULL;
	p->depth--;
	return yes && yes->next ? join(p, NODE_CHOICE, 0, condition, yes) : NULL;
}

static const char *argument_end(const char *at)
{
	char quote = 0;
	for (long depth = 0; *at && (quote || depth || *at != ','); at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = (char)(quote ? 0 : *at);
		else if (!quote)
			depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
	}
	return at;
}

/* One that cannot be read does not cost us the others. */
static const struct print_node *read_argument(struct parser *p)
{
	static const struct print_node unknown = { .kind = NODE_UNKNOWN };
	if (!take(p, ","))
		return &unknown;
	const char *end = argument_end(p->at);
	const struct print_node *e = read_expression(p);
	peek(p);
	bool is_whole = e && p->at == end;
	p->at = end;
	return is_whole ? e : &unknown;
}

/* A width or a precision. */
static const struct print_node *read_amount(struct parser *p, const char **at)
{
	if (**at == '*') {
		++*at;
		return read_argument(p);
	}
	uint64_t amount = strtoull(*at, NULL, 10);
	*at += strspn(*at, DIGITS);
	return make_number(p, amount < INT32_MAX ? amount : INT32_MAX, (struct c_type){ 4, true });
}

static const char *read_conversion(struct parser *p, const char *at, struct print_piece *piece)
{
	for (; *at && strchr("-0#+ ", *at); at++) {
		piece->is_left |= *at == '-';
		piece->is_zero_padded |= *at == '0';
		piece->is_alternate |= *at == '#';
		if (*at == '+' || (*at == ' ' && !piece->plus))
			piece->plus = *at;
	}
	if (strspn(at, DIGITS "*"))
		piece->width = read_amount(p, &at);
	if (*at == '.') {
		at++;
		piece->precision = read_amount(p, &at);
	}

	size_t letters = strspn(at, "hlLztZ");
	piece->size = letters ? p->out->long_bytes : 4;
	if (*at == 'h')
		piece->size = letters > 1 ? 1 : 2;
	else if (*at == 'L' || letters > 1)
		piece->size = 8;
	at += letters;

	piece->conversion = (char)(*at ? *at++ : '?');
	for (letters = 0; piece->conversion == 'p' && isalnum((unsigned char)at[letters]);)
		letters++;
	piece->extension = arena_copy_part(&p->out->arena, at, letters);
	piece->value = read_argument(p);
	return at + letters;
}

bool print_format_parse(struct print_format *out, const struct format *format, const char *text)
{
	struct parser p = { .out = out, .format = format, .at = text };
	const char *at = strlen(text) <= LIMIT_BYTES ? read_string(&p) : NULL;
	struct buffer lead = { 0 };

	while (at && !out->arena.failed && out->pieces.count < LIMIT_PIECES) {
		if (*at && (*at != '%' || at[1] == '%')) {
			buffer_add_byte(&lead, (uint8_t)*at);
			at += *at == '%' ? 2 : 1;
			continue;
		}
		struct print_piece piece = { .lead = arena_copy(&out->arena, buffer_text(&lead)) };
		piece.lead_length = strlen(piece.lead);
		at = *at ? read_conversion(&p, at + 1, &piece) : NULL;
		out->arena.failed |= lead.failed || !array_push(&out->pieces, piece);
		buffer_clear(&lead);
	}
	if (at)
		out->pieces.count = 0;
	buffer_free(&lead);
	return !out->arena.failed;
}

void print_format_free(struct print_format *p)
{
	free(p->pieces.items);
	arena_free(&p->arena);
}
