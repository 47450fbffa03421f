/* The values of a print format's expressions, by the rules of C. */
#include "events/decode/print_format.h"
#include "events/decode/syscall.h"

static const struct c_type INT = { 4, true };

static bool give(struct c_number *out, uint64_t bits, struct c_type type)
{
	*out = (struct c_number){ c_type_convert(type, bits), type.size < INT.size ? INT : type };
	return true;
}

const struct print_node *print_chosen(struct printing *p, const struct print_node *e)
{
	struct c_number condition;
	while (e && (e->kind == NODE_CHOICE || e->kind == NODE_CAST ||
		     (e->kind == NODE_CALL && e->operation == HELPER_FIRST_ARGUMENT))) {
		if (e->kind != NODE_CHOICE)
			e = e->operands;
		else if (print_number(p, e->operands, &condition))
			e = condition.bits ? e->operands->next : e->operands->next->next;
		else
			return NULL;
	}
	return e;
}

bool print_bytes(struct printing *p, const struct print_node *e, const uint8_t **bytes,
		 size_t *length)
{
	e = print_chosen(p, e);
	if (e && e->kind == NODE_STRING) {
		*bytes = (const uint8_t *)e->text;
		*length = strlen(e->text);
		return true;
	}
	bool is_address = e && e->kind == NODE_UNARY && e->operation == '&';
	if (is_address)
		e = e->operands;
	if (!e || e->kind != NODE_FIELD || !p->record ||
	    (e->field->type <= FIELD_TEXT_POINTER && !is_address))
		return false;

	/* As an array, so that a NUL does not end it. */
	struct field field = *e->field;
	bool is_dynamic = field.type == FIELD_DYNAMIC_TEXT || field.type == FIELD_DYNAMIC_ARRAY;
	field.type = is_dynamic ? FIELD_DYNAMIC_ARRAY : FIELD_ARRAY;
	return field_bytes(&field, p->record, bytes, length);
}

static bool read_field(const struct record *record, struct field field, struct c_number *out)
{
	int64_t value;
	return record && field.type <= FIELD_TEXT_POINTER &&
	       field_integer(&field, record, &value) &&
	       give(out, (uint64_t)value, (struct c_type){ field.size, field.is_signed });
}

static bool read_element(struct printing *p, const struct print_node *array, struct c_number *out)
{
	struct c_type type = array->element;
	struct record elements = { 0 };
	struct c_number index;
	size_t length;
	if (!type.size || !print_bytes(p, array, &elements.data, &length) ||
	    !print_number(p, array->next, &index))
		return false;

	p->is_damaged |= index.bits >= length / type.size;
	elements.length = (uint32_t)length;
	return !p->is_damaged &&
	       read_field(&elements,
			  (struct field){ .offset = (uint32_t)index.bits * type.size,
					  .size = type.size,
					  .is_signed = type.is_signed },
			  out);
}

static bool divide(int operation, uint64_t a, uint64_t b, struct c_type type, struct c_number *out)
{
	if (!b)
		return false;
	if (!type.is_signed)
		return give(out, operation == '/' ? a / b : a % b, type);
	if (b == UINT64_MAX)
		return give(out, operation == '/' ? 0 - a : 0, type);
	int64_t result = operation == '/' ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b;
	return give(out, (uint64_t)result, type);
}

static bool shift(bool to_left, struct c_number a, uint64_t places, struct c_number *out)
{
	if (places >= UINT64_C(8) * a.type.size)
		return false;
	if (to_left)
		return give(out, a.bits << places, a.type);
	bool is_negative = a.type.is_signed && (int64_t)a.bits < 0;
	return give(out, is_negative ? ~(~a.bits >> places) : a.bits >> places, a.type);
}

static bool combine(int operation, struct c_number left, struct c_number right,
		    struct c_number *out)
{
	struct c_type type = left.type.size > right.type.size ? left.type : right.type;
	if (left.type.size == right.type.size)
		type.is_signed &= left.type.is_signed;
	uint64_t a = c_type_convert(type, left.bits);
	uint64_t b = c_type_convert(type, right.bits);
	bool is_less = type.is_signed ? (int64_t)a < (int64_t)b : a < b;

	switch (operation) {
	case '+':
		return give(out, a + b, type);
	case '-':
		return give(out, a - b, type);
	case '*':
		return give(out, a * b, type);
	case '&':
		return give(out, a & b, type);
	case '|':
		return give(out, a | b, type);
	case '^':
		return give(out, a ^ b, type);
	case '<':
		return give(out, is_less, INT);
	case '>':
		return give(out, !is_less && a != b, INT);
	case OPERATOR('<', '='):
		return give(out, is_less || a == b, INT);
	case OPERATOR('>', '='):
		return give(out, !is_less, INT);
	case OPERATOR('=', '='):
		return give(out, a == b, INT);
	case OPERATOR('!', '='):
		return give(out, a != b, INT);
	case OPERATOR('<', '<'):
	case OPERATOR('>', '>'):
		return shift(operation == OPERATOR('<', '<'), left, right.bits, out);
	case OPERATOR('&', '&'):
	case OPERATOR('|', '|'):
		return give(out, right.bits != 0, INT);
	default:
		return divide(operation, a, b, type, out);
	}
}

static bool binary(struct printing *p, const struct print_node *e, struct c_number *out)
{
	struct c_number left, right;
	if (!print_number(p, e->operands, &left))
		return false;
	if (e->operation == (left.bits ? OPERATOR('|', '|') : OPERATOR('&', '&')))
		return give(out, left.bits != 0, INT);
	return print_number(p, e->operands->next, &right) &&
	       combine(e->operation, left, right, out);
}

static bool unary(int operation, struct c_number a, struct c_number *out)
{
	if (operation == '!')
		return give(out, !a.bits, INT);
	if (operation == '~')
		return give(out, ~a.bits, a.type);
	return operation != '&' && give(out, operation == '-' ? 0 - a.bits : a.bits, a.type);
}

static bool call(struct printing *p, const struct print_node *e, struct c_number *out)
{
	const uint8_t *bytes;
	size_t length;
	switch (e->operation) {
	case HELPER_FIRST_ARGUMENT:
		return print_number(p, e->operands, out);
	case HELPER_LENGTH:
		return print_bytes(p, e->operands, &bytes, &length) && give(out, length, INT);
	case HELPER_IS_CONSTANT:
		return give(out, 0, INT);
	case HELPER_SWAP_16:
		return print_number(p, e->operands, out) &&
		       give(out, __builtin_bswap16((uint16_t)out->bits), INT);
	case HELPER_SWAP_32:
		return print_number(p, e->operands, out) &&
		       give(out, __builtin_bswap32((uint32_t)out->bits),
			    (struct c_type){ 4, false });
	default:
		return false;
	}
}

bool print_number(struct printing *p, const struct print_node *e, struct c_number *out)
{
	switch (e ? e->kind : NODE_UNKNOWN) {
	case NODE_NUMBER:
		*out = e->number;
		return true;
	case NODE_FIELD:
		return read_field(p->record, syscall_register(e->field), out);
	case NODE_CAST:
		return print_number(p, e->operands, out) &&
		       (!e->number.type.size || give(out, out->bits, e->number.type));
	case NODE_UNARY:
		return print_number(p, e->operands, out) && unary(e->operation, *out, out);
	case NODE_BINARY:
		return binary(p, e, out);
	case NODE_CHOICE:
		return print_number(p, e->operands, out) &&
		       print_number(p, out->bits ? e->operands->next : e->operands->next->next,
				    out);
	case NODE_INDEX:
		return read_element(p, e->operands, out);
	case NODE_CALL:
		return call(p, e, out);
	default:
		return false;
	}
}
