#include "support/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/map.h"
#include "support/text.h"

#define PROC_PATH_BYTES 64
#define TERM_GRACE_NS (2 * NS_PER_S)
#define KILL_GRACE_NS NS_PER_S
#define STOP_GRACE_NS NS_PER_S
#define EXIT_CHECK_MS 5
#define LIMIT_SEARCHES 8

struct task_status {
	char name[80];
	bool alive;
	bool running; /* or waiting within a call that a signal cannot interrupt */
	pid_t parent;
};

/* Reads the start of /proc/ID/FILE as a string. Not by lines: a task's name may hold a newline. */
static bool read_start(pid_t id, const char *file, char *text, size_t size)
{
	char path[PROC_PATH_BYTES];
	text_format(path, sizeof(path), "/proc/%d/%s", id, file);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;

	ssize_t got = read(fd, text, size - 1);
	close(fd);
	text[got < 0 ? 0 : got] = '\0';
	return got > 0;
}

/* The line is "ID (NAME) STATE PARENT ...", and the name may itself hold brackets. */
static bool read_status(pid_t id, struct task_status *status)
{
	char file[PROC_PATH_BYTES];
	char text[256];
	/* This one describes a single thread; the process's own file would sum over them all. */
	text_format(file, sizeof(file), "task/%d/stat", id);
	if (!read_start(id, file, text, sizeof(text)))
		return false;

	const char *begin = strchr(text, '(');
	const char *end = strrchr(text, ')');
	if (!begin || !end || end < begin || strlen(end) < strlen(") S 0"))
		return false;
	text_format(status->name, sizeof(status->name), "%.*s", (int)(end - begin - 1), begin + 1);
	status->alive = end[2] != 'Z' && end[2] != 'X';
	status->running = end[2] == 'R' || end[2] == 'D';
	status->parent = (pid_t)strtol(end + 3, NULL, 10);
	return true;
}

int processes_list_ids(const char *path, pid_list *out)
{
	DIR *dir = opendir(path);
	if (!dir)
		return error_result(errno);

	int rc = 0;
	for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
		if (id > 0 && !array_push(out, id))
			rc = -ENOMEM;
	}
	closedir(dir);
	return rc;
}

static int list_processes(pid_list *out, struct error *err)
{
	int rc = processes_list_ids("/proc", out);
	return rc < 0 ? error_errno(err, -rc, "cannot list the processes in /proc") : 0;
}

/* A process that is gone simply has none. */
static int add_threads(pid_t pid, pid_list *tids)
{
	char path[PROC_PATH_BYTES];
	text_format(path, sizeof(path), "/proc/%d/task", pid);
	int rc = processes_list_ids(path, tids);
	return rc == -ENOENT || rc == -ESRCH ? 0 : rc;
}

bool thread_is_alive(pid_t tid)
{
	struct task_status status;
	return read_status(tid, &status) && status.alive;
}

bool process_is_alive(pid_t pid)
{
	if (thread_is_alive(pid))
		return true;

	/* The first thread may exit before the others. */
	pid_list tids = { 0 };
	add_threads(pid, &tids);
	/* One that vanishes under our eyes may have started another. */
	bool alive = false;
	struct task_status status;
	for (size_t i = 0; i < tids.count && !alive; i++)
		alive = !read_status(tids.items[i], &status) || status.alive;
	free(tids.items);
	return alive;
}

pid_t thread_group_of(pid_t tid)
{
	char text[512];
	const char *field = "\nTgid:";
	const char *line =
		read_start(tid, "status", text, sizeof(text)) ? strstr(text, field) : NULL;
	return line ? (pid_t)strtol(line + strlen(field), NULL, 10) : 0;
}

pid_t process_of(pid_t id)
{
	pid_t pid = thread_group_of(id);
	return pid > 0 && process_is_alive(pid) ? pid : 0;
}

static bool path_is(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');
	return strcmp(path, name) == 0 || (slash && strcmp(slash + 1, name) == 0);
}

static bool is_named(pid_t pid, const char *name)
{
	char text[PATH_MAX];
	struct task_status status;
	if (!read_status(pid, &status))
		return false;
	if (strcmp(status.name, name) == 0)
		return true;
	if (read_start(pid, "cmdline", text, sizeof(text)) && path_is(text, name))
		return true;

	char path[PROC_PATH_BYTES];
	text_format(path, sizeof(path), "/proc/%d/exe", pid);
	ssize_t length = readlink(path, text, sizeof(text) - 1);
	text[length < 0 ? 0 : length] = '\0';
	return length > 0 && path_is(text, name);
}

bool pid_list_add(pid_list *list, pid_t pid)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == pid)
			return true;
	return array_push(list, pid);
}

int processes_named(const char *name, pid_list *out, struct error *err)
{
	pid_list all = { 0 };
	pid_t self = getpid();
	int rc = list_processes(&all, err);
	for (size_t i = 0; rc == 0 && i < all.count; i++) {
		pid_t pid = all.items[i];
		if (pid != self && is_named(pid, name) && process_is_alive(pid) &&
		    !pid_list_add(out, pid))
			rc = error_no_memory(err);
	}
	free(all.items);
	return rc;
}

/* Maps each process to its parent. Few kernels have /proc/PID/task/TID/children. */
static int read_parents(struct map *parents, struct error *err)
{
	pid_list all = { 0 };
	pid_t self = getpid();
	int rc = list_processes(&all, err);
	for (size_t i = 0; rc == 0 && i < all.count; i++) {
		struct task_status status;
		if (all.items[i] != self && read_status(all.items[i], &status) &&
		    !map_put(parents, (uint64_t)all.items[i], (uint64_t)status.parent))
			rc = error_no_memory(err);
	}
	free(all.items);
	return rc;
}

/* Appends every descendant of the list's processes, but the caller and its own. */
static int add_descendants(pid_list *pids, struct error *err)
{
	struct map parents = { 0 };
	int rc = read_parents(&parents, err);
	for (size_t i = 0; rc == 0 && i < pids->count; i++) {
		for (size_t k = 0; rc == 0 && k < parents.capacity; k++) {
			const struct map_slot *slot = &parents.slots[k];
			if (slot->used && slot->value == (uint64_t)pids->items[i] &&
			    !pid_list_add(pids, (pid_t)slot->key))
				rc = error_no_memory(err);
		}
	}
	map_free(&parents);
	return rc;
}

int processes_list_threads(const pid_list *roots, pid_list *tids, struct error *err)
{
	pid_list family = { 0 };
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < roots->count; i++)
		if (!pid_list_add(&family, roots->items[i]))
			rc = error_no_memory(err);
	if (rc == 0)
		rc = add_descendants(&family, err);

	tids->count = 0;
	for (size_t i = 0; rc == 0 && i < family.count; i++) {
		rc = add_threads(family.items[i], tids);
		if (rc < 0)
			error_format(err, -rc, "cannot list the threads of process %d",
				     family.items[i]);
	}
	free(family.items);
	return rc;
}

static void signal_each(const pid_list *pids, int signal)
{
	for (size_t i = 0; i < pids->count; i++)
		kill(pids->items[i], signal);
}

static bool any_runs(const pid_list *pids)
{
	pid_list tids = { 0 };
	for (size_t i = 0; i < pids->count; i++)
		add_threads(pids->items[i], &tids);

	bool runs = false;
	struct task_status status;
	for (size_t i = 0; i < tids.count && !runs; i++)
		runs = read_status(tids.items[i], &status) && status.running;
	free(tids.items);
	return runs;
}

/*
 * They stand still during the search, or a child born after it would be missed. One that we may not
 * stop could go on forking for ever, hence the limit.
 */
static void signal_family(pid_list *family, int signal)
{
	uint64_t deadline_ns = clock_now_ns() + STOP_GRACE_NS;
	size_t stopped = 0;
	for (int i = 0; i < LIMIT_SEARCHES && stopped < family->count; i++) {
		stopped = family->count;
		signal_each(family, SIGSTOP);
		/* A fork that has begun is finished before the stop takes effect. */
		while (any_runs(family) && clock_now_ns() < deadline_ns)
			(void)poll(NULL, 0, 1);
		(void)add_descendants(family, NULL);
	}
	signal_each(family, signal);
	signal_each(family, SIGCONT);
}

/* Forgets those that are gone as it waits, so that a reused pid gets no signal. */
static void await_family(pid_list *family, uint64_t grace_ns)
{
	uint64_t deadline_ns = clock_now_ns() + grace_ns;
	while (family->count && clock_now_ns() < deadline_ns) {
		(void)poll(NULL, 0, EXIT_CHECK_MS);
		size_t kept = 0;
		for (size_t i = 0; i < family->count; i++)
			if (process_is_alive(family->items[i]))
				family->items[kept++] = family->items[i];
		family->count = kept;
	}
}

/* A command shares our process group, to keep the terminal; so no killpg(). */
void processes_end_family(pid_t root)
{
	pid_list family = { 0 };
	if (!pid_list_add(&family, root))
		kill(root, SIGKILL);
	signal_family(&family, SIGTERM);
	await_family(&family, TERM_GRACE_NS);
	signal_family(&family, SIGKILL);
	await_family(&family, KILL_GRACE_NS);
	free(family.items);
}
