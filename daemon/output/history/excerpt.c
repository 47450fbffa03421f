#include "daemon/output/history/excerpt.h"

#include <stdarg.h>
#include <stdio.h>

#include "daemon/output/history/history_state.h"
#include "support/file.h"

/* For a round, which should come ten times a second. */
#define PATIENCE_S 5

/* The sealed blocks of a tier, which a pin keeps as they are, and a copy of the open one. */
struct tier_view {
	const struct tier_block *oldest;
	const struct tier_block *first_wanted; /* NULL if only the open one is */
	const struct tier_block *last;
	struct buffer open;
};

struct excerpt {
	struct history *history;
	struct history_range asked;
	struct excerpt_range range;
	uint64_t wanted_from_ns;
	uint64_t wanted_to_ns;
	struct buffer head;
	const struct task_table *tasks;
	struct tier_view coarse;
	struct tier_view detail;
};

static uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns < b_ns ? a_ns : b_ns;
}

static uint64_t later(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns > b_ns ? a_ns : b_ns;
}

/* No bin and no reading lies across its multiples. */
static uint64_t grid_ns(const struct history *h)
{
	return later(h->config.settings->resolution_ns, h->has_readings ? READING_PERIOD_NS : 1);
}

static int await_time(struct history *h, uint64_t time_ns, struct error *err)
{
	int rc = 0;
	h->waiters++;
	while (rc == 0 && !h->has_ended &&
	       (h->in_round || h->progress_ns < time_ns || h->audited_ns < time_ns)) {
		/* The wall clock may be set meanwhile, so it only says when to look again. */
		uint64_t began_ns = clock_now_ns();
		struct timespec until = { .tv_sec = time(NULL) + PATIENCE_S + 1 };
		if (pthread_cond_timedwait(&h->round_ended, &h->lock, &until) == ETIMEDOUT &&
		    clock_now_ns() - began_ns >= PATIENCE_S * NS_PER_S)
			rc = error_set(err, ETIMEDOUT, "the history has stopped recording");
	}
	h->waiters--;
	return rc;
}

/* Where the coarse tier has all of a bin, and the entries that come ahead of it. */
static uint64_t coarse_from_ns(const struct coarse *c)
{
	uint64_t oldest_ns = tier_oldest_ns(&c->tier);
	return oldest_ns ? oldest_ns + 2 * c->width_ns : 0;
}

/* Moves the wanted ends to where no bin is cut, and the start to what is still there. */
static void fit_range(struct excerpt *x)
{
	const struct history *h = x->history;
	struct excerpt_range *r = &x->range;
	uint64_t oldest_detail_ns = tier_oldest_ns(&h->detail);

	r->from_ns = x->wanted_from_ns;
	r->to_ns = x->wanted_to_ns;
	notice_log_avoid_cuts(&h->notices, &r->from_ns, &r->to_ns);
	r->from_ns = r->detail_ns = grid_floor(r->from_ns, grid_ns(h));
	r->to_ns = grid_ceiling(r->to_ns, grid_ns(h));

	if (r->from_ns < oldest_detail_ns) {
		r->from_ns = later(grid_floor(r->from_ns, r->width_ns), coarse_from_ns(&h->coarse));
		r->detail_ns = grid_ceiling(oldest_detail_ns, r->width_ns);
		r->from_ns = earlier(r->from_ns, r->detail_ns);
		if (r->detail_ns > r->to_ns)
			r->to_ns = grid_ceiling(r->to_ns, r->width_ns);
	}
	if (h->has_ended)
		r->to_ns = earlier(r->to_ns, h->progress_ns);
	r->detail_ns = earlier(r->detail_ns, r->to_ns);
	r->from_ns = earlier(r->from_ns, r->to_ns);
}

static int await_range(struct excerpt *x, struct error *err)
{
	struct history *h = x->history;
	uint64_t to_ns = x->asked.to_ns == HISTORY_NOW ? history_now_ns(h) : x->asked.to_ns;

	x->wanted_to_ns = grid_ceiling(to_ns, grid_ns(h));
	x->wanted_from_ns = grid_floor(
		x->wanted_to_ns - earlier(x->asked.length_ns, x->wanted_to_ns), grid_ns(h));
	x->range = (struct excerpt_range){ .origin_ns = h->raw.origin_ns,
					   .to_ns = x->wanted_to_ns,
					   .width_ns = h->coarse.width_ns };
	for (uint64_t awaited_ns = 0; awaited_ns < x->range.to_ns;) {
		awaited_ns = x->range.to_ns;
		int rc = await_time(h, awaited_ns, err);
		if (rc < 0)
			return rc;
		fit_range(x);
	}
	return 0;
}

PRINTF_LIKE(2, 3) static void remark(struct excerpt *x, const char *format, ...)
{
	char text[320];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	notice_to_tape(&x->head,
		       &(struct notice){ .kind = NOTICE_REMARK, .cpu = NO_CPU, .text = text }, 0);
}

static void explain_range(struct excerpt *x)
{
	const struct history *h = x->history;
	const struct excerpt_range *r = &x->range;
	double length_s = history_seconds(r->to_ns - r->from_ns);
	double asked_s = history_seconds(x->asked.length_ns);

	if (r->from_ns > x->wanted_from_ns)
		remark(x,
		       "the history reaches back only %.10g s of the %.10g s asked for, since its "
		       "memory is full; raise --history-memory",
		       length_s, asked_s);
	else if (x->asked.length_ns > x->wanted_to_ns)
		remark(x,
		       "the history reaches back only %.10g s of the %.10g s asked for, since it "
		       "began then",
		       length_s, asked_s);
	else if (r->from_ns < x->wanted_from_ns)
		remark(x, "the snapshot begins %.10g s earlier than asked, with a whole wide bin",
		       history_seconds(x->wanted_from_ns - r->from_ns));
	if (r->to_ns > x->wanted_to_ns)
		remark(x, "the snapshot ends %.10g s later than asked, with a whole wide bin",
		       history_seconds(r->to_ns - x->wanted_to_ns));
	if (r->to_ns < x->wanted_to_ns)
		remark(x, "the snapshot ends %.10g s earlier than asked, since gatord was stopped",
		       history_seconds(x->wanted_to_ns - r->to_ns));
	if (r->loss_ns)
		remark(x,
		       "events were lost %.10g s before this range, so levels, spans and what is "
		       "in "
		       "flight are as in a capture that began then",
		       history_seconds(r->from_ns - r->loss_ns));
	if (r->detail_ns > r->from_ns && h->is_capped)
		remark(x,
		       "the history's memory is full, so only the last %.10g s are in detail; "
		       "raise "
		       "--history-memory",
		       history_seconds(r->to_ns - r->detail_ns));
}

/* Its first wanted block is the last that was opened before from_ns. */
static void view_tier(struct tier_view *view, const struct tier *t, uint64_t from_ns)
{
	const struct tier_block *block = t->first;
	while (block && tier_block_end_ns(t, block) < from_ns)
		block = block->next;
	*view = (struct tier_view){ .oldest = t->first, .first_wanted = block, .last = t->last };
	if (t->open.length)
		buffer_add(&view->open, t->open.data, t->open.length);
}

/* Takes what may change once the lock is let go. */
static void gather(struct excerpt *x)
{
	const struct history *h = x->history;
	struct excerpt_range *r = &x->range;
	const struct buffer *description = &h->description.frame;

	x->tasks = raw_history_tasks(&h->raw, r->detail_ns);
	r->tasks_read_ns = x->tasks->read_ns;
	r->first_series = h->first_series;
	r->loss_ns = h->follows_records ? notice_log_last_loss(&h->notices, r->from_ns) : 0;
	tape_add(&x->head, TAPE_RANGE, r, sizeof(*r), NULL, 0);
	raw_history_write(&h->raw, &x->head);
	tape_add(&x->head, TAPE_DESCRIPTION, description->data, description->length, NULL, 0);
	x->head.failed |= description->failed || h->notices.failed;
	explain_range(x);
	notice_log_write(&h->notices, r->from_ns, r->to_ns, &x->head);

	if (r->from_ns < r->detail_ns)
		view_tier(&x->coarse, &h->coarse.tier,
			  r->from_ns - earlier(r->from_ns, r->width_ns));
	view_tier(&x->detail, &h->detail, r->detail_ns);
}

static const struct tier_block *next_block(const struct tier_view *view,
					   const struct tier_block *block)
{
	return block == view->last ? NULL : block->next;
}

/* Of the blocks before the range, only these entries are still of use. */
static void add_changes(struct buffer *tape, const struct tier_view *view)
{
	for (const struct tier_block *b = view->oldest; b && b != view->first_wanted;
	     b = next_block(view, b)) {
		struct cursor block = tier_block_tape(b);
		for (struct tape_entry entry; tape_next(&block, &entry);)
			if (entry.kind == TAPE_CPU || entry.kind == TAPE_TASK)
				tape_copy(tape, &entry);
	}
}

static int write_buffer(int fd, const struct buffer *tape)
{
	return tape->failed ? -ENOMEM : file_write_all(fd, tape->data, tape->length);
}

static int write_view(int fd, const struct tier_view *view)
{
	int rc = 0;
	for (const struct tier_block *b = view->first_wanted; rc == 0 && b; b = next_block(view, b))
		rc = file_write_all(fd, b->tape, b->length);
	return rc < 0 ? rc : write_buffer(fd, &view->open);
}

static int write_excerpt(struct excerpt *x, int fd, struct error *err)
{
	task_table_write(x->tasks, &x->head);
	add_changes(&x->head, &x->detail);
	tape_add(&x->coarse.open, TAPE_DETAIL, NULL, 0, NULL, 0);

	int rc = write_buffer(fd, &x->head);
	if (rc == 0)
		rc = write_view(fd, &x->coarse);
	if (rc == 0)
		rc = write_view(fd, &x->detail);
	return rc < 0 ? error_errno(err, -rc, "cannot copy the range out of the history") : 0;
}

int history_excerpt(struct history *h, struct history_range range, int fd, struct error *err)
{
	struct excerpt x = { .history = h, .asked = range };

	pthread_mutex_lock(&h->lock);
	int rc = await_range(&x, err);
	if (rc == 0)
		gather(&x);
	h->pins++;
	pthread_mutex_unlock(&h->lock);

	if (rc == 0)
		rc = write_excerpt(&x, fd, err);

	pthread_mutex_lock(&h->lock);
	h->pins--;
	pthread_mutex_unlock(&h->lock);
	buffer_free(&x.head);
	buffer_free(&x.coarse.open);
	buffer_free(&x.detail.open);
	return rc;
}
