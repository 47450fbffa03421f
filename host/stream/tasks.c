#include "host/stream/tasks.h"

#include <stdlib.h>
#include <string.h>

#include "support/arena.h"
#include "support/array.h"
#include "support/map.h"

#define LIMIT_NAME_BYTES (12U << 20)
#define LIMIT_MAPPING_BYTES (256U << 20)
#define LIMIT_TEXT_LENGTH 4096

/* Bounds the walk from child to parent, which a damaged capture can make a circle. */
#define LIMIT_ANCESTORS 64

/* Histories are lists with the newest first. This bounds the search for a late record's place. */
#define LIMIT_REORDERING 256

enum change_kind {
	CHANGE_NAME,
	CHANGE_MAPPING,
	CHANGE_EXEC,
	CHANGE_FORK,
};

struct change {
	struct change *earlier;
	uint64_t time_ns;
	enum change_kind kind;
	int32_t parent;	   /* of a fork: the thread, or in an address space the process */
	const void *value; /* the name or the mapping */
};

struct task {
	int32_t tid;
	int32_t pid;
	struct change *names;
	struct change *space; /* of the process whose id this is */
};

struct tasks {
	struct arena arena;
	size_t name_bytes;
	size_t mapping_bytes;
	ARRAY(struct task) all;
	struct map places; /* tid -> index in all */
	ARRAY(const char *) texts;
	struct map text_places; /* hash -> index in texts */
	char *kallsyms;
};

int tasks_open(struct tasks **out, struct error *err)
{
	*out = calloc(1, sizeof(**out));
	return *out ? 0 : error_no_memory(err);
}

void tasks_close(struct tasks *t)
{
	if (!t)
		return;
	arena_free(&t->arena);
	free(t->all.items);
	map_free(&t->places);
	free(t->texts.items);
	map_free(&t->text_places);
	free(t->kallsyms);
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
	    !map_put(&t->places, (uint32_t)tid, t->all.count - 1))
		return NULL;
	return &t->all.items[t->all.count - 1];
}

/* One copy of each text. Its size is added to *spent. */
static const char *intern(struct tasks *t, const char *text, size_t length, size_t *spent)
{
	length = strnlen(text, length < LIMIT_TEXT_LENGTH ? length : LIMIT_TEXT_LENGTH);
	uint64_t hash = map_hash(text, length);
	const uint64_t *place = map_find(&t->text_places, hash);
	const char *known = place ? t->texts.items[*place] : NULL;
	if (known && !strncmp(known, text, length) && !known[length])
		return known;

	const char *copy = arena_copy_part(&t->arena, text, length);
	*spent += length + 2 * sizeof(struct map_slot);
	if (array_push(&t->texts, copy))
		map_put(&t->text_places, hash, t->texts.count - 1);
	return copy;
}

static void add_change(struct tasks *t, struct change **history, struct change change,
		       size_t *spent)
{
	struct change *kept = arena_alloc(&t->arena, 1, sizeof(*kept));
	if (!kept)
		return;
	*spent += sizeof(*kept);
	for (int i = 0; i < LIMIT_REORDERING && *history && (*history)->time_ns > change.time_ns;
	     i++)
		history = &(*history)->earlier;
	*kept = change;
	kept->earlier = *history;
	*history = kept;
}

static void change_name(struct tasks *t, int32_t pid, int32_t tid, struct change change)
{
	struct task *task = obtain_task(t, tid);
	if (!task)
		return;
	if (pid)
		task->pid = pid;
	add_change(t, &task->names, change, &t->name_bytes);
}

static void change_space(struct tasks *t, int32_t pid, struct change change, size_t *spent)
{
	struct task *task = obtain_task(t, pid);
	if (task)
		add_change(t, &task->space, change, spent);
}

void tasks_set_name(struct tasks *t, int32_t pid, int32_t tid, uint64_t time_ns, const char *name,
		    size_t length)
{
	if (t->name_bytes > LIMIT_NAME_BYTES)
		return;
	const char *text = intern(t, name, length, &t->name_bytes);
	change_name(t, pid, tid,
		    (struct change){ .time_ns = time_ns, .kind = CHANGE_NAME, .value = text });
}

void tasks_set_pid(struct tasks *t, int32_t pid, int32_t tid)
{
	struct task *task = obtain_task(t, tid);
	if (task)
		task->pid = pid;
}

void tasks_fork(struct tasks *t, int32_t pid, int32_t tid, int32_t parent_pid, int32_t parent_tid,
		uint64_t time_ns)
{
	if (t->name_bytes > LIMIT_NAME_BYTES)
		return;
	struct change birth = { .time_ns = time_ns, .kind = CHANGE_FORK, .parent = parent_tid };
	change_name(t, pid, tid, birth);
	birth.parent = parent_pid;
	if (pid != parent_pid)
		change_space(t, pid, birth, &t->name_bytes);
}

void tasks_exec(struct tasks *t, int32_t pid, uint64_t time_ns)
{
	if (t->mapping_bytes <= LIMIT_MAPPING_BYTES)
		change_space(t, pid, (struct change){ .time_ns = time_ns, .kind = CHANGE_EXEC },
			     &t->mapping_bytes);
}

static void add_mapping(struct tasks *t, int32_t pid, uint64_t time_ns,
			const struct mapping *mapping, size_t path_length)
{
	if (t->mapping_bytes > LIMIT_MAPPING_BYTES)
		return;
	struct mapping *kept = arena_alloc(&t->arena, 1, sizeof(*kept));
	if (!kept)
		return;
	t->mapping_bytes += sizeof(*kept);
	*kept = *mapping;
	kept->path = intern(t, mapping->path, path_length, &t->mapping_bytes);
	change_space(t, pid,
		     (struct change){ .time_ns = time_ns, .kind = CHANGE_MAPPING, .value = kept },
		     &t->mapping_bytes);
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
}

/* The last change up to that time, or else the first. */
static const struct change *change_at(const struct change *change, uint64_t time_ns)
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
		const struct change *change = change_at(task->names, time_ns);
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

void tasks_each(const struct tasks *t,
		void (*visit)(void *argument, int32_t pid, int32_t tid, const char *name),
		void *argument)
{
	for (size_t i = 0; i < t->all.count; i++) {
		const struct task *task = &t->all.items[i];
		visit(argument, task->pid, task->tid, tasks_name(t, task->tid, TASKS_LATEST));
	}
}

/* Going back from time_ns: the mapping that holds the address, or the space's fork or exec. */
static const struct change *search_space(const struct change *change, uint64_t address,
					 uint64_t time_ns)
{
	for (; change; change = change->earlier) {
		const struct mapping *mapping = change->value;
		if (change->time_ns <= time_ns &&
		    (!mapping || (address >= mapping->start && address < mapping->end)))
			break;
	}
	return change;
}

const struct mapping *tasks_mapping(const struct tasks *t, int32_t pid, uint64_t address,
				    uint64_t time_ns)
{
	for (int i = 0; i < LIMIT_ANCESTORS; i++) {
		const struct task *task = find_task(t, pid);
		const struct change *found =
			task ? search_space(task->space, address, time_ns) : NULL;
		if (!found || found->kind != CHANGE_FORK)
			return found ? found->value : NULL;
		pid = found->parent;
		time_ns = found->time_ns;
	}
	return NULL;
}

const char *tasks_kallsyms(const struct tasks *t)
{
	return t->kallsyms;
}
