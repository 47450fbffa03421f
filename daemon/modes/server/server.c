#include "daemon/modes/server/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "daemon/config/status.h"
#include "daemon/modes/common/kernel_inventory.h"
#include "daemon/modes/common/supervise.h"
#include "daemon/modes/history.h"
#include "daemon/modes/metrics.h"
#include "daemon/modes/server/dialogue.h"
#include "daemon/modes/server/host_table.h"
#include "daemon/modes/server/listener_process.h"
#include "daemon/modes/server/peer.h"
#include "daemon/modes/server/resident.h"
#include "daemon/system/process/service.h"
#include "daemon/system/process/signals.h"
#include "protocol/wire.h"
#include "support/clock.h"

enum resident_id {
	RESIDENT_METRICS,
	RESIDENT_HISTORY,
	RESIDENT_COUNT,
};

enum watched {
	WATCH_SIGNALS,
	WATCH_CHILDREN,
	WATCH_SNAPSHOT,
	WATCH_LISTENER,
	WATCH_NEWS,
	WATCH_COUNT = WATCH_NEWS + RESIDENT_COUNT + HOST_SLOTS,
};

struct server {
	const struct daemon *daemon;
	struct listeners listeners; /* kept, so that hosts queue while the listener is restarted */
	int children_fd;
	int snapshot_fd; /* for SIGUSR2, or -1 */
	bool ready;
	bool stopping;
	int status;

	struct sandbox listener;
	struct restart listener_restart;
	bool entrances_closed;
	struct host_table hosts;
	struct resident residents[RESIDENT_COUNT];
	struct metrics_choice metrics_choice;
	struct history_choice history_choice;

	/* Set in a child, which then leaves the loop. */
	int (*become)(struct server *s, const struct daemon *d);
	int news_fd;
	int host_fd;
	bool host_extended;
};

static int become_host_process(struct server *s, const struct daemon *d)
{
	int ends[2];
	struct error err;
	file_close(&s->listeners.metrics_fd);
	if (channel_open(ends, &err) < 0) {
		log_error(&d->log, "%s", err.text);
		return STATUS_FAILED;
	}
	(void)channel_send(ends[0], 0, NULL, 0, s->host_fd, CHANNEL_NO_WAIT);
	close(ends[0]);
	file_close(&s->host_fd);
	return dialogue_run(&(struct dialogue_config){
		.daemon = d,
		.handover_fd = ends[1],
		.extended = s->host_extended,
		.news_fd = s->news_fd,
		.history = d->options->history_ns ? &s->history_choice : NULL,
		.annotations = s->listeners.annotated ? &s->listeners.annotations : NULL,
	});
}

static int become_metrics_process(struct server *s, const struct daemon *d)
{
	int listen_fd = s->listeners.metrics_fd;
	s->listeners.metrics_fd = -1;
	listeners_close(&s->listeners);
	return metrics_run(d, s->metrics_choice.selection, listen_fd, s->news_fd);
}

static int become_history_process(struct server *s, const struct daemon *d)
{
	listeners_close(&s->listeners);
	return history_run(d, &s->history_choice, s->news_fd);
}

/* Each sends NEWS_ACTIVE once it is at work. One that ends before all have, fails the start. */
static const struct resident_kind {
	const char *name;
	const char *process_name;
	int (*become)(struct server *s, const struct daemon *d);
} resident_kinds[RESIDENT_COUNT] = {
	[RESIDENT_METRICS] = { "metrics", "gatord-metrics", become_metrics_process },
	[RESIDENT_HISTORY] = { "history", "gatord-history", become_history_process },
};

static void close_entrances(struct server *s)
{
	s->entrances_closed = true;
	listeners_close_entrances(&s->listeners);
	sandbox_stop(&s->listener);
}

static void stop(struct server *s, int status)
{
	if (s->stopping)
		return;
	s->stopping = true;
	s->status = status;
	service_notify("STOPPING=1");
	close_entrances(s);
	for (size_t i = 0; i < RESIDENT_COUNT; i++)
		resident_stop(&s->residents[i]);
	host_table_stop(&s->hosts);
}

/* One host must not end another's capture, so the daemon only stops taking new ones until then. */
static void obey_exit(struct server *s)
{
	if (!s->hosts.exit_asked || s->stopping)
		return;
	if (!s->entrances_closed) {
		host_table_drop_silent(&s->hosts);
		log_info(&s->daemon->log, "The host asked gatord to exit%s",
			 host_table_occupied(&s->hosts) ? "; it will once the other hosts have left"
							: "");
		close_entrances(s);
	}
	if (host_table_lets_exit(&s->hosts))
		stop(s, STATUS_OK);
}

static void postpone(struct server *s, struct restart *restart, const char *name)
{
	if (!s->ready)
		stop(s, STATUS_FAILED);
	else if (!s->stopping)
		restart_postpone(restart, name, &s->daemon->log);
}

static void start_resident(struct server *s, size_t id)
{
	struct error err;
	const struct resident_kind *kind = &resident_kinds[id];
	pid_t pid =
		server_child_start(&s->residents[id].child, kind->process_name, &s->news_fd, &err);
	if (pid == 0)
		s->become = kind->become;
	if (pid < 0) {
		log_error(&s->daemon->log, "%s", err.text);
		postpone(s, &s->residents[id].restart, kind->name);
	}
}

static uint64_t listener_due_ns(const struct server *s)
{
	return s->listener.pid || s->entrances_closed ? UINT64_MAX : s->listener_restart.due_ns;
}

static void start_listener(struct server *s)
{
	struct error err;
	if (listener_process_start(&s->listener, s->daemon, &s->listeners, &err) < 0) {
		log_error(&s->daemon->log, "%s", err.text);
		postpone(s, &s->listener_restart, "listener");
	}
}

/* It has ended, talks nonsense, or does not read. The hosts that are being served go on. */
static void replace_listener(struct server *s)
{
	child_conclude(&s->daemon->log, "listener", sandbox_stop(&s->listener));
	postpone(s, &s->listener_restart, "listener");
}

static void announce_readiness(struct server *s)
{
	static const char line[] = "Gator ready\n";
	if (s->ready || !s->listener.pid)
		return;
	for (size_t i = 0; i < RESIDENT_COUNT; i++)
		if (!resident_is_ready(&s->residents[i]))
			return;
	s->ready = true;
	/* Whoever closed our output is not waiting for this. */
	(void)file_write_unless_stalled(STDOUT_FILENO, line, strlen(line), LOG_PATIENCE_MS);
	service_notify("READY=1");
}

static void tell_listener(struct server *s, struct admission_reply reply)
{
	reply.occupied = host_table_occupied(&s->hosts);
	if (s->listener.pid &&
	    channel_send(s->listener.channel_fd, 0, &reply, sizeof(reply), -1, CHANNEL_NO_WAIT) < 0)
		replace_listener(s);
}

/* The listener may have been taken over, so its word on the peer counts for nothing. */
static struct admission_reply admit(struct server *s, const struct admission_offer *offer)
{
	const struct admission_reply drop = { .verdict = ADMISSION_DROP };
	struct peer peer;
	if (!peer_identify(&peer, s->host_fd, s->daemon->options, geteuid()) || !peer.allowed)
		return drop;

	struct admission_reply reply = host_table_decide(&s->hosts, offer);
	if (reply.verdict != ADMISSION_SERVED)
		return reply;

	struct error err;
	s->host_extended = offer->extended;
	pid_t pid = host_table_start(&s->hosts, reply.slot, peer.name, s->host_extended,
				     &s->news_fd, &err);
	if (pid == 0)
		s->become = become_host_process;
	if (pid < 0)
		log_error(&s->daemon->log, "%s", err.text);
	return pid < 0 ? drop : reply;
}

static void hear_listener(struct server *s)
{
	struct channel_message message;
	struct admission_offer offer;
	int rc = channel_receive(s->listener.channel_fd, &message, &s->host_fd, CHANNEL_NO_WAIT);
	if (rc < 0 || !channel_body(&message, &offer, sizeof(offer))) {
		file_close(&s->host_fd);
		if (rc != -EAGAIN)
			replace_listener(s);
		return;
	}

	offer.extended = offer.extended && s->daemon->options->protocol == WIRE_PROTOCOL;
	struct admission_reply reply = admit(s, &offer);
	if (s->become)
		return;
	file_close(&s->host_fd);
	tell_listener(s, reply);
}

static void watch_news(const struct server_child *child, struct pollfd *fds, nfds_t *count)
{
	/* poll() refuses more entries than the descriptor limit, unused ones included. */
	if (server_child_fd(child) >= 0)
		fds[(*count)++] = (struct pollfd){ .fd = server_child_fd(child), .events = POLLIN };
}

static pid_t history_pid(const struct server *s)
{
	return s->residents[RESIDENT_HISTORY].child.pid;
}

static void await_events(const struct server *s, struct pollfd *fds)
{
	fds[WATCH_SIGNALS] = (struct pollfd){ .fd = s->daemon->signal_fd, .events = POLLIN };
	fds[WATCH_CHILDREN] = (struct pollfd){ .fd = s->children_fd, .events = POLLIN };
	/* While the history is down, the signal waits. */
	fds[WATCH_SNAPSHOT] =
		(struct pollfd){ .fd = history_pid(s) ? s->snapshot_fd : -1, .events = POLLIN };
	fds[WATCH_LISTENER] = (struct pollfd){ .fd = s->listener.pid ? s->listener.channel_fd : -1,
					       .events = POLLIN };

	nfds_t count = WATCH_NEWS;
	uint64_t deadline_ns = listener_due_ns(s);
	for (const struct resident *r = s->residents; r < s->residents + RESIDENT_COUNT; r++) {
		watch_news(&r->child, fds, &count);
		if (resident_due_ns(r) < deadline_ns)
			deadline_ns = resident_due_ns(r);
	}
	for (size_t i = 0; i < HOST_SLOTS; i++)
		watch_news(&s->hosts.slots[i].child, fds, &count);
	poll(fds, count, clock_timeout_ms(deadline_ns));
}

static void reap(struct server *s)
{
	int status = host_table_reap(&s->hosts);
	if (s->stopping && s->status == STATUS_OK)
		s->status = status;
	for (size_t i = 0; i < RESIDENT_COUNT; i++)
		if (resident_reap(&s->residents[i], resident_kinds[i].name, &s->daemon->log))
			postpone(s, &s->residents[i].restart, resident_kinds[i].name);
}

static void handle_events(struct server *s, const struct pollfd *fds)
{
	/* Ctrl-C reaches the children too, and theirs must not be taken for failures. */
	if (signals_take(s->daemon->signal_fd))
		stop(s, STATUS_OK);
	if (fds[WATCH_CHILDREN].revents && signals_take(s->children_fd))
		reap(s);
	if (fds[WATCH_SNAPSHOT].revents && history_pid(s) && signals_take(s->snapshot_fd))
		kill(history_pid(s), SIGUSR2);
	host_table_listen(&s->hosts);
	if (fds[WATCH_LISTENER].revents && s->listener.pid)
		hear_listener(s);
	else if (clock_now_ns() >= listener_due_ns(s))
		start_listener(s);

	for (size_t i = 0; i < RESIDENT_COUNT && !s->become; i++) {
		server_child_listen(&s->residents[i].child);
		if (clock_now_ns() >= resident_due_ns(&s->residents[i]))
			start_resident(s, i);
	}
}

static bool has_children(const struct server *s)
{
	for (size_t i = 0; i < RESIDENT_COUNT; i++)
		if (s->residents[i].child.pid)
			return true;
	return host_table_has_processes(&s->hosts);
}

static void loop(struct server *s)
{
	while (!s->become) {
		announce_readiness(s);
		obey_exit(s);
		if (s->hosts.changed)
			tell_listener(s, (struct admission_reply){ .verdict = ADMISSION_NONE });
		s->hosts.changed = false;
		if (s->stopping && !has_children(s))
			return;

		struct pollfd fds[WATCH_COUNT];
		await_events(s, fds);
		handle_events(s, fds);
	}
}

/* A child that kept these would hold the ports open. */
static void close_server_side(struct server *s)
{
	listeners_close_entrances(&s->listeners);
	sandbox_forget(&s->listener);
	signals_close_children(&s->children_fd);
	file_close(&s->snapshot_fd);
	for (size_t i = 0; i < RESIDENT_COUNT; i++)
		server_child_clear(&s->residents[i].child);
	host_table_close(&s->hosts);
}

/* A daemon runs for months, in which CPUs are added and rights change. */
static int become_child(struct server *s)
{
	struct daemon d = *s->daemon;
	struct error err;
	if (machine_read(&d.machine, s->daemon->machine.root, &err) < 0) {
		log_error(&d.log, "%s", err.text);
		return STATUS_FAILED;
	}

	int status = s->become(s, &d);
	machine_free(&d.machine);
	return status;
}

int server_run(const struct daemon *d)
{
	struct error err;
	struct server s = {
		.daemon = d,
		.hosts.daemon = d,
		.children_fd = -1,
		.snapshot_fd = -1,
		.news_fd = -1,
		.host_fd = -1,
		.residents[RESIDENT_METRICS].wanted = d->options->metrics.port != 0,
		.residents[RESIDENT_HISTORY].wanted = d->options->history_ns != 0,
	};

	int rc = listeners_open(&s.listeners, d, &err);
	if (rc == 0 && d->options->snapshots.folder)
		rc = s.snapshot_fd = signals_open_snapshot(&err);
	if (rc >= 0)
		rc = kernel_inventory_check_files(d, &err);
	if (rc == 0 && d->options->metrics.port)
		rc = metrics_choose(&s.metrics_choice, d, &err);
	if (rc == 0 && d->options->history_ns)
		rc = history_choose(&s.history_choice, d, &err);
	if (rc == 0)
		rc = s.children_fd = signals_open_children(&err);
	if (rc < 0) {
		log_error(&d->log, "%s", err.text);
		s.status = STATUS_FAILED;
	} else {
		loop(&s);
	}

	close_server_side(&s);
	if (s.become)
		s.status = become_child(&s);
	kernel_inventory_close(&s.metrics_choice.kernel);
	history_choice_close(&s.history_choice);
	listeners_close(&s.listeners);
	file_close(&s.host_fd);
	file_close(&s.news_fd);
	return s.status;
}
