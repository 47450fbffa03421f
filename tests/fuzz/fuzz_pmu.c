/* The input is a `pmu` attribute. No name that is read from it may lead out of a folder. */
#include <stdlib.h>
#include <string.h>

#include "events/catalogue/pmu_syntax.h"
#include "tests/fuzz/fuzz.h"

static void check_name(const char *name)
{
	if (*name == '.' || strchr(name, '/'))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct pmu_spec spec;
	struct error err;
	if (text && pmu_spec_parse(&spec, text, &err) == 0) {
		check_name(spec.device);
		for (size_t i = 0; i < spec.terms.count; i++)
			check_name(spec.terms.items[i].name);
	}
	free(text);
	return 0;
}
