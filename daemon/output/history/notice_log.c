#include "daemon/output/history/notice_log.h"

#include <stdlib.h>
#include <string.h>

#include "support/clock.h"

#define LIMIT_PASSING 4096
#define LIMIT_LASTING 256

/* Probes' misses are read twice a second, and not in every round. */
#define MISSES_UNSEEN_NS (600 * NS_PER_MS)

static void free_text(const struct kept_notice *kept)
{
	free((char *)kept->notice.text);
}

static void free_list(kept_notices *list)
{
	for (size_t i = 0; i < list->count; i++)
		free_text(&list->items[i]);
	free(list->items);
}

void notice_log_free(struct notice_log *l)
{
	free_list(&l->passing);
	free_list(&l->lasting);
}

/*
 * What has a count is reported each time that it happens. A state of things is reported once, and
 * nothing tells of its end.
 */
static bool lasts(const struct notice *n)
{
	switch (n->kind) {
	case NOTICE_REMARK:
	case NOTICE_SOURCE_FAILED:
	case NOTICE_ESTIMATED:
		return true;
	case NOTICE_LIMIT:
	case NOTICE_HIDDEN:
	case NOTICE_LOST_SCHEDULER:
		return !n->count && n->from_ns == n->to_ns;
	default:
		return false;
	}
}

static void append(struct notice_log *l, kept_notices *list, struct kept_notice kept)
{
	kept.notice.text = strdup(kept.notice.text);
	if (kept.notice.text && array_push(list, kept))
		return;
	free_text(&kept);
	l->failed = true;
}

/* Past the limit only a new kind is kept, which is all that the verdict needs. */
static void add_lasting(struct notice_log *l, const struct notice *notice, uint64_t progress_ns)
{
	for (size_t i = 0; i < l->lasting.count; i++) {
		const struct notice *known = &l->lasting.items[i].notice;
		if (known->kind == notice->kind &&
		    (l->lasting.count >= LIMIT_LASTING || !strcmp(known->text, notice->text)))
			return;
	}
	append(l, &l->lasting, (struct kept_notice){ *notice, progress_ns });
}

/* With a gap of UINT64_MAX, any two of one kind are joined. */
static bool join(struct notice *into, const struct notice *notice, uint64_t gap_ns)
{
	bool is_alike = into->cpu == notice->cpu && !strcmp(into->text, notice->text);
	bool is_near = notice->from_ns <= into->to_ns || notice->from_ns - into->to_ns <= gap_ns;
	if (into->kind != notice->kind || !(gap_ns == UINT64_MAX || (is_alike && is_near)))
		return false;
	if (into->cpu != notice->cpu)
		into->cpu = NO_CPU;
	notice_join(into, notice);
	return true;
}

/* Leaves the newest half of the limit as it is. */
static void join_old(kept_notices *list, uint64_t gap_ns)
{
	size_t old = list->count - LIMIT_PASSING / 2;
	size_t kept = 0;
	for (size_t i = 0; i < list->count; i++) {
		size_t earlier = i < old ? kept : 0;
		while (earlier &&
		       !join(&list->items[earlier - 1].notice, &list->items[i].notice, gap_ns))
			earlier--;
		if (earlier)
			free_text(&list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
}

void notice_log_add(struct notice_log *l, const struct notice *notice, uint64_t progress_ns,
		    uint64_t now_ns)
{
	if (lasts(notice)) {
		add_lasting(l, notice, progress_ns);
		return;
	}

	static const uint64_t gaps_ns[] = { 0, 10 * NS_PER_S, 600 * NS_PER_S, UINT64_MAX };
	bool is_full = l->passing.count >= LIMIT_PASSING;
	for (size_t i = 0; is_full && i < ARRAY_SIZE(gaps_ns); i++) {
		join_old(&l->passing, gaps_ns[i]);
		is_full = l->passing.count > LIMIT_PASSING / 4 * 3;
	}

	/* A loss has the time at which it was found, and may be of any moment since the last look.
	 */
	struct kept_notice kept = { *notice, progress_ns };
	uint64_t unseen_ns = notice->kind == NOTICE_MISSED_PROBES ? MISSES_UNSEEN_NS : 0;
	if (notice->kind != NOTICE_COARSENED)
		notice_join(&kept.notice,
			    &(struct notice){ .kind = notice->kind,
					      .from_ns = progress_ns > unseen_ns
								 ? progress_ns - unseen_ns
								 : 0,
					      .to_ns = now_ns });
	append(l, &l->passing, kept);
}

uint64_t notice_log_last_loss(const struct notice_log *l, uint64_t time_ns)
{
	uint64_t last_ns = l->forgotten_loss_ns;
	for (size_t i = 0; i < l->passing.count; i++) {
		const struct notice *n = &l->passing.items[i].notice;
		if (notice_meaning(n->kind)->harm == HARMS_TOTALS && n->to_ns < time_ns &&
		    n->to_ns > last_ns)
			last_ns = n->to_ns;
	}
	return last_ns;
}

void notice_log_forget(struct notice_log *l, uint64_t time_ns)
{
	l->forgotten_loss_ns = notice_log_last_loss(l, time_ns);
	size_t kept = 0;
	for (size_t i = 0; i < l->passing.count; i++) {
		if (l->passing.items[i].notice.to_ns < time_ns)
			free_text(&l->passing.items[i]);
		else
			l->passing.items[kept++] = l->passing.items[i];
	}
	l->passing.count = kept;
}

void notice_log_avoid_cuts(const struct notice_log *l, uint64_t *from_ns, uint64_t *to_ns)
{
	for (size_t i = 0; i < l->passing.count; i++) {
		const struct notice *n = &l->passing.items[i].notice;
		if (n->kind != NOTICE_COARSENED)
			continue;
		if (n->from_ns < *from_ns && n->to_ns >= *from_ns)
			*from_ns = n->from_ns;
		if (n->from_ns < *to_ns && n->to_ns >= *to_ns)
			*to_ns = n->to_ns + 1;
	}
}

void notice_to_tape(struct buffer *tape, const struct notice *notice, uint64_t progress_ns)
{
	const struct kept_notice kept = { *notice, progress_ns };
	tape_add(tape, TAPE_NOTICE, &kept, sizeof(kept), notice->text, strlen(notice->text) + 1);
}

void notice_log_write(const struct notice_log *l, uint64_t from_ns, uint64_t to_ns,
		      struct buffer *tape)
{
	for (size_t i = 0; i < l->lasting.count; i++)
		notice_to_tape(tape, &l->lasting.items[i].notice, 0);
	for (size_t i = 0; i < l->passing.count; i++) {
		const struct kept_notice *kept = &l->passing.items[i];
		if (kept->notice.to_ns >= from_ns && kept->notice.from_ns < to_ns)
			notice_to_tape(tape, &kept->notice, kept->progress_ns);
	}
}
