/* The file has megabytes of types, so it is walked in small pieces, and only up to the answer. */
#include "daemon/bpf/btf.h"

#include <linux/btf.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Kinds that the headers of Linux 5.15 lack. */
enum {
	KIND_DECL_TAG = 17,
	KIND_TYPE_TAG,
	KIND_ENUM64,
};

struct walk {
	FILE *file;
	off_t strings;
};

static bool take(const struct walk *w, void *into, size_t size)
{
	return fread(into, size, 1, w->file) == 1;
}

/* Seeking would cost a system call for each of some 100,000 types. */
static bool skip(const struct walk *w, off_t bytes)
{
	char ignored[512];
	for (; bytes > (off_t)sizeof(ignored); bytes -= (off_t)sizeof(ignored))
		if (!take(w, ignored, sizeof(ignored)))
			return false;
	return bytes == 0 || (bytes > 0 && take(w, ignored, (size_t)bytes));
}

static bool is_named(const struct walk *w, uint32_t name_offset, const char *name)
{
	char text[64];
	size_t size = strlen(name) + 1;
	return size <= sizeof(text) &&
	       pread(fileno(w->file), text, size, w->strings + (off_t)name_offset) ==
		       (ssize_t)size &&
	       memcmp(text, name, size) == 0;
}

/* The bytes between a type's header and the next type; -1 for a kind from the future. */
static off_t tail_bytes(const struct btf_type *type)
{
	off_t items = BTF_INFO_VLEN(type->info);

	switch (BTF_INFO_KIND(type->info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case KIND_DECL_TAG:
		return 4;
	case BTF_KIND_ARRAY:
		return 12;
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return 8 * items;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case KIND_ENUM64:
		return 12 * items;
	default:
		return BTF_INFO_KIND(type->info) < KIND_ENUM64 ? 0 : -1;
	}
}

static bool find_structure(struct walk *w, const char *name, struct btf_type *type)
{
	struct btf_header header;
	if (!take(w, &header, sizeof(header)) || header.magic != BTF_MAGIC)
		return false;

	off_t at = (off_t)header.hdr_len + (off_t)header.type_off;
	off_t types_end = at + (off_t)header.type_len;
	w->strings = (off_t)header.hdr_len + (off_t)header.str_off;
	if (fseeko(w->file, at, SEEK_SET) < 0)
		return false;
	while (at < types_end && take(w, type, sizeof(*type))) {
		if (BTF_INFO_KIND(type->info) == BTF_KIND_STRUCT &&
		    is_named(w, type->name_off, name))
			return true;
		if (!skip(w, tail_bytes(type)))
			return false;
		at += (off_t)sizeof(*type) + tail_bytes(type);
	}
	return false;
}

static bool find_member(const struct walk *w, const struct btf_type *structure, const char *name,
			uint32_t *offset)
{
	struct btf_member member;
	for (unsigned i = 0; i < BTF_INFO_VLEN(structure->info) && take(w, &member, sizeof(member));
	     i++) {
		if (!is_named(w, member.name_off, name))
			continue;
		*offset = member.offset / 8;
		return member.offset % 8 == 0 && !BTF_MEMBER_BITFIELD_SIZE(member.offset);
	}
	return false;
}

int btf_member_offset(const char *path, const char *structure, const char *member, uint32_t *offset,
		      struct error *err)
{
	struct walk w = { .file = fopen(path, "re") };
	if (!w.file)
		return error_errno(err, errno, "cannot read %s", path);

	struct btf_type type;
	bool found = find_structure(&w, structure, &type) && find_member(&w, &type, member, offset);
	fclose(w.file);
	return found ? 0 : error_set(err, ENOENT, "%s has no %s.%s", path, structure, member);
}
