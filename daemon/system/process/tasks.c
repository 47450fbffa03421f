#include "daemon/perf/tasks.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/perf/send.h"
#include "daemon/target/processes.h"
#include "protocol/attrs.h"
#include "support/file.h"
#include "support/text.h"

#define PROC_PATH_BYTES 64
#define SMALL_FILE_BYTES 65536
#define MAPS_LIMIT_BYTES (64U << 20)
#define FRAME_BYTES 65536

struct walk {
	void (*visit)(void *argument, const struct task *task);
	void *argument;
	int32_t pid; /* of the thread last visited */
	char executable[PATH_MAX];
	struct buffer text;
};

static bool read_proc(struct buffer *text, int32_t id, const char *file, size_t limit_bytes)
{
	char path[PROC_PATH_BYTES];

	buffer_clear(text);
	text_format(path, sizeof(path), "/proc/%d/%s", (int)id, file);
	return file_read(path, limit_bytes, text, NULL) == 0 && text->length;
}

static void visit_thread(struct walk *w, int32_t pid, int32_t tid)
{
	struct task task = { .pid = pid, .tid = tid, .starts_process = pid != w->pid };

	if (!read_proc(&w->text, tid, "comm", SMALL_FILE_BYTES))
		return;
	/* Only the last newline is the file's own. */
	w->text.length--;
	if (task.starts_process) {
		char path[PROC_PATH_BYTES];
		text_format(path, sizeof(path), "/proc/%d/exe", (int)tid);
		ssize_t length = readlink(path, w->executable, sizeof(w->executable) - 1);
		w->executable[length < 0 ? 0 : length] = '\0';
		w->pid = pid;
	}
	task.executable = w->executable;
	task.name = buffer_text(&w->text);
	w->visit(w->argument, &task);
}

/* The next entry that is a number; 0 at the end. */
static int32_t next_id(DIR *folder)
{
	uint64_t id;

	for (const struct dirent *entry; (entry = readdir(folder));)
		if (text_to_u64(entry->d_name, &id) && id <= INT32_MAX)
			return (int32_t)id;
	return 0;
}

static void visit_process(struct walk *w, int32_t pid)
{
	char path[PROC_PATH_BYTES];

	text_format(path, sizeof(path), "/proc/%d/task", (int)pid);
	DIR *threads = opendir(path);
	if (!threads)
		return;
	for (int32_t tid; (tid = next_id(threads));)
		visit_thread(w, pid, tid);
	closedir(threads);
}

static void visit_machine(struct walk *w)
{
	DIR *processes = opendir("/proc");
	if (!processes)
		return;
	for (int32_t pid; (pid = next_id(processes));)
		visit_process(w, pid);
	closedir(processes);
}

void tasks_visit(const struct scope *scope, void (*visit)(void *argument, const struct task *task),
		 void *argument)
{
	struct walk w = { .visit = visit, .argument = argument };

	if (scope->system_wide)
		visit_machine(&w);
	for (size_t i = 0; !scope->system_wide && i < scope->tid_count; i++) {
		pid_t pid = process_of(scope->tids[i]);
		if (pid)
			visit_thread(&w, pid, scope->tids[i]);
	}
	buffer_free(&w.text);
}

struct description {
	const struct source_env *env;
	bool with_maps;
	struct buffer frame;
	struct buffer maps;
};

static void describe_task(void *argument, const struct task *task)
{
	struct description *d = argument;

	if (!d->frame.length)
		attrs_begin(&d->frame);
	if (d->with_maps && task->starts_process &&
	    read_proc(&d->maps, task->tid, "maps", MAPS_LIMIT_BYTES))
		attrs_write_maps(&d->frame, task->pid, task->pid, buffer_text(&d->maps));
	attrs_write_comm(&d->frame, task->pid, task->tid, task->executable, task->name);
	if (d->frame.length >= FRAME_BYTES || d->frame.failed)
		perf_send(d->env, &d->frame);
}

void tasks_describe(const struct source_env *env, bool with_maps)
{
	struct description d = { .env = env, .with_maps = with_maps };

	tasks_visit(env->scope, describe_task, &d);
	if (d.frame.length)
		perf_send(env, &d.frame);
	buffer_free(&d.maps);
}
