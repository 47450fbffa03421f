#include "daemon/system/code/image.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

/* Go's linker starts its build information with these 14 bytes, a word size and flags. */
#define GO_MAGIC "\xff Go buildinf:"
#define GO_FLAGS_OFFSET 15
#define GO_FLAG_SINCE_1_18 2

/* Version 1 of .eh_frame_hdr, with the 4-byte encodings that every linker writes. */
#define UNWIND_INDEX_MAGIC "\x01\x1b\x03\x3b"
#define UNWIND_INDEX_HEADER_BYTES 12

static enum go_version go_version_in(const uint8_t *data, size_t size)
{
	const uint8_t *info = memmem(data, size, GO_MAGIC, strlen(GO_MAGIC));
	if (!info || data + size - info <= GO_FLAGS_OFFSET)
		return NOT_GO;
	return info[GO_FLAGS_OFFSET] & GO_FLAG_SINCE_1_18 ? GO_SINCE_1_18 : GO_OLD;
}

int code_image_open(struct code_image *image, int fd, struct error *err)
{
	const struct elf_file *file = &image->file;
	*image = (struct code_image){ 0 };
	if (!elf_file_open(&image->file, fd))
		return error_set(err, EINVAL, "cannot read the function's code");
	image->machine = file->header.e_machine;
	image->relocatable = file->header.e_type != ET_EXEC;

	Elf64_Phdr s;
	for (unsigned i = 0; elf_file_segment(file, i, &s); i++) {
		if (s.p_type == PT_GNU_EH_FRAME)
			image->unwind_index = s.p_vaddr;
		if (s.p_type != PT_LOAD || s.p_offset > file->size ||
		    s.p_filesz > file->size - s.p_offset)
			continue;
		if (!array_push(&image->segments, s))
			return error_no_memory(err);
		if ((s.p_flags & PF_W) && image->go_version == NOT_GO)
			image->go_version =
				go_version_in(file->bytes + s.p_offset, (size_t)s.p_filesz);
	}
	return 0;
}

void code_image_close(struct code_image *image)
{
	elf_file_close(&image->file);
	free(image->segments.items);
}

static const uint8_t *bytes_at(const struct code_image *image, uint64_t address, uint32_t flags,
			       size_t *length)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const Elf64_Phdr *s = &image->segments.items[i];
		uint64_t inside = address - s->p_vaddr;
		if ((s->p_flags & flags) == flags && inside < s->p_filesz) {
			*length = (size_t)(s->p_filesz - inside);
			return image->file.bytes + s->p_offset + inside;
		}
	}
	return NULL;
}

const uint8_t *code_image_at(const struct code_image *image, uint64_t address, size_t *length)
{
	return bytes_at(image, address, PF_X, length);
}

uint64_t code_image_table_entry(const struct code_image *image, uint64_t table, uint64_t index)
{
	int32_t distance;
	size_t length;
	const uint8_t *bytes = bytes_at(image, table + index * sizeof(distance), 0, &length);
	if (!bytes || length < sizeof(distance))
		return 0;
	memcpy(&distance, bytes, sizeof(distance));
	return table + (uint64_t)(int64_t)distance;
}

/* Two signed words, widened so that they can be added to an address. */
static bool read_pair(const struct code_image *image, uint64_t address, uint64_t out[2])
{
	int32_t pair[2];
	size_t length;
	const uint8_t *bytes = bytes_at(image, address, 0, &length);
	if (!bytes || length < sizeof(pair))
		return false;
	memcpy(pair, bytes, sizeof(pair));
	out[0] = (uint64_t)(int64_t)pair[0];
	out[1] = (uint64_t)(int64_t)pair[1];
	return true;
}

/* The index is a sorted table of pairs: where a stretch starts, and where its description is. */
bool code_image_bounds(const struct code_image *image, uint64_t address, uint64_t *start,
		       uint64_t *end)
{
	uint64_t index = image->unwind_index, table = index + UNWIND_INDEX_HEADER_BYTES, pair[2];
	size_t length;
	const uint8_t *header = index ? bytes_at(image, index, 0, &length) : NULL;
	if (!header || length < UNWIND_INDEX_HEADER_BYTES ||
	    memcmp(header, UNWIND_INDEX_MAGIC, strlen(UNWIND_INDEX_MAGIC)) != 0 ||
	    !read_pair(image, index + 4, pair))
		return false;

	uint64_t low = 0, high = (uint32_t)pair[1];
	while (low < high) {
		uint64_t middle = (low + high) / 2;
		if (!read_pair(image, table + 8 * middle, pair))
			return false;
		if (index + pair[0] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !read_pair(image, table + 8 * (low - 1), pair))
		return false;

	/* After two words, a description has its start, relative to that place, and its size. */
	uint64_t first = index + pair[0], place = index + pair[1] + 8;
	if (!read_pair(image, place, pair) || place + pair[0] != first ||
	    address - first >= (uint32_t)pair[1])
		return false;
	*start = first;
	*end = first + (uint32_t)pair[1];
	return true;
}
