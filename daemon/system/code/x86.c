/* x86 instructions, 32-bit and 64-bit. Without Zydis, only whether one can be probed is known. */
#include <elf.h>
#include <string.h>

#include "daemon/system/code/instruction.h"

static bool is_one_of(uint8_t byte, const char *set)
{
	return byte && strchr(set, byte);
}

static enum probing probing_of(const uint8_t *bytes, size_t length, bool wide, bool *is_repeated)
{
	const uint8_t *last = bytes + length - 1;
	bool repeats = false, narrowed = false;
	for (; bytes < last &&
	       (is_one_of(*bytes, "\x64\x65\x66\x67\xf2\xf3") || (wide && (*bytes & 0xf0) == 0x40));
	     bytes++) {
		repeats |= *bytes >= 0xf2;
		narrowed |= *bytes == 0x66;
	}

	/* The kernel refuses lock and four of the segment prefixes. */
	if (is_one_of(*bytes, "\xf0\x26\x2e\x36\x3e"))
		return PROBING_FAILS;
	/* It refuses port access, traps, control of interrupts, and loads of segments. */
	if (is_one_of(*bytes, "\x6c\x6d\x6e\x6f\xe4\xe5\xe6\xe7\xec\xed\xee\xef"
			      "\xcc\xcd\xce\xcf\xf1\xf4\xfa\xfb\x07\x17\x1f\x8e"))
		return PROBING_FAILS;
	/* It can take the opcode after VEX, EVEX, XOP or REX2 for a jump's or a nop's. */
	if (is_one_of(*bytes, "\xc4\xc5\x62\x8f\xd5"))
		return PROBING_FAILS;
	/* It steps one round of a string operation at a time, so the probe fires for each. */
	*is_repeated = repeats && is_one_of(*bytes, "\xa4\xa5\xa6\xa7\xaa\xab\xac\xad\xae\xaf");
	if (*is_repeated)
		return PROBING_FAILS;
	/* Linux 6.18 turns a long nop into a call, which overwrites what is below the stack. */
	if (*bytes == 0x0f && bytes < last && bytes[1] == 0x1f)
		return PROBING_VARIES;
	bool branches = (*bytes & 0xf0) == 0x70 || is_one_of(*bytes, "\xe8\xe9\xeb") ||
			(*bytes == 0x0f && bytes < last && (bytes[1] & 0xf0) == 0x80);
	return narrowed && branches ? PROBING_FAILS : PROBING_WORKS;
}

#ifdef GAVIAL_ZYDIS
#include <Zydis/Zydis.h>

static enum flow flow_of(const ZydisDecodedInstruction *in, const ZydisDecodedOperand *first)
{
	switch (in->meta.category) {
	case ZYDIS_CATEGORY_RET:
		return in->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR ? FLOW_RETURN : FLOW_UNKNOWN;
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_SYSCALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_INTERRUPT:
		return in->mnemonic == ZYDIS_MNEMONIC_INT ? FLOW_CALL : FLOW_TRAP;
	case ZYDIS_CATEGORY_COND_BR:
		return in->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
		return FLOW_UNKNOWN; /* far more likely to be data */
	default:
		break;
	}
	if (in->mnemonic == ZYDIS_MNEMONIC_UD2 || in->mnemonic == ZYDIS_MNEMONIC_UD1 ||
	    in->mnemonic == ZYDIS_MNEMONIC_HLT)
		return FLOW_TRAP;
	if (in->mnemonic != ZYDIS_MNEMONIC_JMP)
		return FLOW_NEXT;
	if (in->raw.imm[0].is_relative)
		return FLOW_JUMP;
	return first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.index == ZYDIS_REGISTER_NONE
		       ? FLOW_TAIL_CALL
		       : FLOW_COMPUTED;
}

static unsigned register_of(const ZydisDecodedOperand *o)
{
	if (o->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return 0;
	ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, o->reg.value);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? 1 + whole - ZYDIS_REGISTER_RAX
		       : 0;
}

static void decode(const struct code_image *image, uint64_t address, const uint8_t *bytes,
		   size_t length, struct instruction *out)
{
	bool wide = image->machine == EM_X86_64;
	ZydisDecoder decoder;
	ZydisDecodedInstruction in;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, length, &in, operands)))
		return;

	out->flow = flow_of(&in, operands);
	out->length = in.length;
	out->padding = in.mnemonic == ZYDIS_MNEMONIC_NOP || in.mnemonic == ZYDIS_MNEMONIC_INT3;
	if (in.mnemonic == ZYDIS_MNEMONIC_ADD)
		out->addend = register_of(&operands[1]);
	if (out->addend || out->flow == FLOW_COMPUTED)
		out->reg = register_of(&operands[0]);
	if (in.operand_count_visible && (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		out->written = register_of(&operands[0]);
	if ((in.mnemonic == ZYDIS_MNEMONIC_CMP || in.mnemonic == ZYDIS_MNEMONIC_SUB) &&
	    operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		out->limit = operands[1].imm.value.u + 1;
	out->checks_limit = in.mnemonic == ZYDIS_MNEMONIC_JNBE || in.mnemonic == ZYDIS_MNEMONIC_JBE;
	for (size_t i = 0; i < in.operand_count_visible; i++) {
		const ZydisDecodedOperand *o = &operands[i];
		if (o->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && o->imm.is_relative)
			out->target = address + in.length + o->imm.value.u;
		else if (o->type == ZYDIS_OPERAND_TYPE_MEMORY && o->mem.base == ZYDIS_REGISTER_RIP)
			out->data = address + in.length + (uint64_t)o->mem.disp.value;
		else if (o->type == ZYDIS_OPERAND_TYPE_MEMORY && !image->relocatable)
			out->data = (uint64_t)o->mem.disp.value;
		else if (o->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !image->relocatable &&
			 !out->data)
			out->data = o->imm.value.u;
	}
}
#endif

struct instruction instruction_x86(const struct code_image *image, uint64_t address,
				   const uint8_t *bytes, size_t length)
{
	struct instruction out = { 0 };
	out.probing = probing_of(bytes, length, image->machine == EM_X86_64, &out.repeats);
#ifdef GAVIAL_ZYDIS
	decode(image, address, bytes, length, &out);
#else
	(void)address;
#endif
	return out;
}
