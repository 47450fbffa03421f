#include "support/losses.h"

#include <stdlib.h>
#include <string.h>

#define LIMIT_TEXT_BYTES 1024

static void add_saturating(uint64_t *sum, uint64_t more)
{
	*sum = more > UINT64_MAX - *sum ? UINT64_MAX : *sum + more;
}

static bool add_text(struct losses *l, enum notice_kind kind, const struct notice *notice)
{
	for (size_t i = 0; i < l->texts.count; i++) {
		struct loss_text *known = &l->texts.items[i];
		if (known->kind == kind && !strncmp(known->text, notice->text, LIMIT_TEXT_BYTES)) {
			add_saturating(&known->count, notice->count);
			return true;
		}
	}
	if (l->of[kind].texts == LOSSES_LIMIT_TEXTS)
		return true;
	struct loss_text text = { kind, strndup(notice->text, LIMIT_TEXT_BYTES), notice->count };
	if (!text.text || !array_push(&l->texts, text)) {
		free(text.text);
		return false;
	}
	l->of[kind].texts++;
	return true;
}

static void add_to_cpu(struct losses *l, uint32_t cpu, uint64_t count)
{
	while (l->events_by_cpu.count <= cpu)
		if (!array_push(&l->events_by_cpu, 0))
			return;
	add_saturating(&l->events_by_cpu.items[cpu], count);
}

/* A width of 0 means one bin for the whole stretch. */
static uint64_t bin_width_ns(const struct notice *notice)
{
	return notice->count || notice->to_ns < notice->from_ns ? notice->count
								: notice->to_ns - notice->from_ns;
}

bool losses_add(struct losses *l, const struct notice *notice)
{
	enum notice_kind kind =
		(unsigned)notice->kind < NOTICE_KINDS ? notice->kind : NOTICE_UNKNOWN;
	struct loss *loss = &l->of[kind];
	if (!loss->notices++ || notice->from_ns < loss->from_ns)
		loss->from_ns = notice->from_ns;
	if (notice->to_ns > loss->to_ns)
		loss->to_ns = notice->to_ns;

	if (kind != NOTICE_COARSENED)
		add_saturating(&loss->count, notice->count);
	else if (bin_width_ns(notice) > loss->count)
		loss->count = bin_width_ns(notice);
	if (kind == NOTICE_LOST_EVENTS && notice->cpu != NO_CPU)
		add_to_cpu(l, notice->cpu, notice->count);
	return !*notice->text || add_text(l, kind, notice);
}

enum notice_harm losses_harm(const struct losses *l)
{
	enum notice_harm worst = HARMS_NOTHING;
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
		if (l->of[kind].notices && notice_meaning(kind)->harm > worst)
			worst = notice_meaning(kind)->harm;
	return worst;
}

uint64_t losses_amount(const struct losses *l, enum notice_kind kind)
{
	return notice_meaning(kind)->counts_notices ? l->of[kind].notices : l->of[kind].count;
}

void losses_free(struct losses *l)
{
	for (size_t i = 0; i < l->texts.count; i++)
		free(l->texts.items[i].text);
	free(l->texts.items);
	free(l->events_by_cpu.items);
	*l = (struct losses){ 0 };
}
