/* The input is a regex, a newline and a text. The direct scanner must agree with regexec(). */
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "events/decode/pattern_value.h"
#include "events/text/pattern_syntax.h"
#include "tests/fuzz/fuzz.h"

static void compare_with_regexec(const struct pattern *p, const char *regex, const char *text)
{
	struct pattern_syntax syntax = { 0 };
	struct pattern_group group;
	regmatch_t found[2];
	regex_t reference;

	if (pattern_syntax_read(&syntax, regex, NULL) < 0 ||
	    regcomp(&reference, buffer_text(&syntax.posix), REG_EXTENDED) != 0)
		abort();
	bool matched = regexec(&reference, text, 2, found, 0) == 0;
	if (pattern_search(p, text, strlen(text), &group) != matched)
		abort();
	if (matched && syntax.has_group &&
	    (group.offset != (size_t)found[1].rm_so ||
	     group.offset + group.length != (size_t)found[1].rm_eo))
		abort();
	regfree(&reference);
	buffer_free(&syntax.posix);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *regex = strndup((const char *)data, size);
	char *text = regex ? strchr(regex, '\n') : NULL;
	struct pattern *p = NULL;
	struct error err;

	if (text)
		*text++ = '\0';
	if (text && pattern_compile(&p, regex, &err) == 0) {
		size_t offset = (size_t)(text - regex);
		int64_t value;
		struct pattern_reader reader = pattern_reader_for(p, NULL);
		pattern_value(&reader, (const char *)data + offset, size - offset, &value, NULL);
		if (pattern_is_direct(p))
			compare_with_regexec(p, regex, text);
	}
	pattern_free(p);
	free(regex);
	return 0;
}
