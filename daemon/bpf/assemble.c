/*
 * In C, the program would be:
 *
 *	tally = &tallies[cpu];
 *	if (!tally->on)
 *		return;
 *	now = tally->clock_offset_ns + ktime_get_ns();
 *	if (now >= tally->end_ns && tally->head + 1 - tally->tail < bin_count) {
 *		bins[(tally->head + 1) % bin_count] = (struct tally_bin){ now, now };
 *		tally->end_ns = now - now % width_ns + width_ns;
 *		atomic_exchange(&tally->head, tally->head + 1);
 *	}
 *	bin = &bins[tally->head % bin_count];
 *	bin->last_ns = now;
 *	bin->hits += 1;
 *	bin->sums[i] += the value of ingredient i;
 */
#include "daemon/bpf/assemble.h"

/* A call takes R1 to R3, returns R0, and keeps only the named registers. */
enum reg {
	R0,
	R1,
	R2,
	R3,
	ARGUMENTS = 6,
	NOW,
	TALLY,
	BIN,
	STACK,
};

/* The one word of stack. */
#define SCRATCH (-8)

#define IN_TALLY(member) ((int)offsetof(struct tally, member))
#define IN_BIN(member) ((int)offsetof(struct tally_bin, member))

static void emit(struct code *c, int opcode, enum reg to, enum reg from, int offset, int32_t number)
{
	c->instructions[c->length++] = (struct bpf_insn){ .code = (uint8_t)opcode,
							  .dst_reg = to & 0xfU,
							  .src_reg = from & 0xfU,
							  .off = (int16_t)offset,
							  .imm = number };
}

static void compute(struct code *c, int operation, enum reg to, enum reg from)
{
	emit(c, BPF_ALU64 | BPF_X | operation, to, from, 0, 0);
}

static void compute_with(struct code *c, int operation, enum reg to, int64_t small_number)
{
	emit(c, BPF_ALU64 | operation, to, R0, 0, (int32_t)small_number);
}

/* kind is 0 for a number, or BPF_PSEUDO_MAP_FD. */
static void set_wide(struct code *c, enum reg to, int kind, uint64_t number)
{
	emit(c, BPF_LD | BPF_DW, to, (enum reg)kind, 0, (int32_t)(uint32_t)number);
	emit(c, 0, R0, R0, 0, (int32_t)(uint32_t)(number >> 32));
}

static void load(struct code *c, enum reg to, enum reg base, int offset)
{
	emit(c, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

static void store(struct code *c, enum reg base, int offset, enum reg from)
{
	emit(c, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

static void update(struct code *c, int operation, enum reg base, int offset, enum reg from)
{
	emit(c, BPF_STX | BPF_ATOMIC | BPF_DW, base, from, offset, operation);
}

static void call(struct code *c, enum bpf_func_id helper)
{
	emit(c, BPF_JMP | BPF_CALL, R0, R0, 0, (int32_t)helper);
}

/* These two jump forward to where land() is called with their result. */
static size_t jump_if(struct code *c, enum reg left, int comparison, enum reg right)
{
	emit(c, BPF_JMP | BPF_X | comparison, left, right, 0, 0);
	return c->length;
}

static size_t jump_if_number(struct code *c, enum reg left, int comparison, size_t right)
{
	emit(c, BPF_JMP | comparison, left, R0, 0, (int32_t)right);
	return c->length;
}

static void land(struct code *c, size_t jump)
{
	c->instructions[jump - 1].off = (int16_t)(c->length - jump);
}

static void point_at_scratch(struct code *c, enum reg to)
{
	compute(c, BPF_MOV, to, STACK);
	compute_with(c, BPF_ADD, to, SCRATCH);
}

/* Leaves the tally, or NULL, in R0. */
static void find_tally(struct code *c, int map_fd)
{
	call(c, BPF_FUNC_get_smp_processor_id);
	emit(c, BPF_STX | BPF_MEM | BPF_W, STACK, R0, SCRATCH, 0);
	set_wide(c, R1, BPF_PSEUDO_MAP_FD, (uint64_t)map_fd);
	point_at_scratch(c, R2);
	call(c, BPF_FUNC_map_lookup_elem);
}

/* Turns the number in BIN into a pointer. */
static void find_bin(struct code *c, const struct tally_shape *shape)
{
	compute_with(c, BPF_AND, BIN, (int64_t)shape->bin_count - 1);
	compute_with(c, BPF_MUL, BIN, (int64_t)tally_bin_bytes(shape));
	compute_with(c, BPF_ADD, BIN, (int64_t)sizeof(struct tally));
	compute(c, BPF_ADD, BIN, TALLY);
}

static int sum_offset(size_t index)
{
	return IN_BIN(sums) + (int)(index * sizeof(uint64_t));
}

static void open_bin_if_due(struct code *c, const struct tally_shape *shape)
{
	load(c, R1, TALLY, IN_TALLY(end_ns));
	size_t not_due = jump_if(c, NOW, BPF_JLT, R1);

	load(c, R3, TALLY, IN_TALLY(head));
	compute_with(c, BPF_ADD, R3, 1);
	compute(c, BPF_MOV, R1, R3);
	load(c, R2, TALLY, IN_TALLY(tail));
	compute(c, BPF_SUB, R1, R2);
	size_t full = jump_if_number(c, R1, BPF_JGE, shape->bin_count);

	compute(c, BPF_MOV, BIN, R3);
	find_bin(c, shape);
	store(c, BIN, IN_BIN(first_ns), NOW);
	store(c, BIN, IN_BIN(last_ns), NOW);
	compute_with(c, BPF_MOV, R1, 0);
	store(c, BIN, IN_BIN(hits), R1);
	for (size_t i = 0; i < shape->sum_count; i++)
		store(c, BIN, sum_offset(i), R1);

	set_wide(c, R2, 0, shape->width_ns);
	compute(c, BPF_MOV, R1, NOW);
	compute(c, BPF_DIV, R1, R2);
	compute_with(c, BPF_ADD, R1, 1);
	compute(c, BPF_MUL, R1, R2);
	store(c, TALLY, IN_TALLY(end_ns), R1);

	/* An exchange is a full barrier, which a plain store is not on Arm. */
	update(c, BPF_XCHG, TALLY, IN_TALLY(head), R3);
	land(c, not_due);
	land(c, full);
}

/* Leaves in R1 what the record's field would hold. */
static void fetch(struct code *c, const struct field *field, const struct ingredient *ingredient)
{
	int argument = (int)(ingredient->argument * sizeof(uint64_t));

	if (ingredient->is_member) {
		load(c, R3, ARGUMENTS, argument);
		compute_with(c, BPF_ADD, R3, ingredient->offset);
		compute_with(c, BPF_MOV, R2, sizeof(int32_t));
		point_at_scratch(c, R1);
		call(c, BPF_FUNC_probe_read_kernel);
		emit(c, BPF_LDX | BPF_MEM | BPF_W, R1, STACK, SCRATCH, 0);
	} else {
		load(c, R1, ARGUMENTS, argument);
	}

	int64_t spare_bits = 64 - 8 * (int64_t)field->size;
	compute_with(c, BPF_LSH, R1, spare_bits);
	compute_with(c, field->is_signed ? BPF_ARSH : BPF_RSH, R1, spare_bits);
}

static void add_hit(struct code *c, const struct recipe *recipe, const struct tally_shape *shape)
{
	load(c, BIN, TALLY, IN_TALLY(head));
	find_bin(c, shape);
	store(c, BIN, IN_BIN(last_ns), NOW);
	compute_with(c, BPF_MOV, R1, 1);
	update(c, BPF_ADD, BIN, IN_BIN(hits), R1);
	for (size_t i = 0; i < shape->sum_count; i++) {
		fetch(c, recipe->event->summed[i], &recipe->ingredients[i]);
		update(c, BPF_ADD, BIN, sum_offset(i), R1);
	}
}

void assemble(struct code *c, const struct recipe *recipe, const struct tally_shape *shape,
	      int map_fd)
{
	c->length = 0;
	compute(c, BPF_MOV, ARGUMENTS, R1);
	find_tally(c, map_fd);
	size_t no_tally = jump_if_number(c, R0, BPF_JEQ, 0);
	compute(c, BPF_MOV, TALLY, R0);
	load(c, R1, TALLY, IN_TALLY(on));
	size_t off = jump_if_number(c, R1, BPF_JEQ, 0);

	load(c, NOW, TALLY, IN_TALLY(clock_offset_ns));
	call(c, BPF_FUNC_ktime_get_ns);
	compute(c, BPF_ADD, NOW, R0);
	open_bin_if_due(c, shape);
	add_hit(c, recipe, shape);

	land(c, no_tally);
	land(c, off);
	compute_with(c, BPF_MOV, R0, 0);
	emit(c, BPF_JMP | BPF_EXIT, R0, R0, 0, 0);
}
