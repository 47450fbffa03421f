/* Writes each context switch into its CPU's ring. Switches on one CPU never overlap. */
#include "daemon/sources/bpf/kernel.bpf.h"
#include "daemon/sources/bpf/switch_ring.h"

/* The kernel's states of a task, and the two that only the tracepoint has. */
#define STATE_UNINTERRUPTIBLE 0x2
#define STATES_REPORTED 0x7f
#define STATE_IDLE 0x402
#define STATES_LOCKED_OR_FROZEN 0x9000
#define REPORTED_IDLE 0x80
#define REPORTED_PREEMPTED 0x100

const volatile struct switch_ring_shape shape;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct switch_ring));
} rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct switch_entry));
} blocks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} counters SEC(".maps");

/* An array cannot be polled, so a word in here wakes the daemon. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} doorbell SEC(".maps");

static uint32_t reported_state(uint32_t state, uint32_t exit_state)
{
	if (state & STATES_LOCKED_OR_FROZEN)
		return STATE_UNINTERRUPTIBLE;
	if ((state & STATE_IDLE) == STATE_IDLE)
		return REPORTED_IDLE;

	/* Only the highest bit is reported. */
	uint32_t bits = (state | exit_state) & STATES_REPORTED;
	bits |= bits >> 1;
	bits |= bits >> 2;
	bits |= bits >> 4;
	return bits ^ bits >> 1;
}

static void copy_name(uint64_t name[2], const struct task_struct *task)
{
	const uint64_t *words = (const void *)task->comm;
	name[0] = words[0];
	name[1] = words[1];
}

/* Not bpf_perf_event_read_value(), which Debian's Linux 6.12 refuses to such a program. */
static void read_counters(struct switch_entry *entry, uint32_t cpu)
{
	for (uint32_t i = 0; i < SWITCH_RING_MAX_COUNTERS && i < shape.counter_count; i++) {
		int64_t count =
			(int64_t)bpf_perf_event_read(&counters, cpu * shape.counter_count + i);
		entry->counts[i] = count < 0 ? 0 : (uint64_t)count;
	}
}

/* The fourth argument is from Linux 5.18; an older kernel refuses the program. */
SEC("tp_btf/sched_switch")
int gavial_switches(const uint64_t *arguments)
{
	bool preempted = arguments[0];
	const struct task_struct *previous = (const void *)arguments[1];
	const struct task_struct *next = (const void *)arguments[2];
	uint32_t state = (uint32_t)arguments[3];

	uint32_t cpu = bpf_get_smp_processor_id();
	struct switch_ring *ring = bpf_map_lookup_elem(&rings, &cpu);
	if (!ring || !ring->on)
		return 0;

	uint64_t head = ring->head;
	uint32_t place = cpu * shape.capacity + ((uint32_t)head & (shape.capacity - 1));
	uint32_t index = place / shape.block_entries;
	uint8_t *block = bpf_map_lookup_elem(&blocks, &index);
	if (!block || head - ring->tail >= shape.capacity) {
		ring->lost++;
		return 0;
	}

	uint64_t offset =
		(head & (shape.block_entries - 1)) * switch_entry_bytes(shape.counter_count);
	struct switch_entry *entry = (void *)(block + offset);
	entry->monotonic_ns = bpf_ktime_get_ns();
	copy_name(entry->previous_name, previous);
	copy_name(entry->next_name, next);
	entry->previous_pid = previous->tgid;
	entry->previous_tid = previous->pid;
	entry->next_tid = next->pid;
	entry->lost = (uint32_t)ring->lost;
	entry->previous_priority = (int16_t)previous->prio;
	entry->next_priority = (int16_t)next->prio;
	entry->previous_state = preempted ? REPORTED_PREEMPTED
					  : reported_state(state, (uint32_t)previous->exit_state);
	read_counters(entry, cpu);

	/* An exchange is a full barrier, and waits for the entry's cache line. */
	head++;
	barrier();
	if (shape.keeps_order)
		ring->head = head;
	else
		__sync_lock_test_and_set(&ring->head, head);
	if (!(head & (shape.capacity / 4 - 1)))
		bpf_ringbuf_output(&doorbell, &head, sizeof(head), BPF_RB_FORCE_WAKEUP);
	return 0;
}
