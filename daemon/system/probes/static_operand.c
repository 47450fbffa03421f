#include "daemon/system/probes/static_operand.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

#define OPERAND_BYTES 512
#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

#define cannot(err, ...) error_set((err), ENOTSUP, __VA_ARGS__)

enum operand_kind {
	OPERAND_REGISTER,
	OPERAND_MEMORY,
	OPERAND_CONSTANT,
};

struct probe_operand {
	const struct elf_file *file;
	const struct static_site *site;
	unsigned size;
	bool is_signed;
	enum operand_kind kind;
	struct probe_fetch *out;
};

/* Spaces part the arguments, except in Arm's brackets. Returns NULL past the last. */
static const char *next_argument(const char *at, size_t *length)
{
	bool in_brackets = false;
	at += strspn(at, " ");
	for (*length = 0; at[*length] && (in_brackets || at[*length] != ' '); ++*length)
		in_brackets = at[*length] == '[' || (in_brackets && at[*length] != ']');
	return *length ? at : NULL;
}

size_t static_argument_count(const char *arguments)
{
	size_t count = 0, length = 0;
	while ((arguments = next_argument(arguments + length, &length)))
		count++;
	return count;
}

static int set_constant(struct probe_operand *o, const char *text, struct error *err)
{
	int64_t value;
	if (!text_to_bits(text, &value))
		return cannot(err, "it is an address that only the linker knew");
	if (o->size == 8 && !o->file->wide)
		return cannot(err, "a 32-bit kernel has no 64-bit constants");
	o->kind = OPERAND_CONSTANT;
	text_format(o->out->place, sizeof(o->out->place), "\\%" PRId64,
		    o->file->wide ? value : (int32_t)value);
	return 0;
}

/* displacement is NULL for the register itself. */
static int set_register(struct probe_operand *o, const char *name, const char *displacement,
			struct error *err)
{
	int64_t offset = 0;
	if (!*name)
		return cannot(err, "it is not in a general register");
	if (displacement && *displacement && !text_to_i64(displacement, &offset))
		return cannot(err, "its address is the sum of two registers, or of a register and "
				   "a symbol");
	if (!displacement && o->size == 8 && !o->file->wide)
		return cannot(err, "it takes two registers, and the note names only one");

	o->kind = displacement ? OPERAND_MEMORY : OPERAND_REGISTER;
	if (displacement)
		text_format(o->out->place, sizeof(o->out->place), "%+" PRId64 "(%%%s)", offset,
			    name);
	else
		text_format(o->out->place, sizeof(o->out->place), "%%%s", name);
	return 0;
}

/* The kernel's name for the register that has this one as its low part; or "". */
static const char *x86_register(const char *text)
{
	static const char *const names[][4] = {
		{ "ax", "rax", "eax", "al" },	   { "bx", "rbx", "ebx", "bl" },
		{ "cx", "rcx", "ecx", "cl" },	   { "dx", "rdx", "edx", "dl" },
		{ "si", "rsi", "esi", "sil" },	   { "di", "rdi", "edi", "dil" },
		{ "bp", "rbp", "ebp", "bpl" },	   { "sp", "rsp", "esp", "spl" },
		{ "r8", "r8d", "r8w", "r8b" },	   { "r9", "r9d", "r9w", "r9b" },
		{ "r10", "r10d", "r10w", "r10b" }, { "r11", "r11d", "r11w", "r11b" },
		{ "r12", "r12d", "r12w", "r12b" }, { "r13", "r13d", "r13w", "r13b" },
		{ "r14", "r14d", "r14w", "r14b" }, { "r15", "r15d", "r15w", "r15b" },
	};
	for (size_t i = 0; *text == '%' && i < ARRAY_SIZE(names); i++)
		for (size_t k = 0; k < ARRAY_SIZE(names[0]); k++)
			if (strcmp(text + 1, names[i][k]) == 0)
				return names[i][0];
	return "";
}

/* NAME, NAME+8 or 8+NAME. The kernel adds the distance that the probe's own code has moved. */
static int set_variable(struct probe_operand *o, char *text, struct error *err)
{
	int64_t before = 0, after = 0;
	uint64_t address;
	char *plus = isdigit((unsigned char)*text) || *text == '-' ? strchr(text, '+') : NULL;
	if (plus)
		*plus = '\0';
	char *name = plus ? plus + 1 : text;
	char *end = name + strspn(name, SYMBOL_CHARACTERS);
	if ((plus && !text_to_i64(text, &before)) || end == name ||
	    (*end && !text_to_i64(end + (*end == '+'), &after)))
		return cannot(err,
			      "its address is a thread's own, or has a form that is not known");
	*end = '\0';

	size_t found = elf_file_variable(o->file, name, &address);
	if (found != 1)
		return cannot(err, "it is the variable %s, and %s", name,
			      found ? "several have that name" : "the file lacks that symbol");
	address += (uint64_t)before + (uint64_t)after;
	o->kind = OPERAND_MEMORY;
	text_format(o->out->place, sizeof(o->out->place), "@+%" PRId64,
		    (int64_t)(address - o->site->address + o->site->offset));
	return 0;
}

/* $5, %eax, -8(%rbp) or NAME(%rip). */
static int read_x86(struct probe_operand *o, char *text, struct error *err)
{
	if (*text == '$')
		return set_constant(o, text + 1, err);
	if (strchr(text, ':'))
		return cannot(err, "it is in thread-local storage");
	if (strchr(text, ','))
		return cannot(err, "its address needs an index register");
	if (*text == '%')
		return set_register(o, x86_register(text), NULL, err);

	char *base = text_ends_with(text, ")") ? strchr(text, '(') : NULL;
	if (base) {
		text[strlen(text) - 1] = '\0';
		*base++ = '\0';
	}
	return !base || text_equal(base, "%rip") ? set_variable(o, text, err)
						 : set_register(o, x86_register(base), text, err);
}

static void arm_register(const struct probe_operand *o, const char *text, char name[8])
{
	static const char *const r9_up[] = { "sb", "sl", "fp", "ip", "sp", "lr" };
	bool is_64 = o->file->header.e_machine == EM_AARCH64;
	uint64_t n = UINT64_MAX;
	if (*text && strchr(is_64 ? "xw" : "r", *text))
		(void)text_to_u64(text + 1, &n);
	for (size_t i = 0; !is_64 && i < ARRAY_SIZE(r9_up); i++)
		n = text_equal(text, r9_up[i]) ? 9 + i : n;

	if (n <= (is_64 ? 30 : 10))
		text_format(name, 8, "%c%u", is_64 ? 'x' : 'r', (unsigned)n);
	else if (!is_64 && n <= 14)
		text_format(name, 8, "%s", r9_up[n - 9]);
	else
		text_format(name, 8, "%s", text_equal(text, "sp") ? "sp" : "");
}

/* 5 or #5, x3 or r3, [sp, 12] or [fp, #-8]. */
static int read_arm(struct probe_operand *o, char *text, struct error *err)
{
	char name[8], *displacement = NULL;
	if (text_equal(text, "xzr") || text_equal(text, "wzr"))
		return set_constant(o, "0", err);
	if (*text && strchr("#-0123456789", *text))
		return set_constant(o, text + (*text == '#'), err);
	if (*text == '[' && text_ends_with(text, "]")) {
		text[strlen(text) - 1] = '\0';
		displacement = ++text;
		text = strsep(&displacement, ",");
		displacement = displacement ? text_trim(displacement) : text + strlen(text);
		displacement += *displacement == '#';
	}
	arm_register(o, text, name);
	return set_register(o, name, displacement, err);
}

/* SIZE@OPERAND, where a signed size is negative. The oldest notes have just the operand. */
static int read_argument(struct probe_operand *o, char *text, struct error *err)
{
	char *end;
	long size = strtol(text, &end, 10);
	if (text_starts_with(end, "f@"))
		return cannot(err, "it is a floating-point number");
	if (*end != '@')
		size = o->file->wide ? 8 : 4;
	if (size < -8 || size > 8 || __builtin_popcountl((unsigned long)labs(size)) != 1)
		return cannot(err, "it is not an integer of up to 64 bits");
	o->size = (unsigned)labs(size);
	o->is_signed = size < 0;

	unsigned machine = o->file->header.e_machine;
	char *operand = *end == '@' ? end + 1 : text;
	if (machine == EM_X86_64 || machine == EM_386)
		return read_x86(o, operand, err);
	if (machine == EM_AARCH64 || machine == EM_ARM)
		return read_arm(o, operand, err);
	return cannot(err, "only the arguments of x86 and Arm programs are understood");
}

static int follow_to_text(const struct probe_operand *o, struct error *err)
{
	const struct probe_fetch pointer = *o->out;
	if (o->size != (o->file->wide ? 8 : 4))
		return cannot(err, "it is not a pointer");
	if (o->kind == OPERAND_MEMORY && o->file->header.e_machine == EM_386)
		return cannot(err, "the kernel cannot follow a 32-bit pointer that is in memory");
	text_format(o->out->place, sizeof(o->out->place), "+0(%s)", pointer.place);
	text_format(o->out->type, sizeof(o->out->type), "string");
	return 0;
}

int static_argument_fetch(struct probe_fetch *out, const struct elf_file *file,
			  const struct static_site *site, size_t index, bool as_text,
			  struct error *err)
{
	const char *at = site->arguments;
	size_t length = 0;
	for (size_t i = 0; i <= index; i++)
		if (!(at = next_argument(at + length, &length)))
			return error_set(err, EINVAL,
					 "the probe has %zu argument%s, counted from arg0", i,
					 text_plural(i));

	char text[OPERAND_BYTES];
	struct probe_operand o = { .file = file, .site = site, .out = out };
	int rc = length < sizeof(text) && text_format(text, sizeof(text), "%.*s", (int)length, at)
			 ? read_argument(&o, text, err)
			 : cannot(err, "its note is too long");
	text_format(out->type, sizeof(out->type), "%c%u", o.is_signed ? 's' : 'u', 8 * o.size);
	if (rc == 0 && as_text)
		rc = follow_to_text(&o, err);
	if (rc < 0)
		error_append(err, " (%.*s)", length < 100 ? (int)length : 100, at);
	return rc;
}
