/*
 * arm64 instructions. All are one word long, and the kernel decides by the same few classes of
 * encoding which of them it can probe, so a table of those classes takes the place of a library.
 */
#include <endian.h>
#include <string.h>

#include "daemon/system/code/instruction.h"

#define WORD_BYTES 4
#define REGISTER_MASK 31
#define GO_SCRATCH_REGISTER 27
#define NOP 0xd503201f

/* Compilers put this few instructions between taking a jump table's base and the jump. */
#define JUMP_TABLE_WORDS 4

enum operand {
	NO_OPERAND,
	TARGET_26,
	TARGET_19,
	TARGET_14,
	LITERAL,
	ADDRESS,
	EXCLUSIVE,
	SUM,
};

/* The first that fits counts. */
static const struct encoding {
	uint32_t mask;
	uint32_t value;
	enum flow flow;
	enum probing probing;
	enum operand operand;
} encodings[] = {
	{ 0xfc000000, 0x14000000, FLOW_JUMP, PROBING_WORKS, TARGET_26 },       /* b */
	{ 0xfc000000, 0x94000000, FLOW_CALL, PROBING_WORKS, TARGET_26 },       /* bl */
	{ 0xff000010, 0x54000000, FLOW_BRANCH, PROBING_WORKS, TARGET_19 },     /* b.cond */
	{ 0xff000010, 0x54000010, FLOW_BRANCH, PROBING_FAILS, TARGET_19 },     /* bc.cond */
	{ 0x7e000000, 0x34000000, FLOW_BRANCH, PROBING_WORKS, TARGET_19 },     /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, FLOW_BRANCH, PROBING_WORKS, TARGET_14 },     /* tbz, tbnz */
	{ 0xffffffff, 0xd65f03c0, FLOW_RETURN, PROBING_WORKS, NO_OPERAND },    /* ret */
	{ 0xfffffbff, 0xd65f0bff, FLOW_RETURN, PROBING_FAILS, NO_OPERAND },    /* retaa, retab */
	{ 0xfffffc1f, 0xd65f0000, FLOW_TAIL_CALL, PROBING_WORKS, NO_OPERAND }, /* ret xN */
	{ 0xffffffdf, 0xd61f0200, FLOW_TAIL_CALL, PROBING_WORKS, NO_OPERAND }, /* br x16, x17 */
	{ 0xfffffc1f, 0xd61f0000, FLOW_COMPUTED, PROBING_WORKS, NO_OPERAND },  /* br */
	{ 0xfffffc1f, 0xd63f0000, FLOW_CALL, PROBING_WORKS, NO_OPERAND },      /* blr */
	{ 0xfefff800, 0xd61f0800, FLOW_COMPUTED, PROBING_FAILS, NO_OPERAND },  /* braa */
	{ 0xfefff800, 0xd63f0800, FLOW_CALL, PROBING_FAILS, NO_OPERAND },      /* blraa */
	{ 0xffe0001f, 0xd4000001, FLOW_CALL, PROBING_FAILS, NO_OPERAND },      /* svc */
	{ 0xff000000, 0xd4000000, FLOW_TRAP, PROBING_FAILS, NO_OPERAND },      /* brk, hlt */
	{ 0xffff0000, 0x00000000, FLOW_TRAP, PROBING_FAILS, NO_OPERAND },      /* udf */
	{ 0xffffffff, NOP, FLOW_NEXT, PROBING_WORKS, NO_OPERAND },
	{ 0xffffff3f, 0xd503241f, FLOW_NEXT, PROBING_VARIES, NO_OPERAND },   /* bti */
	{ 0xffffff1f, 0xd503231f, FLOW_NEXT, PROBING_VARIES, NO_OPERAND },   /* paciasp, autiasp */
	{ 0xffffffe0, 0xd53b4220, FLOW_NEXT, PROBING_FAILS, NO_OPERAND },    /* mrs daif */
	{ 0xfff00000, 0xd5300000, FLOW_NEXT, PROBING_WORKS, NO_OPERAND },    /* mrs */
	{ 0xffc00000, 0xd5000000, FLOW_NEXT, PROBING_FAILS, NO_OPERAND },    /* msr, other hints */
	{ 0x1c000000, 0x14000000, FLOW_UNKNOWN, PROBING_FAILS, NO_OPERAND }, /* newer branches */
	{ 0x3b000000, 0x18000000, FLOW_NEXT, PROBING_FAILS, LITERAL },	     /* ldr, prfm */
	{ 0xbfe00000, 0x08600000, FLOW_NEXT, PROBING_FAILS, NO_OPERAND },    /* caspa */
	{ 0x3fc00000, 0x08400000, FLOW_NEXT, PROBING_FAILS, EXCLUSIVE },     /* ldxr, ldxp */
	{ 0x3f800000, 0x08000000, FLOW_NEXT, PROBING_FAILS, NO_OPERAND },    /* stxr, stxp */
	{ 0x3b200c00, 0x19000400, FLOW_NEXT, PROBING_FAILS, NO_OPERAND },    /* cpy, set */
	{ 0x9f000000, 0x10000000, FLOW_NEXT, PROBING_WORKS, ADDRESS },	     /* adr */
	{ 0xff000000, 0x8b000000, FLOW_NEXT, PROBING_WORKS, SUM },	     /* add of a register */
	{ 0, 0, FLOW_NEXT, PROBING_WORKS, NO_OPERAND },
};

static uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;
	memcpy(&word, bytes, sizeof(word));
	return le32toh(word);
}

static const struct encoding *encoding_of(uint32_t word)
{
	const struct encoding *e = encodings;
	while ((word & e->mask) != e->value)
		e++;
	return e;
}

/* A signed field that counts words, in bytes. */
static uint64_t distance(uint32_t word, unsigned first_bit, unsigned bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);
	return ((((word >> first_bit) & (2 * sign - 1)) ^ sign) - sign) * WORD_BYTES;
}

/* Whether an adr takes a jump table's base, or a return address in Go's scratch register. */
static bool takes_address_of_code(const uint8_t *bytes, size_t length)
{
	if ((word_at(bytes) & REGISTER_MASK) == GO_SCRATCH_REGISTER && length >= 4 * WORD_BYTES &&
	    encoding_of(word_at(bytes + 3 * WORD_BYTES))->flow == FLOW_CALL)
		return true;
	for (size_t i = 1; i <= JUMP_TABLE_WORDS && (i + 1) * WORD_BYTES <= length; i++)
		if (encoding_of(word_at(bytes + i * WORD_BYTES))->flow == FLOW_COMPUTED)
			return true;
	return false;
}

struct instruction instruction_arm64(uint64_t address, const uint8_t *bytes, size_t length)
{
	if (length < WORD_BYTES || address % WORD_BYTES)
		return (struct instruction){ .probing = PROBING_FAILS };

	uint32_t word = word_at(bytes);
	const struct encoding *e = encoding_of(word);
	struct instruction out = { .flow = e->flow,
				   .probing = e->probing,
				   .length = WORD_BYTES,
				   .padding = word == NOP || !word,
				   .exclusive = e->operand == EXCLUSIVE };
	if (e->operand == SUM || e->flow == FLOW_COMPUTED)
		out.reg = 1 + ((e->operand == SUM ? word : word >> 5) & REGISTER_MASK);
	else if (e->operand == TARGET_26)
		out.target = address + distance(word, 0, 26);
	else if (e->operand == TARGET_19 || e->operand == TARGET_14)
		out.target = address + distance(word, 5, e->operand == TARGET_19 ? 19 : 14);
	else if (e->operand == LITERAL ||
		 (e->operand == ADDRESS && !takes_address_of_code(bytes, length)))
		out.data = address + distance(word, 5, 19);
	return out;
}
