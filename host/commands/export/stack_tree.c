#include "host/commands/export/stack_tree.h"

#include <stdlib.h>

/* A stack that is rare so far may yet become common, so more are kept until the end. */
#define READING_FACTOR 4

#define RARE_STACKS "(rare stacks)"
#define LIMIT_NAME_BYTES 200
#define LIMIT_KNOWN_BYTES (16U << 20)

static bool find_frame(struct stack_tree *t, enum stack_frame_kind kind, const char *name,
		       uint32_t *place)
{
	t->key.length = 0;
	buffer_add(&t->key, name, strnlen(name, LIMIT_NAME_BYTES));
	buffer_add_byte(&t->key, 0);
	buffer_add_byte(&t->key, (uint8_t)kind);
	if (t->key.failed)
		return false;

	struct string_entry *frame = string_map_find_bytes(&t->frames, t->key.data, t->key.length);
	if (!frame)
		frame = string_map_put_bytes(&t->frames, t->key.data, t->key.length,
					     t->frames.entries.count);
	*place = frame ? (uint32_t)frame->value : 0;
	return frame;
}

static bool plant(struct stack_tree *t)
{
	struct stack_node root = { 0 };
	return t->nodes.count ||
	       (find_frame(t, STACK_THREAD, "all", &root.frame) && array_push(&t->nodes, root));
}

uint32_t stack_tree_callee(struct stack_tree *t, uint32_t parent, enum stack_frame_kind kind,
			   const char *name)
{
	struct stack_node node = { .parent = parent };
	if (plant(t) && find_frame(t, kind, name, &node.frame)) {
		uint64_t key = grid_key(parent, node.frame);
		const uint64_t *known = map_find(&t->children, key);
		if (known)
			return (uint32_t)*known;
		if (array_push(&t->nodes, node) && map_put(&t->children, key, t->nodes.count - 1))
			return (uint32_t)t->nodes.count - 1;
	}
	t->out_of_memory = true;
	return STACK_ROOT;
}

void stack_tree_remember(struct stack_tree *t, const struct buffer *key, uint32_t node)
{
	if (t->known.length > LIMIT_KNOWN_BYTES) {
		string_map_free(&t->known);
		t->known = (struct string_map){ 0 };
	}
	t->out_of_memory |= !string_map_put_bytes(&t->known, key->data, key->length, node);
}

static int compare_falling(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;
	return (*a < *b) - (*a > *b);
}

/* Copies the nodes that have more than least_ns with their callees, and folds the others. */
static void copy_nodes(struct stack_tree *to, const struct stack_tree *from, const uint64_t *all_ns,
		       uint64_t least_ns, uint64_t *places)
{
	places[STACK_ROOT] = STACK_ROOT;
	for (size_t i = 1; i < from->nodes.count && !to->out_of_memory; i++) {
		const struct stack_node *node = &from->nodes.items[i];
		const struct string_entry *frame = from->frames.entries.items[node->frame];
		uint32_t parent = (uint32_t)places[node->parent];
		if (all_ns[i] > least_ns)
			places[i] =
				stack_tree_callee(to, parent, stack_frame_kind(frame), frame->key);
		else if (node->parent == STACK_ROOT || all_ns[node->parent] > least_ns)
			places[i] = stack_tree_callee(to, parent, STACK_NOTE, RARE_STACKS);
		else
			places[i] = parent;
		if (!to->out_of_memory)
			to->nodes.items[places[i]].self_ns += node->self_ns;
	}
}

static void copy_cells(struct grid *to, const struct grid *from, const uint64_t *places)
{
	for (size_t i = 0; i < from->lanes.count; i++) {
		const struct grid_lane *lane = &from->lanes.items[i];
		for (size_t j = 0; j < lane->cells.count; j++)
			grid_add(to, places[lane->key], lane->cells.items[j].index * from->width_ns,
				 lane->cells.items[j]);
	}
}

/* Keeps at most `kept` nodes, each of which may gain one for what was folded. */
static void fold(struct stack_tree *t, size_t kept)
{
	size_t count = t->nodes.count;
	uint64_t *all_ns = calloc(2 * count, sizeof(*all_ns));
	if (!all_ns) {
		t->out_of_memory = true;
		return;
	}
	uint64_t *scratch = all_ns + count;
	for (size_t i = count - 1; i > STACK_ROOT; i--) {
		all_ns[i] += t->nodes.items[i].self_ns;
		all_ns[t->nodes.items[i].parent] += all_ns[i];
	}
	memcpy(scratch, all_ns, count * sizeof(*all_ns));
	qsort(scratch, count, sizeof(*scratch), compare_falling);

	struct stack_tree folded = {
		.limit_nodes = t->limit_nodes,
		.grid = { .width_ns = t->grid.width_ns, .limit_cells = t->grid.limit_cells },
		.is_folded = true,
		.out_of_memory = t->grid.out_of_memory,
	};
	copy_nodes(&folded, t, all_ns, scratch[kept], scratch);
	if (!folded.out_of_memory)
		copy_cells(&folded.grid, &t->grid, scratch);
	free(all_ns);
	stack_tree_free(t);
	*t = folded;
}

static void add_weight(struct stack_tree *t, uint32_t node, uint64_t weight_ns)
{
	if (t->out_of_memory)
		return;
	t->nodes.items[node].self_ns += weight_ns;
	if (t->nodes.count > READING_FACTOR * t->limit_nodes)
		fold(t, t->limit_nodes);
}

void stack_tree_add_sample(struct stack_tree *t, uint32_t node, uint64_t time_ns,
			   uint64_t weight_ns)
{
	grid_add(&t->grid, node, time_ns, (struct grid_cell){ .sum = (double)weight_ns });
	add_weight(t, node, weight_ns);
}

void stack_tree_add_stretch(struct stack_tree *t, uint32_t node, uint64_t from_ns, uint64_t to_ns)
{
	grid_add_stretch(&t->grid, node, from_ns, to_ns);
	add_weight(t, node, to_ns - from_ns);
}

void stack_tree_settle(struct stack_tree *t)
{
	if (!t->out_of_memory && t->nodes.count > t->limit_nodes)
		fold(t, t->limit_nodes / 2);
	grid_settle(&t->grid);
	t->out_of_memory |= t->grid.out_of_memory;
}

void stack_tree_free(struct stack_tree *t)
{
	grid_free(&t->grid);
	free(t->nodes.items);
	map_free(&t->children);
	string_map_free(&t->frames);
	string_map_free(&t->known);
	buffer_free(&t->key);
}
