#include "daemon/system/process/tasks.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/file.h"
#include "support/processes.h"
#include "support/text.h"

#define PROC_PATH_BYTES 64
#define SMALL_FILE_BYTES 65536
#define MAPS_LIMIT_BYTES (64U << 20)

struct task_walk {
	void (*visit)(void *argument, const struct proc_task *task);
	void *argument;
	bool with_maps;
	int32_t pid; /* of the thread last visited */
	char executable[PATH_MAX];
	struct buffer text;
	struct buffer maps;
};

static bool read_proc(struct buffer *text, int32_t id, const char *file, size_t limit_bytes)
{
	char path[PROC_PATH_BYTES];

	buffer_clear(text);
	text_format(path, sizeof(path), "/proc/%d/%s", (int)id, file);
	return file_read(path, limit_bytes, text, NULL) == 0 && text->length;
}

static void visit_thread(struct task_walk *w, int32_t pid, int32_t tid)
{
	struct proc_task task = { .pid = pid, .tid = tid };

	if (!read_proc(&w->text, tid, "comm", SMALL_FILE_BYTES))
		return;
	/* Only the last newline is the file's own. */
	w->text.length--;
	if (pid != w->pid) {
		char path[PROC_PATH_BYTES];
		text_format(path, sizeof(path), "/proc/%d/exe", (int)tid);
		ssize_t length = readlink(path, w->executable, sizeof(w->executable) - 1);
		w->executable[length < 0 ? 0 : length] = '\0';
		w->pid = pid;
		if (w->with_maps && read_proc(&w->maps, tid, "maps", MAPS_LIMIT_BYTES))
			task.maps = buffer_text(&w->maps);
	}
	task.executable = w->executable;
	task.name = buffer_text(&w->text);
	w->visit(w->argument, &task);
}

static void visit_process(struct task_walk *w, int32_t pid)
{
	char path[PROC_PATH_BYTES];
	pid_list tids = { 0 };

	text_format(path, sizeof(path), "/proc/%d/task", (int)pid);
	(void)processes_list_ids(path, &tids);
	for (size_t i = 0; i < tids.count; i++)
		visit_thread(w, pid, tids.items[i]);
	free(tids.items);
}

static void visit_machine(struct task_walk *w)
{
	pid_list pids = { 0 };
	(void)processes_list_ids("/proc", &pids);
	for (size_t i = 0; i < pids.count; i++)
		visit_process(w, pids.items[i]);
	free(pids.items);
}

void tasks_visit(const struct scope *scope, bool with_maps,
		 void (*visit)(void *argument, const struct proc_task *task), void *argument)
{
	struct task_walk w = { .visit = visit, .argument = argument, .with_maps = with_maps };

	if (scope->system_wide)
		visit_machine(&w);
	for (size_t i = 0; !scope->system_wide && i < scope->tid_count; i++) {
		pid_t pid = process_of(scope->tids[i]);
		if (pid)
			visit_thread(&w, pid, scope->tids[i]);
	}
	buffer_free(&w.text);
	buffer_free(&w.maps);
}
