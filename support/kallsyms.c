#include "support/kallsyms.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool kallsyms_read_function(const char *line, struct kallsyms_function *out)
{
	if (!isxdigit((unsigned char)*line))
		return false;
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
		return false;

	const char *name = rest + 3;
	size_t name_length = strcspn(name, "\t \n");
	const char *module = name + name_length + strspn(name + name_length, "\t ");
	*out = (struct kallsyms_function){
		.address = address,
		.is_local = rest[1] == 't',
		.name = name,
		.name_length = name_length,
		.module = *module == '[' ? module : NULL,
		.module_length = strcspn(module, "\n"),
	};
	return name_length > 0;
}
