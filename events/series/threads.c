#include "events/series/threads.h"

#include <stdlib.h>
#include <string.h>

/* Of the threads that a rename may have been about. */
#define MAX_ASKED 64

static struct thread *thread_at(const uint64_t *value)
{
	return value ? (struct thread *)(uintptr_t)*value : NULL;
}

static struct thread *find(const struct threads *t, int32_t tid)
{
	return thread_at(map_find(&t->by_tid, (uint32_t)tid));
}

static void set_name(struct thread *thread, const char *name)
{
	size_t length = strnlen(name, THREAD_NAME_BYTES - 1);
	memcpy(thread->name, name, length);
	thread->name[length] = '\0';
	thread->name_hash = map_hash(name, length);
	thread->has_name = true;
	thread->name_is_doubtful = thread->name_was_used = false;
}

static void set_cgroup(struct threads *t, struct thread *thread, const char *cgroup, size_t length)
{
	char *copy = length && thread != &t->unknown ? strndup(cgroup, length) : NULL;
	t->ran_out |= length && !copy;
	free(thread->cgroup);
	thread->cgroup = copy;
	thread->cgroup_hash = copy ? map_hash(copy, length) : 0;
	thread->cgroup_was_read_late = thread->cgroup_was_used = false;
}

/* One that nothing is known about, in the table if there is room. */
static struct thread *add_blank(struct threads *t, int32_t tid)
{
	struct thread *thread = malloc(sizeof(*thread));
	if (!thread || !map_put(&t->by_tid, (uint32_t)tid, (uintptr_t)thread)) {
		free(thread);
		t->ran_out = true;
		thread = &t->unknown;
	}
	*thread = (struct thread){ .pid = -1 };
	return thread;
}

static void ask(struct threads *t, int32_t tid, struct thread *thread)
{
	struct buffer cgroup = { 0 };
	char name[THREAD_NAME_BYTES];
	int32_t pid;
	if (t->source->look_up(tid, &pid, name, t->with_cgroups ? &cgroup : NULL)) {
		thread->pid = pid;
		set_name(thread, name);
	}
	set_cgroup(t, thread, buffer_text(&cgroup), cgroup.length);
	buffer_free(&cgroup);
}

static void note_sibling(struct threads *t, int32_t tid, int32_t pid)
{
	if (pid > 0 && pid != tid)
		threads_get(t, pid)->has_siblings = true;
}

struct thread *threads_look_up(struct threads *t, int32_t tid)
{
	struct thread *thread = add_blank(t, tid);
	if (thread == &t->unknown)
		return thread;

	thread->lives = 1;
	if (tid) {
		ask(t, tid, thread);
		note_sibling(t, tid, thread->pid);
	} else {
		/* The idle tasks, one on each CPU. */
		thread->pid = 0;
		set_name(thread, "swapper");
		set_cgroup(t, thread, "/", 1);
	}
	return thread;
}

void threads_add(struct threads *t, int32_t tid, int32_t parent_tid, unsigned birth)
{
	struct thread *parent = threads_get(t, parent_tid);
	struct thread *thread = find(t, tid);
	if (!thread)
		thread = add_blank(t, tid);
	if (thread == parent || thread == &t->unknown)
		return;

	thread->lives++;
	thread->has_siblings = false;
	thread->pid = birth & BORN_THREAD ? parent->pid : tid;
	if (parent->pid < 0 || (t->with_cgroups && (birth & BORN_ELSEWHERE))) {
		ask(t, tid, thread);
		thread->cgroup_was_read_late = true;
	} else {
		set_cgroup(t, thread, parent->cgroup, parent->cgroup ? strlen(parent->cgroup) : 0);
		thread->cgroup_was_read_late = parent->cgroup_was_read_late;
		parent->cgroup_was_used = true;
	}
	note_sibling(t, tid, thread->pid);
}

static bool may_be_replaced(const struct thread *thread, const char *old_name)
{
	return old_name && thread->has_siblings && strcmp(thread->name, old_name) != 0;
}

bool threads_rename(struct threads *t, int32_t tid, const char *old_name, const char *name)
{
	struct thread *thread = threads_get(t, tid);
	bool was_right = !thread->name_was_used || !may_be_replaced(thread, old_name);
	set_name(thread, name);
	return was_right;
}

enum name_now {
	NAME_UNKNOWN, /* the thread has gone, or has a third name */
	NAME_OLD,
	NAME_NEW,
};

static enum name_now name_now(const struct threads *t, int32_t tid, const char *old_name,
			      const char *name)
{
	char now[THREAD_NAME_BYTES];
	if (!t->source->look_up(tid, &(int32_t){ 0 }, now, NULL))
		return NAME_UNKNOWN;
	return strcmp(now, name) == 0	    ? NAME_NEW
	       : strcmp(now, old_name) == 0 ? NAME_OLD
					    : NAME_UNKNOWN;
}

bool threads_rename_by(struct threads *t, int32_t by_tid, const char *old_name, const char *name)
{
	struct thread *by = threads_get(t, by_tid);
	bool is_alone = by->pid == by_tid && !by->has_siblings;
	enum name_now own = is_alone			      ? NAME_NEW
			    : strcmp(by->name, old_name) != 0 ? NAME_OLD
							      : name_now(t, by_tid, old_name, name);

	/* Those that had the old name, and may have it no longer. */
	struct thread *renamed = own == NAME_OLD ? NULL : by;
	struct thread *others[MAX_ASKED];
	size_t count = 0, asked = 0;
	for (size_t i = 0; own != NAME_NEW && i < t->by_tid.capacity && count < MAX_ASKED; i++) {
		const struct map_slot *slot = &t->by_tid.slots[i];
		struct thread *other = slot->used ? thread_at(&slot->value) : by;
		if (other == by || other->pid != by->pid || strcmp(other->name, old_name) != 0)
			continue;
		enum name_now now = asked++ < MAX_ASKED
					    ? name_now(t, (int32_t)slot->key, old_name, name)
					    : NAME_UNKNOWN;
		if (now == NAME_NEW && !renamed) {
			set_name(other, name);
			return true;
		}
		if (now != NAME_OLD)
			others[count++] = other;
	}

	bool was_right = true;
	if (may_be_replaced(by, old_name)) {
		was_right = !by->name_was_used;
		by->name_is_doubtful = true;
	}
	if (!renamed)
		renamed = count ? others[--count] : by;
	set_name(renamed, name);
	renamed->name_is_doubtful = count || (renamed == by && own == NAME_OLD);
	while (count)
		others[--count]->name_is_doubtful = true;
	return was_right;
}

static bool move_one(struct threads *t, struct thread *thread, const char *cgroup, size_t length)
{
	bool was_right = !thread->cgroup_was_read_late || !thread->cgroup_was_used ||
			 thread->cgroup_hash != map_hash(cgroup, length);
	set_cgroup(t, thread, cgroup, length);
	return was_right;
}

/* The cgroup of a thread that has gone is not known from here on. */
static bool move_as_source_says(struct threads *t, int32_t tid, struct thread *thread)
{
	struct buffer now = { 0 };
	char name[THREAD_NAME_BYTES];
	t->source->look_up(tid, &(int32_t){ 0 }, name, &now);
	bool was_right = move_one(t, thread, buffer_text(&now), now.length);
	thread->cgroup_was_read_late = true;
	buffer_free(&now);
	return was_right;
}

static bool is_domain(const struct threads *t, const struct thread *thread)
{
	return thread->cgroup && t->source->is_domain(thread->cgroup);
}

bool threads_move(struct threads *t, int32_t tid, const char *cgroup, size_t length)
{
	struct thread *thread = threads_get(t, tid);
	bool left_domain =
		thread->has_siblings && !thread->cgroup_was_read_late && is_domain(t, thread);
	bool was_right = move_one(t, thread, cgroup, length);
	if (!thread->has_siblings)
		return was_right;

	bool takes_all = left_domain || is_domain(t, thread);
	for (size_t i = 0; i < t->by_tid.capacity; i++) {
		const struct map_slot *slot = &t->by_tid.slots[i];
		struct thread *other = slot->used ? thread_at(&slot->value) : thread;
		if (other != thread && other->pid == tid)
			was_right &= takes_all ? move_one(t, other, cgroup, length)
					       : move_as_source_says(t, (int32_t)slot->key, other);
	}
	return was_right;
}

static void free_thread(struct thread *thread)
{
	free(thread->cgroup);
	free(thread);
}

/* The kernel frees a thread a while after its id, which may have a new owner by then. */
void threads_remove(struct threads *t, int32_t tid)
{
	struct thread *thread = find(t, tid);
	if (!thread || --thread->lives)
		return;
	map_remove(&t->by_tid, (uint32_t)tid);
	free_thread(thread);
}

void threads_free(struct threads *t)
{
	for (size_t i = 0; i < t->by_tid.capacity; i++)
		if (t->by_tid.slots[i].used)
			free_thread(thread_at(&t->by_tid.slots[i].value));
	map_free(&t->by_tid);
}
