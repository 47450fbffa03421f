/* image.h: the machine code of a program or library, by address as linked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/array.h"
#include "support/elf/elf_file.h"
#include "support/error.h"

enum go_version {
	NOT_GO,
	GO_OLD,
	GO_SINCE_1_18,
};

struct code_image {
	struct elf_file file;
	unsigned machine; /* EM_X86_64 and the like */
	bool relocatable;
	enum go_version go_version;
	ARRAY(Elf64_Phdr) segments; /* those that are loaded, and lie in the file */
	uint64_t unwind_index;	    /* the address of .eh_frame_hdr, or 0 */
};

/* Call code_image_close() whatever the result. */
int code_image_open(struct code_image *image, int fd, struct error *err);
void code_image_close(struct code_image *image);

/* The code at an address, and how many bytes of it follow; NULL if there is none. */
const uint8_t *code_image_at(const struct code_image *image, uint64_t address, size_t *length);

/* Where an entry of a table of 32-bit distances from its start leads; 0 if it is not in the file.
 */
uint64_t code_image_table_entry(const struct code_image *image, uint64_t table, uint64_t index);

/* The stretch of code around an address, as the unwind tables give it. Stripped files have them. */
bool code_image_bounds(const struct code_image *image, uint64_t address, uint64_t *start,
		       uint64_t *end);
