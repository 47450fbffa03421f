/* Whatever parses must leave one value, which is a number or NAN. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/expression.h"
#include "tests/fuzz/fuzz.h"

static double read_length(void *context, const struct expression_step *name)
{
	(void)context;
	return (double)(strlen(name->name) + (name->group ? strlen(name->group) : 0));
}

static void check_shape(const struct expression *e)
{
	size_t values = 0;
	for (size_t i = 0; i < e->steps.count; i++) {
		enum expression_code code = e->steps.items[i].code;
		size_t taken = code < EXPRESSION_NEGATE ? 0 : code == EXPRESSION_NEGATE ? 1 : 2;
		if (values < taken)
			abort();
		values += 1 - taken;
	}
	if (values != 1 || isinf(expression_value(e, 1e9, read_length, NULL)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	for (int whole = 0; text && whole <= 1; whole++) {
		struct expression e = { 0 };
		struct error err;
		const char *rest = text;
		if (expression_parse(&e, text, whole ? NULL : &rest, &err) == 0)
			check_shape(&e);
		if (rest < text || rest > text + strlen(text))
			abort();
		expression_free(&e);
	}
	free(text);
	return 0;
}
