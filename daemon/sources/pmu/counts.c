/* counts.c: the source that counts the events of `pmu` attributes. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/sources/perf/totals.h"
#include "daemon/sources/pmu/open.h"
#include "daemon/sources/pmu/turns.h"
#include "daemon/sources/source.h"
#include "support/file.h"
#include "support/text.h"

struct descriptor {
	int fd; /* -1 while its CPU is offline */
	unsigned cpu;
	const struct pmu_part *part; /* NULL if it only times a thread's stay on the CPU */
	struct pmu_reading last;
	uint64_t gain; /* since the reading before that */
};

/*
 * Descriptors of which one should be running at any time: a CPU's single one, or a thread's on
 * every CPU. The last is switched on last, and read and switched off first. So unless the event has
 * had to wait, the running times add up to at least the last one's enabled time.
 */
struct relay {
	ARRAY(struct descriptor) all;
	struct turns turns;
};

struct pmu_counter {
	const struct counter *counter;
	struct pmu_choice choice;
	uint32_t series;
	ARRAY(struct relay) relays;
	bool is_estimate;
	bool has_failed;
};

struct pmu_counts {
	struct source source;
	const struct source_env *env;
	struct pmu_counter *items;
	size_t count;
	uint64_t *gains; /* for each CPU, while a counter is read */
	uint64_t due_ns;
	bool running;
};

static struct pmu_counts *from_source(struct source *source)
{
	return (struct pmu_counts *)source;
}

static void report(const struct pmu_counts *s, const struct pmu_counter *c, enum notice_kind kind,
		   const char *what)
{
	struct error message;
	error_format(&message, 0, "%s: %s", c->counter->id, what);
	engine_notice_now(s->env->engine, kind, NO_CPU, kind == NOTICE_SOURCE_FAILED, message.text);
}

static uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* While a child exits, its share can be missed for a moment; it must not count twice. */
static void read_descriptor(const struct pmu_counts *s, struct pmu_counter *c, struct descriptor *d)
{
	struct pmu_reading now = d->last;
	if (d->fd >= 0 && read(d->fd, &now, sizeof(now)) != sizeof(now) && !c->has_failed) {
		c->has_failed = true;
		report(s, c, NOTICE_SOURCE_FAILED, "its count cannot be read");
	}
	d->gain = larger(now.count, d->last.count) - d->last.count;
	d->last = (struct pmu_reading){ d->last.count + d->gain,
					larger(now.enabled_ns, d->last.enabled_ns),
					larger(now.running_ns, d->last.running_ns) };
}

static void read_relay(struct pmu_counts *s, struct pmu_counter *c, struct relay *r, bool is_last)
{
	uint64_t elsewhere_ns = 0;
	struct turn_times times = { 0 };
	for (size_t i = r->all.count; i--;) {
		struct descriptor *d = &r->all.items[i];
		read_descriptor(s, c, d);
		*(d->part ? &times.counted_ns : &elsewhere_ns) += d->last.running_ns;
	}
	uint64_t enabled_ns = r->all.items[r->all.count - 1].last.enabled_ns;
	times.wanted_ns = larger(enabled_ns, elsewhere_ns) - elsewhere_ns;

	struct makeup makeup = turns_update(&r->turns, times, is_last);
	for (size_t i = 0; i < r->all.count; i++) {
		const struct descriptor *d = &r->all.items[i];
		double extra = makeup.of_gain * (double)d->gain +
			       makeup.of_total * (double)d->last.count + 0.5;
		s->gains[d->cpu] += d->gain + (extra < 0x1p62 ? (uint64_t)extra : 0);
	}
	if (r->turns.has_waited && !c->is_estimate) {
		c->is_estimate = true;
		engine_notice_now(s->env->engine, NOTICE_ESTIMATED, NO_CPU, 1, c->counter->id);
	}
}

static bool covers(const struct pmu_choice *choice, unsigned cpu)
{
	for (size_t i = 0; i < choice->parts.count; i++)
		if (choice->parts.items[i].cpus[cpu])
			return true;
	return false;
}

static void submit(struct pmu_counts *s, const struct pmu_counter *c)
{
	uint64_t now_ns = clock_now_ns();
	for (unsigned cpu = 0; cpu < s->env->machine->cpu_count; cpu++) {
		if (covers(&c->choice, cpu))
			engine_submit(s->env->engine, c->series, cpu, now_ns,
				      (int64_t)s->gains[cpu]);
		s->gains[cpu] = 0;
	}
}

static void read_all(struct pmu_counts *s, bool is_last)
{
	for (struct pmu_counter *c = s->items; c < s->items + s->count; c++) {
		for (size_t i = 0; i < c->relays.count; i++)
			read_relay(s, c, &c->relays.items[i], is_last);
		submit(s, c);
	}
}

static void switch_relay(const struct relay *r, bool on)
{
	for (size_t i = 0; i < r->all.count; i++) {
		int fd = r->all.items[on ? i : r->all.count - 1 - i].fd;
		if (fd >= 0)
			(void)ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

static void switch_all(struct pmu_counts *s, bool on)
{
	for (const struct pmu_counter *c = s->items; c < s->items + s->count; c++)
		for (size_t i = 0; i < c->relays.count; i++)
			switch_relay(&c->relays.items[i], on);
}

static int start(struct source *source, struct error *err)
{
	struct pmu_counts *s = from_source(source);
	(void)err;
	s->running = true;
	if (s->env->scope->system_wide || !s->env->scope->on_exec)
		switch_all(s, true);
	return 0;
}

/* A host that asks for quicker rounds gets a reading in each. */
static uint64_t interval_ns(const struct settings *settings)
{
	uint64_t wanted_ns = settings->live_rate_ns;
	return wanted_ns && wanted_ns < TOTALS_INTERVAL_NS ? wanted_ns / 2 : TOTALS_INTERVAL_NS;
}

/* A thread's descriptors on all CPUs are read together, so one CPU's turn serves for all. */
static uint64_t drain(struct source *source, unsigned cpu)
{
	struct pmu_counts *s = from_source(source);
	if (cpu == 0 && s->running && clock_now_ns() >= s->due_ns) {
		s->due_ns = source_env_next_reading_ns(s->env, clock_now_ns(),
						       interval_ns(s->env->settings));
		read_all(s, false);
	}
	return SOURCE_EMPTY;
}

/* Leaves it closed, and succeeds, if the thread has exited or the CPU is offline. */
static int open_descriptor(const struct pmu_counts *s, const struct pmu_counter *c,
			   struct descriptor *d, pid_t tid, struct error *err)
{
	const struct scope *scope = s->env->scope;
	const struct pmu_subject subject = { .tid = tid,
					     .cpu = d->cpu,
					     .inherit = tid >= 0 && scope->inherit,
					     .on_exec = tid >= 0 && scope->on_exec };
	int fd = pmu_open(&c->choice, d->part, s->env->machine, subject, err);
	d->fd = fd < 0 ? -1 : fd;
	d->last = (struct pmu_reading){ 0 };
	return fd >= 0 || fd == -ESRCH || (fd == -ENODEV && tid < 0) ? 0 : fd;
}

static void reopen(struct pmu_counts *s, struct pmu_counter *c, struct relay *r, uint64_t online_ns)
{
	struct error err;
	r->turns = (struct turns){ 0 };
	if (open_descriptor(s, c, r->all.items, -1, &err) < 0) {
		report(s, c, NOTICE_SOURCE_FAILED, err.text);
		return;
	}
	switch_relay(r, true);
	engine_notice(s->env->engine, &(struct notice){ .kind = NOTICE_CPU_GAP,
							.cpu = r->all.items->cpu,
							.from_ns = online_ns,
							.to_ns = clock_now_ns(),
							.count = 1,
							.text = c->counter->id });
}

/* Going offline ends the events of a whole CPU. Those of threads and of shared PMUs go on. */
static void cpu_changed(struct source *source, unsigned cpu, bool online, uint64_t time_ns)
{
	struct pmu_counts *s = from_source(source);
	for (struct pmu_counter *c = s->items; s->running && c < s->items + s->count; c++) {
		if (online && !s->env->machine->cpus[cpu].present)
			report(s, c, NOTICE_SOURCE_FAILED,
			       "it leaves out a CPU that was plugged in during the capture");
		for (size_t i = 0; s->env->scope->system_wide && i < c->relays.count; i++) {
			struct relay *r = &c->relays.items[i];
			if (r->all.items->cpu != cpu || r->all.items->part->is_shared)
				continue;
			read_relay(s, c, r, true);
			submit(s, c);
			file_close(&r->all.items->fd);
			if (online)
				reopen(s, c, r, time_ns);
		}
	}
}

static void stop(struct source *source)
{
	struct pmu_counts *s = from_source(source);
	s->running = false;
	switch_all(s, false);
	read_all(s, true);
}

static void finish(struct source *source)
{
	const struct pmu_counts *s = from_source(source);
	for (const struct pmu_counter *c = s->items; c < s->items + s->count; c++) {
		bool starved = false;
		for (size_t i = 0; i < c->relays.count; i++)
			starved |= c->relays.items[i].turns.has_waited &&
				   !c->relays.items[i].turns.counted_ns;
		if (starved)
			report(s, c, NOTICE_HIDDEN,
			       "for a CPU or a thread it never had a turn on the PMU; select fewer "
			       "events, or stop the PMU's other user");
	}
}

static void close_source(struct source *source)
{
	struct pmu_counts *s = from_source(source);
	for (size_t k = 0; k < s->count; k++) {
		struct pmu_counter *c = &s->items[k];
		for (size_t i = 0; i < c->relays.count; i++) {
			struct relay *r = &c->relays.items[i];
			while (r->all.count)
				file_close(&r->all.items[--r->all.count].fd);
			free(r->all.items);
		}
		free(c->relays.items);
		pmu_choice_free(&c->choice);
	}
	free(s->items);
	free(s->gains);
	free(s);
}

static const struct source_ops ops = {
	.start = start,
	.drain = drain,
	.cpu_changed = cpu_changed,
	.stop = stop,
	.finish = finish,
	.close = close_source,
};

/* Adds to the counter's last relay, or to a new one. */
static int add_descriptor(const struct pmu_counts *s, struct pmu_counter *c, struct descriptor d,
			  pid_t tid, bool in_new_relay, struct error *err)
{
	if (in_new_relay && !array_push(&c->relays, (struct relay){ 0 }))
		return error_no_memory(err);
	struct relay *r = &c->relays.items[c->relays.count - 1];
	if (!array_push(&r->all, d))
		return error_no_memory(err);
	return open_descriptor(s, c, &r->all.items[r->all.count - 1], tid, err);
}

/* tid is -1 for the whole machine. A thread's time on a CPU that lacks the PMU is no waiting. */
static int open_subject(const struct pmu_counts *s, struct pmu_counter *c, pid_t tid,
			struct error *err)
{
	const struct machine *machine = s->env->machine;
	size_t opened = 0;
	int rc = 0;
	for (unsigned cpu = 0; tid >= 0 && rc == 0 && cpu < machine->cpu_count; cpu++)
		if (machine->cpus[cpu].present && !covers(&c->choice, cpu))
			rc = add_descriptor(s, c, (struct descriptor){ .cpu = cpu }, tid, !opened++,
					    err);
	for (size_t i = 0; i < c->choice.parts.count; i++) {
		struct descriptor d = { .part = &c->choice.parts.items[i] };
		for (; rc == 0 && d.cpu < machine->cpu_count; d.cpu++)
			if (d.part->cpus[d.cpu])
				rc = add_descriptor(s, c, d, tid, tid < 0 || !opened++, err);
	}
	return rc;
}

static int open_counter(struct pmu_counts *s, const struct counter *counter, struct error *err)
{
	const struct scope *scope = s->env->scope;
	struct pmu_counter *c = &s->items[s->count++];
	c->counter = counter;

	int rc = pmu_resolve(&c->choice, s->env->machine, counter->pmu, err);
	if (rc == 0)
		rc = engine_add_direct(s->env->engine, counter, false, &c->series, err);
	for (size_t i = 0; rc == 0 && i < (scope->system_wide ? 1 : scope->tid_count); i++)
		rc = open_subject(s, c, scope->system_wide ? -1 : scope->tids[i], err);
	if (rc < 0)
		error_prefix(err, "%s", counter->pmu);
	return rc;
}

static int open_source(struct source **out, const struct source_env *env, struct error *err)
{
	const struct selection *selection = env->selection;
	size_t wanted = 0;
	*out = NULL;
	for (size_t i = 0; i < selection->count; i++)
		wanted += selection->items[i].counter->pmu != NULL;
	if (!wanted)
		return 0;

	struct pmu_counts *s = malloc(sizeof(*s));
	if (!s)
		return error_no_memory(err);
	*s = (struct pmu_counts){ .source = { .ops = &ops, .if_detached = HARMS_TOTALS },
				  .env = env,
				  .items = calloc(wanted, sizeof(*s->items)),
				  .gains = calloc(env->machine->cpu_count, sizeof(*s->gains)) };
	int rc = s->items && s->gains ? 0 : error_no_memory(err);
	for (size_t i = 0; rc == 0 && i < selection->count; i++)
		if (selection->items[i].counter->pmu)
			rc = open_counter(s, selection->items[i].counter, err);
	if (rc < 0)
		close_source(&s->source);
	else
		*out = &s->source;
	return rc;
}

const struct source_type pmu_source = { .open = open_source, .provider = &pmu_provider };
