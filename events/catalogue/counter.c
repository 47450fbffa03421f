#include "events/catalogue/counter.h"

#include "support/text.h"

/* A name's own colons come in pairs, as in io::get, or lie in brackets, as in get[abi:cxx11]. */
const char *counter_function_name(const char *function)
{
	int depth = 0;
	for (size_t i = strlen(function); i-- > 0;) {
		char c = function[i];
		depth += (c == ']' || c == '}') - (c == '[' || c == '{');
		if (c != ':' || depth > 0)
			continue;
		if (i == 0 || function[i - 1] != ':')
			return function + i + 1;
		i--;
	}
	return NULL;
}

bool counter_is_static_probe(const char *function)
{
	return function && text_starts_with(function, STATIC_PROBE_PREFIX) &&
	       counter_function_name(function) > function + strlen(STATIC_PROBE_PREFIX);
}
