#include "events/meters/wait.h"

#include <inttypes.h>
#include <string.h>

#include "support/text.h"

static bool is_same(const struct holder *a, const struct holder *b)
{
	return a->kind == b->kind &&
	       (a->kind == HOLDER_TASK ? a->tid == b->tid : strcmp(a->name, b->name) == 0);
}

static size_t find_cause(const struct wait *w, const struct holder *holder)
{
	size_t i = 0;
	while (i < w->cause_count && !is_same(&w->causes[i].holder, holder))
		i++;
	return i;
}

/* The last place is kept for what is unattributed. */
static size_t place_cause(struct wait *w, const struct holder *holder, uint64_t ns)
{
	static const struct holder nobody = { 0 };
	if (w->cause_count < WAIT_MAX_CAUSES - 1) {
		w->causes[w->cause_count] = (struct wait_cause){ *holder, 0 };
		return w->cause_count++;
	}

	size_t rest = find_cause(w, &nobody), least = rest ? 0 : 1;
	if (rest == w->cause_count)
		w->causes[w->cause_count++] = (struct wait_cause){ 0 };
	for (size_t i = 0; i < w->cause_count; i++)
		if (i != rest && w->causes[i].ns < w->causes[least].ns)
			least = i;
	if (holder->kind == HOLDER_UNATTRIBUTED || w->causes[least].ns >= ns)
		return rest;

	w->causes[rest].ns += w->causes[least].ns;
	for (size_t i = 0; i < w->step_count; i++)
		if (w->steps[i].cause == least)
			w->steps[i].cause = rest;
	w->causes[least] = (struct wait_cause){ *holder, 0 };
	return least;
}

static void join_to_previous(struct wait *w, size_t step)
{
	w->steps[step - 1].ns += w->steps[step].ns;
	memmove(&w->steps[step], &w->steps[step + 1], (--w->step_count - step) * sizeof(*w->steps));
}

static void drop_shortest_step(struct wait *w)
{
	size_t least = 1;
	for (size_t i = 2; i < w->step_count; i++)
		if (w->steps[i].ns < w->steps[least].ns)
			least = i;
	join_to_previous(w, least);
	if (least < w->step_count && w->steps[least].cause == w->steps[least - 1].cause)
		join_to_previous(w, least);
}

void wait_charge(struct wait *w, const struct holder *holder, uint64_t ns)
{
	if (!ns)
		return;
	size_t cause = find_cause(w, holder);
	if (cause == w->cause_count) {
		cause = place_cause(w, holder, ns);
	} else if (holder->kind == HOLDER_TASK) {
		struct holder *known = &w->causes[cause].holder;
		if (holder->priority < known->priority)
			known->priority = holder->priority;
		if (holder->name[0])
			memcpy(known->name, holder->name, sizeof(known->name));
	}
	w->causes[cause].ns += ns;
	w->length_ns += ns;

	if (w->step_count == WAIT_MAX_STEPS)
		drop_shortest_step(w);
	if (!w->step_count || w->steps[w->step_count - 1].cause != cause)
		w->steps[w->step_count++] = (struct wait_step){ cause, 0 };
	w->steps[w->step_count - 1].ns += ns;
}

static void write_number(struct buffer *out, int64_t number)
{
	if (number)
		buffer_printf(out, "%" PRId64, number);
	buffer_add_byte(out, 0);
}

static void write_holder(struct buffer *out, const struct holder *holder)
{
	write_number(out, holder->kind);
	write_number(out, holder->tid);
	write_number(out, holder->priority);
	buffer_add(out, holder->name, strlen(holder->name) + 1);
}

void wait_write(const struct wait *w, struct buffer *out)
{
	write_number(out, w->kind);
	write_number(out, w->is_unfinished);
	write_holder(out, &w->thread);
	write_holder(out, &w->waker);
	write_number(out, w->waker_cpu);
	write_number(out, w->first_cpu);
	write_number(out, w->has_timer);
	write_number(out, (int64_t)w->timer_late_ns);
	write_number(out, (int64_t)w->timer_slack_ns);
	write_number(out, (int64_t)w->cause_count);
	for (size_t i = 0; i < w->cause_count; i++) {
		write_holder(out, &w->causes[i].holder);
		write_number(out, (int64_t)w->causes[i].ns);
	}
	write_number(out, (int64_t)w->step_count);
	for (size_t i = 0; i < w->step_count; i++) {
		write_number(out, (int64_t)w->steps[i].cause);
		write_number(out, (int64_t)w->steps[i].ns);
	}
}

struct wait_reader {
	const char *next;
	size_t left;
	bool failed;
};

static const char *read_text(struct wait_reader *r)
{
	const char *text = r->next, *end = r->left ? memchr(text, 0, r->left) : NULL;
	if (!end) {
		r->failed = true;
		return "";
	}
	r->left -= (size_t)(end + 1 - text);
	r->next = end + 1;
	return text;
}

static int64_t read_between(struct wait_reader *r, int64_t least, int64_t most)
{
	const char *text = read_text(r);
	int64_t number = 0;
	r->failed |= (*text && !text_to_i64(text, &number)) || number < least || number > most;
	return r->failed ? 0 : number;
}

/* Small enough for all of a wait's to be added up. */
static uint64_t read_ns(struct wait_reader *r)
{
	return (uint64_t)read_between(r, 0, INT64_MAX / WAIT_MAX_CAUSES);
}

static void read_holder(struct wait_reader *r, struct holder *holder)
{
	holder->kind = (enum holder_kind)read_between(r, 0, HOLDER_KINDS - 1);
	holder->tid = (int32_t)read_between(r, INT32_MIN, INT32_MAX);
	holder->priority = (int32_t)read_between(r, -UNKNOWN_PRIORITY, UNKNOWN_PRIORITY);
	text_format(holder->name, sizeof(holder->name), "%s", read_text(r));
}

bool wait_read(struct wait *w, const uint8_t *bytes, size_t length)
{
	struct wait_reader r = { .next = (const char *)bytes, .left = length };
	w->kind = (enum wait_kind)read_between(&r, 0, WAIT_KINDS - 1);
	w->is_unfinished = read_between(&r, 0, 1);
	read_holder(&r, &w->thread);
	read_holder(&r, &w->waker);
	w->waker_cpu = (uint32_t)read_between(&r, 0, UINT16_MAX);
	w->first_cpu = (uint32_t)read_between(&r, 0, UINT16_MAX);
	w->has_timer = read_between(&r, 0, 1);
	w->timer_late_ns = read_ns(&r);
	w->timer_slack_ns = read_ns(&r);

	w->length_ns = 0;
	w->cause_count = (size_t)read_between(&r, 1, WAIT_MAX_CAUSES);
	for (size_t i = 0; i < w->cause_count; i++) {
		read_holder(&r, &w->causes[i].holder);
		w->length_ns += w->causes[i].ns = read_ns(&r);
	}

	uint64_t steps_ns = 0;
	w->step_count = (size_t)read_between(&r, 1, WAIT_MAX_STEPS);
	for (size_t i = 0; i < w->step_count; i++) {
		w->steps[i].cause = (size_t)read_between(&r, 0, (int64_t)w->cause_count - 1);
		steps_ns += w->steps[i].ns = read_ns(&r);
	}
	return !r.failed && steps_ns && steps_ns == w->length_ns &&
	       (w->kind != WAIT_TIMER || (w->has_timer && w->timer_late_ns <= w->length_ns));
}
