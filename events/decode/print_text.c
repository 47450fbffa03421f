/* The conversions of the kernel's vsnprintf(), and the helpers that make text for a %s. */
#include <inttypes.h>

#include "events/decode/print_format.h"
#include "events/text/trace_line.h"

static void insert(struct buffer *out, size_t at, char byte, size_t count)
{
	if (!count || !buffer_room(out, count))
		return;
	memmove(out->data + at + count, out->data + at, out->length - at);
	memset(out->data + at, byte, count);
	out->length += count;
}

static size_t shortfall(size_t length, int64_t wanted)
{
	return wanted > (int64_t)length ? (size_t)wanted - length : 0;
}

/* Unlike the C library, the kernel gives zero its 0x, and pads with zeros beside a precision. */
static void add_integer(struct buffer *out, const struct print_piece *piece, uint64_t bits,
			int64_t width, int64_t precision)
{
	char letter = piece->conversion;
	bool is_signed = letter == 'd' || letter == 'i';
	size_t start = out->length;

	bits = c_type_convert((struct c_type){ piece->size, is_signed }, bits);
	if (is_signed && (int64_t)bits < 0) {
		buffer_add_byte(out, '-');
		bits = 0 - bits;
	} else if (is_signed && piece->plus) {
		buffer_add_byte(out, (uint8_t)piece->plus);
	} else if (piece->is_alternate && (letter == 'x' || letter == 'X')) {
		buffer_printf(out, "0%c", letter);
	} else if (piece->is_alternate && letter == 'o' && bits) {
		buffer_add_byte(out, '0');
	}

	size_t digits = out->length;
	buffer_printf(out,
		      letter == 'x'   ? "%" PRIx64
		      : letter == 'X' ? "%" PRIX64
		      : letter == 'o' ? "%" PRIo64
				      : "%" PRIu64,
		      bits);
	insert(out, digits, '0', shortfall(out->length - digits, precision));
	if (piece->is_zero_padded && !piece->is_left)
		insert(out, digits, '0', shortfall(out->length - start, width));
}

/* Tables hold unsigned longs, but for the _u64 helpers. */
static bool table_value(struct printing *p, const struct print_node *call,
			const struct print_node *e, uint64_t *value)
{
	struct c_number number;
	if (!print_number(p, e, &number))
		return false;
	uint32_t size = call->number.type.size ? call->number.type.size : p->long_bytes;
	*value = c_type_convert((struct c_type){ .size = size }, number.bits);
	return true;
}

/* A row whose enumerator the kernel left unresolved may be the one that it would have printed. */
static bool add_symbolic(struct printing *p, const struct print_node *call)
{
	uint64_t value, key;
	bool has_unknown = false;
	if (!table_value(p, call, call->operands, &value))
		return false;
	for (const struct print_node *row = call->operands->next; print_row_name(row);
	     row = row->next) {
		if (!table_value(p, call, row->operands, &key)) {
			has_unknown = true;
		} else if (key == value) {
			buffer_add_text(p->out, print_row_name(row));
			return true;
		}
	}
	buffer_printf(p->out, "0x%" PRIx64, value);
	p->is_approximate |= has_unknown;
	return true;
}

static bool add_flags(struct printing *p, const struct print_node *call)
{
	uint64_t flags, mask;
	if (!table_value(p, call, call->operands, &flags) || !call->operands->next)
		return false;

	const struct print_node *delimiter = call->operands->next;
	const char *before = "";
	bool has_unknown = false;
	for (const struct print_node *row = delimiter->next; flags && print_row_name(row);
	     row = row->next) {
		if (!table_value(p, call, row->operands, &mask)) {
			has_unknown = true;
		} else if ((flags & mask) == mask && p->out->length <= TRACE_ENTRY_MAX_BYTES) {
			flags &= ~mask;
			buffer_printf(p->out, "%s%s", before, print_row_name(row));
			before = delimiter->text ? delimiter->text : "";
		}
	}
	if (flags)
		buffer_printf(p->out, "%s0x%" PRIx64, before, flags);
	p->is_approximate |= flags && has_unknown;
	return true;
}

static bool add_array(struct printing *p, const uint8_t *bytes, size_t length, uint64_t count,
		      uint64_t size)
{
	struct record elements = { .data = bytes, .length = (uint32_t)length };
	struct field element = { .size = size <= sizeof(uint64_t) ? (uint32_t)size : 0 };
	buffer_add_byte(p->out, '{');
	for (uint64_t i = 0; i < count; i++, element.offset += element.size) {
		int64_t value;
		p->is_damaged |= !field_integer(&element, &elements, &value);
		if (p->is_damaged)
			return false;
		buffer_printf(p->out, "%s0x%" PRIx64, i ? "," : "", (uint64_t)value);
	}
	buffer_add_byte(p->out, '}');
	return true;
}

static bool add_helper(struct printing *p, const struct print_node *call)
{
	const uint8_t *bytes;
	size_t length;
	struct c_number second, third;

	if (call->operation == HELPER_SYMBOLIC)
		return add_symbolic(p, call);
	if (call->operation == HELPER_FLAGS)
		return add_flags(p, call);
	if (!print_bytes(p, call->operands, &bytes, &length))
		return false;
	if (call->operation == HELPER_BITMASK)
		return print_pointee(p, "b", bytes, length, 8 * length);
	if (!print_number(p, call->operands->next, &second))
		return false;

	switch (call->operation) {
	case HELPER_HEX:
	case HELPER_HEX_STRING:
		return print_pointee(p, call->operation == HELPER_HEX ? "h" : "hN", bytes, length,
				     second.bits > length ? SIZE_MAX : (size_t)second.bits);
	case HELPER_ARRAY:
		return print_number(p, call->operands->next->next, &third) &&
		       add_array(p, bytes, length, second.bits, third.bits);
	case HELPER_DYNAMIC_ARRAY:
		return second.bits &&
		       add_array(p, bytes, length, length / second.bits, second.bits);
	default:
		return false;
	}
}

static bool add_string(struct printing *p, const struct print_node *e)
{
	const uint8_t *bytes;
	size_t length;
	struct c_number address;

	e = print_chosen(p, e);
	if (e && e->kind == NODE_CALL)
		return add_helper(p, e);
	if (print_bytes(p, e, &bytes, &length)) {
		buffer_add(p->out, bytes, strnlen((const char *)bytes, length));
		return true;
	}
	if (!print_number(p, e, &address))
		return false;

	const char *text = address.bits ? formats_string_at(p->formats, address.bits) : "(null)";
	if (text)
		buffer_add_text(p->out, text);
	else
		buffer_printf(p->out, "0x%" PRIx64, address.bits);
	p->is_approximate |= !text;
	return true;
}

/* For a plain %p the kernel prints a hash of the address, with a key of its own. */
static bool add_pointer(struct printing *p, const struct print_piece *piece, int64_t *width)
{
	const uint8_t *bytes;
	size_t length;
	struct c_number address;
	char kind = piece->extension[0];

	if (print_bytes(p, piece->value, &bytes, &length)) {
		size_t count = piece->width ? (size_t)*width : 1;
		*width = kind == 'h' || kind == 'b' ? 0 : *width;
		return print_pointee(p, piece->extension, bytes, length, count);
	}
	if (!print_number(p, piece->value, &address))
		return false;

	uint64_t bits = c_type_convert((struct c_type){ .size = p->long_bytes }, address.bits);
	if (!kind || kind == 'x' || kind == 'K') {
		buffer_printf(p->out, "%0*" PRIx64, piece->width ? 0 : 2 * (int)p->long_bytes,
			      bits);
		p->is_approximate |= bits && kind != 'x';
	} else {
		buffer_printf(p->out, "0x%" PRIx64, bits);
		p->is_approximate |= bits || !strchr("sSfF", kind);
	}
	return true;
}

/* Leaves *amount alone if the conversion has none. */
static bool read_amount(struct printing *p, const struct print_node *e, int64_t *amount)
{
	struct c_number number;
	if (!e)
		return true;
	if (!print_number(p, e, &number))
		return false;
	*amount = (int32_t)number.bits;
	return true;
}

bool print_conversion(struct printing *p, const struct print_piece *piece)
{
	struct buffer *out = p->out;
	size_t start = out->length;
	int64_t width = 0, precision = -1;
	struct c_number number;
	if (!read_amount(p, piece->width, &width) || !read_amount(p, piece->precision, &precision))
		return false;

	bool is_left = piece->is_left || width < 0;
	width = width < 0 ? -width : width;
	if (width > TRACE_ENTRY_MAX_BYTES ||
	    (precision > TRACE_ENTRY_MAX_BYTES && piece->conversion != 's'))
		return false;

	if (piece->conversion == 's') {
		if (!add_string(p, piece->value))
			return false;
		if (precision >= 0 && out->length - start > (size_t)precision)
			out->length = start + (size_t)precision;
	} else if (piece->conversion == 'p') {
		if (!add_pointer(p, piece, &width))
			return false;
	} else if (!strchr("cdiuxXo", piece->conversion) ||
		   !print_number(p, piece->value, &number)) {
		return false;
	} else if (piece->conversion == 'c') {
		buffer_add_byte(out, (uint8_t)number.bits);
	} else {
		add_integer(out, piece, number.bits, width, precision);
	}
	insert(out, is_left ? out->length : start, ' ', shortfall(out->length - start, width));
	return true;
}
