#include "support/expression.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "support/text.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

struct expression_parser {
	struct expression *out;
	const char *at;
	unsigned depth;
	struct error *err;
};

int expression_push(struct expression *e, struct expression_step step, struct error *err)
{
	if (e->steps.count >= EXPRESSION_LIMIT_STEPS)
		return error_set(err, E2BIG, "it has more than %d terms and operators; shorten it",
				 EXPRESSION_LIMIT_STEPS);
	return array_push(&e->steps, step) && !e->texts.failed ? 0 : error_no_memory(err);
}

static int emit(struct expression_parser *p, enum expression_code code)
{
	return expression_push(p->out, (struct expression_step){ .code = code }, p->err);
}

static int emit_number(struct expression_parser *p, double number, bool is_time)
{
	struct expression_step step = { .code = EXPRESSION_NUMBER,
					.number = number,
					.is_time = is_time };
	return expression_push(p->out, step, p->err);
}

static int expected(const struct expression_parser *p, const char *what)
{
	if (!*p->at)
		return error_set(p->err, EINVAL, "expected %s at the end", what);
	return error_set(p->err, EINVAL, "expected %s at \"%.30s\"", what, p->at);
}

static bool take(struct expression_parser *p, char c)
{
	p->at = text_skip_space(p->at);
	if (*p->at != c)
		return false;
	p->at++;
	return true;
}

static bool take_word(struct expression_parser *p, const char *word)
{
	size_t length = strlen(word);
	if (strspn(p->at, WORD_CHARACTERS) != length || strncasecmp(p->at, word, length) != 0)
		return false;
	p->at += length;
	return true;
}

static int parse_number(struct expression_parser *p)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!plain)
		return error_no_memory(p->err);
	char *end;
	double number = strtod_l(p->at, &end, plain);
	freelocale(plain);

	const char *start = p->at;
	double factor = 1;
	p->at = end;
	for (size_t i = 0; i < ARRAY_SIZE(units) && p->at == end; i++) {
		if (take_word(p, units[i]))
			number *= factor;
		factor *= 1000;
	}
	if (end != start && isfinite(number) && !strspn(p->at, WORD_CHARACTERS "."))
		return emit_number(p, number, p->at != end);
	p->at = start;
	return expected(p, "a number such as 1.5, 1e6 or 2ms");
}

static const char *take_text(struct expression_parser *p, size_t length, size_t skipped)
{
	const char *text = arena_copy_part(&p->out->texts, p->at, length);
	p->at += length + skipped;
	return text;
}

/* A group's name may hold brackets of its own, in pairs. */
static size_t group_length(const char *text)
{
	size_t length = 0;
	for (size_t depth = 0; text[length] && (depth || text[length] != ']'); length++)
		if (text[length] == '[' || text[length] == ']')
			depth = text[length] == '[' ? depth + 1 : depth - 1;
	return length;
}

/* A part has members of its own, as in "preempted.max". The digit of "p99.9" begins none. */
static size_t member_length(const char *text)
{
	size_t length = strspn(text, WORD_CHARACTERS);
	while (length && text[length] == '.' && strspn(text + length + 1, WORD_CHARACTERS) &&
	       !strspn(text + length + 1, DIGITS))
		length += 1 + strspn(text + length + 1, WORD_CHARACTERS);
	return length;
}

static int parse_name(struct expression_parser *p)
{
	struct expression_step step = { .code = EXPRESSION_NAME };
	bool is_quoted = take(p, '\'');
	size_t length = is_quoted ? strcspn(p->at, "'") : strspn(p->at, WORD_CHARACTERS);
	if (!length || (is_quoted && !p->at[length]))
		return expected(p, is_quoted ? "a name and a closing '" : "a name, a number or (");
	step.name = take_text(p, length, is_quoted);

	if (take(p, '[')) {
		length = group_length(p->at);
		if (!length || !p->at[length])
			return expected(p, "a group and ]");
		step.group = take_text(p, length, 1);
	}
	if (take(p, '.')) {
		length = member_length(p->at);
		if (!length)
			return expected(p, "a word after the dot");
		step.member = take_text(p, length, 0);
	}
	if (take(p, '('))
		return error_set(p->err, EINVAL, "%.30s is no function; there are min and max",
				 step.name);
	return expression_push(p->out, step, p->err);
}

static int parse_sum(struct expression_parser *p);

static int parse_call(struct expression_parser *p, enum expression_code code)
{
	int rc = take(p, '(') ? parse_sum(p) : expected(p, "(");
	if (rc == 0 && *p->at != ',')
		return expected(p, "a comma and a second value");
	while (rc == 0 && take(p, ',')) {
		rc = parse_sum(p);
		if (rc == 0)
			rc = emit(p, code);
	}
	return rc < 0 || take(p, ')') ? rc : expected(p, "an operator, a comma or )");
}

static int parse_elapsed_seconds(struct expression_parser *p)
{
	int rc = emit(p, EXPRESSION_ELAPSED);
	if (rc == 0)
		rc = emit_number(p, 1e9, true);
	return rc < 0 ? rc : emit(p, EXPRESSION_DIVIDE);
}

static int parse_term(struct expression_parser *p)
{
	if (take(p, '(')) {
		int rc = parse_sum(p);
		return rc < 0 || take(p, ')') ? rc : expected(p, "an operator or )");
	}
	if (strspn(p->at, DIGITS "."))
		return parse_number(p);
	if (take_word(p, "min"))
		return parse_call(p, EXPRESSION_MIN);
	if (take_word(p, "max"))
		return parse_call(p, EXPRESSION_MAX);
	if (take_word(p, "elapsed_ns"))
		return emit(p, EXPRESSION_ELAPSED);
	return take_word(p, "elapsed_s") ? parse_elapsed_seconds(p) : parse_name(p);
}

static int parse_factor(struct expression_parser *p)
{
	bool is_negative = false;
	while (take(p, '+') || take(p, '-'))
		is_negative ^= p->at[-1] == '-';
	int rc = parse_term(p);
	return rc == 0 && is_negative ? emit(p, EXPRESSION_NEGATE) : rc;
}

static int parse_product(struct expression_parser *p)
{
	int rc = parse_factor(p);
	while (rc == 0 && (take(p, '*') || take(p, '/'))) {
		enum expression_code code =
			p->at[-1] == '*' ? EXPRESSION_MULTIPLY : EXPRESSION_DIVIDE;
		rc = parse_factor(p);
		if (rc == 0)
			rc = emit(p, code);
	}
	return rc;
}

static int parse_sum(struct expression_parser *p)
{
	if (p->depth++ > EXPRESSION_LIMIT_DEPTH)
		return error_set(p->err, E2BIG, "its brackets are nested more than %d deep",
				 EXPRESSION_LIMIT_DEPTH);
	int rc = parse_product(p);
	while (rc == 0 && (take(p, '+') || take(p, '-'))) {
		enum expression_code code = p->at[-1] == '+' ? EXPRESSION_ADD : EXPRESSION_SUBTRACT;
		rc = parse_product(p);
		if (rc == 0)
			rc = emit(p, code);
	}
	p->depth--;
	return rc;
}

int expression_parse(struct expression *e, const char *text, const char **rest, struct error *err)
{
	struct expression_parser p = { .out = e, .at = text, .err = err };
	int rc = parse_sum(&p);
	if (rest)
		*rest = p.at;
	return rc == 0 && !rest && *p.at ? expected(&p, "+, -, * or /") : rc;
}

void expression_free(struct expression *e)
{
	free(e->steps.items);
	arena_free(&e->texts);
	*e = (struct expression){ 0 };
}

static double combine(enum expression_code code, double a, double b)
{
	switch (code) {
	case EXPRESSION_ADD:
		return a + b;
	case EXPRESSION_SUBTRACT:
		return a - b;
	case EXPRESSION_MULTIPLY:
		return a * b;
	case EXPRESSION_DIVIDE:
		return b == 0 ? NAN : a / b;
	default:
		return (a < b) == (code == EXPRESSION_MIN) ? a : b;
	}
}

double expression_value(const struct expression *e, double elapsed_ns,
			double (*read)(void *context, const struct expression_step *name),
			void *context)
{
	double stack[EXPRESSION_LIMIT_STEPS];
	size_t count = 0;
	for (size_t i = 0; i < e->steps.count; i++) {
		const struct expression_step *step = &e->steps.items[i];
		double value = step->number;
		if (step->code == EXPRESSION_NAME) {
			value = read(context, step);
		} else if (step->code == EXPRESSION_ELAPSED) {
			value = elapsed_ns;
		} else if (step->code == EXPRESSION_NEGATE) {
			value = count ? -stack[--count] : NAN;
		} else if (step->code != EXPRESSION_NUMBER) {
			if (count < 2)
				return NAN;
			count -= 2;
			value = combine(step->code, stack[count], stack[count + 1]);
		}
		if (!isfinite(value))
			return NAN;
		stack[count++] = value;
	}
	/* Adding 0 makes a negative zero plain. */
	return count == 1 ? stack[0] + 0.0 : NAN;
}
