#include "daemon/output/history/task_table.h"

#include <stdlib.h>

#include "support/array.h"
#include "support/text.h"

/* /proc has longer names for kernel threads than TASK_NAME_BYTES. */
#define NAME_BYTES 64

enum kept_change_kind {
	KEPT_NAME,
	KEPT_EXEC,
	KEPT_FORK,
	KEPT_EXIT,
	/* These make up a process's space. */
	KEPT_EXECUTABLE,
	KEPT_MAPS,
	KEPT_MAPPING,
};

struct kept_thread {
	int32_t pid;
	bool has_exited; /* a first thread, which names its process for as long as that lives */
	char name[NAME_BYTES];
};

struct kept_process {
	size_t threads;
	int32_t maps_tid;    /* the thread that is given out with the maps */
	struct buffer space; /* a tape */
};

#define THREAD_BYTES (sizeof(struct kept_thread) + 3 * sizeof(struct map_slot))
#define PROCESS_BYTES (sizeof(struct kept_process) + 3 * sizeof(struct map_slot))

static void *at(uint64_t address)
{
	return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static void *find(const struct map *m, int32_t id)
{
	const uint64_t *address = map_find(m, (uint32_t)id);
	return address ? at(*address) : NULL;
}

/* A new, zeroed item; or NULL. */
static void *make(struct task_table *t, struct map *m, int32_t id, size_t size)
{
	void *item = calloc(1, size);
	if (item && map_put(m, (uint32_t)id, (uintptr_t)item))
		return item;
	free(item);
	t->failed = true;
	return NULL;
}

static void clear_space(struct task_table *t, struct kept_process *p)
{
	t->bytes -= p->space.capacity;
	buffer_free(&p->space);
}

static void remove_thread(struct task_table *t, int32_t tid)
{
	struct kept_thread *thread = find(&t->threads, tid);
	if (!thread)
		return;
	struct kept_process *p = find(&t->processes, thread->pid);
	if (p && !--p->threads) {
		clear_space(t, p);
		map_remove(&t->processes, (uint32_t)thread->pid);
		free(p);
		t->bytes -= PROCESS_BYTES;
	}
	map_remove(&t->threads, (uint32_t)tid);
	free(thread);
	t->bytes -= THREAD_BYTES;
}

static void end_thread(struct task_table *t, int32_t pid, int32_t tid)
{
	struct kept_thread *first = find(&t->threads, pid);
	if (first && tid == pid)
		first->has_exited = true;
	else
		remove_thread(t, tid);

	const struct kept_process *p = find(&t->processes, pid);
	if (first && first->has_exited && (!p || p->threads == 1))
		remove_thread(t, pid);
}

static struct kept_thread *add_thread(struct task_table *t, int32_t pid, int32_t tid)
{
	struct kept_process *p = find(&t->processes, pid);
	if (!p && (p = make(t, &t->processes, pid, sizeof(*p))))
		t->bytes += PROCESS_BYTES;
	struct kept_thread *thread = p ? make(t, &t->threads, tid, sizeof(*thread)) : NULL;
	if (!thread)
		return NULL;
	thread->pid = pid;
	p->threads++;
	t->bytes += THREAD_BYTES;
	return thread;
}

static void set_name(struct task_table *t, int32_t pid, int32_t tid, const char *name)
{
	struct kept_thread *thread = find(&t->threads, tid);
	if (!thread || thread->pid != pid || thread->has_exited) {
		remove_thread(t, tid);
		thread = add_thread(t, pid, tid);
	}
	if (thread)
		text_format(thread->name, sizeof(thread->name), "%s", name);
}

/* Adds the entry, or else a copy of the whole of another space. */
static void grow_space(struct task_table *t, struct kept_process *p, const struct tape_entry *entry,
		       const struct buffer *other)
{
	t->bytes -= p->space.capacity;
	if (entry)
		tape_copy(&p->space, entry);
	else
		buffer_add(&p->space, other->data, other->length);
	t->bytes += p->space.capacity;
	t->failed |= p->space.failed;
}

static void fork_thread(struct task_table *t, const struct kept_change *c)
{
	const struct kept_thread *parent = find(&t->threads, c->parent_tid);
	/* The child of a thread that /proc no longer had may itself have been there. */
	if (!parent || c->tid == c->parent_tid)
		return;
	set_name(t, c->pid, c->tid, parent->name);

	const struct kept_process *from = find(&t->processes, c->parent_pid);
	struct kept_process *p = find(&t->processes, c->pid);
	if (!p || !from || p == from)
		return;
	clear_space(t, p);
	if (from->space.length)
		grow_space(t, p, NULL, &from->space);
}

static void apply(struct task_table *t, const struct tape_entry *entry)
{
	const struct kept_change *c = entry->bytes;
	if (c->kind == KEPT_NAME || c->kind == KEPT_EXEC)
		set_name(t, c->pid, c->tid, (const char *)(c + 1));
	else if (c->kind == KEPT_FORK)
		fork_thread(t, c);
	else if (c->kind == KEPT_EXIT)
		end_thread(t, c->pid, c->tid);

	struct kept_process *p = find(&t->processes, c->pid);
	if (p && c->kind == KEPT_EXEC)
		clear_space(t, p);
	else if (p && c->kind >= KEPT_EXECUTABLE)
		grow_space(t, p, entry, NULL);
}

void task_table_take(struct task_table *t, const struct tape_entry *entry)
{
	const struct kept_change *c = entry->bytes;
	if (!c->time_ns)
		apply(t, entry);
	else if (c->time_ns >= t->read_ns)
		tape_copy(&t->pending, entry);
	t->failed |= t->pending.failed;
}

static int by_time(const void *left, const void *right)
{
	const struct kept_change *a = ((const struct tape_entry *)left)->bytes;
	const struct kept_change *b = ((const struct tape_entry *)right)->bytes;
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return (a > b) - (a < b);
}

void task_table_advance(struct task_table *t, uint64_t time_ns)
{
	ARRAY(struct tape_entry) due = { 0 };
	struct buffer later = { 0 };
	struct cursor pending = cursor_over(t->pending.data, t->pending.length);

	for (struct tape_entry entry; tape_next(&pending, &entry);) {
		if (((const struct kept_change *)entry.bytes)->time_ns >= time_ns)
			tape_copy(&later, &entry);
		else if (!array_push(&due, entry))
			t->failed = true;
	}
	if (due.count)
		qsort(due.items, due.count, sizeof(*due.items), by_time);
	for (size_t i = 0; i < due.count; i++)
		apply(t, &due.items[i]);
	free(due.items);
	buffer_free(&t->pending);
	t->pending = later;
	t->failed |= later.failed;
}

static void text_to_tape(struct buffer *tape, struct kept_change change, const char *text)
{
	tape_add(tape, TAPE_TASK, &change, sizeof(change), text, strlen(text) + 1);
}

void task_change_to_tape(struct buffer *tape, const struct perf_record *record,
			 const uint64_t *words, size_t count)
{
	struct kept_change c = { .time_ns = record->time_ns,
				 .pid = record->pid,
				 .tid = record->tid };
	if (record->pid <= 0 || record->tid <= 0)
		return;

	if (record->type == PERF_RECORD_COMM) {
		c.kind = record->comm.is_exec ? KEPT_EXEC : KEPT_NAME;
		text_to_tape(tape, c, record->comm.name);
	} else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
		c.kind = record->type == PERF_RECORD_FORK ? KEPT_FORK : KEPT_EXIT;
		c.parent_pid = record->task.parent_pid;
		c.parent_tid = record->task.parent_tid;
		text_to_tape(tape, c, "");
	} else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
		c.kind = KEPT_MAPPING;
		c.path_offset = (uint32_t)(record->mapping.path - (const char *)words);
		tape_add(tape, TAPE_TASK, &c, sizeof(c), words, count * sizeof(*words));
	}
}

/* As perf's records, they tell only of memory with code: "START-END r-xp ...". */
static void add_code_lines(struct buffer *out, const char *maps)
{
	while (*maps) {
		size_t length = strcspn(maps, "\n");
		size_t x = strcspn(maps, " \n") + 3;
		length += maps[length] == '\n';
		if (x < length && maps[x] == 'x')
			buffer_add(out, maps, length);
		maps += length;
	}
}

void task_table_add(struct task_table *t, const struct proc_task *task)
{
	struct kept_change c = { .pid = task->pid, .tid = task->tid };
	struct buffer tape = { 0 }, code = { 0 };

	text_to_tape(&tape, c, task->name);
	c.kind = KEPT_EXECUTABLE;
	if (!find(&t->processes, task->pid))
		text_to_tape(&tape, c, task->executable);
	c.kind = KEPT_MAPS;
	add_code_lines(&code, task->maps ? task->maps : "");
	if (code.length)
		text_to_tape(&tape, c, buffer_text(&code));

	struct cursor changes = cursor_over(tape.data, tape.length);
	for (struct tape_entry entry; tape_next(&changes, &entry);)
		apply(t, &entry);
	t->failed |= tape.failed || code.failed;
	buffer_free(&tape);
	buffer_free(&code);
}

/* The map's first entry from *place on, which starts at 0; NULL after the last. */
static const struct map_slot *next_slot(const struct map *m, size_t *place)
{
	while (*place < m->capacity)
		if (m->slots[(*place)++].used)
			return &m->slots[*place - 1];
	return NULL;
}

static struct cursor space_of(const struct kept_process *p)
{
	return cursor_over(p->space.data, p->space.length);
}

void task_table_write(const struct task_table *t, struct buffer *tape)
{
	const struct map_slot *slot;
	for (size_t place = 0; (slot = next_slot(&t->threads, &place));) {
		const struct kept_thread *thread = at(slot->value);
		text_to_tape(tape,
			     (struct kept_change){ .pid = thread->pid, .tid = (int32_t)slot->key },
			     thread->name);
	}
	for (size_t place = 0; (slot = next_slot(&t->processes, &place));) {
		struct cursor space = space_of(at(slot->value));
		for (struct tape_entry entry; tape_next(&space, &entry);) {
			const struct kept_change *kept = entry.bytes;
			struct kept_change c = *kept;
			c.time_ns = 0;
			c.pid = (int32_t)slot->key;
			tape_add(tape, TAPE_TASK, &c, sizeof(c), kept + 1,
				 entry.length - sizeof(c));
		}
	}
	if (t->pending.length)
		buffer_add(tape, t->pending.data, t->pending.length);
}

/* After an exec, the first file that is mapped is the program. */
static void describe_space(struct proc_task *task, const struct kept_process *p, bool with_maps)
{
	struct cursor space = space_of(p);
	struct tape_entry entry;
	for (int i = 0; i < 2 && tape_next(&space, &entry); i++) {
		const struct kept_change *c = entry.bytes;
		const char *text = (const char *)(c + 1) + c->path_offset;
		if (c->kind == KEPT_MAPS)
			task->maps = with_maps ? text : NULL;
		else if (!i)
			task->executable = text;
	}
}

void task_table_visit(const struct task_table *t,
		      void (*visit)(void *argument, const struct proc_task *task), void *argument)
{
	const struct map_slot *slot;
	for (size_t place = 0; (slot = next_slot(&t->threads, &place));) {
		const struct kept_thread *thread = at(slot->value);
		struct kept_process *p = find(&t->processes, thread->pid);
		struct proc_task task = { thread->pid, (int32_t)slot->key, "", thread->name, NULL };
		if (!p->maps_tid)
			p->maps_tid = task.tid;
		describe_space(&task, p, p->maps_tid == task.tid);
		visit(argument, &task);
	}
}

void task_table_visit_mappings(const struct task_table *t,
			       void (*visit)(void *argument, int32_t pid, const uint64_t *words,
					     size_t count),
			       void *argument)
{
	const struct map_slot *slot;
	for (size_t place = 0; (slot = next_slot(&t->processes, &place));) {
		struct cursor space = space_of(at(slot->value));
		for (struct tape_entry entry; tape_next(&space, &entry);) {
			const struct kept_change *c = entry.bytes;
			if (c->kind == KEPT_MAPPING)
				visit(argument, (int32_t)slot->key, (const void *)(c + 1),
				      (entry.length - sizeof(*c)) / sizeof(uint64_t));
		}
	}
}

void task_table_free(struct task_table *t)
{
	const struct map_slot *slot;
	for (size_t place = 0; (slot = next_slot(&t->threads, &place));)
		free(at(slot->value));
	for (size_t place = 0; (slot = next_slot(&t->processes, &place));) {
		struct kept_process *p = at(slot->value);
		buffer_free(&p->space);
		free(p);
	}
	map_free(&t->threads);
	map_free(&t->processes);
	buffer_free(&t->pending);
	*t = (struct task_table){ 0 };
}
