#include "daemon/tracing/probes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/tracing/mount.h"
#include "daemon/tracing/symbols.h"
#include "support/file.h"
#include "support/text.h"

/* Calls that may be under way at once: the most that the kernel allows. Its default is about 10. */
#define KERNEL_RETURN_SLOTS "4096"

#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

struct probe {
	const struct counter *counter;
	char tracepoint[64];
	uint64_t reported_misses;
};

/* What a probe is put on. */
struct place {
	struct symbol symbol;
	int fd; /* of a program or library; else -1 */
};

static const char *control_file(const struct counter *counter)
{
	return counter_probes_user_code(counter) ? "uprobe_events" : "kprobe_events";
}

/* Nothing else may reach a probe's definition, where it could read any kernel memory. */
static int check_symbol(const char *symbol, struct error *err)
{
	size_t length = strspn(symbol, SYMBOL_CHARACTERS);
	if (length && length < SYMBOL_NAME_BYTES && !symbol[length] &&
	    !strchr("0123456789", *symbol))
		return 0;
	return error_set(err, EINVAL, "\"%s\" is not a function's name", symbol);
}

/* A name without a slash is looked for on PATH, as a shell would. */
static int open_binary(const char *name, struct error *err)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
	const char *folders = strchr(name, '/') ? NULL : getenv("PATH");

	while (folders && *folders) {
		size_t length = strcspn(folders, ":");
		char path[PATH_MAX];
		text_format(path, sizeof(path), "%.*s/%s", (int)length, folders, name);
		int fd = length ? open(path, flags) : -1;
		if (fd >= 0)
			return fd;
		folders += length + (folders[length] == ':');
	}
	int fd = open(name, flags);
	return fd >= 0 ? fd : error_errno(err, errno, "cannot open %s", name);
}

static int find_in_binary(const char *function, struct place *place, struct error *err)
{
	const char *symbol = strrchr(function, ':') + 1;
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%.*s", (int)(symbol - function) - 1, function);

	int rc = check_symbol(symbol, err);
	if (rc < 0)
		return rc;
	place->fd = open_binary(path, err);
	if (place->fd < 0)
		return place->fd;

	return symbols_find_in_file(place->fd, path, symbol, &place->symbol, err);
}

static int find_place(const struct counter *counter, struct place *place, struct error *err)
{
	if (counter_probes_user_code(counter))
		return find_in_binary(counter->function, place, err);

	int rc = check_symbol(counter->function, err);
	return rc < 0 ? rc : symbols_find_in_kernel(counter->function, &place->symbol, err);
}

static int check_kernel(const struct tracing *tracing, const struct counter *counter,
			struct error *err)
{
	const char *dir = tracing_dir(tracing, err);
	char path[PATH_MAX];
	if (!dir || !text_format(path, sizeof(path), "%s/%s", dir, control_file(counter)))
		return -EACCES;
	if (eaccess(path, W_OK) == 0)
		return 0;
	if (errno != ENOENT)
		return mount_explain(error_errno(err, errno, "cannot write to %s", path), err);
	if (counter_probes_user_code(counter))
		return error_set(
			err, ENOENT,
			"this kernel cannot probe programs; it needs CONFIG_UPROBE_EVENTS");
	return error_set(err, ENOENT,
			 "this kernel cannot probe its functions; it needs CONFIG_KPROBE_EVENTS");
}

int probes_check(const struct tracing *tracing, const struct counter *counter, struct error *err)
{
	struct place place = { .fd = -1 };
	int rc = check_kernel(tracing, counter, err);
	if (rc == 0)
		rc = find_place(counter, &place, err);
	file_close(&place.fd);
	return rc;
}

static int define(struct probes *p, const struct counter *counter, const char *kind,
		  const struct place *place, const char **tracepoint, struct error *err)
{
	struct probe *probe = calloc(1, sizeof(*probe));
	if (!probe || !array_push(&p->made, probe)) {
		free(probe);
		return error_no_memory(err);
	}

	/* kprobe_profile leaves the group out, so the event's own name must be unique too. */
	probe->counter = counter;
	text_format(probe->tracepoint, sizeof(probe->tracepoint), PROBE_GROUP_PREFIX "%d/%s_%d_%zu",
		    getpid(), kind[0] == 'p' ? "call" : "return", getpid(), p->made.count);

	/* A file is named by descriptor, so that no space or other syntax in its path matters. */
	char in_file[64];
	text_format(in_file, sizeof(in_file), "/proc/self/fd/%d:0x%" PRIx64, place->fd,
		    place->symbol.value);

	char line[512];
	text_format(line, sizeof(line), "%s:%s %s%s", kind, probe->tracepoint,
		    place->fd >= 0 ? in_file : place->symbol.name,
		    counter->measure == MEASURE_TIME ? " " PROBE_STACK_FIELD "=$stack" : "");
	int rc = mount_append(tracing_dir(p->tracing, NULL), control_file(counter), line);
	if (rc == 0) {
		*tracepoint = probe->tracepoint;
		return 0;
	}

	p->made.count--;
	free(probe);
	error_format(err, -rc, "the kernel refuses to probe %s", counter->function);
	if (rc == -EADDRNOTAVAIL)
		error_append(err, "; several functions have that name");
	else if (rc == -EINVAL)
		error_append(err, "; functions that tracing itself depends on cannot be probed");
	return mount_explain(rc, err);
}

/* A function may call its own copy, so probing both could count a call twice. */
static void remark_on_copies(const struct counter *counter, const struct symbol *symbol,
			     struct engine *engine)
{
	struct error remark;
	if (symbol->copy[0])
		error_format(&remark, 0,
			     "the compiler made a copy of %s, %s; calls that go straight to it are "
			     "not counted",
			     counter->function, symbol->copy);
	else if (strstr(symbol->name, ".part"))
		error_format(&remark, 0,
			     "only a part of %s was not inlined, %s; calls that do not reach it "
			     "are not counted",
			     counter->function, symbol->name);
	else
		return;
	engine_notice(engine, &(struct notice){
				      .kind = NOTICE_REMARK, .cpu = NO_CPU, .text = remark.text });
}

int probes_add(struct probes *p, const struct counter *counter, struct engine *engine,
	       struct engine_route *route, struct error *err)
{
	struct place place = { .fd = -1 };
	int rc = check_kernel(p->tracing, counter, err);
	if (rc == 0)
		rc = find_place(counter, &place, err);
	if (rc == 0) {
		remark_on_copies(counter, &place.symbol, engine);
		rc = define(p, counter, "p", &place, &route->entry, err);
	}
	if (rc == 0 && counter->measure == MEASURE_TIME)
		rc = define(p, counter, place.fd >= 0 ? "r" : "r" KERNEL_RETURN_SLOTS, &place,
			    &route->exit, err);
	file_close(&place.fd);
	return rc;
}

/* A line of kprobe_profile reads: name hits misses */
static uint64_t misses_of(const char *profile, const struct probe *probe)
{
	char name[sizeof(probe->tracepoint) + 2];
	text_format(name, sizeof(name), " %s ", strchr(probe->tracepoint, '/') + 1);

	const char *line = strstr(profile, name);
	if (!line)
		return 0;

	char *after_hits;
	(void)strtoull(line + strlen(name), &after_hits, 10);
	return strtoull(after_hits, NULL, 10);
}

void probes_report_missed(struct probes *p, struct engine *engine)
{
	struct buffer profile = { 0 };
	if (p->made.count)
		tracing_read(p->tracing, "kprobe_profile", &profile, NULL);

	for (size_t i = 0; i < p->made.count; i++) {
		struct probe *probe = p->made.items[i];
		uint64_t misses = misses_of(buffer_text(&profile), probe);
		if (misses <= probe->reported_misses)
			continue;
		engine_notice_now(engine, NOTICE_MISSED_PROBES, NO_CPU,
				  misses - probe->reported_misses, probe->counter->id);
		probe->reported_misses = misses;
	}
	buffer_free(&profile);
}

void probes_remove(struct probes *p, const struct log *log)
{
	for (size_t i = 0; i < p->made.count; i++) {
		struct probe *probe = p->made.items[i];
		char line[sizeof(probe->tracepoint) + 2];
		text_format(line, sizeof(line), "-:%s", probe->tracepoint);
		if (mount_append(tracing_dir(p->tracing, NULL), control_file(probe->counter),
				 line) < 0)
			log_warn(log, "the probe %s is still in use; the next start will remove it",
				 probe->tracepoint);
		free(probe);
	}
	free(p->made.items);
	*p = (struct probes){ .tracing = p->tracing };
}
