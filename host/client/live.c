#include "host/client/live.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "events/meters/wait.h"
#include "host/client/live_state.h"
#include "host/client/saver.h"
#include "host/stream/feed.h"
#include "protocol/documents/configuration.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define LIVE_RATE_MS 100
#define BUSY_PATIENCE_NS (10 * NS_PER_S)

int live_take_rate(enum session_rate *rate, const char *name, struct error *err)
{
	static const char *const names[] = { [SESSION_RATE_NONE] = "none",
					     [SESSION_RATE_LOW] = "low",
					     [SESSION_RATE_NORMAL] = "normal",
					     [SESSION_RATE_HIGH] = "high" };
	for (*rate = SESSION_RATE_NONE; *rate <= SESSION_RATE_HIGH; (*rate)++)
		if (text_equal(name, names[*rate]))
			return 0;
	return error_set(err, EINVAL, "--sample-rate takes none, low, normal or high, not \"%s\"",
			 name);
}

bool live_follows_pids(const struct live *l)
{
	return l->cli->narrowing.pid_count && l->link.transport.kind != TRANSPORT_TCP;
}

bool live_is_extended(const struct live *l)
{
	return l->link.handshake.extension > 0;
}

static void forget_offer(struct live *l)
{
	catalogue_close(l->catalogue);
	l->catalogue = NULL;
	counters_free(&l->available);
	l->available = (struct counters_document){ 0 };
}

static int define(struct live *l, const struct buffer *events_xml, struct error *err)
{
	if (!live_is_extended(l))
		return error_set(
			err, ENOTSUP,
			"%s takes no counter definitions: it is not Gavial's gatord, or runs "
			"with --protocol 23",
			l->link.name);
	forget_offer(l);
	return link_deliver(&l->link, events_xml, err);
}

int live_define(struct live *l, const char *events_xml, struct error *err)
{
	struct buffer document = { 0 };
	buffer_add_text(&document, events_xml);
	int rc = define(l, &document, err);
	buffer_free(&document);
	return rc;
}

static int define_file(struct live *l, const char *path, struct error *err)
{
	struct buffer document = { 0 };
	int rc = file_read(path, WIRE_MAX_COMMAND_BYTES, &document, err);
	if (rc == 0) {
		rc = define(l, &document, err);
		if (rc < 0)
			error_prefix(err, "%s", path);
	}
	buffer_free(&document);
	return rc;
}

static int is_events_file(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".xml");
}

static int define_path(struct live *l, const char *path, struct error *err)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_events_file, alphasort);
	if (count < 0)
		return define_file(l, path, err);

	int rc = 0;
	for (int i = 0; i < count; i++) {
		char file[PATH_MAX];
		text_format(file, sizeof(file), "%s/%s", path, entries[i]->d_name);
		if (rc == 0)
			rc = define_file(l, file, err);
		free(entries[i]);
	}
	free(entries);
	return rc;
}

int live_open(struct live **out, const struct cli *cli, struct error *err)
{
	if (stop_output_is_gone())
		return error_set(err, EBADF,
				 "standard output is closed; to discard it, use >/dev/null");

	struct live *l = calloc(1, sizeof(*l));
	if (!l)
		return error_no_memory(err);
	*l = (struct live){ .cli = cli, .signals.fd = -1, .stop_at_ns = UINT64_MAX };

	/* A private daemon has the files on its command line. */
	int rc = link_open(&l->link, cli, err);
	for (size_t i = 0; rc == 0 && cli->target && i < cli->event_file_count; i++)
		rc = define_path(l, cli->event_files[i], err);
	if (rc < 0) {
		live_close(l);
		return rc;
	}
	*out = l;
	return 0;
}

static void hang_up(struct live *l)
{
	if (l->link.is_open && !l->stream)
		link_send(&l->link, COMMAND_DISCONNECT, NULL, 0, NULL);
	link_close(&l->link);
}

void live_close(struct live *l)
{
	if (!l)
		return;
	fflush(stdout);
	child_close(&l->command, 0);
	folder_writer_close(l->folder);
	hang_up(l);
	stop_signals_close(&l->signals);
	stream_close(l->stream);
	compact_reader_free(&l->compact);
	forget_offer(l);
	free(l);
}

static int fetch(struct live *l, enum request_type type, struct buffer *out, struct error *err)
{
	return link_request(&l->link, &(struct request){ .type = type }, out, err);
}

static int fetch_offer(struct live *l, struct error *err)
{
	struct buffer xml = { 0 };
	int rc = catalogue_open(&l->catalogue, err);
	if (rc == 0)
		rc = fetch(l, REQUEST_COUNTERS, &xml, err);
	if (rc == 0)
		rc = counters_read(&l->available, "the daemon's counters XML", xml.data, xml.length,
				   err);
	if (rc == 0)
		rc = fetch(l, REQUEST_EVENTS, &xml, err);
	if (rc == 0)
		rc = catalogue_add_text(l->catalogue, ORIGIN_CAPTURE, "the daemon's events XML",
					xml.data, xml.length, err);
	buffer_free(&xml);
	if (rc < 0)
		forget_offer(l);
	return rc;
}

int live_offer(struct live *l, const struct catalogue **catalogue,
	       const struct counters_document **available, struct error *err)
{
	int rc = l->catalogue ? 0 : fetch_offer(l, err);
	*catalogue = l->catalogue;
	*available = &l->available;
	return rc;
}

int live_check_counter(struct live *l, const char *name, struct error *err)
{
	int rc = l->catalogue ? 0 : fetch_offer(l, err);
	if (rc < 0 || counters_find(&l->available, name))
		return rc;

	const struct counter *known = catalogue_find(l->catalogue, name);
	if (known) {
		const char *reason = catalogue_attribute(known, ATTRIBUTE_UNAVAILABLE);
		return error_set(err, ENOENT, "%s is not available: %s", known->id,
				 reason ? reason : "the daemon does not offer it");
	}
	struct suggestion s = { .word = name };
	for (size_t i = 0; i < l->available.name_count; i++)
		suggestion_offer(&s, l->available.names[i]);
	if (*s.best)
		return error_set(err, ENOENT, "there is no counter %s; did you mean %s?", name,
				 s.best);
	return error_set(err, ENOENT, "there is no counter %s; 'gavial list' shows those there are",
			 name);
}

int live_tracepoints(struct live *l, const char *pattern, bool names_only,
		     struct tracepoints_document *out, struct error *err)
{
	struct request request = { .type = REQUEST_TRACEPOINTS, .names_only = names_only };
	*out = (struct tracepoints_document){ 0 };
	if (!live_is_extended(l))
		return error_set(err, ENOTSUP, "%s lists no tracepoints: it is not Gavial's gatord",
				 l->link.name);
	if (!text_format(request.pattern, sizeof(request.pattern), "%s", pattern))
		return error_set(err, ENAMETOOLONG, "a pattern has at most %zu bytes",
				 sizeof(request.pattern) - 1);

	struct buffer xml = { 0 };
	int rc = link_request(&l->link, &request, &xml, err);
	if (rc == 0)
		rc = tracepoints_read(out, "the daemon's tracepoints", xml.data, xml.length, err);
	buffer_free(&xml);
	return rc;
}

/* A plain daemon drops a name that it does not know, and says nothing. */
static int check_plain_name(struct live *l, const char *name, struct error *err)
{
	char slot[CATALOGUE_LIMIT_ID_BYTES + sizeof("_cnt0")];
	int rc = live_check_counter(l, name, err);
	text_format(slot, sizeof(slot), "%s_cnt0", name);
	return rc == -ENOENT && counters_find(&l->available, slot) ? 0 : rc;
}

/* Gavial 0.1.0's daemon has no way to time a program's function but return probes. */
static int warn_of_return_probes(struct live *l, const char *name, struct error *err)
{
	int rc = l->catalogue ? 0 : fetch_offer(l, err);
	const struct counter *counter = rc == 0 ? catalogue_find(l->catalogue, name) : NULL;
	if (counter && !l->available.probes_instructions && counter_probes_user_code(counter) &&
	    counter->measure == MEASURE_TIME && !counter->return_probes)
		log_warn(&l->cli->log,
			 "%s times %s with return probes, which kill a program that throws, "
			 "switches "
			 "stacks or is written in Go; update that gatord",
			 l->link.name, counter->function);
	return rc;
}

static int deliver_selection(struct live *l, const struct live_request *request, struct error *err)
{
	struct configuration selection = { 0 };
	struct buffer xml = { 0 };
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < request->counter_count; i++)
		rc = configuration_add_list(&selection, request->counters[i], err);
	for (size_t i = 0; rc == 0 && !live_is_extended(l) && i < selection.counters.count; i++)
		rc = check_plain_name(l, selection.counters.items[i].counter, err);
	for (size_t i = 0; rc == 0 && l->cli->target && i < selection.counters.count; i++)
		rc = warn_of_return_probes(l, selection.counters.items[i].counter, err);
	if (rc == 0) {
		configuration_write(&selection, &xml);
		rc = link_deliver(&l->link, &xml, err);
	}
	buffer_free(&xml);
	configuration_free(&selection);
	return rc;
}

static enum session_flag flag(bool value)
{
	return value ? SESSION_YES : SESSION_NO;
}

static void write_session(const struct live *l, const struct live_request *request,
			  struct buffer *xml)
{
	const struct cli *cli = l->cli;
	struct session session = {
		.sample_rate = request->sample_rate ? request->sample_rate : SESSION_RATE_NONE,
		.call_stack_unwinding = flag(request->call_stacks),
		.use_efficient_ftrace = flag(!request->text_collection),
		.off_cpu_profiling = request->off_cpu ? SESSION_YES : SESSION_UNSET,
		.exclude_kernel_events = request->with_kernel ? SESSION_NO : SESSION_UNSET,
		.live_rate_ms = request->reads_often ? LIVE_RATE_MS / 10 : LIVE_RATE_MS,
	};
	if (live_is_extended(l)) {
		session.has_resolution = cli->has_resolution || request->has_resolution;
		session.resolution_ns =
			cli->has_resolution ? cli->resolution_ns : request->resolution_ns;
		session.bin_levels = cli->has_resolution;
		session.scheduler_trace = flag(request->scheduler_trace);
		session.compact_perf = SESSION_YES;
		session.annotations = flag(request->save_to);
		session.markers = flag(request->markers);
		session.cheap_markers = flag(request->cheap_markers);
		session.wakeups = request->wakeups ? SESSION_YES : SESSION_UNSET;
		session.collector = cli->collector;
	} else if (cli->has_resolution || cli->collector) {
		log_warn(&cli->log,
			 "%s is a plain daemon: --resolution and --collector do not reach it",
			 l->link.name);
	}
	if (cli->on_target) {
		session.command = cli->command;
		session.only_command = request->only_command;
	}
	if (live_follows_pids(l)) {
		session.pids = cli->narrowing.pids;
		session.pid_count = cli->narrowing.pid_count;
	} else if (request->only_command && l->command.pid && !cli->target) {
		session.pids = &l->command.pid;
		session.pid_count = 1;
		session.pids_await_exec = true;
	}
	session_write(&session, xml);
}

/*
 * Arm's daemon applies a selection from the next connection on, and calls itself busy until the
 * process behind the last one has gone.
 */
static int reconnect_with(struct live *l, const struct buffer *session, struct error *err)
{
	uint64_t deadline_ns = clock_now_ns() + BUSY_PATIENCE_NS;
	for (;;) {
		hang_up(l);
		nanosleep(&(struct timespec){ .tv_nsec = 100 * NS_PER_MS }, NULL);
		int rc = link_open(&l->link, l->cli, err);
		if (rc == 0)
			rc = link_deliver(&l->link, session, err);
		if (rc != -EREMOTEIO || !strstr(err->text, "in progress") ||
		    clock_now_ns() > deadline_ns)
			return rc;
	}
}

/* A daemon only logs that one process of several is missing. */
static int check_pids(const struct live *l, const struct live_request *request, struct error *err)
{
	const struct narrowing *n = &l->cli->narrowing;
	if (n->pid_count && !live_follows_pids(l) && !request->narrows)
		return error_set(
			err, ENOTSUP,
			"a listening gatord takes no --pid from hosts; give the flag to that "
			"gatord, or use --target ssh://HOST");
	for (size_t i = 0; !l->cli->target && i < n->pid_count; i++)
		if (kill(n->pids[i], 0) < 0 && errno == ESRCH)
			return error_set(err, ESRCH, "--pid: there is no process %" PRId32,
					 n->pids[i]);
	return 0;
}

/* Any other daemon would pass over the command, and watch the whole machine without end. */
static int check_relay(struct live *l, struct error *err)
{
	int rc = l->catalogue ? 0 : fetch_offer(l, err);
	if (rc < 0 || l->available.relays_commands)
		return rc;
	return error_set(
		err, ENOTSUP, "%s cannot run COMMAND for --on-target: %s", l->link.name,
		!live_is_extended(l) ? "it is not Gavial's gatord, or runs with --protocol 23"
		: l->link.transport.kind == TRANSPORT_TCP
			? "its gatord is too old; update it"
			: "its gatord is too old; update it, or use --copy-gatord with a newer");
}

static int deliver_settings(struct live *l, const struct live_request *request, struct error *err)
{
	int rc = check_pids(l, request, err);
	if (rc == 0 && l->cli->on_target)
		rc = check_relay(l, err);
	if (rc == 0 && request->markers)
		rc = live_check_counter(l, MARKERS_COUNTER, err);
	if (rc == 0 && request->wakeups)
		rc = live_check_counter(l, WAKEUP_COUNTER, err);
	if (rc == 0 && request->counter_count)
		rc = deliver_selection(l, request, err);
	if (rc < 0)
		return rc;

	struct buffer session = { 0 };
	write_session(l, request, &session);
	if (session.length > WIRE_MAX_COMMAND_BYTES) {
		buffer_free(&session);
		return error_set(err, E2BIG,
				 "COMMAND's arguments are too long for --on-target; put them in a "
				 "script on the target");
	}
	if (request->counter_count && !live_is_extended(l) &&
	    l->link.transport.kind == TRANSPORT_TCP)
		rc = reconnect_with(l, &session, err);
	else
		rc = link_deliver(&l->link, &session, err);
	buffer_free(&session);
	return rc;
}

/* The documents and the capture that follow are then those of this range. */
static int ask_history(struct live *l, uint64_t last_ns, struct error *err)
{
	if (!live_is_extended(l))
		return error_set(err, ENOTSUP,
				 "%s gives no snapshots: it is not Gavial's gatord, or runs with "
				 "--protocol 23",
				 l->link.name);

	struct buffer captured = { 0 };
	int rc = link_request(&l->link,
			      &(struct request){ .type = REQUEST_HISTORY, .last_ns = last_ns },
			      &captured, err);
	buffer_free(&captured);
	if (rc == -EREMOTEIO && strstr(err->text, "type=\"history\""))
		return error_set(err, ENOTSUP,
				 "%s keeps no history: its gatord is too old; update it",
				 l->link.name);
	return rc;
}

static int open_stream(struct live *l, struct error *err)
{
	struct buffer captured = { 0 };
	struct buffer events = { 0 };
	struct feed_config config = { l->cli->target ? l->cli->target : "local",
				      live_is_extended(l), &captured, &events };
	int rc = fetch(l, REQUEST_EVENTS, &events, err);
	if (rc == 0)
		rc = fetch(l, REQUEST_CAPTURED, &captured, err);
	if (rc == 0 && l->folder)
		rc = saver_begin(l->folder, &l->link, &captured, &events, err);
	if (rc == 0)
		rc = stream_open_fed(&l->stream, &config, err);
	buffer_free(&captured);
	buffer_free(&events);
	return rc;
}

static int prepare_command(const void *argument, struct error *err)
{
	(void)err;
	const struct cli *cli = argument;
	/* For a signal that gavial cannot catch. */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (cli->json)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	return 0;
}

int live_start(struct live *l, const struct live_request *request, struct error *err)
{
	const struct cli *cli = l->cli;
	int rc = 0;
	if (cli->on_target)
		l->command.program = cli->command[0];
	else if (cli->command)
		rc = child_fork(&l->command, cli->command, prepare_command, cli, err);
	if (rc == 0)
		rc = request->from_history ? ask_history(l, request->last_ns, err)
					   : deliver_settings(l, request, err);
	if (rc == 0 && request->save_to)
		rc = folder_writer_open(&l->folder, request->save_to, err);
	if (rc == 0)
		rc = open_stream(l, err);
	if (rc == 0)
		rc = stop_signals_open(&l->signals, err);
	if (rc < 0)
		return rc;

	if (cli->has_resolution || request->has_resolution)
		stream_set_raw_resolution(l->stream, cli->has_resolution ? cli->resolution_ns
									 : request->resolution_ns);
	l->heard_ns = clock_now_ns();
	return link_send(&l->link, COMMAND_APC_START, NULL, 0, err);
}

struct stream *live_stream(struct live *l)
{
	return l->stream;
}

const char *live_saved_path(const struct live *l)
{
	return l->folder ? folder_writer_path(l->folder) : NULL;
}
