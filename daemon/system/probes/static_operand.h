/* static_operand.h: turns a static probe's argument, such as -4@8(%rsp), into a uprobe's. */
#pragma once

#include "daemon/system/probes/static_notes.h"

struct probe_fetch {
	char place[64]; /* +8(%sp); it holds nothing of the file's text but known registers */
	char type[8];	/* s32 */
};

size_t static_argument_count(const char *arguments);

/* With as_text, it fetches the string that the argument points to. The message is the cause alone.
 */
int static_argument_fetch(struct probe_fetch *out, const struct elf_file *file,
			  const struct static_site *site, size_t index, bool as_text,
			  struct error *err);
