#include "daemon/system/probes/probes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/system/probes/static_probe.h"
#include "daemon/system/probes/user_function.h"
#include "daemon/system/tracefs/mount.h"
#include "daemon/system/tracefs/owner.h"
#include "support/clock.h"
#include "support/doctor_hint.h"
#include "support/file.h"
#include "support/text.h"

/* Calls that may be under way at once: the most that the kernel allows. Its default is about 10. */
#define KERNEL_RETURN_SLOTS "4096"

#define BUSY_PATIENCE_NS NS_PER_S
#define BUSY_RETRY_MS 10

#define STACK_ONLY " " PROBE_STACK_FIELD "=$stack"

#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

/* One tracepoint, which may be on several instructions. */
struct probe {
	const struct counter *counter;
	char tracepoint[64];
	int lock_fd;
	bool defined;
	uint64_t reported_misses;
	char *path; /* of the program, until it is seen to have changed; or NULL */
	struct stat file;
	struct error left_out; /* what it means if this one, a watch, fires */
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

static int find_in_kernel(const struct counter *counter, struct kernel_symbol *symbol,
			  struct error *err)
{
	int rc = check_symbol(counter->function, err);
	return rc < 0 ? rc : symbols_find_in_kernel(counter->function, symbol, err);
}

static int check_kernel(const struct tracing *tracing, const struct counter *counter,
			struct error *err)
{
	const char *dir = tracing_dir(tracing, err);
	char path[PATH_MAX];
	if (!dir || !text_format(path, sizeof(path), "%s/%s", dir, control_file(counter)))
		return -EACCES;
	if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0)
		return 0;
	if (errno != ENOENT)
		return mount_explain(error_errno(err, errno, "cannot write to %s", path), err);
	if (counter_probes_user_code(counter))
		return error_set(err, ENOENT,
				 "this kernel cannot probe programs; it needs "
				 "CONFIG_UPROBE_EVENTS" DOCTOR_HINT);
	return error_set(err, ENOENT,
			 "this kernel cannot probe its functions; it needs "
			 "CONFIG_KPROBE_EVENTS" DOCTOR_HINT);
}

int probes_check(const struct tracing *tracing, const struct counter *counter, struct error *err)
{
	int rc = check_kernel(tracing, counter, err);
	if (rc < 0)
		return rc;
	if (!counter_probes_user_code(counter))
		return find_in_kernel(counter, &(struct kernel_symbol){ 0 }, err);

	if (counter_is_static_probe(counter->function)) {
		struct static_probe probe;
		rc = static_probe_open(&probe, counter, err);
		static_probe_close(&probe);
		return rc;
	}

	struct user_function function;
	rc = user_function_open(&function, counter, err);
	user_function_close(&function);
	return rc;
}

/*
 * A second definition of one name adds to the first, and a daemon in another pid namespace may have
 * our pid. So the name has a random part. That is in the event's own name, since kprobe_profile
 * leaves the group out.
 */
static struct probe *new_probe(struct probes *p, const struct counter *counter, const char *what)
{
	struct probe *probe = calloc(1, sizeof(*probe));
	if (!probe || !array_push(&p->made, probe)) {
		free(probe);
		return NULL;
	}

	uint64_t random;
	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
		random = clock_now_ns() + p->made.count;
	probe->counter = counter;
	probe->lock_fd = owner_lock(tracing_dir(p->tracing, NULL));
	text_format(probe->tracepoint, sizeof(probe->tracepoint),
		    PROBE_GROUP_PREFIX "%d/%s_%" PRIx64, getpid(), what, random);
	return probe;
}

static int define(const struct probes *p, struct probe *probe, const char *kind, const char *place,
		  const char *fields, struct error *err)
{
	if (!probe)
		return error_no_memory(err);

	const struct counter *counter = probe->counter;
	char line[2048];
	text_format(line, sizeof(line), "%s:%s %s%s", kind, probe->tracepoint, place, fields);
	int rc = mount_append(tracing_dir(p->tracing, NULL), control_file(counter), line);
	probe->defined |= rc == 0;
	if (rc == 0)
		return 0;

	error_format(err, -rc, "the kernel refuses to probe %s", counter->function);
	if (rc == -EADDRNOTAVAIL)
		error_append(err, "; several functions have that name");
	else if (rc == -EINVAL && !counter_probes_user_code(counter))
		error_append(err, "; functions that tracing itself depends on cannot be probed");
	else if (rc == -EINVAL && counter_is_static_probe(counter->function))
		error_append(err, "; a semaphore needs Linux 4.20, and a constant or a second site "
				  "5.4; or another tool has a probe there without the semaphore");
	else if (rc == -EINVAL && strstr(fields, PROBE_ROLE_FIELD))
		error_append(err, "; probes on several instructions need Linux 5.4, so try "
				  "--count-only or measure=\"count\"");
	return mount_explain(rc, err);
}

static void tell(struct engine *engine, enum notice_kind kind, const struct error *message)
{
	engine_notice(engine,
		      &(struct notice){ .kind = kind, .cpu = NO_CPU, .text = message->text });
}

/* The function calls its own part, but not its other copies, so a call of one of those is missed.
 */
static int watch_copy(struct probes *p, const struct counter *counter,
		      const struct kernel_symbol *symbol, struct engine *engine,
		      struct engine_route *route, struct error *err)
{
	struct error message;
	if (strstr(symbol->name, ".part") && !strstr(counter->function, ".part")) {
		error_format(
			&message, 0,
			"only the part %s was not inlined, so calls that do not reach it are not "
			"counted; name that part",
			symbol->name);
		tell(engine, NOTICE_LIMIT, &message);
	}
	if (!symbol->copy[0])
		return 0;

	struct probe *probe = new_probe(p, counter, "watch");
	if (!probe)
		return error_no_memory(err);
	error_format(&probe->left_out, 0,
		     "calls that go straight to the compiler's copy %s are left out; name it too",
		     symbol->copy);
	if (!strstr(symbol->copy, ".part") && define(p, probe, "p", symbol->copy, "", NULL) == 0) {
		route->watch = probe->tracepoint;
		route->left_out = probe->left_out.text;
	} else {
		tell(engine, NOTICE_REMARK, &probe->left_out);
	}
	return 0;
}

static int add_in_kernel(struct probes *p, const struct counter *counter, struct engine *engine,
			 struct engine_route *route, struct error *err)
{
	struct kernel_symbol symbol;
	int rc = find_in_kernel(counter, &symbol, err);
	if (rc == 0)
		rc = watch_copy(p, counter, &symbol, engine, route, err);
	if (rc < 0)
		return rc;

	bool timed = counter->measure == MEASURE_TIME;
	struct probe *entry = new_probe(p, counter, "call");
	rc = define(p, entry, "p", symbol.name, timed ? STACK_ONLY : "", err);
	if (rc < 0)
		return rc;
	route->entry = entry->tracepoint;
	if (!timed)
		return 0;

	struct probe *exit = new_probe(p, counter, "return");
	rc = define(p, exit, "r" KERNEL_RETURN_SLOTS, symbol.name, STACK_ONLY, err);
	if (rc == 0)
		route->exit = exit->tracepoint;
	return rc;
}

/* A file is named by descriptor, so that no syntax in its path matters. */
#define SITE_FORMAT "/proc/self/fd/%d:0x%" PRIx64

/* For report_new_file(). False if memory ran out. */
static bool remember_file(struct probe *probe, int fd, const char *path)
{
	return fstat(fd, &probe->file) < 0 || (probe->path = strdup(path));
}

/* Makes one tracepoint of all the sites. kind is "p", or "r" for return probes. */
static int define_sites(struct probes *p, const struct counter *counter,
			const struct user_function *f, const char *kind, const char **tracepoint,
			struct error *err)
{
	struct probe *probe = new_probe(p, counter, *kind == 'p' ? "call" : "return");
	const struct sites *sites = &f->sites;
	if (probe && *kind == 'p' && !remember_file(probe, f->fd, f->path))
		return error_no_memory(err);

	for (size_t i = 0; i < sites->all.count; i++) {
		char place[64], fields[256];
		text_format(place, sizeof(place), SITE_FORMAT, f->fd, sites->all.items[i].offset);
		if (sites->all.count > 1 || sites->roles != PROBE_ENTRY)
			user_function_fields(f, sites->all.items[i].roles, fields, sizeof(fields));
		else
			text_format(fields, sizeof(fields), "%s",
				    counter->measure == MEASURE_TIME ? STACK_ONLY : "");

		int rc = define(p, probe, kind, place, fields, err);
		if (rc < 0)
			return rc;
		*tracepoint = probe->tracepoint;
	}
	return 0;
}

static int define_watch(const struct probes *p, struct probe *probe, const struct user_function *f,
			struct error *err)
{
	struct sites sites;
	int rc = sites_find_watched(&sites, &f->image, &f->places, err);
	for (size_t i = 0; rc == 0 && i < sites.all.count; i++) {
		char place[64], role[32];
		text_format(place, sizeof(place), SITE_FORMAT, f->fd, sites.all.items[i].offset);
		text_format(role, sizeof(role), " " PROBE_ROLE_FIELD "=\\%u:u8",
			    sites.all.items[i].roles);
		rc = define(p, probe, "p", place, role, err);
	}
	free(sites.all.items);
	return rc;
}

static int watch_left_out(struct probes *p, const struct counter *counter,
			  const struct user_function *f, struct engine *engine,
			  struct engine_route *route, struct error *err)
{
	struct probe *probe = new_probe(p, counter, "watch");
	if (!probe)
		return error_no_memory(err);

	error_format(&probe->left_out, 0, "calls that pass only ");
	for (size_t i = 0; i < f->places.left_out.count; i++)
		error_append(&probe->left_out, "%s%s", i ? " or " : "",
			     f->places.left_out.items[i].place.name);
	error_append(&probe->left_out, " are left out; name that alone to count them");

	int rc = define_watch(p, probe, f, err);
	if (rc == 0) {
		route->watch = probe->tracepoint;
		route->left_out = probe->left_out.text;
	}
	if (rc != -ENOTSUP && rc != -EINVAL)
		return rc;

	/* An instruction cannot be probed, or the kernel is older than 5.4. */
	tell(engine, NOTICE_REMARK, &probe->left_out);
	return 0;
}

static void remark_on_code(const struct counter *counter, const struct user_function *f,
			   struct engine *engine)
{
	struct error message;
	if (f->places.missed.text[0])
		tell(engine, NOTICE_LIMIT, &f->places.missed);
	if (f->places.caveat.text[0])
		tell(engine, NOTICE_REMARK, &f->places.caveat);
	if (f->sites.undecoded) {
		error_format(&message, 0,
			     "this gatord cannot decode the code of %s; if that loops back to its "
			     "first instruction, each round counts as a call",
			     counter->function);
		tell(engine, NOTICE_REMARK, &message);
	}
	if (f->sites.loops_to_entry && counter->return_probes) {
		error_format(&message, 0,
			     "%s jumps back to its first instruction, which return probes take for "
			     "another call; leave out --return-probes or return_probes",
			     counter->function);
		tell(engine, NOTICE_LIMIT, &message);
	}
}

static int add_in_program(struct probes *p, const struct counter *counter, struct engine *engine,
			  struct engine_route *route, struct error *err)
{
	struct user_function f;
	int rc = user_function_open(&f, counter, err);
	if (rc == 0) {
		remark_on_code(counter, &f, engine);
		route->roles = f.sites.roles;
		route->untimed_cause = f.sites.untimed_cause;
		rc = define_sites(p, counter, &f, "p", &route->entry, err);
	}
	if (rc == 0 && counter->return_probes)
		rc = define_sites(p, counter, &f, "r", &route->exit, err);
	if (rc == 0 && f.places.left_out.count)
		rc = watch_left_out(p, counter, &f, engine, route, err);
	user_function_close(&f);
	return rc;
}

/* The kernel raises the semaphore in every process, for as long as the probe is on. */
static int define_variant(struct probes *p, const struct counter *counter,
			  const struct static_probe *s, struct engine_route *route,
			  struct error *err)
{
	size_t variant = route->variant_count++;
	struct probe *probe = new_probe(p, counter, "static");
	if (!probe || (variant == 0 && !remember_file(probe, s->fd, s->path)))
		return error_no_memory(err);
	route->entry = route->variants[variant] = probe->tracepoint;

	int rc = 0;
	for (size_t i = 0; rc == 0 && i < s->sites.all.count; i++) {
		const struct static_uprobe *u = &s->uprobes[i];
		char place[96];
		if (u->variant != variant)
			continue;
		if (u->site->semaphore)
			text_format(place, sizeof(place), SITE_FORMAT "(0x%" PRIx64 ")", s->fd,
				    u->site->offset, u->site->semaphore);
		else
			text_format(place, sizeof(place), SITE_FORMAT, s->fd, u->site->offset);
		rc = define(p, probe, "p", place, u->fields, err);
	}
	return rc;
}

static int add_static(struct probes *p, const struct counter *counter, struct engine *engine,
		      struct engine_route *route, struct error *err)
{
	struct static_probe s;
	struct error message;
	int rc = static_probe_open(&s, counter, err);
	while (rc == 0 && route->variant_count < s.variant_count)
		rc = define_variant(p, counter, &s, route, err);
	if (s.unlogged.text[0]) {
		error_prefix(&s.unlogged, "%s", counter->function);
		tell(engine, NOTICE_REMARK, &s.unlogged);
	}
	if (s.sites.semaphore_is_mapped_twice) {
		error_format(
			&message, 0,
			"%s: its semaphore's page is mapped twice, so the kernel may raise the "
			"wrong copy in a process that starts now; link with -z "
			"separate-loadable-segments, or start it first",
			counter->function);
		tell(engine, NOTICE_HIDDEN, &message);
	}
	static_probe_close(&s);
	return rc;
}

int probes_add(struct probes *p, const struct counter *counter, struct engine *engine,
	       struct engine_route *route, struct error *err)
{
	int rc = check_kernel(p->tracing, counter, err);
	if (rc < 0)
		return rc;
	if (counter_is_static_probe(counter->function))
		return add_static(p, counter, engine, route, err);
	return counter_probes_user_code(counter) ? add_in_program(p, counter, engine, route, err)
						 : add_in_kernel(p, counter, engine, route, err);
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

/* A probe belongs to an offset in an inode, whatever comes to lie there or to bear its name. */
static void report_new_file(struct probe *probe, struct engine *engine)
{
	const struct stat *old = &probe->file;
	struct stat now;
	if (!probe->path || stat(probe->path, &now) < 0)
		return;
	bool replaced = now.st_dev != old->st_dev || now.st_ino != old->st_ino;
	if (!replaced && now.st_size == old->st_size && now.st_mtim.tv_sec == old->st_mtim.tv_sec &&
	    now.st_mtim.tv_nsec == old->st_mtim.tv_nsec)
		return;

	struct error message;
	error_format(&message, 0,
		     "calls of %s: its file was %s; measure again once the new file is in place",
		     probe->counter->function,
		     replaced ? "replaced, and the new one has no probes"
			      : "overwritten, so the probes may miss calls or upset the new code");
	engine_notice_now(engine, NOTICE_HIDDEN, NO_CPU, 0, message.text);
	free(probe->path);
	probe->path = NULL;
}

void probes_report_missed(struct probes *p, struct engine *engine)
{
	struct buffer profile = { 0 };
	if (p->made.count)
		tracing_read(p->tracing, "kprobe_profile", &profile, NULL);

	for (size_t i = 0; i < p->made.count; i++) {
		struct probe *probe = p->made.items[i];
		report_new_file(probe, engine);
		uint64_t misses = misses_of(buffer_text(&profile), probe);
		if (misses <= probe->reported_misses)
			continue;
		engine_notice_now(engine, NOTICE_MISSED_PROBES, NO_CPU,
				  misses - probe->reported_misses, probe->counter->id);
		probe->reported_misses = misses;
	}
	buffer_free(&profile);
}

/*
 * Tries twice at least: a passing shortage of memory or descriptors must not leave a probe behind.
 * One that is busy gets until the deadline, since a process that is just exiting keeps the perf
 * events that it inherited for a moment longer than we do.
 */
static bool undefine(const struct probes *p, const struct probe *probe, uint64_t deadline_ns)
{
	char line[sizeof(probe->tracepoint) + 2];
	text_format(line, sizeof(line), "-:%s", probe->tracepoint);
	for (bool is_first = true;; is_first = false) {
		int rc = mount_append(tracing_dir(p->tracing, NULL), control_file(probe->counter),
				      line);
		if (rc == 0 || !(is_first || (rc == -EBUSY && clock_now_ns() < deadline_ns)))
			return rc == 0;
		poll(NULL, 0, BUSY_RETRY_MS);
	}
}

void probes_remove(struct probes *p, const struct log *log)
{
	uint64_t deadline_ns = clock_now_ns() + BUSY_PATIENCE_NS;
	for (size_t i = 0; i < p->made.count; i++) {
		struct probe *probe = p->made.items[i];
		if (probe->defined && !undefine(p, probe, deadline_ns) && log)
			log_warn(log, "the probe %s is still in use; the next start will remove it",
				 probe->tracepoint);
		file_close(&probe->lock_fd);
		free(probe->path);
		free(probe);
	}
	free(p->made.items);
	*p = (struct probes){ .tracing = p->tracing };
}
