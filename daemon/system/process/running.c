#include "daemon/system/process/running.h"

#include <stdlib.h>
#include <string.h>

#include "support/file.h"
#include "support/processes.h"
#include "support/text.h"

#define PROC_PATH_BYTES 64
#define STAT_LIMIT_BYTES 4096

/* Fields of /proc/PID/stat, counted from the state, which follows the name. */
#define FIELD_PRIORITY 15
#define FIELD_CPU 36

static long field_of(const char *state, int index)
{
	for (; state && index; index--)
		state = strchr(state + 1, ' ');
	return state ? strtol(state, NULL, 10) : -1;
}

static void describe_thread(struct buffer *out, struct buffer *text, pid_t pid, pid_t tid)
{
	char path[PROC_PATH_BYTES];
	text_format(path, sizeof(path), "/proc/%d/task/%d/stat", pid, tid);
	buffer_clear(text);
	const char *name_end = file_read(path, STAT_LIMIT_BYTES, text, NULL) == 0
				       ? strrchr(buffer_text(text), ')')
				       : NULL;
	if (name_end && text_starts_with(name_end, ") R "))
		buffer_printf(out, "%ld %d %ld\n", field_of(name_end + 2, FIELD_CPU), tid,
			      field_of(name_end + 2, FIELD_PRIORITY));
}

void running_describe(struct buffer *out)
{
	struct buffer text = { 0 };
	pid_list pids = { 0 }, tids = { 0 };
	out->failed |= processes_list_ids("/proc", &pids) < 0;
	for (size_t i = 0; i < pids.count; i++) {
		char path[PROC_PATH_BYTES];
		text_format(path, sizeof(path), "/proc/%d/task", pids.items[i]);
		tids.count = 0;
		out->failed |= processes_list_ids(path, &tids) == -ENOMEM;
		for (size_t k = 0; k < tids.count; k++)
			describe_thread(out, &text, pids.items[i], tids.items[k]);
	}
	out->failed |= text.failed;
	buffer_free(&text);
	free(pids.items);
	free(tids.items);
}
