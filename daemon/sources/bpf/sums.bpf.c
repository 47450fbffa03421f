/* Adds the hits of one tracepoint to the bin ring of their CPU. */
#include "daemon/sources/bpf/kernel.bpf.h"
#include "daemon/sources/bpf/sums_plan.h"

/* In thread_info.status on x86, and in pstate on arm64. */
#define X86_COMPAT_CALL 0x2
#define ARM64_32_BIT_MODE 0x10

/* What follows three underscores is no part of the name. It tells the architectures apart. */
struct thread_info___x86 {
	uint32_t status;
} KERNEL_TYPE;

struct task_struct___x86 {
	struct thread_info___x86 thread_info;
} KERNEL_TYPE;

struct pt_regs___x86 {
	uint64_t di, si, dx, r10, r8, r9, orig_ax;
} KERNEL_TYPE;

struct pt_regs___arm64 {
	uint64_t regs[31];
	uint64_t pstate;
	uint64_t orig_x0;
	int32_t syscallno;
} KERNEL_TYPE;

const volatile struct sums_plan plan;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct bin_ring));
	__uint(max_entries, 1);
} bin_rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} doorbell SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint64_t));
	__uint(max_entries, 1);
} followed SEC(".maps");

static __always_inline uint64_t prepare(const volatile struct ingredient *ingredient,
					const uint64_t *words)
{
	unsigned spare_bits = ingredient->spare_bits % 64U;
	uint64_t at_top = words[ingredient->word % WORD_COUNT] * ingredient->is_used << spare_bits;

	/* Without a branch, each of which would double the verifier's work. */
	uint64_t sign_bit = (uint64_t)ingredient->is_signed << (63 - spare_bits);
	return ((at_top >> spare_bits) ^ sign_bit) - sign_bit;
}

static __always_inline void add(uint32_t event, const uint64_t *words)
{
	uint32_t cpu = bpf_get_smp_processor_id();
	struct bin_ring *ring = bpf_map_lookup_elem(&bin_rings, &cpu);
	if (!ring || !ring->on)
		return;

	const volatile struct recipe *recipe = &plan.recipes[event % BIN_RING_MAX_EVENTS];
	struct bin_hit hit = { .time_ns = bpf_ktime_get_ns() + ring->clock_offset_ns,
			       .event = event,
			       .tid = (int32_t)words[WORD_TID] & recipe->tid_mask,
			       .is_keyed = recipe->is_keyed,
			       .unsigned_sums = recipe->unsigned_sums };
	for (unsigned i = 0; i < BIN_RING_MAX_KEYS && i < plan.shape.key_count; i++)
		hit.keys[i] = prepare(&recipe->keys[i], words);
	for (unsigned i = 0; i < BIN_RING_MAX_SUMS && i < plan.shape.sum_count; i++)
		hit.values[i] = prepare(&recipe->sums[i], words);

	/* A kernel that tells recursion by task, and not by CPU, lets a second writer in. */
	if (plan.may_be_preempted && __sync_lock_test_and_set(&ring->writers, 1)) {
		__sync_fetch_and_add(&ring->lost, 1);
		return;
	}
	bool wakes = bin_ring_add(ring, &plan.shape, &hit);
	if (plan.may_be_preempted)
		BIN_RING_PUBLISH(&ring->writers, 0);
	if (wakes)
		bpf_ringbuf_output(&doorbell, &cpu, sizeof(cpu), BPF_RB_FORCE_WAKEUP);
}

SEC("raw_tp")
int sum_any(const volatile uint64_t *arguments)
{
	uint64_t words[WORD_COUNT] = { [WORD_TID] = (uint32_t)bpf_get_current_pid_tgid() };
	if (plan.argument_count > 0)
		words[0] = arguments[0];
	if (plan.argument_count > 1)
		words[1] = arguments[1];
	if (plan.argument_count > 2)
		words[2] = arguments[2];
	add(0, words);
	return 0;
}

SEC("tp_btf/sched_switch")
int sum_switches(struct task_struct **arguments)
{
	const struct task_struct *prev = arguments[1];
	const struct task_struct *next = arguments[2];
	const uint64_t words[WORD_COUNT] = { [WORD_PREV_PID] = (uint32_t)prev->pid,
					     [WORD_PREV_PRIO] = (uint32_t)prev->prio,
					     [WORD_NEXT_PID] = (uint32_t)next->pid,
					     [WORD_NEXT_PRIO] = (uint32_t)next->prio,
					     [WORD_TID] = (uint32_t)prev->pid };
	add(0, words);
	return 0;
}

static __always_inline uint64_t *following_word(uint32_t tid)
{
	uint32_t index = tid / FOLLOWING_PER_WORD;
	return bpf_map_lookup_elem(&followed, &index);
}

static __always_inline uint64_t following_of(uint32_t tid)
{
	const uint64_t *word = following_word(tid);
	return word ? *word >> following_shift(tid) & FOLLOWING_MASK : FOLLOWING_NO;
}

/* Others may be changing the rest of the word. */
static __always_inline void set_following(uint32_t tid, uint64_t following)
{
	uint64_t *word = following_word(tid);
	if (word)
		__sync_fetch_and_add(word, (following - following_of(tid)) << following_shift(tid));
}

/* Every new thread passes here before it runs, so an id that is reused needs no other care. */
SEC("tp_btf/sched_process_fork")
int follow_fork(struct task_struct **arguments)
{
	uint64_t following = following_of((uint32_t)arguments[0]->pid);
	set_following((uint32_t)arguments[1]->pid, plan.inherit ? following : FOLLOWING_NO);
	return 0;
}

/* The thread has just taken its process's id. */
SEC("tp_btf/sched_process_exec")
int follow_exec(const uint64_t *arguments)
{
	set_following((uint32_t)bpf_get_current_pid_tgid(),
		      following_of((uint32_t)arguments[1]) ? FOLLOWING_YES : FOLLOWING_NO);
	return 0;
}

static __always_inline bool is_x86(void)
{
	return bpf_core_field_exists(((struct pt_regs___x86 *)0)->orig_ax);
}

static __always_inline int call_number(const void *registers)
{
	if (is_x86())
		return (int)((const struct pt_regs___x86 *)registers)->orig_ax;
	return ((const struct pt_regs___arm64 *)registers)->syscallno;
}

/* Such a call has its number from another table, and syscalls/ events pass over it. */
static __always_inline bool is_32_bit_call(const void *registers, const void *task)
{
	if (is_x86())
		return ((const struct task_struct___x86 *)task)->thread_info.status &
		       X86_COMPAT_CALL;
	return ((const struct pt_regs___arm64 *)registers)->pstate & ARM64_32_BIT_MODE;
}

static __always_inline void read_call_arguments(const void *registers, uint64_t *words)
{
	const struct pt_regs___x86 *x86 = registers;
	const struct pt_regs___arm64 *arm64 = registers;
	if (is_x86()) {
		words[0] = x86->di;
		words[1] = x86->si;
		words[2] = x86->dx;
		words[3] = x86->r10;
		words[4] = x86->r8;
		words[5] = x86->r9;
		/* Keeps the compiler from merging the two branches' reads, and so their types. */
		asm volatile("" ::: "memory");
	} else {
		words[0] = arm64->orig_x0;
		words[1] = arm64->regs[1];
		words[2] = arm64->regs[2];
		words[3] = arm64->regs[3];
		words[4] = arm64->regs[4];
		words[5] = arm64->regs[5];
	}
}

/* This runs for every call of the machine, so one that is not watched leaves first. */
static __always_inline void add_call(const uint64_t *arguments, bool is_entry)
{
	const void *registers = (const void *)arguments[0];
	int number = call_number(registers);
	uint64_t index = (uint32_t)number;
	uint32_t event = index < SUMS_MAX_CALLS ? plan.event_of_call[index] : 0;
	if (!event && !plan.event_of_every_call)
		return;

	const struct task_struct *task = bpf_get_current_task_btf();
	uint32_t tid = (uint32_t)task->pid;
	if (plan.follows && following_of(tid) != FOLLOWING_YES)
		return;

	uint64_t words[WORD_COUNT] = { [WORD_CALL] = (uint64_t)number, [WORD_TID] = tid };
	if (is_entry)
		read_call_arguments(registers, words);
	else
		words[0] = arguments[1];
	if (event && !is_32_bit_call(registers, task))
		add(event - 1, words);

	if (is_entry)
		words[WORD_CALL] = arguments[1];
	if (plan.event_of_every_call)
		add(plan.event_of_every_call - 1U, words);
}

SEC("tp_btf/sys_enter")
int sum_entries(const uint64_t *arguments)
{
	add_call(arguments, true);
	return 0;
}

SEC("tp_btf/sys_exit")
int sum_exits(const uint64_t *arguments)
{
	add_call(arguments, false);
	return 0;
}
