/* instruction.h: where one machine instruction leads, and whether the kernel can probe it. */
#pragma once

#include "daemon/system/code/image.h"

enum flow {
	FLOW_UNKNOWN, /* no instruction, or none that this build can decode */
	FLOW_NEXT,
	FLOW_CALL,   /* of `target`, or with 0, of the kernel or through a pointer */
	FLOW_BRANCH, /* to `target`, or to the next instruction */
	FLOW_JUMP,
	FLOW_COMPUTED,	/* through a jump table, or to another function */
	FLOW_TAIL_CALL, /* through a pointer */
	FLOW_RETURN,
	FLOW_TRAP,
};

enum probing {
	PROBING_WORKS,
	PROBING_VARIES, /* with the kernel's version; safe at an entry, but best avoided */
	PROBING_FAILS,	/* the probe is accepted, and then never fires or runs the code wrongly */
};

#define GENERAL_REGISTERS 32

/* Registers are numbered from 1. */
struct instruction {
	enum flow flow;
	enum probing probing;
	unsigned length;
	uint64_t target;
	uint64_t data;	   /* an address that it reads or takes, or 0 */
	unsigned reg;	   /* the register that it adds another to, or that it jumps by; or 0 */
	unsigned addend;   /* x86: that other register */
	unsigned written;  /* x86: the register that it sets, or 0 */
	uint64_t limit;	   /* x86: one more than the number that it compares with, or 0 */
	bool checks_limit; /* x86: branches by whether an unsigned number was above another */
	bool repeats;	   /* a string operation, which can take any time */
	bool padding;	   /* of a kind that fills the space between blocks */
	bool exclusive;	   /* begins a sequence that never succeeds if a probe interrupts it */
};

/* Each gets at least one byte. */
struct instruction instruction_x86(const struct code_image *image, uint64_t address,
				   const uint8_t *bytes, size_t length);
struct instruction instruction_arm64(uint64_t address, const uint8_t *bytes, size_t length);
