/*
 * The input is an ELF file with a probe a:b, and also a probe's arguments. Whatever is fetched must
 * be one word of a uprobe's definition.
 */
#include <stdlib.h>
#include <string.h>

#include "daemon/system/probes/static_operand.h"
#include "tests/fuzz/fuzz.h"

static void fetch_all(const struct elf_file *file, const struct static_site *site)
{
	for (size_t field = 0; field < 24; field++) {
		struct probe_fetch fetch;
		struct error err;
		if (static_argument_fetch(&fetch, file, site, field / 2, field % 2, &err) == 0 &&
		    fetch.place[strspn(fetch.place,
				       "abcdefghijklmnopqrstuvwxyz0123456789%()+-@\\")])
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const Elf64_Half machines[] = { EM_X86_64, EM_AARCH64, EM_386, EM_ARM };
	struct static_site site = { .arguments = strndup((const char *)data, size) };
	for (size_t i = 0; site.arguments && i < ARRAY_SIZE(machines); i++)
		fetch_all(&(struct elf_file){ .wide = i < 2, .header.e_machine = machines[i] },
			  &site);
	free((char *)site.arguments);

	struct elf_file file = { .bytes = data, .size = size, .wide = true };
	struct static_sites sites = { 0 };
	struct error err;
	if (elf_file_copy(&file, 0, &file.header, sizeof(file.header)) &&
	    static_sites_find(&sites, &file, "a:b", &err) == 0)
		for (size_t i = 0; i < sites.all.count; i++)
			fetch_all(&file, &sites.all.items[i]);
	free(sites.all.items);
	return 0;
}
