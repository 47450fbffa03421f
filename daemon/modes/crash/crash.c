/*
 * The evidence is always in one of these places, and moves on by a rename:
 *
 *   FOLDER/.crash-NAME/recording  the notes of what the instance holds; later its pages too
 *   FOLDER/.crash-NAME/rescued-*  the same once it has every page, until the snapshot is written
 *   FOLDER/crash-refused          the latest that could not be made into one
 *
 * A stop in good order removes the first. So one of another boot means that the boot ended without
 * one, and one of this boot that only the daemon did.
 */
#include "daemon/modes/crash/crash.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "daemon/config/status.h"
#include "daemon/modes/common/news.h"
#include "daemon/modes/common/supervise.h"
#include "daemon/modes/crash/disk.h"
#include "daemon/modes/crash/recording.h"
#include "daemon/modes/crash/rescue.h"
#include "daemon/modes/crash/snapshot.h"
#include "daemon/output/snapshots/store.h"
#include "daemon/system/process/signals.h"
#include "support/clock.h"
#include "support/text.h"

#define RESCUED "rescued-"
#define LONGEST_SUFFIX_BYTES 128

#define CLOCK_CHECK_MS 10000
#define CLOCK_TOLERANCE_NS NS_PER_S

struct crash {
	const struct daemon *daemon;
	const char *name;
	char home[PATH_MAX - LONGEST_SUFFIX_BYTES];
	char recording[PATH_MAX];
	struct boot boot;
	struct reserved reserved;
};

/* Call reserved_close() either way. */
static int crash_open(struct crash *c, const struct daemon *d, struct error *err)
{
	const struct options *o = d->options;
	*c = (struct crash){ .daemon = d, .name = o->crash_instance };
	if (!text_format(c->home, sizeof(c->home), "%s/.crash-%s", o->snapshots.folder, c->name))
		return error_set(err, ENAMETOOLONG, "the path of --snapshots is too long");
	text_format(c->recording, sizeof(c->recording), "%s/recording", c->home);

	int rc = reserved_open(&c->reserved, c->name, &d->machine, err);
	return rc < 0 ? rc : boot_read(&c->boot, err);
}

static bool began_in_this_boot(const struct crash *c)
{
	struct boot then;
	return boot_load(&then, c->recording, NULL) == 0 && text_equal(then.id, c->boot.id);
}

/* The notes hold the kernel's addresses, so the folders are private. */
static int make_folders(const struct crash *c, struct error *err)
{
	const struct snapshot_store store = { .folder = c->daemon->options->snapshots.folder,
					      .log = &c->daemon->log };
	int rc = snapshot_store_prepare(&store, err);
	if (rc == 0)
		rc = disk_make(c->home, err);
	return rc < 0 ? rc : disk_make(c->recording, err);
}

/* Once this has succeeded, the instance holds nothing that is not on the disk. */
static int rescue(const struct crash *c, struct error *err)
{
	int rc = make_folders(c, err);
	if (rc == 0)
		rc = rescue_pages(&c->reserved, c->recording, err);
	if (rc < 0) {
		error_prefix(err, "what the instance holds stays there, unsaved");
		return rc;
	}

	if (rc == 0) {
		struct boot then;
		if (boot_load(&then, c->recording, NULL) == 0)
			log_warn(
				&c->daemon->log,
				"An earlier boot ended without stopping gatord, but the trace "
				"instance %s is empty: the power was cut, the firmware cleared the "
				"memory, or the kernel has moved or rejected it",
				c->name);
		return disk_remove(c->recording, err);
	}

	char rescued[PATH_MAX];
	text_format(rescued, sizeof(rescued), "%s/" RESCUED "%s-%" PRIu64, c->home, c->boot.id,
		    clock_now_ns());
	rc = disk_move(c->recording, rescued, err);
	return rc < 0 ? rc : reserved_clear(&c->reserved, err);
}

static int stop_recording(const struct crash *c, struct error *err)
{
	int rc = reserved_clear(&c->reserved, err);
	return rc < 0 ? rc : disk_remove(c->recording, err);
}

/* Sets *is_mistake if the command line is at fault. */
static int start_recording(const struct crash *c, bool *is_mistake, struct error *err)
{
	struct recording recording;
	int rc = recording_open(&recording, c->daemon, &c->reserved, err);
	*is_mistake = rc < 0;
	if (rc == 0)
		rc = make_folders(c, err);
	if (rc == 0)
		rc = recording_start(&recording, &c->reserved, &c->boot, c->recording, err);
	recording_close(&recording);
	if (rc < 0)
		(void)stop_recording(c, NULL);
	return rc;
}

static int set_aside(const struct crash *c, const char *rescued, struct error *err)
{
	const char *folder = c->daemon->options->snapshots.folder;
	const struct error why = *err;
	char refused[PATH_MAX];
	text_format(refused, sizeof(refused), "%s/crash-refused", folder);

	int rc = disk_move(rescued, refused, err);
	log_warn(&c->daemon->log,
		 "Refused the records in the trace instance %s: %s. Their raw pages are in %s",
		 c->name, why.text, rc == 0 ? refused : rescued);
	return rc;
}

static int make_snapshot(const struct crash *c, const char *rescued, struct error *err)
{
	const struct daemon *d = c->daemon;
	struct remains remains;
	int rc = remains_open(&remains, rescued, &c->boot, &d->machine, err);
	if (rc == 0 && remains.last_ns)
		rc = crash_snapshot_write(d, &remains, err);
	else if (rc == 0)
		log_warn(&d->log,
			 "An earlier boot ended without stopping gatord, and left no record "
			 "of the events of --crash-counters");
	remains_close(&remains);
	if (rc == -EPROTO)
		return set_aside(c, rescued, err);
	if (rc < 0)
		return rc;

	/* It loses its name first, lest a part of it be taken for the whole. */
	char done[PATH_MAX];
	text_format(done, sizeof(done), "%s/done", c->home);
	rc = disk_move(rescued, done, err);
	return rc < 0 ? rc : disk_remove(done, err);
}

static int is_rescued(const struct dirent *entry)
{
	return text_starts_with(entry->d_name, RESCUED);
}

static void make_snapshots(const struct crash *c)
{
	struct dirent **entries = NULL;
	int count = scandir(c->home, &entries, is_rescued, alphasort);
	for (int i = 0; i < count; i++) {
		char path[PATH_MAX];
		struct error err;
		text_format(path, sizeof(path), "%s/%s", c->home, entries[i]->d_name);
		if (make_snapshot(c, path, &err) < 0)
			log_error(&c->daemon->log,
				  "--crash-instance: %s; the records wait in %s for the next start",
				  err.text, path);
		free(entries[i]);
	}
	free(entries);
}

/* A board may learn the date long after it has started, and clocks drift. */
static void follow_clocks(struct crash *c)
{
	struct pollfd stop = { .fd = c->daemon->signal_fd, .events = POLLIN };
	while (poll(&stop, 1, CLOCK_CHECK_MS) <= 0) {
		struct boot now;
		struct error err;
		uint64_t ahead_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
		if (ahead_ns - c->boot.realtime_ns + CLOCK_TOLERANCE_NS <= 2 * CLOCK_TOLERANCE_NS ||
		    boot_read(&now, &err) < 0)
			continue;
		c->boot = now;
		if (boot_save(&now, c->recording, &err) < 0)
			log_warn(&c->daemon->log, "A crash's snapshot may get the wrong date: %s",
				 err.text);
	}
}

/*
 * A kernel without the instance, or a full disk, is no reason to leave the hosts unserved.
 * Recording starts before the snapshots are made, which may be slow.
 */
static int run_child(const struct daemon *d, int news_fd)
{
	struct crash c;
	struct error err;
	(void)signal(SIGXFSZ, SIG_IGN);

	int rc = crash_open(&c, d, &err);
	bool is_restart = rc == 0 && began_in_this_boot(&c);
	if (rc == 0 && !is_restart)
		rc = reserved_check_unused(&c.reserved, &err);
	bool is_ours = rc == 0, is_mistake = rc < 0 && rc != -ENOENT;

	if (rc == 0 && !is_restart)
		rc = rescue(&c, &err);
	if (rc == 0)
		rc = start_recording(&c, &is_mistake, &err);
	if (rc < 0)
		log_error(&d->log, "--crash-instance: %s%s", err.text,
			  is_mistake ? "" : "; going on without it");
	else
		log_info(&d->log, "Recording into the trace instance %s, for after a crash",
			 c.name);
	if (is_ours)
		make_snapshots(&c);

	if (rc == 0) {
		news_send(news_fd, NEWS_ACTIVE);
		follow_clocks(&c);
	}
	reserved_close(&c.reserved);
	return is_mistake ? STATUS_FAILED : STATUS_OK;
}

static int reap(const struct daemon *d, pid_t pid)
{
	int wait_status = 0;
	TEMP_FAILURE_RETRY(waitpid(pid, &wait_status, 0));
	return child_conclude(&d->log, "crash recorder", wait_status);
}

/* Not in the child, which may have died and left the kernel recording. */
static void stop_if_recording(const struct daemon *d)
{
	struct crash c;
	struct error err;
	if (crash_open(&c, d, &err) == 0 && began_in_this_boot(&c) && stop_recording(&c, &err) < 0)
		log_error(&d->log, "--crash-instance: %s", err.text);
	reserved_close(&c.reserved);
}

int crash_record_during(const struct daemon *d, int (*serve)(const struct daemon *d))
{
	struct error err;
	int news[2] = { -1, -1 };

	/* One that comes early must wait for the server, and end neither process. */
	int snapshot_fd = signals_open_snapshot(NULL);
	file_close(&snapshot_fd);

	pid_t pid = pipe2(news, O_CLOEXEC) < 0 ? error_errno(&err, errno, "cannot make a pipe")
					       : child_spawn("gatord-crash", SIGKILL, &err);
	int status = pid == 0 ? run_child(d, news[1]) : STATUS_FAILED;
	file_close(&news[1]);

	uint8_t byte;
	bool child_stays = pid > 0 && read(news[0], &byte, 1) == 1;
	file_close(&news[0]);
	if (pid < 0)
		log_error(&d->log, "--crash-instance: %s", err.text);
	if (pid <= 0)
		return status;

	if (child_stays || reap(d, pid) != STATUS_FAILED)
		status = serve(d);
	if (getpid() != d->main_pid)
		return status;
	if (child_stays) {
		kill(pid, SIGTERM);
		reap(d, pid);
	}
	stop_if_recording(d);
	return status;
}
