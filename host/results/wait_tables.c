#include "host/results/wait_tables.h"

#include <inttypes.h>
#include <stdlib.h>

#include "host/results/results.h"
#include "host/text/json.h"
#include "host/text/terminal.h"

#define CAUSES_SHOWN 6

/* The kernel's priorities: deadline below 0, then real-time from 99 down, then nice from -20 up. */
#define FIRST_NORMAL_PRIORITY 100
#define NICE_0_PRIORITY 120

static const struct {
	const char *key;
	const char *name; /* for the kinds that have no names of their own */
} holder_kinds[HOLDER_KINDS] = {
	[HOLDER_UNATTRIBUTED] = { "unattributed", "unattributed" },
	[HOLDER_TASK] = { "task", NULL },
	[HOLDER_HARDIRQ] = { "hardirq", NULL },
	[HOLDER_SOFTIRQ] = { "softirq", NULL },
	[HOLDER_IDLE] = { "idle", "leaving idle" },
	[HOLDER_MIGRATION] = { "migration", "moving to another CPU" },
};

static const struct {
	const char *key;  /* of its distribution */
	const char *list; /* of its worst */
	const char *title;
	const char *counted;
	const char *worst_title;
} measures[WAITS_MEASURES] = {
	[WAIT_WAKEUP] = { "latency", "worst", "From wake-up to running", "WAKE-UPS",
			  "Worst wake-ups" },
	[WAIT_TIMER] = { "timer_total", "worst_timers", "From a timer's deadline to running",
			 "TIMERS", "Worst timers, from the deadline to running" },
	[WAIT_PREEMPTED] = { "preempted", "worst_preemptions", "Preempted in mid-run", "TIMES",
			     "Worst preemptions" },
	[WAIT_LOST] = { NULL, "overlapping_loss", NULL, NULL,
			"Wake-ups that overlap lost records, and may have been shorter" },
	[WAITS_TIMER_LATE] = { "timer_late", NULL, "How late timers fired", "TIMERS", NULL },
};

static const char *name_of(const struct holder *holder)
{
	const char *name = holder_kinds[holder->kind].name;
	return name ? name : holder->name[0] ? holder->name : "(unknown)";
}

void wait_describe_holder(struct buffer *out, const struct holder *holder)
{
	int priority = holder->priority;
	if (holder->kind == HOLDER_HARDIRQ || holder->kind == HOLDER_SOFTIRQ)
		buffer_add_text(out, holder->kind == HOLDER_HARDIRQ ? "interrupt " : "softirq ");
	buffer_add_text(out, name_of(holder));
	if (holder->kind != HOLDER_TASK)
		return;

	buffer_printf(out, " %" PRId32, holder->tid);
	if (priority < 0)
		buffer_add_text(out, " (deadline)");
	else if (priority < FIRST_NORMAL_PRIORITY)
		buffer_printf(out, " (real-time %d)", FIRST_NORMAL_PRIORITY - 1 - priority);
	else if (priority != UNKNOWN_PRIORITY)
		buffer_printf(out, " (nice %d)", priority - NICE_0_PRIORITY);
}

static void put_holder(FILE *out, const struct holder *holder)
{
	struct buffer text = { 0 };
	wait_describe_holder(&text, holder);
	if (text.failed)
		terminal_out_of_memory();
	terminal_put(out, buffer_text(&text));
	buffer_free(&text);
}

/* Fills in pointers to the causes, the largest first. */
static void sort_causes(const struct wait *wait, const struct wait_cause **sorted)
{
	for (size_t i = 0; i < wait->cause_count; i++) {
		size_t at = i;
		for (; at && sorted[at - 1]->ns < wait->causes[i].ns; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = &wait->causes[i];
	}
}

static struct thread_identity identify(const struct waits *w, int32_t key)
{
	struct thread_identity who = tasks_identify(stream_tasks(w->stream), key);
	if (who.tid == TASKS_OTHER_THREADS)
		who.name = "(other threads)";
	return who;
}

static void add_thread_cells(struct table *t, struct thread_identity who)
{
	table_cell(t, "%s", who.name ? who.name : "(unknown)");
	if (who.tid == TASKS_OTHER_THREADS)
		table_cell(t, "-");
	else
		table_cell(t, "%" PRId32, who.tid);
}

static void add_figures(struct table *t, const struct distribution *d, size_t measure)
{
	static const unsigned thousandths[] = { 0, 500, 990, 999, 1000 };
	table_cell(t, "%s", number_u64(d->count).text);
	for (size_t i = 0; i < ARRAY_SIZE(thousandths); i++)
		table_cell(t, "%s",
			   number_duration(distribution_percentile_ns(d, thousandths[i])).text);
	if (measure == WAIT_PREEMPTED)
		table_cell(t, "%s", number_duration(d->sum_ns).text);
}

/* The thread whose maximum comes next after that of `after`, which may be NULL. */
static const struct thread_waits *next_thread(const struct waits *w, size_t measure,
					      const struct thread_waits *after)
{
	const struct thread_waits *best = NULL;
	for (size_t i = 0; i < w->threads.count; i++) {
		const struct thread_waits *t = &w->threads.items[i];
		uint64_t max_ns = t->of[measure].max_ns;
		bool is_later = !after || max_ns < after->of[measure].max_ns ||
				(max_ns == after->of[measure].max_ns && t > after);
		if (t->of[measure].count && is_later &&
		    (!best || max_ns > best->of[measure].max_ns))
			best = t;
	}
	return best;
}

static void print_threads(const struct waits *w, const struct wait_view *view, size_t measure,
			  FILE *out)
{
	static const char *const headings[] = { "MIN", "MEDIAN", "P99", "P99.9", "MAX", "TOTAL" };
	struct table t = { 0 };
	if (!w->all[measure].count)
		return;
	table_column(&t, TABLE_LEFT, "THREAD");
	table_column(&t, TABLE_RIGHT, "TID");
	table_column(&t, TABLE_RIGHT, "%s", measures[measure].counted);
	for (size_t i = 0; i < ARRAY_SIZE(headings) - (measure != WAIT_PREEMPTED); i++)
		table_column(&t, TABLE_RIGHT, "%s", headings[i]);

	uint64_t count = 0, shown = 0;
	for (size_t i = 0; i < w->threads.count; i++)
		count += w->threads.items[i].of[measure].count > 0;
	for (const struct thread_waits *thread = NULL;
	     shown < view->threads && (thread = next_thread(w, measure, thread)); shown++) {
		add_thread_cells(&t, identify(w, thread->key));
		add_figures(&t, &thread->of[measure], measure);
	}
	if (count > 1 || !shown) {
		table_cell(&t, "All %s", number_u64(count).text);
		table_cell(&t, "%s", "");
		add_figures(&t, &w->all[measure], measure);
	}
	fprintf(out, "\n%s\n", measures[measure].title);
	table_print(&t, out);
}

static void print_histograms(const struct waits *w, const struct wait_view *view, FILE *out)
{
	for (size_t i = 0; i < w->threads.count && i < view->threads; i++) {
		const struct thread_waits *thread = &w->threads.items[i];
		struct thread_identity who = identify(w, thread->key);
		if (!thread->of[WAIT_WAKEUP].count)
			continue;
		fputs("\nthread = ", out);
		terminal_put(out, who.name ? who.name : "(unknown)");
		fprintf(out, " %" PRId32 "\n", who.tid);
		histogram_print(out, &thread->of[WAIT_WAKEUP], UNIT_MICROSECONDS);
	}
}

static void print_causes(const struct wait *wait, FILE *out)
{
	const struct wait_cause *sorted[WAIT_MAX_CAUSES];
	size_t shown = wait->cause_count > CAUSES_SHOWN ? CAUSES_SHOWN - 1 : wait->cause_count;
	uint64_t rest_ns = wait->length_ns;
	sort_causes(wait, sorted);
	for (size_t i = 0; i <= shown && i < wait->cause_count; i++) {
		uint64_t ns = i < shown ? sorted[i]->ns : rest_ns;
		rest_ns -= ns;
		fprintf(out, "    %9s %5s%%  ", number_duration(ns).text,
			number_fixed(100.0 * (double)ns / (double)wait->length_ns, 1).text);
		if (i < shown)
			put_holder(out, &sorted[i]->holder);
		else
			fprintf(out, "%zu more causes", wait->cause_count - shown);
		fputc('\n', out);
	}
}

static void print_wait(const struct found_wait *found, size_t place, FILE *out)
{
	const struct wait *wait = &found->wait;
	fprintf(out, "%2zu. %s%s  ", place, wait->kind == WAIT_LOST ? "at most " : "",
		number_duration(wait->length_ns).text);
	put_holder(out, &wait->thread);
	fprintf(out, " at %s s on CPU %" PRIu32, number_fixed((double)found->from_ns / 1e9, 6).text,
		found->cpu);
	if (wait->first_cpu != found->cpu)
		fprintf(out, ", moved from CPU %" PRIu32, wait->first_cpu);
	fputs(wait->is_unfinished ? ", still waiting at the end\n" : "\n", out);

	if (wait->kind == WAIT_PREEMPTED)
		fputs("    preempted by ", out);
	else if (wait->has_timer)
		fprintf(out, "    woken by a timer, %s late, in ",
			number_duration(wait->timer_late_ns).text);
	else
		fputs("    woken by ", out);
	if (wait->waker.kind == HOLDER_IDLE)
		fputs("the idle task", out);
	else
		put_holder(out, &wait->waker);
	if (wait->waker_cpu != found->cpu)
		fprintf(out, " on CPU %" PRIu32, wait->waker_cpu);
	if (wait->timer_slack_ns)
		fprintf(out, ", after %s of slack", number_duration(wait->timer_slack_ns).text);
	fputc('\n', out);
	if (wait->kind != WAIT_LOST)
		print_causes(wait, out);
}

/* A timer that was not the larger part of its wait adds nothing to the wake-up's entry. */
static bool is_repeat(const struct waits *w, const struct found_wait *timer)
{
	uint64_t late_ns = timer->wait.timer_late_ns;
	if (timer->wait.kind != WAIT_TIMER || late_ns > timer->wait.length_ns / 2)
		return false;
	for (size_t i = 0; i < w->worst[WAIT_WAKEUP].count; i++) {
		const struct found_wait *wakeup = w->worst[WAIT_WAKEUP].items[i];
		if (wakeup->thread_key == timer->thread_key &&
		    wakeup->from_ns == timer->from_ns + late_ns)
			return true;
	}
	return false;
}

static void print_worst(const struct waits *w, enum wait_kind kind, size_t most, FILE *out)
{
	uint64_t unlisted = waits_unlisted(w, kind);
	size_t count = w->worst[kind].count < most ? w->worst[kind].count : most, news = 0;
	for (size_t i = 0; i < count; i++)
		news += !is_repeat(w, w->worst[kind].items[i]);
	if (!news && !unlisted)
		return;

	fprintf(out, "\n%s\n", measures[kind].worst_title);
	for (size_t i = 0; i < count; i++)
		if (!is_repeat(w, w->worst[kind].items[i]))
			print_wait(w->worst[kind].items[i], i + 1, out);
	if (unlisted)
		fprintf(out,
			"At least %s more belong among the worst %zu, but the capture has the "
			"details "
			"only of its own worst, and each thread's.\n",
			number_u64(unlisted).text, w->most);
}

static void print_count(FILE *out, const char *what, uint64_t count)
{
	if (count)
		fprintf(out, "%s: %s\n", what, number_u64(count).text);
}

void wait_tables_print(const struct waits *w, const struct wait_view *view, FILE *out)
{
	if (!w->all[WAIT_WAKEUP].count)
		fputs("\nNo wake-ups were timed.\n", out);
	print_threads(w, view, WAIT_WAKEUP, out);
	print_threads(w, view, WAITS_TIMER_LATE, out);
	print_threads(w, view, WAIT_TIMER, out);
	print_threads(w, view, WAIT_PREEMPTED, out);
	if (view->histograms)
		print_histograms(w, view, out);
	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
		print_worst(w, kind, kind == WAIT_WAKEUP ? w->most : view->others, out);

	const char *why = waits_why_inexact(w);
	if (why || w->all[WAIT_LOST].count || w->dropped || w->unfinished || w->unwoken ||
	    w->untimed)
		fputc('\n', out);
	print_count(out, "Wake-ups left out, as they overlap lost records",
		    w->all[WAIT_LOST].count);
	print_count(out, "Preemptions left out, as records are missing", w->dropped);
	print_count(out, "Wake-ups not timed, as their end was not seen", w->unfinished);
	print_count(out, "Wake-ups not timed, as their beginning was not seen", w->unwoken);
	print_count(out, "Wake-ups by a timer whose setting was not seen", w->untimed);
	if (why)
		fprintf(out, "NOT NARROWED EXACTLY: %s.\n", why);
}

static void put_priority(json_t *object, int priority)
{
	bool is_known = priority != UNKNOWN_PRIORITY;
	bool is_normal = is_known && priority >= FIRST_NORMAL_PRIORITY;
	json_put(object, "policy",
		 json_text(!is_known	  ? NULL
			   : is_normal	  ? "normal"
			   : priority < 0 ? "deadline"
					  : "realtime"));
	json_put(object, "priority",
		 !is_known || priority < 0
			 ? json_null()
			 : json_integer(is_normal ? 0 : FIRST_NORMAL_PRIORITY - 1 - priority));
	json_put(object, "nice",
		 is_normal ? json_integer(priority - NICE_0_PRIORITY) : json_null());
}

static json_t *holder_json(const struct holder *holder)
{
	json_t *object = json_object();
	json_put(object, "kind", json_string(holder_kinds[holder->kind].key));
	json_put(object, "name", json_text(name_of(holder)));
	if (holder->kind == HOLDER_TASK) {
		json_put(object, "tid", json_integer(holder->tid));
		put_priority(object, holder->priority);
	}
	return object;
}

static json_t *causes_json(const struct wait *wait)
{
	const struct wait_cause *sorted[WAIT_MAX_CAUSES];
	json_t *list = json_array();
	sort_causes(wait, sorted);
	for (size_t i = 0; i < wait->cause_count; i++) {
		json_t *cause = holder_json(&sorted[i]->holder);
		json_put(cause, "ns", json_u64(sorted[i]->ns));
		json_array_append_new(list, cause);
	}
	return list;
}

static json_t *pid_json(struct thread_identity who)
{
	return who.pid ? json_integer(who.pid) : json_null();
}

static json_t *wait_json(const struct waits *w, const struct found_wait *found)
{
	const struct wait *wait = &found->wait;
	json_t *object = json_object(), *waker = holder_json(&wait->waker);
	json_put(object, "name", json_text(name_of(&wait->thread)));
	json_put(object, "tid", json_integer(wait->thread.tid));
	json_put(object, "pid", pid_json(identify(w, found->thread_key)));
	put_priority(object, wait->thread.priority);
	json_put(object, "time_ns", json_u64(found->from_ns));
	json_put(object, "cpu", json_integer(found->cpu));
	json_put(object, "first_cpu", json_integer(wait->first_cpu));
	json_put(object, "latency_ns", json_u64(wait->length_ns));
	json_put(object, "timer_late_ns",
		 wait->has_timer ? json_u64(wait->timer_late_ns) : json_null());
	json_put(object, "timer_slack_ns",
		 wait->has_timer ? json_u64(wait->timer_slack_ns) : json_null());
	json_put(waker, "cpu", json_integer(wait->waker_cpu));
	json_put(object, wait->kind == WAIT_PREEMPTED ? "preempted_by" : "waker", waker);
	json_put(object, "unfinished", json_boolean(wait->is_unfinished));
	json_put(object, "overlaps_loss", json_boolean(wait->kind == WAIT_LOST));
	json_put(object, "causes", causes_json(wait));
	return object;
}

static json_t *figures_json(json_t *object, const struct distribution *of)
{
	json_put(object, "wakeups", json_u64(of[WAIT_WAKEUP].count));
	json_put(object, "overlapping_loss", json_u64(of[WAIT_LOST].count));
	for (size_t i = 0; i < WAITS_MEASURES; i++)
		if (measures[i].key)
			json_put(object, measures[i].key, json_distribution(&of[i]));
	return object;
}

json_t *wait_tables_json(const struct waits *w)
{
	json_t *object = json_object(), *threads = json_array(), *unlisted = json_object();
	for (size_t i = 0; i < w->threads.count; i++) {
		struct thread_identity who = identify(w, w->threads.items[i].key);
		json_t *thread = json_object();
		json_put(thread, "name", json_text(who.name));
		json_put(thread, "tid", json_integer(who.tid));
		json_put(thread, "pid", pid_json(who));
		json_put(thread, "not_timed", json_u64(w->threads.items[i].not_timed));
		json_array_append_new(threads, figures_json(thread, w->threads.items[i].of));
	}
	json_put(object, "threads", threads);
	json_put(object, "all", figures_json(json_object(), w->all));

	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++) {
		json_t *list = json_array();
		for (size_t i = 0; i < w->worst[kind].count; i++)
			json_array_append_new(list, wait_json(w, w->worst[kind].items[i]));
		json_put(object, measures[kind].list, list);
		json_put(unlisted, measures[kind].list, json_u64(waits_unlisted(w, kind)));
	}
	json_put(object, "unlisted", unlisted);
	json_put(object, "unfinished_wakeups", json_u64(w->unfinished));
	json_put(object, "unseen_wakeups", json_u64(w->unwoken));
	json_put(object, "dropped_preemptions", json_u64(w->dropped));
	json_put(object, "unknown_deadlines", json_u64(w->untimed));
	json_put(object, "inexact", json_text(waits_why_inexact(w)));
	return object;
}
