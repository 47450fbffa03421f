/*
 * The time from a thread's wake-up to its running. This file reads the kernel's records, for the
 * CPUs' histories, the timers' deadlines and the waiters.
 *
 * A wake-up begins at sched_waking, in the waker's context. sched_wakeup may come much later and on
 * another CPU, once that has left idle and taken an IPI.
 */
#include <stdlib.h>

#include "events/meters/interrupts.h"
#include "events/meters/waiters.h"
#include "support/text.h"

#define MAX_FIELDS 7
#define MAX_SOFTIRQS 16
#define MAX_TASK_NAME 15

/* A timer's function that is running. A hard interrupt's can come on top of a softirq's. */
struct firing {
	bool is_running;
	bool is_known;
	int32_t tid;
	struct deadline deadline;
	struct timer_pass pass;
};

struct wakeup_cpu {
	struct firing firings[2];
	bool in_gap;
	uint64_t saved_at; /* the history's count */
};

/* A record, with the fields that its row of `readers` names. */
struct sighting {
	struct wakeup_state *state;
	const struct record *record;
	const struct field *const *fields;
	const char *name; /* an x86 vector's */
	int64_t numbers[MAX_FIELDS];
	uint64_t time_ns;
	unsigned cpu;
	struct cpu_history *history;
};

struct reader {
	const char *tracepoint;
	void (*take)(const struct sighting *s);
	const char *fields[MAX_FIELDS];
	bool is_optional;
};

struct bound_reader {
	void (*take)(const struct sighting *s);
	const struct field *fields[MAX_FIELDS];
	const char *name; /* an x86 vector's */
};

struct wakeup_state {
	struct meter *meter;
	struct waiters *waiters;
	struct deadlines deadlines;
	struct cpu_history *histories;
	struct wakeup_cpu *cpus;
	ARRAY(struct bound_reader) readers;
	struct map by_event;	       /* to an index in readers */
	struct map preempted_softirqs; /* from a thread to its vector */
	struct holder softirqs[MAX_SOFTIRQS];
	unsigned gaps;
	uint64_t newest_ns;
};

static void copy_name(const struct sighting *s, size_t field, struct holder *holder)
{
	const uint8_t *text;
	size_t length;
	if (!field_bytes(s->fields[field], s->record, &text, &length))
		return;
	length = length < sizeof(holder->name) ? length : sizeof(holder->name) - 1;
	memcpy(holder->name, text, length);
	holder->name[length] = '\0';
}

/* As the kernel does at an exec. The next switch would tell it too late for a waker. */
static void name_after_file(const struct sighting *s, size_t field, struct holder *task)
{
	const uint8_t *path;
	size_t length;
	if (!field_bytes(s->fields[field], s->record, &path, &length))
		return;
	const uint8_t *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;
	length -= (size_t)(name - path);
	text_format(task->name, sizeof(task->name), "%.*s",
		    (int)(length < MAX_TASK_NAME ? length : MAX_TASK_NAME), (const char *)name);
}

/* From three fields: the id, the priority and the name. */
static struct holder task_at(const struct sighting *s, size_t first)
{
	if (!s->numbers[first])
		return (struct holder){ .kind = HOLDER_IDLE };
	struct holder task = { HOLDER_TASK, (int32_t)s->numbers[first],
			       (int32_t)s->numbers[first + 1], "" };
	copy_name(s, first + 2, &task);
	return task;
}

static bool is_cpu(const struct sighting *s, int64_t number)
{
	return (uint64_t)number < s->state->meter->config->cpu_count;
}

static struct firing *firing_of(const struct sighting *s)
{
	return &s->state->cpus[s->cpu].firings[s->history->depth > 0];
}

static void check_task(const struct sighting *s, int32_t tid)
{
	if (!history_check_task(s->history, s->time_ns, tid))
		waiters_suspect_hiding(s->state->waiters);
}

static void take_switch(const struct sighting *s)
{
	struct wakeup_state *state = s->state;
	struct holder previous = task_at(s, 0), next = task_at(s, 3);
	check_task(s, previous.tid);

	/* A softirq's holder has its vector in place of a thread's id. */
	if (s->history->softirq.kind && !map_put(&state->preempted_softirqs, (uint32_t)previous.tid,
						 (uint64_t)s->history->softirq.tid))
		series_store_out_of_memory(state->meter->store);
	const uint64_t *vector = map_find(&state->preempted_softirqs, (uint32_t)next.tid);
	history_switch(s->history, s->time_ns, &previous, &next,
		       vector ? &state->softirqs[*vector] : NULL);
	if (vector)
		map_remove(&state->preempted_softirqs, (uint32_t)next.tid);
	waiters_switch(state->waiters, s->time_ns, s->cpu, &previous, (uint64_t)s->numbers[6],
		       &next);
}

static void wake(const struct sighting *s, bool is_new)
{
	const struct firing *firing = firing_of(s);
	bool by_timer = firing->is_running && firing->tid == s->history->task.tid;
	struct waking waking = {
		.thread = task_at(s, 0),
		.waker = *history_holder(s->history),
		.waker_cpu = s->cpu,
		.cpu = (unsigned)s->numbers[3],
		.is_new = is_new,
		.by_timer = by_timer,
		.timer = by_timer && firing->is_known ? &firing->deadline : NULL,
	};
	if (is_cpu(s, s->numbers[3]))
		waiters_wake(s->state->waiters, s->time_ns, &waking);
}

static void take_waking(const struct sighting *s)
{
	wake(s, false);
}

static void take_first_wakeup(const struct sighting *s)
{
	wake(s, true);
}

static void take_wakeup(const struct sighting *s)
{
	if (is_cpu(s, s->numbers[1]))
		waiters_enqueue(s->state->waiters, s->time_ns, (int32_t)s->numbers[0],
				(unsigned)s->numbers[1]);
}

static void take_migration(const struct sighting *s)
{
	if (is_cpu(s, s->numbers[1]))
		waiters_migrate(s->state->waiters, s->time_ns, (int32_t)s->numbers[0],
				(unsigned)s->numbers[1]);
}

static void take_fork(const struct sighting *s)
{
	waiters_fork(s->state->waiters, s->time_ns, record_tid(s->record->data),
		     (int32_t)s->numbers[0]);
}

static void take_exec(const struct sighting *s)
{
	if (s->history->task.tid == s->numbers[0]) {
		s->history->task.tid = (int32_t)s->numbers[1];
		name_after_file(s, 2, &s->history->task);
	}
	waiters_exec(s->state->waiters, s->time_ns, (int32_t)s->numbers[0], (int32_t)s->numbers[1]);
}

static void enter(const struct sighting *s, const struct holder *interrupt)
{
	check_task(s, record_tid(s->record->data));
	history_enter(s->history, s->time_ns, interrupt);
	*firing_of(s) = (struct firing){ 0 };
}

static void enter_named(const struct sighting *s, const char *name)
{
	struct holder interrupt = { .kind = HOLDER_HARDIRQ };
	memcpy(interrupt.name, name, strnlen(name, sizeof(interrupt.name) - 1));
	enter(s, &interrupt);
}

static void take_handler(const struct sighting *s)
{
	struct holder interrupt = { .kind = HOLDER_HARDIRQ };
	copy_name(s, 0, &interrupt);
	enter(s, &interrupt);
}

static void take_vector(const struct sighting *s)
{
	enter_named(s, s->name);
}

static void take_ipi(const struct sighting *s)
{
	uint64_t address = (uint64_t)s->numbers[0];
	const char *reason = formats_string_at(s->state->meter->config->formats, address);
	enter_named(s, reason ? reason : "IPI");
}

static void take_interrupt_exit(const struct sighting *s)
{
	history_leave(s->history, s->time_ns, HOLDER_HARDIRQ);
}

static void take_softirq(const struct sighting *s)
{
	enter(s, &s->state->softirqs[(uint64_t)s->numbers[0] % MAX_SOFTIRQS]);
}

static void take_softirq_exit(const struct sighting *s)
{
	history_leave(s->history, s->time_ns, HOLDER_SOFTIRQ);
}

static void take_timer_start(const struct sighting *s)
{
	if (!deadlines_arm(&s->state->deadlines, (uint64_t)s->numbers[0],
			   (struct armed_timer){ s->time_ns, s->numbers[1], s->numbers[2] }))
		series_store_out_of_memory(s->state->meter->store);
}

static void take_timer_entry(const struct sighting *s)
{
	struct firing *firing = firing_of(s);
	firing->is_running = true;
	firing->tid = s->history->task.tid;
	firing->is_known =
		deadlines_expire(&s->state->deadlines, &firing->pass, (uint64_t)s->numbers[0],
				 s->numbers[1], s->time_ns, &firing->deadline);
}

static void take_timer_exit(const struct sighting *s)
{
	firing_of(s)->is_running = false;
}

static const struct reader readers[] = {
	{ "sched/sched_switch",
	  take_switch,
	  { "prev_pid", "prev_prio", "prev_comm", "next_pid", "next_prio", "next_comm",
	    "prev_state" },
	  false },
	{ "sched/sched_waking", take_waking, { "pid", "prio", "comm", "target_cpu" }, false },
	{ "sched/sched_wakeup_new",
	  take_first_wakeup,
	  { "pid", "prio", "comm", "target_cpu" },
	  false },
	{ "sched/sched_wakeup", take_wakeup, { "pid", "target_cpu" }, false },
	{ "sched/sched_migrate_task", take_migration, { "pid", "dest_cpu" }, true },
	{ "task/task_newtask", take_fork, { "pid" }, false },
	{ "sched/sched_process_exec", take_exec, { "old_pid", "pid", "filename" }, false },
	{ "irq/softirq_entry", take_softirq, { "vec" }, false },
	{ "irq/softirq_exit", take_softirq_exit, { NULL }, false },
	{ "ipi/ipi_entry", take_ipi, { "reason" }, true },
	{ "ipi/ipi_exit", take_interrupt_exit, { NULL }, true },
	{ "timer/hrtimer_start", take_timer_start, { "hrtimer", "softexpires", "expires" }, false },
	{ "timer/hrtimer_expire_entry", take_timer_entry, { "hrtimer", "now" }, false },
	{ "timer/hrtimer_expire_exit", take_timer_exit, { NULL }, false },
};

static bool read_numbers(struct sighting *s)
{
	for (size_t i = 0; i < MAX_FIELDS && s->fields[i]; i++)
		if (s->fields[i]->type <= FIELD_TEXT_POINTER &&
		    !field_integer(s->fields[i], s->record, &s->numbers[i]))
			return false;
	return s->record->length >= RECORD_HEADER_BYTES;
}

static void wakeup_hit(const struct subscription *subscription, struct cpu_bins *bins,
		       const struct record *record)
{
	struct wakeup_state *state = subscription->meter->state;
	const uint64_t *index = map_find(&state->by_event, subscription->format->id);
	const struct bound_reader *reader = &state->readers.items[index ? *index : 0];
	struct wakeup_cpu *cpu = &state->cpus[bins->cpu];
	struct sighting s = { .state = state,
			      .record = record,
			      .fields = reader->fields,
			      .name = reader->name,
			      .time_ns = record->time_ns,
			      .cpu = bins->cpu,
			      .history = &state->histories[bins->cpu] };
	if (!read_numbers(&s)) {
		meter_bad_record(subscription->meter, bins, record->time_ns);
		return;
	}

	if (cpu->in_gap && !--state->gaps) {
		waiters_doubt_until(state->waiters, s.time_ns);
		deadlines_forget(&state->deadlines);
	}
	cpu->in_gap = false;
	if (s.time_ns > state->newest_ns)
		state->newest_ns = s.time_ns;

	history_see_task(s.history, s.time_ns, record_tid(record->data));
	reader->take(&s);
	if (s.history->count - cpu->saved_at >= HISTORY_SEGMENTS / 4) {
		cpu->saved_at = s.history->count;
		waiters_save_history(state->waiters, s.time_ns, s.cpu);
	}
}

/* Any thread may have been moved to that CPU and have run there, so every wait is in doubt. */
static void lose_records(struct meter *m, struct cpu_bins *bins, uint64_t time_ns)
{
	struct wakeup_state *state = m->state;
	struct wakeup_cpu *cpu = &state->cpus[bins->cpu];
	state->gaps += !cpu->in_gap;
	*cpu = (struct wakeup_cpu){ .in_gap = true, .saved_at = cpu->saved_at };
	history_lose(&state->histories[bins->cpu], time_ns);
	map_clear(&state->preempted_softirqs);
	deadlines_forget(&state->deadlines);
	waiters_doubt_until(state->waiters, UINT64_MAX);
}

/* Tracing stops a little before the capture's end, so the last record is as far as is known. */
static void finish_wakeups(struct meter *m, uint64_t time_ns)
{
	struct wakeup_state *state = m->state;
	waiters_finish(state->waiters, state->newest_ns < time_ns ? state->newest_ns : time_ns);
}

static void close_wakeups(struct meter *m)
{
	struct wakeup_state *state = m->state;
	waiters_free(state->waiters);
	deadlines_free(&state->deadlines);
	map_free(&state->by_event);
	map_free(&state->preempted_softirqs);
	free(state->readers.items);
	free(state->histories);
	free(state->cpus);
	free(state);
}

static int subscribe(struct meter *m, const struct format *format, const struct reader *reader,
		     const char *name, struct error *err)
{
	struct wakeup_state *state = m->state;
	struct bound_reader bound = { .take = reader->take, .name = name };
	for (size_t i = 0; i < MAX_FIELDS && reader->fields[i]; i++) {
		bound.fields[i] = format_field(format, reader->fields[i], err);
		if (!bound.fields[i])
			return -ENOENT;
	}
	if (!map_put(&state->by_event, format->id, state->readers.count) ||
	    !array_push(&state->readers, bound))
		return error_no_memory(err);
	return meter_subscribe(m,
			       (struct subscription){ .hit = wakeup_hit,
						      .format = format,
						      .needs_fields = true,
						      .incidental = true },
			       err);
}

static int subscribe_interrupt(struct meter *m, const struct interrupt *interrupt,
			       struct error *err)
{
	static const struct reader handler = { .take = take_handler, .fields = { "name" } },
				   vector = { .take = take_vector },
				   end = { .take = take_interrupt_exit };
	int rc = subscribe(m, interrupt->entry, interrupt->name ? &vector : &handler,
			   interrupt->name, err);
	return rc < 0 ? rc : subscribe(m, interrupt->exit, &end, NULL, err);
}

static void name_softirq(void *argument, int64_t vector, const char *name)
{
	struct holder *softirqs = argument;
	if (vector >= 0 && vector < MAX_SOFTIRQS)
		text_format(softirqs[vector].name, sizeof(softirqs->name), "%s", name);
}

static void name_softirqs(struct wakeup_state *state, const struct format *format)
{
	for (int32_t i = 0; i < MAX_SOFTIRQS; i++) {
		state->softirqs[i] = (struct holder){ .kind = HOLDER_SOFTIRQ, .tid = i };
		text_format(state->softirqs[i].name, sizeof(state->softirqs->name), "%d", (int)i);
	}
	formats_symbols(format, format_field(format, "vec", NULL), name_softirq, state->softirqs);
}

static int subscribe_all(struct meter *m, struct error *err)
{
	for (const struct reader *r = readers; r < readers + ARRAY_SIZE(readers); r++) {
		const struct format *format;
		int rc = formats_find(m->config->formats, r->tracepoint, &format, err);
		if (rc == -ENOENT && r->is_optional)
			continue;
		if (rc == 0)
			rc = subscribe(m, format, r, NULL, err);
		if (rc < 0)
			return rc;
		if (r->take == take_softirq)
			name_softirqs(m->state, format);
		if (r->take == take_ipi)
			formats_strings(m->config->formats);
	}
	return interrupts_each(m, true, subscribe_interrupt, err);
}

int wakeup_meter_open(struct meter *m, struct error *err)
{
	static const struct meter_ops ops = { .lost = lose_records,
					      .finish = finish_wakeups,
					      .close = close_wakeups };
	if (m->config->threads && m->config->threads->check(false, NULL) < 0)
		return error_set(err, ENOTSUP,
				 "inside a pid namespace, the scheduler's records name threads by "
				 "other ids; run gatord outside it");

	struct wakeup_state *state = calloc(1, sizeof(*state));
	if (!state)
		return error_no_memory(err);
	m->state = state;
	m->ops = &ops;
	m->ordered = m->whole_machine = true;

	state->meter = m;
	state->histories = calloc(m->config->cpu_count, sizeof(*state->histories));
	state->cpus = calloc(m->config->cpu_count, sizeof(*state->cpus));
	state->waiters = waiters_new(m, state->histories);
	if (!state->histories || !state->cpus || !state->waiters)
		return error_no_memory(err);

	int rc = meter_make_groups(m, SERIES_TIMING, false, err);
	return rc < 0 ? rc : subscribe_all(m, err);
}
