/* The kernel prints a system call's arguments its own way; the print format is only a sketch. */
#include <inttypes.h>

#include "events/decode/format_state.h"
#include "support/text.h"

/* O_TMPFILE without its O_DIRECTORY, which the print format of openat has no name for. */
#define TMPFILE_BIT 0x400000

/* The start of a buffer, as bytes and then, if any can be shown, as text. */
static void add_buffer(struct printing *p, const uint8_t *bytes, size_t length, bool is_cut)
{
	print_pointee(p, "hC", bytes, length, length);
	buffer_add_text(p->out, is_cut ? ", ...)" : ")");

	size_t start = p->out->length;
	bool has_text = false;
	buffer_add_text(p->out, " \"");
	for (size_t i = 0; i < length; i++) {
		bool is_printable = (bytes[i] >= ' ' && bytes[i] <= '~') || bytes[i] >= 0xa0;
		buffer_add_byte(p->out, is_printable ? bytes[i] : '.');
		has_text |= is_printable;
	}
	buffer_add_text(p->out, is_cut ? "\"..." : "\"");
	if (!has_text)
		p->out->length = start;
}

static bool is_buffer(const struct print_piece *piece)
{
	return piece->value && piece->value->kind == NODE_CALL &&
	       piece->value->operation == HELPER_DYNAMIC_ARRAY;
}

/* Where openat has names for its flags, it has decimal numbers, and a mode only if that is used. */
static bool is_named_openat(const struct print_format *print)
{
	return print->pieces.count > 1 &&
	       print->pieces.items[print->pieces.count - 2].conversion == 'o';
}

static bool shows_mode(struct printing *p, const struct print_piece *flags_piece)
{
	struct c_number flags;
	const struct print_node *choice = flags_piece->value;
	p->is_approximate = print_number(p, choice->operands, &flags) && (flags.bits & TMPFILE_BIT);

	const char *names = strrchr(buffer_text(p->out), ' ');
	return p->is_approximate || !names || strstr(names, "O_CREAT") ||
	       strstr(names, "O_DIRECTORY");
}

bool print_call_piece(struct printing *p, const struct print_format *print, size_t index)
{
	const struct print_piece *piece = &print->pieces.items[index];
	const char *lead = piece->lead + (index && is_buffer(piece - 1) && piece->lead[0] == ')');
	struct c_number number;
	const uint8_t *bytes;
	size_t length;

	if (piece->conversion == 'o' && index && !shows_mode(p, piece - 1))
		return true;
	buffer_add_text(p->out, lead);

	if (piece->conversion == 'x' && text_ends_with(lead, "0x") && !p->out->failed &&
	    print_number(p, piece->value, &number)) {
		bool is_decimal = is_named_openat(print);
		if (is_decimal || p->formats->has_bare_arguments || number.bits < 10)
			p->out->length -= strlen("0x");
		buffer_printf(p->out, is_decimal ? "%" PRIu64 : "%" PRIx64, number.bits);
		return true;
	}
	if (is_buffer(piece) && print_bytes(p, piece->value->operands, &bytes, &length)) {
		/* Its whole length is the next argument. */
		add_buffer(p, bytes, length,
			   print_number(p, piece[1].value, &number) && number.bits > length);
		return true;
	}
	return !piece->conversion || print_conversion(p, piece);
}
