#include "host/results/sched.h"

#include <stdlib.h>
#include <string.h>

#include "host/results/sched_threads.h"

/* The bits of prev_state that name a sleep. Preemption sets only a higher one. */
#define STATE_SLEEPS 0xffU
#define STATE_DEAD 0x30U
#define STATE_OLD_DEAD 0x40U /* before Linux 4.14; parked since */

enum cpu_sight {
	CPU_OFFLINE,
	CPU_UNSEEN,  /* no record yet: whoever it first names has had it from the start */
	CPU_UNNAMED, /* the same since its last switch, which was to TID_UNNAMED */
	CPU_SEEN,
	CPU_LOST,
};

struct sched_cpu_state {
	enum cpu_sight sight;
	struct thread_state *thread; /* NULL for nobody */
	uint64_t began_ns;
	uint64_t told_ns;
	bool has_migrated;
	bool awaits_switch; /* after a loss: any number may lie between two other records */
	/* Who had it as the capture began, by FACT_RUNNING: 0 for nobody, -1 for one of several. */
	int32_t first_tid;
	long first_priority;
};

struct sched {
	struct stream *stream;
	const struct narrowing *narrowing;
	bool is_narrowed;
	struct sched_info info;
	ARRAY(struct sched_listener) listeners;
	struct sched_threads threads;
	bool has_begun;
	bool knows_first_tids;
	unsigned lost_cpus;
	uint64_t lost_until_ns;
	unsigned cpu_count;
	struct sched_cpu_state cpus[];
};

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static void tell(const struct sched *m, const struct sched_stretch *stretch)
{
	for (size_t i = 0; i < m->listeners.count; i++)
		if (m->listeners.items[i].stretch)
			m->listeners.items[i].stretch(m->listeners.items[i].context, stretch);
}

static bool is_inside(const struct sched *m, uint32_t cpu, struct thread_state *thread)
{
	return narrowing_has_cpu(m->narrowing, cpu) &&
	       (thread ? sched_threads_is_inside(&m->threads, thread)
		       : !narrowing_limits_threads(m->narrowing));
}

/* A switch belongs to the stretch that it ends, so to the moment before it. */
static void tell_parts(const struct sched *m, const struct sched_stretch *whole)
{
	if (whole->from_ns == whole->to_ns && narrowing_has_time(m->narrowing, whole->to_ns - 1))
		tell(m, whole);
	struct time_range rest = { whole->from_ns, whole->to_ns };
	for (struct time_range inside; narrowing_next_part(m->narrowing, &rest, &inside);) {
		struct sched_stretch part = *whole;
		part.from_ns = inside.from_ns;
		part.to_ns = inside.to_ns;
		part.has_migrated &= part.from_ns == whole->from_ns;
		part.ends_in_switch &= part.to_ns == whole->to_ns;
		tell(m, &part);
	}
}

static void emit(struct sched *m, struct sched_stretch *stretch, struct thread_state *thread)
{
	if (!m->info.has_switches ||
	    (stretch->from_ns == stretch->to_ns && !stretch->ends_in_switch))
		return;
	if (thread) {
		stretch->thread = &thread->thread;
		stretch->priority = thread->priority;
		stretch->kernel_state = thread->kernel_state;
		stretch->letter = thread->letter;
	}
	if (!m->is_narrowed)
		tell(m, stretch);
	/* Lost time may have been anyone's. */
	else if (stretch->state == SCHED_UNKNOWN ? narrowing_has_cpu(m->narrowing, stretch->cpu)
						 : is_inside(m, stretch->cpu, thread))
		tell_parts(m, stretch);
}

/* Hands over the CPU's time up to now. */
static void tell_cpu(struct sched *m, uint32_t cpu, uint64_t now_ns, bool ends_in_switch)
{
	struct sched_cpu_state *c = &m->cpus[cpu];
	if (c->sight == CPU_OFFLINE || !m->info.has_switches)
		return;
	bool is_known = c->sight == CPU_SEEN || (c->sight == CPU_UNSEEN && !m->info.is_system_wide);
	struct sched_stretch stretch = {
		.from_ns = c->told_ns,
		.to_ns = later(now_ns, c->told_ns),
		.state = c->thread  ? SCHED_RUNNING
			 : is_known ? SCHED_NOBODY
				    : SCHED_UNKNOWN,
		.cpu = cpu,
		.began_ns = c->began_ns,
		.ends_in_switch = ends_in_switch,
		.has_migrated = c->has_migrated,
	};
	emit(m, &stretch, c->thread);
	c->has_migrated &= stretch.from_ns == stretch.to_ns;
	c->told_ns = stretch.to_ns;
}

static void tell_off_cpu(struct sched *m, struct thread_state *t, uint64_t now_ns,
			 bool ends_in_switch)
{
	if (t->place != PLACE_OFF_CPU)
		return;
	struct sched_stretch stretch = {
		.from_ns = t->told_ns,
		.to_ns = later(now_ns, t->told_ns),
		.state = t->state,
		.cpu = t->cpu,
		.began_ns = t->began_ns,
		.ends_in_switch = ends_in_switch,
		.is_doubtful = m->lost_cpus || m->lost_until_ns > t->told_ns,
		.stack = t->stack,
		.depth = t->depth,
	};
	emit(m, &stretch, t);
	t->told_ns = stretch.to_ns;
}

/* Begins the CPU's next stretch where the last one ended, with no thread yet. */
static void set_sight(struct sched *m, uint32_t cpu, enum cpu_sight sight)
{
	struct sched_cpu_state *c = &m->cpus[cpu];
	if (c->sight == CPU_LOST) {
		m->lost_cpus--;
		m->lost_until_ns = later(m->lost_until_ns, c->told_ns);
	}
	m->lost_cpus += sight == CPU_LOST;
	if (c->thread)
		c->thread->place = PLACE_UNKNOWN;
	c->sight = sight;
	c->thread = NULL;
	c->began_ns = c->told_ns;
	c->has_migrated = c->awaits_switch = false;
}

/* The thread has the CPU from where its last stretch ended. tid 0 or less is nobody. */
static void seat(struct sched *m, uint32_t cpu, struct thread_state *t, int32_t tid)
{
	struct sched_cpu_state *c = &m->cpus[cpu];
	set_sight(m, cpu, tid == TID_UNNAMED ? CPU_UNNAMED : t || tid <= 0 ? CPU_SEEN : CPU_LOST);
	if (!t)
		return;
	/* With a coarse clock, it can arrive here before it is seen to leave there. */
	if (t->place == PLACE_ON_CPU) {
		tell_cpu(m, t->cpu, c->told_ns, true);
		set_sight(m, t->cpu, CPU_LOST);
	}
	c->thread = t;
	c->has_migrated = t->has_run && t->cpu != cpu;
	t->place = PLACE_ON_CPU;
	t->cpu = cpu;
	t->depth = 0;
	t->has_run = true;
}

/* The kernel gives no record when a thread that calls exec swaps ids with the first thread. */
static bool have_swapped_ids(const struct thread_state *a, const struct thread_state *b)
{
	if (!a || !b || a->process != b->process)
		return false;
	const struct thread_state *first = a->thread.tid == a->process->pid ? a : b;
	return first->thread.tid == a->process->pid && first->has_exited &&
	       !(first == a ? b : a)->has_exited;
}

static void count_missing_switch(struct sched *m, const struct sched_event *e)
{
	bool is_kept = !m->is_narrowed || (narrowing_has_cpu(m->narrowing, e->cpu) &&
					   narrowing_has_time(m->narrowing, e->time_ns));
	if (is_kept && !m->info.missing_switches++)
		stream_report(
			m->stream, NOTICE_REMARK,
			"the kernel wrote no record of some context switches, so the times of "
			"threads and CPUs are not exact; gavial report says by how much");
}

/*
 * The CPU wrote a record while this thread had it. If the model thought otherwise, records are
 * missing, and what happened since the CPU's last switch is not known.
 */
static struct thread_state *witness(struct sched *m, const struct sched_event *e, int32_t pid,
				    int32_t tid)
{
	struct sched_cpu_state *c = &m->cpus[e->cpu];
	if (c->thread && (c->thread->thread.tid == tid || tid < 0)) {
		if (!c->thread->knows_process || !*c->thread->thread.name)
			sched_threads_complete(&m->threads, c->thread, pid, e->time_ns);
		return c->thread;
	}
	if (tid < 0 || (!tid && !c->thread && (c->sight == CPU_SEEN || c->sight == CPU_UNNAMED)))
		return NULL;

	struct thread_state *t =
		tid ? sched_threads_obtain(&m->threads, pid, tid, e->time_ns) : NULL;
	if (have_swapped_ids(c->thread, t)) {
		sched_threads_swap_ids(&m->threads, c->thread, t);
		return c->thread;
	}
	if (c->awaits_switch && e->kind != SCHED_EVENT_SWITCH) {
		if (t && t->place == PLACE_OFF_CPU) {
			tell_off_cpu(m, t, c->began_ns, false);
			t->place = PLACE_UNKNOWN;
		}
		return t;
	}
	bool is_application = m->info.has_switches && !m->info.is_system_wide;
	/* There, the program's exec turns the events on, and its exit turns them off. */
	if (t && is_application && t->has_exited)
		return t;
	if (c->sight == CPU_OFFLINE)
		c->told_ns = e->time_ns;
	bool was_free =
		c->sight == CPU_UNSEEN || (!c->thread && c->sight == CPU_SEEN && is_application);
	bool is_start = c->sight == CPU_UNNAMED ||
			(was_free && !(t && (t->has_run || t->place != PLACE_UNKNOWN)));
	if (!is_start && c->sight == CPU_SEEN)
		count_missing_switch(m, e);
	if (!is_start)
		set_sight(m, e->cpu, CPU_LOST);
	if (!is_start || (is_application && e->kind == SCHED_EVENT_EXEC))
		tell_cpu(m, e->cpu, e->time_ns, false);
	if (t)
		tell_off_cpu(m, t, c->began_ns, false);
	seat(m, e->cpu, t, tid);
	return t;
}

static char state_letter(const struct thread_state *t, const struct sched_event *e)
{
	uint32_t sleep = e->change.state & STATE_SLEEPS;
	if (!sleep)
		return 'R';
	if (!e->change.has_state)
		return t->has_exited ? 'X' : '?';
	if (sleep & STATE_DEAD || (sleep == STATE_OLD_DEAD && t->has_exited))
		return 'X';
	return "SDTtXXPI"[__builtin_ctz(sleep)];
}

static void keep_stack(struct sched *m, struct thread_state *t, const struct sched_event *e)
{
	if (e->depth > t->stack_room) {
		uint64_t *room = realloc(t->stack, e->depth * sizeof(*room));
		if (!room) {
			stream_out_of_memory(m->stream);
			return;
		}
		t->stack = room;
		t->stack_room = e->depth;
	}
	if (!e->depth)
		return;
	memcpy(t->stack, e->stack, e->depth * sizeof(*e->stack));
	t->depth = e->depth;
	m->info.has_stacks = true;
}

static void leave_cpu(struct sched *m, struct thread_state *t, const struct sched_event *e)
{
	struct sched_cpu_state *c = &m->cpus[e->cpu];
	t->kernel_state = e->change.state;
	t->letter = state_letter(t, e);
	t->priority = e->change.priority;
	keep_stack(m, t, e);
	tell_cpu(m, e->cpu, e->time_ns, true);

	c->thread = NULL;
	t->place = t->letter == 'X' ? PLACE_UNKNOWN : PLACE_OFF_CPU;
	t->state = t->letter == 'R' ? SCHED_PREEMPTED : SCHED_BLOCKED;
	t->began_ns = t->told_ns = c->told_ns;
	if (t->letter == 'X') {
		free(t->stack);
		t->stack = NULL;
		t->depth = t->stack_room = 0;
	}
}

static void take_switch(struct sched *m, const struct sched_event *e)
{
	struct sched_cpu_state *c = &m->cpus[e->cpu];
	int32_t next_tid = e->change.next_tid;
	bool only_arrives = e->tid == TID_UNWATCHED && !m->info.is_system_wide;
	if (only_arrives && c->thread)
		set_sight(m, e->cpu, CPU_LOST);

	/* The second half of what seat() put in order. */
	struct thread_state *left =
		c->sight == CPU_LOST ? sched_threads_find(&m->threads, e->tid) : NULL;
	bool has_moved_on = left && left->place == PLACE_ON_CPU;
	if (!only_arrives && !has_moved_on)
		witness(m, e, e->pid, e->tid);
	if (c->thread)
		leave_cpu(m, c->thread, e);
	else
		tell_cpu(m, e->cpu, e->time_ns, m->info.is_system_wide && !has_moved_on);
	c->told_ns = later(c->told_ns, e->time_ns);

	struct thread_state *next =
		next_tid > 0 ? sched_threads_obtain(&m->threads, only_arrives ? e->pid : 0,
						    next_tid, e->time_ns)
			     : NULL;
	if (next) {
		tell_off_cpu(m, next, e->time_ns, true);
		next->priority = e->change.next_priority;
	}
	seat(m, e->cpu, next, next_tid);
	if (e->change.gap_follows) {
		set_sight(m, e->cpu, CPU_LOST);
		c->awaits_switch = true;
	}
}

static void take_sample(struct sched *m, const struct sched_event *e)
{
	struct thread_state *t = witness(m, e, e->pid, e->tid);
	if (m->is_narrowed &&
	    !(is_inside(m, e->cpu, t) && narrowing_has_time(m->narrowing, e->time_ns)))
		return;
	const struct sched_sample sample = {
		.time_ns = e->time_ns,
		.cpu = e->cpu,
		.thread = t ? &t->thread : NULL,
		.address = e->sample.address,
		.in_kernel = e->sample.in_kernel,
		.source = stream_sample_source(m->stream, e->sample.source),
		.stack = e->stack,
		.depth = e->depth,
	};
	for (size_t i = 0; i < m->listeners.count; i++)
		if (m->listeners.items[i].sample)
			m->listeners.items[i].sample(m->listeners.items[i].context, &sample);
}

static void take_fork(struct sched *m, const struct sched_event *e)
{
	witness(m, e, e->parent.pid, e->parent.tid);
	struct thread_state *old = sched_threads_find(&m->threads, e->tid);
	/* Several events may each report one fork. */
	if (e->tid <= 0 || (old && old->place == PLACE_OFF_CPU && !old->has_run))
		return;
	if (old && old->place == PLACE_ON_CPU)
		set_sight(m, old->cpu, CPU_LOST);
	if (old) {
		old->place = PLACE_UNKNOWN;
		old->letter = 'X';
	}

	struct thread_state *child = sched_threads_fork(&m->threads, e);
	if (!child)
		return;
	child->place = PLACE_OFF_CPU;
	child->state = SCHED_WAITING;
	child->letter = 'R';
	child->cpu = e->cpu;
	child->began_ns = child->told_ns = e->time_ns;
}

/* One thread may rename another, so only an exec shows who has the CPU. */
static void take_name(struct sched *m, const struct sched_event *e)
{
	struct thread_state *t = NULL;
	if (e->kind == SCHED_EVENT_EXEC)
		t = witness(m, e, e->pid, e->tid);
	else if (e->tid > 0)
		t = sched_threads_obtain(&m->threads, e->pid, e->tid,
					 e->time_ns - (e->time_ns > 0));
	if (!t || !strcmp(t->thread.name, e->name))
		return;
	if (t->place == PLACE_ON_CPU)
		tell_cpu(m, t->cpu, e->time_ns, false);
	tell_off_cpu(m, t, e->time_ns, false);
	sched_threads_rename(&m->threads, t, e->name);
}

static void take_exit(struct sched *m, const struct sched_event *e)
{
	struct thread_state *t = witness(m, e, e->pid, e->tid);
	if (!t)
		return;
	t->has_exited = true;
	/* perf stops following it here, and will give no last switch. */
	if (t->place == PLACE_ON_CPU && m->info.has_switches && !m->info.is_system_wide) {
		leave_cpu(m, t,
			  &(struct sched_event){
				  .time_ns = e->time_ns, .cpu = e->cpu, .change.state = 1 });
		set_sight(m, e->cpu, CPU_SEEN);
	}
}

static void take_stack(struct sched *m, const struct sched_event *e)
{
	struct thread_state *t = witness(m, e, e->pid, e->tid);
	if (t && t->place == PLACE_ON_CPU)
		keep_stack(m, t, e);
}

static void take_cpu_change(struct sched *m, const struct sched_event *e)
{
	struct sched_cpu_state *c = &m->cpus[e->cpu];
	if (e->kind == SCHED_EVENT_ONLINE && c->sight == CPU_OFFLINE) {
		c->told_ns = later(c->told_ns, e->time_ns);
		set_sight(m, e->cpu, CPU_UNSEEN);
	} else if (e->kind != SCHED_EVENT_ONLINE && c->sight != CPU_OFFLINE) {
		if (m->has_begun)
			tell_cpu(m, e->cpu, e->time_ns, false);
		set_sight(m, e->cpu, e->kind == SCHED_EVENT_GAP ? CPU_LOST : CPU_OFFLINE);
		c->awaits_switch = e->kind == SCHED_EVENT_GAP;
	}
}

/* A real-time thread, whose priority is below 0, keeps those of lower priority waiting. */
static void take_ready_thread(struct sched_cpu_state *c, int32_t tid, long priority)
{
	priority = priority < 0 ? priority : 0;
	if (c->first_tid && priority > c->first_priority)
		return;
	c->first_tid = c->first_tid && priority == c->first_priority ? -1 : tid;
	c->first_priority = priority;
}

static void on_fact(void *context, const char *name, const char *text)
{
	struct sched *m = context;
	if (strcmp(name, FACT_RUNNING) != 0)
		return;
	m->knows_first_tids = true;
	for (char *end;; text = end) {
		unsigned long cpu = strtoul(text, &end, 10);
		int32_t tid = (int32_t)strtol(end, &end, 10);
		long priority = strtol(end, &end, 10);
		if (*end != '\n' || end == text)
			break;
		if (cpu < m->cpu_count)
			take_ready_thread(&m->cpus[cpu], tid, priority);
	}
}

/* A CPU that has given no record still runs what it began with. */
static void settle_silent_cpu(struct sched *m, uint32_t cpu)
{
	const struct sched_cpu_state *c = &m->cpus[cpu];
	int32_t tid = c->first_tid;
	if (c->sight != CPU_UNSEEN || !m->knows_first_tids || c->began_ns > m->info.from_ns ||
	    tid < 0)
		return;
	struct thread_state *t =
		tid ? sched_threads_obtain(&m->threads, 0, tid, c->began_ns) : NULL;
	if (!t || !t->has_run)
		seat(m, cpu, t, tid);
}

void sched_forget_dead(struct sched *m)
{
	sched_threads_forget_dead(&m->threads);
}

void sched_catch_up(struct sched *m)
{
	for (uint32_t cpu = 0; m->has_begun && cpu < m->cpu_count; cpu++) {
		settle_silent_cpu(m, cpu);
		tell_cpu(m, cpu, m->info.to_ns, false);
	}
}

static void finish(struct sched *m)
{
	sched_catch_up(m);
	for (size_t i = 0; i < m->threads.all.count; i++) {
		if (m->threads.all.items[i]->place == PLACE_OFF_CPU)
			sched_threads_complete(&m->threads, m->threads.all.items[i], 0,
					       m->info.to_ns);
		tell_off_cpu(m, m->threads.all.items[i], m->info.to_ns, false);
	}
}

/* Events are turned on some time after the origin, and nothing else says when. */
static void begin(struct sched *m, uint64_t time_ns)
{
	const struct stream_info *info = stream_info(m->stream);
	m->has_begun = true;
	m->is_narrowed = narrowing_limits_anything(m->narrowing);
	m->info.from_ns = time_ns;
	m->info.has_switches = info->has_switches;
	m->info.is_system_wide = info->is_system_wide;
	for (struct sched_cpu_state *c = m->cpus; c < m->cpus + m->cpu_count; c++)
		c->began_ns = c->told_ns = later(c->told_ns, time_ns);
}

static void on_event(void *context, const struct sched_event *e)
{
	struct sched *m = context;
	if (!m->has_begun && e->kind < SCHED_EVENT_GAP)
		begin(m, e->time_ns);
	m->info.to_ns = later(m->info.to_ns, e->time_ns);

	switch ((enum sched_event_kind)e->kind) {
	case SCHED_EVENT_SWITCH:
		take_switch(m, e);
		break;
	case SCHED_EVENT_SAMPLE:
		take_sample(m, e);
		break;
	case SCHED_EVENT_STACK:
		take_stack(m, e);
		break;
	case SCHED_EVENT_FORK:
		take_fork(m, e);
		break;
	case SCHED_EVENT_NAME:
	case SCHED_EVENT_EXEC:
		take_name(m, e);
		break;
	case SCHED_EVENT_EXIT:
		take_exit(m, e);
		break;
	case SCHED_EVENT_GAP:
	case SCHED_EVENT_ONLINE:
	case SCHED_EVENT_OFFLINE:
		take_cpu_change(m, e);
		break;
	case SCHED_EVENT_TIME:
		break;
	case SCHED_EVENT_END:
		finish(m);
		break;
	}
}

static void watch(struct sched *m)
{
	struct sched_watcher watcher = { .on_event = on_event, .context = m };
	for (size_t i = 0; i < m->listeners.count; i++) {
		watcher.wants_samples |= m->listeners.items[i].sample != NULL;
		watcher.wants_switch_stacks |= m->listeners.items[i].wants_stacks;
	}
	stream_watch_scheduler(m->stream, &watcher);
}

int sched_open(struct sched **out, struct stream *stream, struct error *err)
{
	static const struct sink_ops ops = { .fact = on_fact };
	unsigned cpu_count = stream_info(stream)->cpu_count;
	struct sched *m = calloc(1, sizeof(*m) + cpu_count * sizeof(*m->cpus));
	if (!m)
		return error_no_memory(err);
	m->stream = m->threads.stream = stream;
	m->cpu_count = cpu_count;
	m->narrowing = stream_narrowing(stream);
	int rc = stream_add_sink(stream, (struct sink){ &ops, m }, err);
	if (rc < 0) {
		free(m);
		return rc;
	}
	watch(m);
	*out = m;
	return 0;
}

int sched_listen(struct sched *m, const struct sched_listener *listener, struct error *err)
{
	if (!array_push(&m->listeners, *listener))
		return error_no_memory(err);
	watch(m);
	return 0;
}

void sched_close(struct sched *m)
{
	if (!m)
		return;
	sched_threads_free(&m->threads);
	free(m->listeners.items);
	free(m);
}

const struct sched_info *sched_info(const struct sched *m)
{
	return &m->info;
}
