#include "host/commands/report/processes.h"

#include <math.h>

#include "host/text/json.h"
#include "host/text/number.h"
#include "host/text/table.h"

int processes_init(struct processes *p, struct stream *stream, struct error *err)
{
	int rc = sched_open(&p->model, stream, err);
	return rc < 0 ? rc : cpu_times_init(&p->times, stream, p->model, err);
}

void processes_free(struct processes *p)
{
	cpu_times_free(&p->times);
	sched_close(p->model);
}

static bool has_data(const struct processes *p)
{
	return p->model && sched_info(p->model)->has_switches;
}

static unsigned cpu_count(const struct processes *p)
{
	return stream_info(p->times.stream)->cpu_count;
}

static bool has_cpu(const struct processes *p, uint32_t cpu)
{
	return narrowing_has_cpu(stream_narrowing(p->times.stream), cpu);
}

/* For how long the scheduler was watched, inside the narrowing. */
static uint64_t watched_ns(const struct processes *p)
{
	const struct sched_info *info = sched_info(p->model);
	return narrowing_overlap_ns(stream_narrowing(p->times.stream),
				    (struct time_range){ info->from_ns, info->to_ns });
}

static uint64_t unknown_ns(const struct processes *p)
{
	uint64_t sum_ns = 0;
	for (uint32_t cpu = 0; cpu < cpu_count(p); cpu++)
		sum_ns += p->times.cpus[cpu].unknown_ns;
	return sum_ns;
}

static void add_time(struct table *t, uint64_t ns)
{
	table_cell(t, "%s", ns ? number_duration(ns).text : "0");
}

static void add_share(struct table *t, uint64_t ns, uint64_t whole_ns)
{
	table_cell(t, "%s",
		   number_fixed(whole_ns ? 100 * (double)ns / (double)whole_ns : NAN, 1).text);
}

static void print_cpus(const struct processes *p, FILE *out)
{
	static const char *const headings[] = { "CPU", "BUSY", "%", "SWITCHES", "UNACCOUNTED" };
	bool has_unknown = unknown_ns(p);
	struct table t = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(headings) - !has_unknown; i++)
		table_column(&t, TABLE_RIGHT, "%s", headings[i]);
	for (uint32_t cpu = 0; cpu < cpu_count(p); cpu++) {
		const struct cpu_time *time = &p->times.cpus[cpu];
		if (!has_cpu(p, cpu))
			continue;
		table_cell(&t, "%u", cpu);
		add_time(&t, time->busy_ns);
		add_share(&t, time->busy_ns, watched_ns(p));
		table_cell(&t, "%s", number_u64(time->switches).text);
		if (has_unknown)
			add_time(&t, time->unknown_ns);
	}
	fputc('\n', out);
	table_print(&t, out);
}

static void add_times(struct table *t, const struct task_times *times, uint64_t whole_ns)
{
	add_time(t, times->cpu_ns);
	add_share(t, times->cpu_ns, whole_ns);
	add_time(t, times->preempted_ns);
	add_time(t, times->blocked_ns);
	table_cell(t, "%s", number_u64(times->switches).text);
	table_cell(t, "%s", number_u64(times->migrations).text);
}

static const char *or_dash(const char *name)
{
	return *name ? name : "-";
}

static void add_process(struct table *t, const struct process_times *p, uint64_t shown,
			uint64_t whole_ns)
{
	bool is_alone = p->thread_count == 1 && p->threads->thread->tid == p->process->pid;
	table_cell(t, "%s", or_dash(p->process->name));
	table_cell(t, "%d", p->process->pid);
	add_times(t, &p->times, whole_ns);
	for (size_t i = 0; !is_alone && i < p->thread_count && i < shown; i++) {
		table_cell(t, "  %s", or_dash(p->threads[i].thread->name));
		table_cell(t, "%d", p->threads[i].thread->tid);
		add_times(t, &p->threads[i].times, whole_ns);
	}
	if (p->thread_count > shown) {
		table_cell(t, "  (%s more)", number_u64(p->thread_count - shown).text);
		table_end_row(t);
	}
}

static void print_processes(const struct processes *p, uint64_t shown, FILE *out)
{
	static const char *const headings[] = { "ID",	   "CPU TIME", "%",	    "PREEMPTED",
						"BLOCKED", "SWITCHES", "MIGRATIONS" };
	size_t count = p->times.processes.count;
	struct table t = { 0 };
	table_column(&t, TABLE_LEFT, "PROCESS, THREAD");
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		table_column(&t, TABLE_RIGHT, "%s", headings[i]);

	uint64_t rest_ns = 0;
	for (size_t i = 0; i < count; i++) {
		if (i < shown)
			add_process(&t, &p->times.processes.items[i], shown, watched_ns(p));
		else
			rest_ns += p->times.processes.items[i].times.cpu_ns;
	}
	if (count > shown) {
		table_cell(&t, "(%s more; see --threads)", number_u64(count - shown).text);
		table_cell(&t, "%s", "");
		add_time(&t, rest_ns);
		add_share(&t, rest_ns, watched_ns(p));
		table_end_row(&t);
	}
	fputc('\n', out);
	table_print(&t, out);
}

void processes_print(const struct processes *p, uint64_t shown, FILE *out)
{
	if (!has_data(p))
		return;
	print_cpus(p, out);
	if (!p->times.processes.count)
		fputs("\nNo thread ran or waited in this part of the capture.\n", out);
	else if (shown)
		print_processes(p, shown, out);
	if (!sched_info(p->model)->is_system_wide)
		fputs("Only the application's threads were followed.\n", out);
	if (unknown_ns(p))
		fprintf(out,
			"%s of the CPUs' time is unaccounted for, since their records do not say "
			"who ran.\nA thread's CPU time may be too low by that much, and its time "
			"off a CPU is uncertain.\n",
			number_duration(unknown_ns(p)).text);
	uint64_t missing = sched_info(p->model)->missing_switches;
	if (missing)
		fprintf(out, "The kernel wrote no record of at least %s switch%s.\n",
			number_u64(missing).text, missing == 1 ? "" : "es");
}

static void put_times(json_t *object, const char *name, const struct task_times *times)
{
	json_put(object, "name", json_text(*name ? name : NULL));
	json_put(object, "cpu_ns", json_u64(times->cpu_ns));
	json_put(object, "preempted_ns", json_u64(times->preempted_ns));
	json_put(object, "blocked_ns", json_u64(times->blocked_ns));
	json_put(object, "switches", json_u64(times->switches));
	json_put(object, "preemptions", json_u64(times->preemptions));
	json_put(object, "migrations", json_u64(times->migrations));
}

static json_t *thread_json(const void *threads, size_t index)
{
	const struct thread_times *t = (const struct thread_times *)threads + index;
	json_t *object = json_object();
	json_put(object, "tid", json_integer(t->thread->tid));
	put_times(object, t->thread->name, &t->times);
	return object;
}

static json_t *process_json(const void *processes, size_t index)
{
	const struct process_times *p = (const struct process_times *)processes + index;
	json_t *object = json_object();
	json_put(object, "pid", json_integer(p->process->pid));
	put_times(object, p->process->name, &p->times);
	json_put(object, "threads", json_list(p->thread_count, thread_json, p->threads));
	return object;
}

static json_t *cpu_json(const struct cpu_time *time, uint32_t cpu)
{
	json_t *object = json_object();
	json_put(object, "cpu", json_u64(cpu));
	json_put(object, "busy_ns", json_u64(time->busy_ns));
	json_put(object, "unaccounted_ns", json_u64(time->unknown_ns));
	json_put(object, "switches", json_u64(time->switches));
	return object;
}

void processes_put(const struct processes *p, json_t *root)
{
	json_t *cpus = has_data(p) ? json_array() : json_null();
	json_t *processes = has_data(p) ? json_list(p->times.processes.count, process_json,
						    p->times.processes.items)
					: json_null();
	json_t *scheduler = has_data(p) ? json_object() : json_null();
	if (has_data(p)) {
		for (uint32_t cpu = 0; cpu < cpu_count(p); cpu++)
			if (has_cpu(p, cpu))
				json_array_append_new(cpus, cpu_json(&p->times.cpus[cpu], cpu));
		json_put(scheduler, "system_wide",
			 json_boolean(sched_info(p->model)->is_system_wide));
		json_put(scheduler, "watched_ns", json_u64(watched_ns(p)));
		json_put(scheduler, "unaccounted_ns", json_u64(unknown_ns(p)));
		json_put(scheduler, "missing_switches",
			 json_u64(sched_info(p->model)->missing_switches));
	}
	json_put(root, "scheduler", scheduler);
	json_put(root, "cpus", cpus);
	json_put(root, "processes", processes);
}
