#include "host/results/sched_threads.h"

#include <stdlib.h>

/* A program can rename itself without end. Past this, threads keep the names that they have. */
#define LIMIT_NAMES (1U << 18)

struct process_state {
	struct sched_process process;
	uint32_t thread_count;
};

static const char no_name[] = "";

void sched_threads_free(struct sched_threads *t)
{
	for (size_t i = 0; i < t->all.count; i++)
		free(t->all.items[i]->stack);
	arena_free(&t->arena);
	free(t->all.items);
	free(t->processes.items);
	free(t->free_threads.items);
	free(t->free_processes.items);
	map_free(&t->by_tid);
	map_free(&t->by_pid);
	string_map_free(&t->names);
}

static void *ran_out(struct sched_threads *t)
{
	stream_out_of_memory(t->stream);
	return NULL;
}

static const char *intern(struct sched_threads *t, const char *name, const char *otherwise)
{
	if (!name || !*name)
		return otherwise;
	const struct string_entry *known = string_map_find(&t->names, name);
	if (!known && t->names.entries.count < LIMIT_NAMES)
		known = string_map_put(&t->names, name, 0);
	return known ? known->key : otherwise;
}

void sched_threads_rename(struct sched_threads *t, struct thread_state *thread, const char *name)
{
	thread->thread.name = intern(t, name, thread->thread.name);
	if (thread->thread.tid == thread->process->pid)
		thread->process->name = thread->thread.name;
}

static struct process_state *add_process(struct sched_threads *t, int32_t pid)
{
	uint32_t index = (uint32_t)t->processes.count;
	if (t->free_processes.count) {
		index = t->free_processes.items[--t->free_processes.count];
	} else {
		struct process_state *room = arena_alloc(&t->arena, 1, sizeof(*room));
		if (!room || !array_push(&t->processes, room))
			return NULL;
	}
	*t->processes.items[index] = (struct process_state){ .process = { index, pid, no_name } };
	return map_put(&t->by_pid, (uint32_t)pid, index) ? t->processes.items[index] : NULL;
}

/* Unless another has taken the id meanwhile. */
static void release_id(struct map *ids, int32_t id, uint32_t index)
{
	const uint64_t *place = map_find(ids, (uint32_t)id);
	if (place && *place == index)
		map_remove(ids, (uint32_t)id);
}

static void leave_process(struct sched_threads *t, const struct sched_process *process)
{
	if (--t->processes.items[process->index]->thread_count)
		return;
	release_id(&t->by_pid, process->pid, process->index);
	if (!array_push(&t->free_processes, process->index))
		ran_out(t);
}

static struct sched_process *join_process(struct sched_threads *t, int32_t pid, bool is_new)
{
	const uint64_t *place = is_new ? NULL : map_find(&t->by_pid, (uint32_t)pid);
	struct process_state *joined = place ? t->processes.items[*place] : add_process(t, pid);
	if (!joined)
		return ran_out(t);
	joined->thread_count++;
	return &joined->process;
}

static struct thread_state *add_thread(struct sched_threads *t, int32_t pid, int32_t tid,
				       bool starts_process)
{
	if (t->all.count == SCHED_LIMIT_THREADS && !t->free_threads.count) {
		if (!t->is_full)
			stream_report(t->stream, NOTICE_LIMIT,
				      "gavial follows 262,144 threads, and cannot account for "
				      "the time of later ones; record for less long");
		t->is_full = true;
		map_remove(&t->by_tid, (uint32_t)tid);
		return NULL;
	}
	struct sched_process *process = join_process(t, pid > 0 ? pid : tid, starts_process);
	if (!process)
		return NULL;

	uint32_t index = (uint32_t)t->all.count;
	if (t->free_threads.count) {
		index = t->free_threads.items[--t->free_threads.count];
	} else {
		struct thread_state *room = arena_alloc(&t->arena, 1, sizeof(*room));
		if (!room || !array_push(&t->all, room))
			return ran_out(t);
	}
	*t->all.items[index] = (struct thread_state){ .thread = { index, tid, no_name, process },
						      .process = process,
						      .knows_process = pid > 0 };
	return map_put(&t->by_tid, (uint32_t)tid, index) ? t->all.items[index] : ran_out(t);
}

void sched_threads_forget_dead(struct sched_threads *t)
{
	for (uint32_t i = 0; i < t->all.count; i++) {
		struct thread_state *thread = t->all.items[i];
		if (thread->is_forgotten || thread->place != PLACE_UNKNOWN ||
		    thread->letter != 'X' || !array_push(&t->free_threads, i))
			continue;
		release_id(&t->by_tid, thread->thread.tid, i);
		leave_process(t, thread->process);
		free(thread->stack);
		thread->stack = NULL;
		thread->is_forgotten = true;
	}
}

void sched_threads_complete(struct sched_threads *t, struct thread_state *thread, int32_t pid,
			    uint64_t time_ns)
{
	const struct tasks *tasks = stream_tasks(t->stream);
	if (!thread->knows_process && pid > 0) {
		thread->knows_process = true;
		struct sched_process *process = join_process(t, pid, false);
		if (process) {
			leave_process(t, thread->process);
			thread->thread.process = thread->process = process;
			thread->judged_name = NULL;
		}
	}
	if (!*thread->thread.name)
		sched_threads_rename(t, thread, tasks_name(tasks, thread->thread.tid, time_ns));
	if (!*thread->process->name)
		thread->process->name =
			intern(t, tasks_name(tasks, thread->process->pid, time_ns), no_name);
}

struct thread_state *sched_threads_obtain(struct sched_threads *t, int32_t pid, int32_t tid,
					  uint64_t time_ns)
{
	struct thread_state *thread = sched_threads_find(t, tid);
	/* The fork of a thread that has taken the id was lost. */
	if (thread && pid > 0 && thread->knows_process && thread->process->pid != pid)
		thread = NULL;
	if (!thread) {
		bool is_shared;
		const struct tasks *tasks = stream_tasks(t->stream);
		if (pid <= 0)
			pid = tasks_identify(tasks, tasks_thread_key(tasks, tid, time_ns, time_ns,
								     &is_shared))
				      .pid;
		thread = add_thread(t, pid, tid, false);
	}
	if (thread)
		sched_threads_complete(t, thread, pid, time_ns);
	return thread;
}

struct thread_state *sched_threads_fork(struct sched_threads *t, const struct sched_event *fork)
{
	const struct thread_state *parent = sched_threads_find(t, fork->parent.tid);
	struct thread_state *child = add_thread(t, fork->pid, fork->tid, fork->pid == fork->tid);
	if (child && parent)
		sched_threads_rename(t, child, parent->thread.name);
	if (child)
		sched_threads_complete(t, child, fork->pid, fork->time_ns);
	return child;
}

void sched_threads_swap_ids(struct sched_threads *t, struct thread_state *a, struct thread_state *b)
{
	/* Both keys are there, so nothing is allocated. */
	map_put(&t->by_tid, (uint32_t)a->thread.tid, b->thread.index);
	map_put(&t->by_tid, (uint32_t)b->thread.tid, a->thread.index);
	int32_t tid = a->thread.tid;
	a->thread.tid = b->thread.tid;
	b->thread.tid = tid;
	a->judged_name = b->judged_name = NULL;
}

bool sched_threads_is_inside(const struct sched_threads *t, struct thread_state *thread)
{
	const struct sched_process *process = thread->process;
	if (thread->judged_name != thread->thread.name ||
	    thread->judged_process_name != process->name) {
		thread->judged_name = thread->thread.name;
		thread->judged_process_name = process->name;
		thread->is_inside = narrowing_has_thread(stream_narrowing(t->stream), process->pid,
							 thread->thread.tid, process->name,
							 thread->thread.name);
	}
	return thread->is_inside;
}
