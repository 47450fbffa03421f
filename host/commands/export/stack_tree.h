/*
 * stack_tree.h: time by call stack and by moment, in bounded memory. When there are too many
 * stacks, the lightest are folded into a frame of their own below their callers. No time is lost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/commands/export/grid.h"
#include "support/buffer.h"
#include "support/string_map.h"

#define STACK_ROOT 0

/* The page knows these numbers. */
enum stack_frame_kind {
	STACK_THREAD,
	STACK_USER,
	STACK_KERNEL,
	STACK_NOTE, /* no function, but a remark */
};

struct stack_node {
	uint32_t parent; /* comes before it */
	uint32_t frame;
	uint64_t self_ns;
};

/* Set limit_nodes and what the grid needs, and leave the rest zero. */
struct stack_tree {
	size_t limit_nodes;
	struct grid grid; /* a lane for each node that has time of its own; its key is the node */
	ARRAY(struct stack_node) nodes;
	struct map children;	  /* by parent and frame */
	struct string_map frames; /* a name and a byte for its kind; the value is its place */
	struct string_map
		known; /* the caller's own keys -> nodes; it may forget them at any time */
	struct buffer key;
	bool is_folded;
	bool out_of_memory;
};

/* The node for a frame that `parent` calls. Nodes are valid until time is next added. */
uint32_t stack_tree_callee(struct stack_tree *t, uint32_t parent, enum stack_frame_kind kind,
			   const char *name);

void stack_tree_remember(struct stack_tree *t, const struct buffer *key, uint32_t node);

/* A tree takes either samples or stretches. */
void stack_tree_add_sample(struct stack_tree *t, uint32_t node, uint64_t time_ns,
			   uint64_t weight_ns);
void stack_tree_add_stretch(struct stack_tree *t, uint32_t node, uint64_t from_ns, uint64_t to_ns);

/* Folds the tree to limit_nodes, which it may exceed until now, and settles its grid. */
void stack_tree_settle(struct stack_tree *t);
void stack_tree_free(struct stack_tree *t);

/* Of an entry of `frames`, whose key reads as the name. */
static inline enum stack_frame_kind stack_frame_kind(const struct string_entry *frame)
{
	return (enum stack_frame_kind)frame->key[frame->length - 1];
}
