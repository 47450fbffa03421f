#include "daemon/system/process/sandbox.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/file.h"
#include "support/processes.h"

/* The kernel's own id for nobody, which needs no user database. */
#define NOBODY 65534U
#define ID_MAP_LIMIT_BYTES 65536

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED false
#endif

static bool is_kept(int fd, const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fds[i] == fd)
			return true;
	return SANITIZED && fd == STDERR_FILENO;
}

static int close_others(const int *fds, size_t count, int channel_fd, struct error *err)
{
	pid_list open = { 0 };
	int rc = processes_list_ids("/proc/self/fd", &open);
	if (rc == 0 && !array_push(&open, (pid_t){ STDIN_FILENO }))
		rc = -ENOMEM;
	for (size_t i = 0; i < open.count; i++)
		if (open.items[i] != channel_fd && !is_kept(open.items[i], fds, count))
			close(open.items[i]);
	free(open.items);
	file_fill_standard_streams();
	return rc < 0 ? error_errno(err, -rc, "cannot list its descriptors") : 0;
}

/* NOBODY, or in a user namespace that lacks it the highest id that there is; that may be 0. */
static unsigned choose_id(const char *map_path)
{
	struct buffer map = { 0 };
	/* A kernel without user namespaces has no map, and every id. */
	unsigned long id = file_read(map_path, ID_MAP_LIMIT_BYTES, &map, NULL) < 0 ? NOBODY : 0;
	for (char *at = (char *)buffer_text(&map); id != NOBODY;) {
		unsigned long first = strtoul(at, &at, 10);
		(void)strtoul(at, &at, 10);
		unsigned long count = strtoul(at, &at, 10);
		if (!count)
			break;
		if (first <= NOBODY && NOBODY - first < count)
			id = NOBODY;
		else if (first + count - 1 > id)
			id = first + count - 1;
	}
	buffer_free(&map);
	return (unsigned)id;
}

/* EPERM means that this process lacks the right, as root does in some containers and services. */
static int change_user(struct error *err)
{
	if (getuid() == 0 || geteuid() == 0) {
		gid_t gid = choose_id("/proc/self/gid_map");
		uid_t uid = choose_id("/proc/self/uid_map");
		if ((setgroups(0, NULL) < 0 && errno != EPERM) ||
		    (setresgid(gid, gid, gid) < 0 && errno != EPERM) ||
		    (setresuid(uid, uid, uid) < 0 && errno != EPERM))
			return error_errno(err, errno, "cannot become user %u", uid);
	}

	/* A set-user-ID program must have no way back. */
	gid_t gid = getgid();
	uid_t uid = getuid();
	if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
		return error_errno(err, errno, "cannot become user %u", uid);
	return 0;
}

static int drop_rights(struct error *err)
{
	/* This ends past the last capability, or at once without CAP_SETPCAP. */
	for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0;)
		capability++;

	int rc = change_user(err);
	if (rc < 0)
		return rc;

	/* The ambient set empties with the others. */
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capset, &header, none) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0 || prctl(PR_SET_DUMPABLE, 0UL) < 0)
		return error_errno(err, errno, "cannot give up its capabilities");
	return 0;
}

static int filter_calls(unsigned grants, struct error *err)
{
	/* A sanitizer reads files to write its report. */
	int rc = syscall_filter_install(grants | (SANITIZED ? SANDBOX_READ_FILES : 0U), err);
	if (rc != -ENOTSUP)
		return rc;
	if (getuid() != 0)
		return 0;
	error_append(err, ", and root cannot become another user here; give gatord CAP_SETUID and "
			  "CAP_SETGID, or run it as another user");
	return rc;
}

static int confine(const struct sandbox_config *config, int channel_fd, pid_t parent,
		   struct error *err)
{
	prctl(PR_SET_NAME, config->name);
	int rc = config->prepare ? config->prepare(config->argument, err) : 0;
	if (rc < 0)
		return rc;

	rc = close_others(config->fds, config->fd_count, channel_fd, err);
	if (rc == 0)
		rc = drop_rights(err);
	/* A change of user clears this, so it comes after. */
	if (rc == 0 && !config->outlives_parent &&
	    (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0 || getppid() != parent))
		rc = error_set(err, ESRCH, "its parent has gone");
	if (rc == 0)
		rc = filter_calls(config->grants, err);
	if (rc < 0)
		error_prefix(err, "cannot confine the process %s", config->name);
	return rc;
}

/* Its first message has an errno for a type, and is sent before any stranger's byte is read. */
static int run_child(const struct sandbox_config *config, int channel_fd, pid_t parent)
{
	struct error err = { "" };
	int rc = confine(config, channel_fd, parent, &err);
	if (channel_send(channel_fd, (uint32_t)-rc, &err, sizeof(err), -1, CHANNEL_FOR_EVER) < 0 ||
	    rc < 0)
		return EXIT_FAILURE;
	return config->run(channel_fd, config->argument);
}

static int await_confinement(const struct sandbox *s, const char *name, struct error *err)
{
	struct channel_message report;
	struct error why;
	if (channel_receive(s->channel_fd, &report, NULL, CHANNEL_FOR_EVER) < 0 ||
	    !channel_body(&report, &why, sizeof(why)))
		return error_set(err, ECHILD, "the process %s ended as it started", name);
	return report.type ? error_set(err, (int)report.type, "%s", why.text) : 0;
}

int sandbox_start(struct sandbox *s, const struct sandbox_config *config, struct error *err)
{
	int ends[2];
	*s = (struct sandbox){ 0 };
	int rc = channel_open(ends, err);
	if (rc < 0)
		return rc;

	pid_t parent = getpid();
	pid_t pid = fork();
	if (pid == 0)
		_exit(run_child(config, ends[1], parent));
	rc = pid < 0 ? error_errno(err, errno, "cannot start a process") : 0;
	close(ends[1]);
	if (rc < 0) {
		close(ends[0]);
		return rc;
	}

	*s = (struct sandbox){ .pid = pid, .channel_fd = ends[0] };
	rc = await_confinement(s, config->name, err);
	if (rc < 0)
		sandbox_stop(s);
	return rc;
}

int sandbox_stop(struct sandbox *s)
{
	int wait_status = 0;
	/* Without CAP_KILL, it is left to end when it finds its channel closed. */
	if (s->pid)
		TEMP_FAILURE_RETRY(
			waitpid(s->pid, &wait_status, kill(s->pid, SIGKILL) == 0 ? 0 : WNOHANG));
	sandbox_forget(s);
	return wait_status;
}

void sandbox_forget(struct sandbox *s)
{
	if (s->pid)
		close(s->channel_fd);
	*s = (struct sandbox){ 0 };
}
