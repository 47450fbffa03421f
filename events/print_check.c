#include "events/print_check.h"

#include <stdlib.h>
#include <string.h>

#include <event-parse.h>

#define LIMIT_DEPTH 200
#define LIMIT_WIDTH_DIGITS 3
#define LIMIT_ELEMENTS (PRINT_CHECK_SLACK_BYTES / 8)

static bool is_constant(const struct tep_print_arg *arg, unsigned long long least,
			unsigned long long most)
{
	while (arg && arg->type == TEP_PRINT_TYPE)
		arg = arg->typecast.item;
	if (!arg || arg->type != TEP_PRINT_ATOM)
		return false;
	unsigned long long value = strtoull(arg->atom.atom, NULL, 0);
	return value >= least && value <= most;
}

static bool is_length(const struct tep_print_arg *arg)
{
	return is_constant(arg, 0, LIMIT_ELEMENTS) ||
	       (arg && arg->type == TEP_PRINT_DYNAMIC_ARRAY_LEN);
}

static bool is_safe_operation(const struct tep_print_arg_op *op)
{
	if (op->op[0] == '/' || op->op[0] == '%')
		return is_constant(op->right, 1, UINT64_MAX);
	return op->op[0] != '[' || is_constant(op->right, 0, LIMIT_ELEMENTS - 1);
}

static bool is_safe(const struct tep_print_arg *arg, unsigned depth)
{
	if (!arg)
		return true;
	if (depth++ > LIMIT_DEPTH)
		return false;
	switch (arg->type) {
	case TEP_PRINT_OP:
		return is_safe_operation(&arg->op) && is_safe(arg->op.left, depth) &&
		       is_safe(arg->op.right, depth);
	case TEP_PRINT_TYPE:
		return is_safe(arg->typecast.item, depth);
	case TEP_PRINT_FLAGS:
		return is_safe(arg->flags.field, depth);
	case TEP_PRINT_SYMBOL:
		return is_safe(arg->symbol.field, depth);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		return is_length(arg->hex.size) && is_safe(arg->hex.field, depth);
	case TEP_PRINT_INT_ARRAY:
		return is_constant(arg->int_array.count, 0, LIMIT_ELEMENTS) &&
		       is_constant(arg->int_array.el_size, 1, 8) &&
		       is_safe(arg->int_array.field, depth);
	default:
		return true;
	}
}

static bool has_modest_widths(const char *text)
{
	while ((text = strchr(text, '%'))) {
		size_t length = strspn(++text, "-+ #.*0123456789");
		bool only_shortens = strncmp(text, ".*s", 3) == 0;
		for (size_t i = 0; i < length && !only_shortens; i++)
			if (text[i] == '*' || strspn(text + i, "0123456789") > LIMIT_WIDTH_DIGITS)
				return false;
		text += length + (text[length] == '%');
	}
	return true;
}

bool print_check(const struct tep_event *event)
{
	for (const struct tep_print_arg *arg = event->print_fmt.args; arg; arg = arg->next)
		if (!is_safe(arg, 0))
			return false;
	return !event->print_fmt.format || has_modest_widths(event->print_fmt.format);
}
