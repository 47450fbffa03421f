#include "daemon/output/history/tier.h"

#include <stdlib.h>
#include <string.h>

#define VALUES_FRAME_BYTES (32U << 10)

/* A burst must not leave its room taken for good. */
#define SPARE_TAPE_BYTES (256U << 10)

void tier_free(struct tier *t)
{
	while (t->first)
		tier_drop_first(t);
	buffer_free(&t->open);
	buffer_free(&t->values.frame);
	level_table_free(&t->levels);
}

void tier_set_level(struct tier *t, const struct sample *sample, bool per_cpu)
{
	extension_write_sample(&t->values, sample);
	t->failed |= !level_table_set(&t->levels, sample, per_cpu);
}

void tier_pass(struct tier *t)
{
	if (t->values.frame.length >= VALUES_FRAME_BYTES)
		tape_add_frame(&t->open, TAPE_VALUES, &t->values.frame);
}

void tier_progress(struct tier *t, uint64_t time_ns)
{
	extension_write_progress(&t->values, time_ns);
	tape_add_frame(&t->open, TAPE_VALUES, &t->values.frame);
	t->failed |= t->open.failed;
}

static void add_block(struct tier *t)
{
	struct tier_block *block = t->open.failed ? NULL : malloc(sizeof(*block) + t->open.length);
	if (!block) {
		t->failed = true;
		return;
	}
	*block = (struct tier_block){ .opened_ns = t->opened_ns, .length = t->open.length };
	memcpy(block->tape, t->open.data, block->length);
	*(t->last ? &t->last->next : &t->first) = block;
	t->last = block;
	t->sealed_bytes += sizeof(*block) + block->length;
}

void tier_seal(struct tier *t, uint64_t opened_ns)
{
	add_block(t);
	if (t->open.capacity > SPARE_TAPE_BYTES)
		buffer_free(&t->open);
	buffer_clear(&t->open);
	t->opened_ns = opened_ns;

	for (size_t i = 0; i < t->levels.levels.count; i++)
		extension_write_sample(&t->values, &t->levels.levels.items[i]);
	tape_add_frame(&t->open, TAPE_LEVELS, &t->values.frame);
}

void tier_drop_first(struct tier *t)
{
	struct tier_block *block = t->first;
	t->first = block->next;
	if (!t->first)
		t->last = NULL;
	t->sealed_bytes -= sizeof(*block) + block->length;
	free(block);
}
