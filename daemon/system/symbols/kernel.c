/* kernel.c: finds a function of the running kernel. */
#include "daemon/system/symbols/symbols.h"

#include <stdio.h>
#include <string.h>

#include "support/kallsyms.h"
#include "support/text.h"

struct kallsyms_search {
	const char *name;
	struct kernel_symbol *best;
	struct suggestion spelling;
	bool exact;
	bool ambiguous; /* another candidate is as good as the best */
};

/* The candidate starts with the name. */
static void offer(struct kallsyms_search *s, const char *candidate, uint64_t value)
{
	/* A .cold piece is jumped to, never called. */
	const char *suffix = candidate + strlen(s->name);
	bool exact = !*suffix;
	struct kernel_symbol *best = s->best;
	if ((!exact && (*suffix != '.' || strstr(suffix, ".cold"))) ||
	    (value && value == best->value && exact <= s->exact))
		return;

	if (best->name[0] && exact <= s->exact) {
		s->ambiguous = s->ambiguous || exact == s->exact;
		text_format(best->copy, sizeof(best->copy), "%s", candidate);
		return;
	}
	if (value != best->value || !value)
		memcpy(best->copy, best->name, sizeof(best->copy));
	text_format(best->name, sizeof(best->name), "%s", candidate);
	best->value = value;
	s->exact = exact;
	s->ambiguous = false;
}

static int verdict(const struct kallsyms_search *s, struct error *err)
{
	if (!s->best->name[0] && s->spelling.best[0])
		return error_set(err, ENOENT, "the kernel has no function %s; did you mean %s?",
				 s->name, s->spelling.best);
	if (!s->best->name[0])
		return error_set(err, ENOENT,
				 "the kernel has no function %s; check the spelling, or it may "
				 "have been inlined",
				 s->name);
	if (s->ambiguous && s->exact)
		return error_set(err, EINVAL,
				 "the kernel has several functions named %s; probe a caller whose "
				 "name is unique",
				 s->name);
	if (s->ambiguous)
		return error_set(err, EINVAL,
				 "the kernel has several copies of %s; name one, such as %s or %s",
				 s->name, s->best->name, s->best->copy);
	return 0;
}

int symbols_find_in_kernel(const char *name, struct kernel_symbol *out, struct error *err)
{
	FILE *kallsyms = fopen("/proc/kallsyms", "re");
	if (!kallsyms)
		return error_errno(err, errno, "cannot read /proc/kallsyms");

	struct kallsyms_search search = { .name = name, .best = out, .spelling = { .word = name } };
	char line[1024];
	*out = (struct kernel_symbol){ 0 };
	while (fgets(line, sizeof(line), kallsyms)) {
		struct kallsyms_function function;
		if (!kallsyms_read_function(line, &function))
			continue;
		line[(size_t)(function.name - line) + function.name_length] = '\0';
		if (text_starts_with(function.name, name))
			offer(&search, function.name, function.address);
		if (err && !out->name[0])
			suggestion_offer(&search.spelling, function.name);
	}
	fclose(kallsyms);
	return verdict(&search, err);
}
