#include "host/stream/tasks.h"

#include <stdlib.h>
#include <string.h>

#include "support/arena.h"
#include "support/array.h"
#include "support/map.h"
#include "support/string_map.h"

#define LIMIT_NAME_BYTES (24U << 20)
#define LIMIT_MAPPING_BYTES (256U << 20)
#define LIMIT_TEXT_LENGTH 4096

/* Bounds the walk from child to parent, which a damaged capture can make a circle. */
#define LIMIT_ANCESTORS 64

/* Histories are lists with the newest first. This bounds the search for a late record's place. */
#define LIMIT_REORDERING 256

#define RECENT_LAYOUTS 256

enum change_kind {
	CHANGE_NAME,
	CHANGE_MAPPING,
	CHANGE_EXEC,
	CHANGE_FORK,
	CHANGE_EXIT,
};

struct task_change {
	struct task_change *earlier;
	uint64_t time_ns;
	enum change_kind kind;
	union {
		int32_t parent; /* of a fork: the thread, or in an address space the process */
		int32_t key;	/* of a fork among the lives: the new thread's */
	};
	const void *value; /* the name or the mapping */
};

struct task {
	int32_t tid;
	int32_t pid;
	int32_t first_pid; /* that of the earliest record, which was at first_ns */
	uint64_t first_ns;
	struct task_change *names;
	struct task_change *lives; /* forks and exits */
	uint64_t unknown_from_ns;  /* a fork that found the table full, or 0 */
	struct task_change *space; /* of the process whose id this is */
};

struct birth {
	int32_t tid;
	int32_t pid;
	const struct task_change *fork;
};

struct region {
	uint64_t start;
	uint64_t end;
	const struct mapping *mapping;
};

/* A process's mappings between two changes, the newest first. Each frame of a stack searches it. */
struct space_layout {
	int32_t pid;
	uint64_t space_changes; /* the table's, when it was made */
	uint64_t from_ns;
	uint64_t last_ns;
	ARRAY(struct region) regions;
	bool failed;
};

struct tasks {
	struct arena arena;
	size_t name_bytes;
	size_t mapping_bytes;
	ARRAY(struct task) all;
	struct map places;	    /* tid -> index in all */
	ARRAY(struct birth) births; /* the keys below TASKS_OTHER_THREADS count through these */
	bool has_doubtful_ids;	    /* one may have had two owners */
	struct string_map texts;
	char *kallsyms;
	bool has_mappings;
	uint64_t spaces_end_ns; /* or 0 */
	uint64_t space_changes;
	struct space_layout *layouts; /* by a hash of the pid */
};

int tasks_open(struct tasks **out, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	if (*out && ((*out)->layouts = calloc(RECENT_LAYOUTS, sizeof(struct space_layout))))
		return 0;
	free(*out);
	*out = NULL;
	return error_no_memory(err);
}

void tasks_close(struct tasks *t)
{
	if (!t)
		return;
	arena_free(&t->arena);
	free(t->all.items);
	map_free(&t->places);
	free(t->births.items);
	string_map_free(&t->texts);
	free(t->kallsyms);
	for (size_t i = 0; i < RECENT_LAYOUTS; i++)
		free(t->layouts[i].regions.items);
	free(t->layouts);
	free(t);
}

static struct task *find_task(const struct tasks *t, int32_t tid)
{
	const uint64_t *place = map_find(&t->places, (uint32_t)tid);
	return place ? &t->all.items[*place] : NULL;
}

static struct task *obtain_task(struct tasks *t, int32_t tid)
{
	const uint64_t *place = map_find(&t->places, (uint32_t)tid);
	if (place)
		return &t->all.items[*place];
	if (t->name_bytes > LIMIT_NAME_BYTES)
		return NULL;
	t->name_bytes += sizeof(struct task) + 2 * sizeof(struct map_slot);
	if (!array_push(&t->all, (struct task){ .tid = tid }) ||
	    !map_put(&t->places, (uint32_t)tid, t->all.count - 1)) {
		t->arena.failed = true;
		return NULL;
	}
	return &t->all.items[t->all.count - 1];
}

/* One copy of each text. Its size is added to *spent. */
static const char *intern(struct tasks *t, const char *text, size_t length, size_t *spent)
{
	length = strnlen(text, length < LIMIT_TEXT_LENGTH ? length : LIMIT_TEXT_LENGTH);
	const struct string_entry *known = string_map_find_bytes(&t->texts, text, length);
	if (!known) {
		known = string_map_put_bytes(&t->texts, text, length, 0);
		*spent += length + 2 * sizeof(struct map_slot);
	}
	t->arena.failed |= !known;
	return known ? known->key : "";
}

static struct task_change *add_change(struct tasks *t, struct task_change **history,
				      struct task_change change, size_t *spent)
{
	struct task_change *kept = arena_alloc(&t->arena, 1, sizeof(*kept));
	if (!kept)
		return NULL;
	*spent += sizeof(*kept);
	for (int i = 0; i < LIMIT_REORDERING && *history && (*history)->time_ns > change.time_ns;
	     i++)
		history = &(*history)->earlier;
	*kept = change;
	kept->earlier = *history;
	*history = kept;
	return kept;
}

static void change_name(struct tasks *t, int32_t pid, int32_t tid, struct task_change change)
{
	struct task *task = obtain_task(t, tid);
	if (!task)
		return;
	if (pid)
		task->pid = pid;
	if (pid && (!task->first_pid || change.time_ns <= task->first_ns)) {
		task->first_pid = pid;
		task->first_ns = change.time_ns;
	}
	add_change(t, &task->names, change, &t->name_bytes);
}

/* From the first change that is not kept, an address could be given to the wrong file. */
static bool has_room_for_space(struct tasks *t, uint64_t time_ns)
{
	if (t->mapping_bytes <= LIMIT_MAPPING_BYTES)
		return true;
	if (!t->spaces_end_ns || time_ns < t->spaces_end_ns)
		t->spaces_end_ns = time_ns + !time_ns;
	return false;
}

static void change_space(struct tasks *t, int32_t pid, struct task_change change)
{
	struct task *task = obtain_task(t, pid);
	t->space_changes++;
	if (task)
		add_change(t, &task->space, change, &t->mapping_bytes);
}

void tasks_set_name(struct tasks *t, int32_t pid, int32_t tid, uint64_t time_ns, const char *name,
		    size_t length)
{
	if (t->name_bytes > LIMIT_NAME_BYTES)
		return;
	const char *text = intern(t, name, length, &t->name_bytes);
	change_name(t, pid, tid,
		    (struct task_change){ .time_ns = time_ns, .kind = CHANGE_NAME, .value = text });
}

void tasks_set_pid(struct tasks *t, int32_t pid, int32_t tid)
{
	struct task *task = obtain_task(t, tid);
	if (task)
		task->pid = task->first_pid = pid;
}

/* Several events may each report one fork, so only an exit parts two threads. */
static bool is_rebirth(const struct task_change *c)
{
	return c->kind == CHANGE_FORK && c->earlier && c->earlier->kind == CHANGE_EXIT;
}

/* Records of different CPUs come in any order, so an exit may arrive after the next fork. */
static const struct task_change *change_life(struct tasks *t, int32_t tid,
					     struct task_change change)
{
	struct task *task = t->name_bytes > LIMIT_NAME_BYTES ? NULL : obtain_task(t, tid);
	const struct task_change *kept =
		task ? add_change(t, &task->lives, change, &t->name_bytes) : NULL;
	for (const struct task_change *c = kept ? task->lives : NULL; c && !t->has_doubtful_ids;
	     c = c->earlier)
		t->has_doubtful_ids = is_rebirth(c);
	return kept;
}

static void note_birth(struct tasks *t, int32_t pid, int32_t tid, uint64_t time_ns)
{
	struct task_change change = { .time_ns = time_ns,
				      .kind = CHANGE_FORK,
				      .key = TASKS_OTHER_THREADS - 1 - (int32_t)t->births.count };
	const struct task_change *fork = NULL;
	if (array_reserve(&t->births.items, &t->births.capacity, t->births.count + 1,
			  sizeof(struct birth)))
		fork = change_life(t, tid, change);
	else
		t->arena.failed = true;
	if (fork) {
		t->births.items[t->births.count++] = (struct birth){ tid, pid, fork };
		t->name_bytes += sizeof(struct birth);
		return;
	}

	struct task *task = find_task(t, tid);
	if (task && !task->unknown_from_ns)
		task->unknown_from_ns = time_ns;
	t->has_doubtful_ids = true;
}

void tasks_exit(struct tasks *t, int32_t tid, uint64_t time_ns)
{
	change_life(t, tid, (struct task_change){ .time_ns = time_ns, .kind = CHANGE_EXIT });
}

void tasks_fork(struct tasks *t, int32_t pid, int32_t tid, int32_t parent_pid, int32_t parent_tid,
		uint64_t time_ns)
{
	note_birth(t, pid, tid, time_ns);
	struct task_change birth = { .time_ns = time_ns,
				     .kind = CHANGE_FORK,
				     .parent = parent_tid };
	if (t->name_bytes <= LIMIT_NAME_BYTES)
		change_name(t, pid, tid, birth);
	birth.parent = parent_pid;
	bool is_wanted = t->has_mappings || t->name_bytes <= LIMIT_NAME_BYTES;
	if (pid != parent_pid && is_wanted && has_room_for_space(t, time_ns))
		change_space(t, pid, birth);
}

void tasks_exec(struct tasks *t, int32_t pid, uint64_t time_ns)
{
	if (has_room_for_space(t, time_ns))
		change_space(t, pid,
			     (struct task_change){ .time_ns = time_ns, .kind = CHANGE_EXEC });
}

static void add_mapping(struct tasks *t, int32_t pid, uint64_t time_ns,
			const struct mapping *mapping, size_t path_length)
{
	if (!has_room_for_space(t, time_ns) || !obtain_task(t, pid))
		return;
	struct mapping *kept = arena_alloc(&t->arena, 1, sizeof(*kept));
	if (!kept)
		return;
	t->has_mappings = true;
	t->mapping_bytes += sizeof(*kept);
	*kept = *mapping;
	kept->time_ns = time_ns;
	kept->path = intern(t, mapping->path, path_length, &t->mapping_bytes);
	change_space(
		t, pid,
		(struct task_change){ .time_ns = time_ns, .kind = CHANGE_MAPPING, .value = kept });
}

void tasks_add_mapping(struct tasks *t, int32_t pid, uint64_t time_ns,
		       const struct mapping *mapping)
{
	add_mapping(t, pid, time_ns, mapping, strlen(mapping->path));
}

static const char *next_word(const char *text)
{
	text += strcspn(text, " \n");
	return text + strspn(text, " ");
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static void add_maps_line(struct tasks *t, int32_t pid, const char *line)
{
	const char *permissions = next_word(line);
	if (strcspn(permissions, " \n") != 4 || permissions[2] != 'x')
		return;
	const char *offset = next_word(permissions);
	char *dash;
	struct mapping mapping = {
		.start = strtoull(line, &dash, 16),
		.offset = strtoull(offset, NULL, 16),
		.inode = strtoull(next_word(next_word(offset)), NULL, 10),
		.path = next_word(next_word(next_word(offset))),
	};
	if (*dash != '-')
		return;
	mapping.end = strtoull(dash + 1, NULL, 16);
	add_mapping(t, pid, 0, &mapping, strcspn(mapping.path, "\n"));
}

void tasks_add_maps(struct tasks *t, int32_t pid, const char *text)
{
	while (*text) {
		add_maps_line(t, pid, text);
		text += strcspn(text, "\n");
		text += strspn(text, "\n");
	}
}

void tasks_set_kallsyms(struct tasks *t, const char *text)
{
	if (!t->kallsyms)
		t->kallsyms = strdup(text);
	t->arena.failed |= !t->kallsyms;
}

/* The last change up to that time, or else the first. */
static const struct task_change *change_at(const struct task_change *change, uint64_t time_ns)
{
	while (change && change->earlier && change->time_ns > time_ns)
		change = change->earlier;
	return change;
}

const char *tasks_name(const struct tasks *t, int32_t tid, uint64_t time_ns)
{
	const struct task *first = find_task(t, tid);
	const struct task *task = first;
	for (int i = 0; task && task->names && i < LIMIT_ANCESTORS; i++) {
		const struct task_change *change = change_at(task->names, time_ns);
		if (change->kind == CHANGE_NAME)
			return change->value;
		task = find_task(t, change->parent);
		time_ns = change->time_ns;
	}
	return first && first->names ? first->names->value : NULL;
}

int32_t tasks_pid(const struct tasks *t, int32_t tid)
{
	const struct task *task = find_task(t, tid);
	return task ? task->pid : 0;
}

int32_t tasks_thread_key(const struct tasks *t, int32_t tid, uint64_t from_ns, uint64_t to_ns,
			 bool *is_shared)
{
	if (!t->has_doubtful_ids || tid <= 0)
		return tid;
	const struct task *task = find_task(t, tid);
	if (!task)
		return t->name_bytes > LIMIT_NAME_BYTES ? TASKS_OTHER_THREADS : tid;
	if (task->unknown_from_ns && to_ns >= task->unknown_from_ns)
		return TASKS_OTHER_THREADS;

	for (const struct task_change *c = task->lives; c; c = c->earlier) {
		if (is_rebirth(c) && c->time_ns <= to_ns) {
			*is_shared = c->earlier->time_ns >= from_ns;
			return c->key;
		}
	}
	return tid;
}

struct thread_identity tasks_identify(const struct tasks *t, int32_t key)
{
	size_t index = (size_t)(TASKS_OTHER_THREADS - 1 - (int64_t)key);
	const struct birth *birth = key < TASKS_OTHER_THREADS && index < t->births.count
					    ? &t->births.items[index]
					    : NULL;
	int32_t tid = birth ? birth->tid : key;
	const struct task *task = find_task(t, tid);
	if (!task)
		return (struct thread_identity){ .tid = tid };

	uint64_t last_ns = TASKS_LATEST;
	for (const struct task_change *c = task->lives; c && !(birth && c == birth->fork);
	     c = c->earlier)
		if (is_rebirth(c))
			last_ns = c->time_ns - 1;
	int32_t pid = birth ? birth->pid : task->first_pid;
	return (struct thread_identity){ tid, pid, tasks_name(t, tid, last_ns) };
}

bool tasks_lack(const struct tasks *t, const struct narrowing *narrowing)
{
	bool has_names = false;
	for (size_t i = 0; i < t->all.count; i++) {
		const struct task *task = &t->all.items[i];
		const char *process = tasks_name(t, task->pid, TASKS_LATEST);
		has_names |= task->names != NULL;
		if (narrowing_has_thread(narrowing, task->pid, task->tid, process,
					 tasks_name(t, task->tid, TASKS_LATEST)))
			return false;
		for (const struct task_change *c = task->names; c; c = c->earlier)
			if (c->kind == CHANGE_NAME &&
			    narrowing_has_thread(narrowing, task->pid, task->tid, process,
						 c->value))
				return false;
	}
	return has_names;
}

/* Goes back from time_ns to the last exec, and at a fork on to the parent. */
static bool fill_layout(const struct tasks *t, struct space_layout *l, int32_t pid,
			uint64_t time_ns)
{
	for (int i = 0; i < LIMIT_ANCESTORS; i++) {
		const struct task *task = find_task(t, pid);
		const struct task_change *c = task ? task->space : NULL;
		for (; c; c = c->earlier) {
			const struct mapping *m = c->value;
			if (c->time_ns > time_ns) {
				if (!i && c->time_ns <= l->last_ns)
					l->last_ns = c->time_ns - 1;
				continue;
			}
			if (!i && c->time_ns > l->from_ns)
				l->from_ns = c->time_ns;
			if (!m)
				break;
			if (!array_push(&l->regions, (struct region){ m->start, m->end, m }))
				return false;
		}
		if (!c || c->kind != CHANGE_FORK)
			break;
		pid = c->parent;
		time_ns = c->time_ns;
	}
	return true;
}

const struct mapping *tasks_mapping(const struct tasks *t, int32_t pid, uint64_t address,
				    uint64_t time_ns)
{
	if (t->spaces_end_ns && time_ns >= t->spaces_end_ns)
		return NULL;
	struct space_layout *l = &t->layouts[(uint32_t)pid % RECENT_LAYOUTS];
	if (l->pid != pid || l->space_changes != t->space_changes || time_ns < l->from_ns ||
	    time_ns > l->last_ns) {
		l->pid = pid;
		l->from_ns = l->regions.count = 0;
		l->last_ns = UINT64_MAX;
		l->space_changes = t->space_changes;
		l->failed |= !fill_layout(t, l, pid, time_ns);
	}
	for (size_t i = 0; i < l->regions.count; i++) {
		const struct region *r = &l->regions.items[i];
		if (address >= r->start && address < r->end)
			return r->mapping;
	}
	return NULL;
}

bool tasks_failed(const struct tasks *t)
{
	bool failed = t->arena.failed;
	for (size_t i = 0; i < RECENT_LAYOUTS; i++)
		failed |= t->layouts[i].failed;
	return failed;
}

bool tasks_is_full(const struct tasks *t)
{
	return t->name_bytes > LIMIT_NAME_BYTES || t->mapping_bytes > LIMIT_MAPPING_BYTES;
}

const char *tasks_kallsyms(const struct tasks *t)
{
	return t->kallsyms;
}
