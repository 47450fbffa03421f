#include "daemon/inventory/formulas.h"

#include <strings.h>

#include "events/formulas/formula.h"
#include "support/text.h"

/* A suggestion compares the name with every counter's. */
#define SUGGESTION_LIMIT 50

static const struct counter *find(const void *context, const char *name)
{
	return catalogue_find(context, name);
}

static void suggest(struct inventory *inv, const char *name, struct error *err)
{
	struct suggestion s = { .word = name };
	if (strncasecmp(name, "elapsed", strlen("elapsed")) == 0) {
		error_append(err, "; the elapsed time is elapsed_s or elapsed_ns");
		return;
	}
	for (const struct counter *c = NULL;
	     inv->missing_names < SUGGESTION_LIMIT && (c = catalogue_next(inv->catalogue, c));)
		suggestion_offer(&s, c->id);
	inv->missing_names++;

	const char *quote = strpbrk(s.best, "-+*/. ") ? "'" : "";
	if (*s.best)
		error_append(err, "; did you mean %s%s%s?", quote, s.best, quote);
	else
		error_append(err, "; gatord --print counters lists them");
}

int formulas_check(struct inventory *inv, const struct counter *derived, struct error *err)
{
	struct expression e = { 0 };
	const char *unknown;
	int rc = formula_compile(&e, derived, find, inv->catalogue, &unknown, err);
	if (unknown && !derived->builtin)
		suggest(inv, unknown, err);

	for (size_t i = 0; rc == 0 && i < e.steps.count; i++) {
		const struct counter *input = formula_input(&e.steps.items[i]);
		const struct entry_status *status = input ? status_of(inv, input) : NULL;
		if (status && status->verdict != VERDICT_USABLE)
			rc = error_set(err, status->verdict == VERDICT_DENIED ? EACCES : ENOENT,
				       "it needs %s: %s", input->id, status->reason);
	}
	expression_free(&e);
	return rc;
}
