#include "daemon/server/server.h"

#include <string.h>
#include <unistd.h>

#include "daemon/metrics/metrics.h"
#include "daemon/process/child.h"
#include "daemon/process/service.h"
#include "daemon/process/signals.h"
#include "daemon/process/status.h"
#include "daemon/server/dialogue.h"
#include "daemon/server/listeners.h"
#include "daemon/server/lobby.h"
#include "daemon/server/offspring.h"
#include "daemon/survey.h"
#include "support/clock.h"

/* One serves the host; the others are still handing their captures back to the kernel. */
#define HOST_PROCESSES 8

/* How long a newcomer waits for a host whose Disconnect may be on its way. */
#define GRACE_NS (200 * NS_PER_MS)
/* How long a host that has hung up, or has never sent a command, can keep a newcomer out. */
#define EVICTION_NS (3 * NS_PER_S)
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
#define FIRST_RESTART_NS NS_PER_S
#define LONGEST_RESTART_NS (60 * NS_PER_S)

enum role {
	ROLE_SERVER,
	ROLE_HOST,
	ROLE_METRICS,
};

enum watched {
	WATCH_SIGNALS,
	WATCH_CHILDREN,
	WATCH_TCP,
	WATCH_UNIX,
	WATCH_DISCOVERY,
	WATCH_HOST,
	WATCH_METRICS,
	WATCH_LOBBY,
	WATCH_COUNT = WATCH_LOBBY + LOBBY_SIZE,
};

struct server {
	const struct daemon *daemon;
	struct listeners listeners;
	struct lobby lobby;
	int children_fd;
	uint64_t accept_after_ns;
	bool ready;
	bool stopping;
	int status;

	struct offspring processes[HOST_PROCESSES];
	struct offspring *host; /* the one that has the daemon, or NULL */
	int host_fd;		/* its connection, kept to see whether it has hung up */
	bool host_extended;
	bool log_was_sent;

	struct offspring metrics;
	uint64_t metrics_due_ns; /* UINT64_MAX when it runs, or is not wanted */
	uint64_t restart_ns;

	enum role role; /* changes in a child, which then leaves the loop */
	int news_fd;	/* in a child */
};

static uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns < b_ns ? a_ns : b_ns;
}

static void stop(struct server *s, int status)
{
	if (s->stopping)
		return;
	s->stopping = true;
	s->status = status;
	s->metrics_due_ns = UINT64_MAX;
	service_notify("STOPPING=1");
	listeners_close_entrances(&s->listeners);
	lobby_close(&s->lobby);
	offspring_stop(&s->metrics);
	for (size_t i = 0; i < HOST_PROCESSES; i++)
		offspring_stop(&s->processes[i]);
}

static void release_host(struct server *s)
{
	if (offspring_said(s->host, NEWS_EXIT) && !s->stopping) {
		log_info(&s->daemon->log, "The host asked gatord to exit");
		stop(s, STATUS_OK);
	}
	s->log_was_sent = offspring_said(s->host, NEWS_CAPTURING);
	s->host = NULL;
	file_close(&s->host_fd);
}

static void listen_to_host(struct server *s)
{
	if (!s->host)
		return;
	offspring_listen(s->host);
	if (offspring_said(s->host, NEWS_RELEASED) || offspring_said(s->host, NEWS_EXIT))
		release_host(s);
}

static void reap_hosts(struct server *s)
{
	for (struct offspring *child = s->processes; child < s->processes + HOST_PROCESSES;
	     child++) {
		int wait_status;
		if (!offspring_reap(child, &wait_status))
			continue;

		/* Clean up first: a host that is cut off may come straight back. */
		int status = child_conclude(&s->daemon->log, "capture", wait_status);
		if (s->stopping && s->status == STATUS_OK && status != STATUS_FAILED)
			s->status = status;
		if (child == s->host)
			release_host(s);
		offspring_clear(child);
	}
}

static void postpone_metrics(struct server *s)
{
	if (!s->ready) {
		stop(s, STATUS_FAILED);
		return;
	}
	log_warn(&s->daemon->log, "metrics have stopped; starting them again in %u s",
		 (unsigned)(s->restart_ns / NS_PER_S));
	s->metrics_due_ns = clock_now_ns() + s->restart_ns;
	s->restart_ns = earlier(2 * s->restart_ns, LONGEST_RESTART_NS);
}

static void reap_metrics(struct server *s)
{
	int wait_status;
	if (!offspring_reap(&s->metrics, &wait_status))
		return;

	child_conclude(&s->daemon->log, "metrics", wait_status);
	if (clock_now_ns() - s->metrics.started_ns > LONGEST_RESTART_NS)
		s->restart_ns = FIRST_RESTART_NS;
	offspring_clear(&s->metrics);
	if (!s->stopping)
		postpone_metrics(s);
}

static void start_metrics(struct server *s)
{
	struct error err;
	s->metrics_due_ns = UINT64_MAX;
	pid_t pid = offspring_start(&s->metrics, "gatord-metrics", &s->news_fd, &err);
	if (pid == 0)
		s->role = ROLE_METRICS;
	if (pid < 0) {
		log_error(&s->daemon->log, "%s", err.text);
		postpone_metrics(s);
	}
}

static void announce_readiness(struct server *s)
{
	static const char line[] = "Gator ready\n";
	bool metrics_due =
		s->listeners.metrics_fd >= 0 && !offspring_said(&s->metrics, NEWS_ACTIVE);
	if (s->ready || s->stopping || metrics_due)
		return;
	s->ready = true;
	/* Whoever closed our output is not waiting for this. */
	(void)file_write_all(STDOUT_FILENO, line, strlen(line));
	service_notify("READY=1");
}

static void admit(struct server *s, struct visitor *v, struct offspring *child)
{
	const struct log *log = &s->daemon->log;
	struct error err;

	/* Each capture takes the log so far with it, so the next one starts afresh. */
	if (s->log_was_sent && log->copy_fd > 0 && ftruncate(log->copy_fd, 0) < 0)
		log_warn(log, "cannot empty the capture log: %s", strerror(errno));
	log_info(log, "Serving %s", v->name);

	s->host_extended = v->extended;
	s->host_fd = lobby_admit(v);
	pid_t pid = offspring_start(child, "gatord-child", &s->news_fd, &err);
	if (pid == 0) {
		s->role = ROLE_HOST;
	} else if (pid > 0) {
		s->host = child;
	} else {
		log_error(log, "%s", err.text);
		file_close(&s->host_fd);
	}
}

static struct offspring *unused_process(struct server *s)
{
	for (size_t i = 0; i < HOST_PROCESSES; i++)
		if (!s->processes[i].pid)
			return &s->processes[i];
	return NULL;
}

static bool host_has_hung_up(const struct server *s)
{
	return poll(&(struct pollfd){ .fd = s->host_fd, .events = POLLRDHUP }, 1, 0) > 0;
}

static bool host_must_yield(const struct server *s, const struct visitor *v, uint64_t now_ns)
{
	if (!offspring_said(s->host, NEWS_ACTIVE) && now_ns >= s->host->started_ns + EVICTION_NS)
		return true;
	return now_ns >= v->since_ns + EVICTION_NS && host_has_hung_up(s);
}

static void evict_host(struct server *s)
{
	/* A capture whose host has hung up is ending already, and may still be sending its rest. */
	if (!offspring_said(s->host, NEWS_CAPTURING)) {
		log_info(&s->daemon->log, "Dropping a silent host in favour of a new one");
		shutdown(s->host_fd, SHUT_RDWR);
	}
	release_host(s);
}

/* Decides about the visitors that wait. Returns when to look again, or UINT64_MAX. */
static uint64_t serve_next(struct server *s)
{
	for (;;) {
		/* A host that has just read its end marker may be this very visitor. */
		listen_to_host(s);
		struct visitor *v = lobby_next(&s->lobby);
		if (!v || s->role != ROLE_SERVER)
			return UINT64_MAX;

		uint64_t now_ns = clock_now_ns();
		if (s->host && host_must_yield(s, v, now_ns))
			evict_host(s);

		struct offspring *child = s->host ? NULL : unused_process(s);
		bool ending = !s->host || host_has_hung_up(s);
		uint64_t verdict_ns = v->since_ns + (ending ? EVICTION_NS : GRACE_NS);
		if (child)
			admit(s, v, child);
		else if (now_ns >= verdict_ns)
			lobby_put_off(&s->lobby, v);
		else
			return verdict_ns;
	}
}

static void accept_from(struct server *s, int listen_fd)
{
	int rc = lobby_accept(&s->lobby, listen_fd);
	/* The connection stays queued, so without a pause we would spin on it. */
	if (rc == -EMFILE || rc == -ENFILE || rc == -ENOBUFS || rc == -ENOMEM)
		s->accept_after_ns = clock_now_ns() + ACCEPT_PAUSE_NS;
}

static void await_events(struct server *s, struct pollfd *fds, uint64_t deadline_ns)
{
	bool accepting = clock_now_ns() >= s->accept_after_ns;
	const int watched[WATCH_LOBBY] = {
		[WATCH_SIGNALS] = s->daemon->signal_fd,
		[WATCH_CHILDREN] = s->children_fd,
		[WATCH_TCP] = accepting ? s->listeners.tcp_fd : -1,
		[WATCH_UNIX] = accepting ? s->listeners.unix_fd : -1,
		[WATCH_DISCOVERY] = s->listeners.discovery_fd,
		[WATCH_HOST] = s->host ? offspring_fd(s->host) : -1,
		[WATCH_METRICS] = offspring_fd(&s->metrics),
	};
	for (size_t i = 0; i < WATCH_LOBBY; i++)
		fds[i] = (struct pollfd){ .fd = watched[i], .events = POLLIN };

	deadline_ns = earlier(deadline_ns, lobby_watch(&s->lobby, fds + WATCH_LOBBY));
	deadline_ns = earlier(deadline_ns, s->metrics_due_ns);
	if (!accepting)
		deadline_ns = earlier(deadline_ns, s->accept_after_ns);

	/* poll() refuses more entries than the descriptor limit, unused ones included. */
	nfds_t count = WATCH_COUNT;
	while (count > WATCH_LOBBY && fds[count - 1].fd < 0)
		count--;
	poll(fds, count, clock_timeout_ms(deadline_ns));
}

static void handle_events(struct server *s, const struct pollfd *fds)
{
	/* Ctrl-C reaches the children too, and theirs must not be taken for failures. */
	if (signals_take(s->daemon->signal_fd))
		stop(s, STATUS_OK);
	if (fds[WATCH_CHILDREN].revents && signals_take(s->children_fd)) {
		reap_hosts(s);
		reap_metrics(s);
	}
	offspring_listen(&s->metrics);
	if (s->stopping)
		return;

	lobby_attend(&s->lobby, fds + WATCH_LOBBY);
	if (fds[WATCH_TCP].revents)
		accept_from(s, s->listeners.tcp_fd);
	if (fds[WATCH_UNIX].revents)
		accept_from(s, s->listeners.unix_fd);
	if (fds[WATCH_DISCOVERY].revents)
		listeners_answer_discovery(&s->listeners, s->daemon->options);
	if (clock_now_ns() >= s->metrics_due_ns)
		start_metrics(s);
}

static bool has_children(const struct server *s)
{
	for (size_t i = 0; i < HOST_PROCESSES; i++)
		if (s->processes[i].pid)
			return true;
	return s->metrics.pid != 0;
}

static void loop(struct server *s)
{
	while (s->role == ROLE_SERVER) {
		announce_readiness(s);
		uint64_t deadline_ns = serve_next(s);
		if (s->role != ROLE_SERVER || (s->stopping && !has_children(s)))
			return;

		struct pollfd fds[WATCH_COUNT];
		await_events(s, fds, deadline_ns);
		handle_events(s, fds);
	}
}

/* A child that kept these would hold other hosts' connections, and the ports, open. */
static void close_server_side(struct server *s)
{
	listeners_close_entrances(&s->listeners);
	lobby_close(&s->lobby);
	signals_close_children(&s->children_fd);
	offspring_clear(&s->metrics);
	for (size_t i = 0; i < HOST_PROCESSES; i++)
		offspring_clear(&s->processes[i]);
}

static int become_host_process(struct server *s, const struct daemon *d)
{
	struct link link;
	const struct dialogue_config config = {
		.daemon = d,
		.link = &link,
		.extended = s->host_extended,
		.news_fd = s->news_fd,
		.annotations = s->listeners.annotated ? &s->listeners.annotations : NULL,
	};
	file_close(&s->listeners.metrics_fd);
	link_attach(&link, s->host_fd, s->host_fd, d->signal_fd);
	int status = dialogue_run(&config);
	link_detach(&link);
	return status;
}

static int become_metrics_process(struct server *s, const struct daemon *d)
{
	int listen_fd = s->listeners.metrics_fd;
	s->listeners.metrics_fd = -1;
	listeners_close(&s->listeners);
	file_close(&s->host_fd);
	return metrics_run(d, listen_fd, s->news_fd, s->ready);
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

	int status =
		s->role == ROLE_HOST ? become_host_process(s, &d) : become_metrics_process(s, &d);
	machine_free(&d.machine);
	return status;
}

int server_run(const struct daemon *d)
{
	struct error err;
	struct server s = {
		.daemon = d,
		.lobby.daemon = d,
		.children_fd = -1,
		.host_fd = -1,
		.news_fd = -1,
		.metrics_due_ns = d->options->metrics.port ? 0 : UINT64_MAX,
		.restart_ns = FIRST_RESTART_NS,
	};

	int rc = listeners_open(&s.listeners, d, &err);
	if (rc == 0)
		rc = survey_check_files(d, &err);
	if (rc == 0)
		rc = s.children_fd = signals_open_children(&err);
	if (rc < 0) {
		log_error(&d->log, "%s", err.text);
		s.status = STATUS_FAILED;
	} else {
		loop(&s);
	}

	close_server_side(&s);
	if (s.role != ROLE_SERVER)
		s.status = become_child(&s);
	listeners_close(&s.listeners);
	file_close(&s.host_fd);
	file_close(&s.news_fd);
	return s.status;
}
