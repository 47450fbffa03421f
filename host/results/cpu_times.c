#include "host/results/cpu_times.h"

#include <stdlib.h>
#include <string.h>

static struct task_times *times_of(struct cpu_times *t, const struct sched_thread *thread)
{
	while (t->by_index.count <= thread->index) {
		if (!array_push(&t->by_index, (struct thread_times){ 0 })) {
			stream_out_of_memory(t->stream);
			return NULL;
		}
	}
	t->by_index.items[thread->index].thread = thread;
	return &t->by_index.items[thread->index].times;
}

static void on_stretch(void *context, const struct sched_stretch *s)
{
	struct cpu_times *t = context;
	struct cpu_time *cpu = &t->cpus[s->cpu];
	uint64_t ns = s->to_ns - s->from_ns;
	if (!s->thread) {
		cpu->unknown_ns += s->state == SCHED_UNKNOWN ? ns : 0;
		cpu->switches += s->ends_in_switch;
		return;
	}

	struct task_times *times = times_of(t, s->thread);
	if (times && s->state == SCHED_RUNNING) {
		cpu->busy_ns += ns;
		cpu->switches += s->ends_in_switch;
		times->cpu_ns += ns;
		times->switches += s->ends_in_switch;
		times->preemptions += s->ends_in_switch && s->letter == 'R';
		times->migrations += s->has_migrated;
	} else if (times && s->state == SCHED_PREEMPTED) {
		times->preempted_ns += ns;
	} else if (times && s->state == SCHED_BLOCKED) {
		times->blocked_ns += ns;
	}
}

int cpu_times_init(struct cpu_times *t, struct stream *stream, struct sched *model,
		   struct error *err)
{
	t->stream = stream;
	t->cpus = calloc(stream_info(stream)->cpu_count, sizeof(*t->cpus));
	if (!t->cpus)
		return error_no_memory(err);
	return sched_listen(model, &(struct sched_listener){ .stretch = on_stretch, .context = t },
			    err);
}

void cpu_times_free(struct cpu_times *t)
{
	free(t->cpus);
	free(t->by_index.items);
	free(t->threads);
	free(t->processes.items);
}

static int descending(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_times *a = left, *b = right;
	int order = descending(a->thread->process->index, b->thread->process->index);
	if (!order)
		order = descending(a->times.cpu_ns, b->times.cpu_ns);
	return order ? order : descending(b->thread->index, a->thread->index);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process_times *a = left, *b = right;
	int order = descending(a->times.cpu_ns, b->times.cpu_ns);
	return order ? order : descending(b->process->index, a->process->index);
}

static void add_times(struct task_times *sum, const struct task_times *more)
{
	sum->cpu_ns += more->cpu_ns;
	sum->preempted_ns += more->preempted_ns;
	sum->blocked_ns += more->blocked_ns;
	sum->switches += more->switches;
	sum->preemptions += more->preemptions;
	sum->migrations += more->migrations;
}

int cpu_times_sort(struct cpu_times *t, struct error *err)
{
	t->processes.count = 0;
	free(t->threads);
	t->threads = calloc(t->by_index.count + 1, sizeof(*t->threads));
	if (!t->threads)
		return error_no_memory(err);
	size_t count = 0;
	for (size_t i = 0; i < t->by_index.count; i++)
		if (t->by_index.items[i].thread)
			t->threads[count++] = t->by_index.items[i];
	qsort(t->threads, count, sizeof(*t->threads), compare_threads);

	for (const struct thread_times *next = t->threads; next < t->threads + count;) {
		struct process_times sum = { .process = next->thread->process, .threads = next };
		for (; next < t->threads + count && next->thread->process == sum.process; next++) {
			add_times(&sum.times, &next->times);
			sum.thread_count++;
		}
		if (!array_push(&t->processes, sum))
			return error_no_memory(err);
	}
	if (count)
		qsort(t->processes.items, t->processes.count, sizeof(*t->processes.items),
		      compare_processes);
	return 0;
}

void cpu_times_reset(struct cpu_times *t)
{
	memset(t->cpus, 0, stream_info(t->stream)->cpu_count * sizeof(*t->cpus));
	t->by_index.count = 0;
}
