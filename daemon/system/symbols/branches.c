#include "daemon/system/symbols/branches.h"

#define X86_LANDING_PAD 0xfa1e0ff3 /* endbr64 */
#define X86_BOUNDS_PREFIX 0xf2
#define ARM64_LANDING_PAD 0xd503245f /* bti c */

/* Code, with its address. */
struct branch_scan {
	const struct elf_file *file;
	const struct map *slots;
	uint64_t offset;
	uint64_t address;
};

static uint32_t word_at(const struct branch_scan *c, unsigned ahead)
{
	uint32_t word = 0;
	elf_file_copy(c->file, c->offset + ahead, &word, sizeof(word));
	return word;
}

static void advance(struct branch_scan *c, unsigned bytes)
{
	c->offset += bytes;
	c->address += bytes;
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);
	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static uint64_t slot_value(const struct branch_scan *c, uint64_t slot)
{
	const uint64_t *value = map_find(c->slots, slot);
	return value ? *value : 0;
}

/* This is tried at every byte. Other bytes do not spell the exact 32-bit distance to a function. */
static uint64_t x86_target(const struct branch_scan *c)
{
	uint32_t first = word_at(c, 0) & 0xff, second = word_at(c, 0) >> 8 & 0xff;
	if (first == 0xe8 || first == 0xe9) /* call, jmp */
		return c->address + 5 + sign_extend(word_at(c, 1), 32);
	if (first == 0x0f && second >> 4 == 8) /* a conditional jump */
		return c->address + 6 + sign_extend(word_at(c, 2), 32);
	if (first == 0xff && (second == 0x15 || second == 0x25)) /* call, jmp *slot(%rip) */
		return slot_value(c, c->address + 6 + sign_extend(word_at(c, 2), 32));
	return 0;
}

static uint64_t x86_short_target(const struct branch_scan *c)
{
	return c->address + 2 + sign_extend(word_at(c, 0) >> 8, 8);
}

/* Other bytes do spell a short jump. After a real one comes the end, padding or a label. */
static bool is_x86_short_jump(const struct branch_scan *c, const struct code_place *code,
			      uint64_t address)
{
	uint32_t bytes = word_at(c, 0), after = bytes >> 16;
	if ((bytes & 0xff) != 0xeb || x86_short_target(c) != address)
		return false;
	if (c->address + 2 == code->address + code->size || (after & 0xff) == 0x90 ||
	    after == 0x1f0f || after == 0x9066 || after == 0x0f66 || after == 0x2e66)
		return true;

	struct branch_scan from = { c->file, c->slots, code->offset, code->address };
	for (; from.address < c->address; advance(&from, 1))
		if (((word_at(&from, 0) & 0xf0) == 0x70 ? x86_short_target(&from)
							: x86_target(&from)) == c->address + 2)
			return true;
	return false;
}

static uint64_t arm64_target(const struct branch_scan *c)
{
	uint32_t first = word_at(c, 0), second = word_at(c, 4);
	if ((first & 0x7c000000) == 0x14000000) /* b, bl */
		return c->address + sign_extend(first, 26) * 4;
	if ((first & 0x9f00001f) != 0x90000010 || (second & 0xffc003ff) != 0xf9400211)
		return 0;
	/* A stub: adrp x16, page; ldr x17, [x16, #offset] */
	uint64_t pages = sign_extend((first >> 5 & 0x7ffff) << 2 | (first >> 29 & 3), 21);
	return slot_value(c, (c->address / 4096 + pages) * 4096 + (second >> 7 & 0x7ff8));
}

static uint64_t arm_target(const struct branch_scan *c)
{
	uint32_t first = word_at(c, 0), second = word_at(c, 4), third = word_at(c, 8);
	if ((first & 0x0e000000) == 0x0a000000) /* b, bl */
		return c->address + 8 + sign_extend(first, 24) * 4;
	if (first >> 8 != 0xe28fc6 || second >> 8 != 0xe28cca || third >> 12 != 0xe5bcf)
		return 0;
	/* A stub: add ip, pc, #high; add ip, ip, #middle; ldr pc, [ip, #low]! */
	return slot_value(c,
			  c->address + 8 +
				  ((first & 0xff) << 20 | (second & 0xff) << 12 | (third & 0xfff)));
}

/* Where the branch at the cursor leads; 0 if there is none. */
static uint64_t target(const struct branch_scan *c)
{
	switch (c->file->header.e_machine) {
	case EM_X86_64:
		return x86_target(c);
	case EM_AARCH64:
		return arm64_target(c);
	case EM_ARM:
		return arm_target(c);
	default:
		return 0;
	}
}

static void skip_landing_pad(struct branch_scan *c)
{
	bool x86 = c->file->header.e_machine == EM_X86_64;
	if (word_at(c, 0) == (x86 ? X86_LANDING_PAD : ARM64_LANDING_PAD))
		advance(c, 4);
	if (x86 && (word_at(c, 0) & 0xff) == X86_BOUNDS_PREFIX)
		advance(c, 1);
}

/* A library calls even its own exported functions by way of a stub. */
static bool leads_to(const struct branch_scan *c, uint64_t address)
{
	struct branch_scan stub = { c->file, c->slots, 0, target(c) };
	if (stub.address == address)
		return true;
	if (!stub.address || !elf_file_code_offset(c->file, stub.address, &stub.offset))
		return false;
	skip_landing_pad(&stub);
	return target(&stub) == address;
}

bool branch_leads_to(const struct elf_file *file, const struct map *slots, uint64_t from,
		     uint64_t address)
{
	struct branch_scan c = { file, slots, 0, from };
	return elf_file_code_offset(file, from, &c.offset) && leads_to(&c, address);
}

bool branches_reach(const struct elf_file *file, const struct map *slots,
		    const struct code_place *code, uint64_t address, bool *at_once)
{
	struct branch_scan c = { file, slots, code->offset, code->address };
	skip_landing_pad(&c);
	uint64_t first = c.address;
	bool x86 = file->header.e_machine == EM_X86_64;
	for (; !code->thumb && c.address - code->address < code->size && c.offset < file->size;
	     advance(&c, x86 ? 1 : 4)) {
		if (leads_to(&c, address) || (x86 && is_x86_short_jump(&c, code, address))) {
			*at_once = c.address == first;
			return true;
		}
	}
	return false;
}
