#include "host/commands/export/activity.h"

#include <stdlib.h>

#include "host/commands/export/thread_feed.h"
#include "support/text.h"

#define LIMIT_THREADS 10000
#define LIMIT_STATE_CELLS 320000
#define LIMIT_RUNS 120000
#define LIMIT_STACK_NODES 30000
#define LIMIT_STACK_CELLS 150000

void activity_init(struct activity *a, uint64_t from_ns, uint64_t width_ns)
{
	const struct stack_tree stacks = {
		.limit_nodes = LIMIT_STACK_NODES,
		.grid = { .width_ns = width_ns, .limit_cells = LIMIT_STACK_CELLS },
	};
	*a = (struct activity){
		.from_ns = from_ns,
		.states = { .width_ns = width_ns, .limit_cells = LIMIT_STATE_CELLS },
		.runs = { .grain_ns = width_ns, .limit = LIMIT_RUNS },
		.on_cpu = stacks,
		.off_cpu = stacks,
	};
}

static int32_t thread_place(struct activity *a, const struct sched_thread *thread)
{
	const uint64_t *known = map_find(&a->thread_places, thread->index);
	if (known)
		return (int32_t)*known;
	if (a->threads.count == LIMIT_THREADS)
		return ACTIVITY_OTHER_THREADS;
	a->out_of_memory |= !array_push(&a->threads, thread) ||
			    !map_put(&a->thread_places, thread->index, a->threads.count - 1);
	return (int32_t)a->threads.count - 1;
}

static void count(struct activity *a, enum activity_state what, int32_t thread, uint64_t time_ns)
{
	grid_add(&a->states, grid_key(what, (uint32_t)thread), time_ns,
		 (struct grid_cell){ .sum = 1 });
}

void activity_add_stretch(struct activity *a, const struct sched_stretch *stretch)
{
	uint64_t from_ns = stretch->from_ns - a->from_ns, to_ns = stretch->to_ns - a->from_ns;
	if (stretch->state == SCHED_UNKNOWN)
		grid_add_stretch(&a->states, grid_key(ACTIVITY_UNKNOWN, stretch->cpu), from_ns,
				 to_ns);
	if (!stretch->thread || stretch->state == SCHED_WAITING)
		return;

	int32_t thread = thread_place(a, stretch->thread);
	enum activity_state state = stretch->state == SCHED_RUNNING   ? ACTIVITY_RUNNING
				    : stretch->state == SCHED_BLOCKED ? ACTIVITY_BLOCKED
								      : ACTIVITY_PREEMPTED;
	grid_add_stretch(&a->states, grid_key(state, (uint32_t)thread), from_ns, to_ns);
	if (stretch->state != SCHED_RUNNING)
		return;
	if (stretch->has_migrated)
		count(a, ACTIVITY_MIGRATIONS, thread, from_ns);
	if (stretch->ends_in_switch)
		count(a, ACTIVITY_SWITCHES, thread, to_ns - (to_ns > 0));
	if (to_ns > from_ns)
		slices_add(&a->runs, grid_key(stretch->cpu, 0), from_ns, to_ns, thread);
}

/* Its thread's name, then its frames. The root for an idle CPU that is in no interrupt. */
static uint32_t name_stack(struct stack_tree *tree, const struct timed_stack *stack,
			   struct symbols *symbols)
{
	char text[256];
	struct call_chain chain;
	call_chain_read(&chain, symbols, stack->stack);
	if (!stack->thread && !call_chain_has_interrupt(&chain))
		return STACK_ROOT;

	const char *name = stack->thread ? stack->thread->name : "(interrupts while idle)";
	uint32_t node =
		stack_tree_callee(tree, STACK_ROOT, STACK_THREAD, *name ? name : "(unknown)");
	if (stack->has_callers && call_chain_is_cut_short(&chain))
		node = stack_tree_callee(tree, node, STACK_NOTE, CALL_CHAIN_CUT_SHORT);
	for (size_t i = chain.count; i-- > 0;) {
		const struct place *place = &chain.frames[i];
		node = stack_tree_callee(tree, node, place->in_kernel ? STACK_KERNEL : STACK_USER,
					 thread_feed_frame_name(place, text, sizeof(text)));
	}
	if (!stack->is_sleep || chain.count)
		return node;
	text_format(text, sizeof(text), "(%s)", stacks_state_name(stack->letter));
	return stack_tree_callee(tree, node, STACK_NOTE, text);
}

void activity_add_stack(struct activity *a, const struct timed_stack *stack,
			struct symbols *symbols)
{
	struct stack_tree *tree = stack->is_sleep ? &a->off_cpu : &a->on_cpu;
	const uint64_t head[] = { stack->thread ? (uintptr_t)stack->thread->name : 0,
				  (uint64_t)stack->letter << 1 | stack->has_callers };
	a->key.length = 0;
	buffer_add(&a->key, head, sizeof(head));
	buffer_add(&a->key, stack->stack->words, stack->stack->depth * sizeof(uint64_t));
	if (a->key.failed) {
		a->out_of_memory = true;
		return;
	}

	const struct string_entry *known =
		string_map_find_bytes(&tree->known, a->key.data, a->key.length);
	uint32_t node = known ? (uint32_t)known->value : name_stack(tree, stack, symbols);
	if (!known)
		stack_tree_remember(tree, &a->key, node);
	if (node == STACK_ROOT)
		return;

	uint64_t from_ns = stack->from_ns - a->from_ns;
	if (stack->is_sleep)
		stack_tree_add_stretch(tree, node, from_ns, stack->to_ns - a->from_ns);
	else
		stack_tree_add_sample(tree, node, from_ns, stack->weight_ns);
	*(stack->is_sleep ? &a->has_sleep_callers : &a->has_sample_callers) |= stack->has_callers;
}

bool activity_settle(struct activity *a)
{
	grid_settle(&a->states);
	slices_settle(&a->runs);
	stack_tree_settle(&a->on_cpu);
	stack_tree_settle(&a->off_cpu);
	return !(a->out_of_memory || a->states.out_of_memory || a->runs.out_of_memory ||
		 a->on_cpu.out_of_memory || a->off_cpu.out_of_memory);
}

void activity_free(struct activity *a)
{
	free(a->threads.items);
	map_free(&a->thread_places);
	grid_free(&a->states);
	slices_free(&a->runs);
	stack_tree_free(&a->on_cpu);
	stack_tree_free(&a->off_cpu);
	buffer_free(&a->key);
}
