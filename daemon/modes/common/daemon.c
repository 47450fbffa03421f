#include "daemon/modes/common/daemon.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/system/process/service.h"
#include "daemon/system/tracefs/tracing.h"
#include "support/text.h"

#define INSTALLED_STATE_DIR "/var/lib/gatord"
#define CONFIGURATION_FILE "configuration.xml"
#define LOG_FILE "gator-log.txt"

struct log daemon_log(const struct options *options)
{
	struct log log = { .level = LOG_LEVEL_INFO, .style = LOG_STYLE_DAEMON };
	if (options->debug || options->trace)
		log.level = options->trace ? LOG_LEVEL_TRACE : LOG_LEVEL_DEBUG;
	if (service_logs_to_journal())
		log.style = LOG_STYLE_JOURNAL;
	return log;
}

static bool is_installed(const char *dir)
{
	static const char *const system_dirs[] = {
		"/bin",
		"/sbin",
		"/usr/bin",
		"/usr/sbin",
		"/usr/local/bin",
		"/usr/local/sbin",
		GAVIAL_INSTALL_BINDIR,
		GAVIAL_INSTALL_SBINDIR,
	};

	/* Whoever put a configuration beside the program expects it to be used, as Arm's would. */
	char beside[PATH_MAX];
	if (text_format(beside, sizeof(beside), "%s/" CONFIGURATION_FILE, dir) &&
	    access(beside, F_OK) == 0)
		return false;

	for (size_t i = 0; i < ARRAY_SIZE(system_dirs); i++)
		if (strcmp(dir, system_dirs[i]) == 0)
			return true;
	return false;
}

static int find_paths(struct daemon *d, struct error *err)
{
	char program[PATH_MAX] = "";
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return error_errno(err, errno, "cannot read /proc/self/exe (is /proc mounted?)");

	const char *dir = dirname(program);
	text_format(d->state_dir, PATH_MAX, "%s", is_installed(dir) ? INSTALLED_STATE_DIR : dir);

	bool fits = true;
	if (d->options->configuration_path)
		fits = text_format(d->configuration_path, PATH_MAX, "%s",
				   d->options->configuration_path);
	else if (d->options->mode != MODE_STDIO)
		fits = text_format(d->configuration_path, PATH_MAX, "%s/" CONFIGURATION_FILE,
				   d->state_dir);
	return fits ? 0 : error_set(err, ENAMETOOLONG, "the configuration's path is too long");
}

int daemon_state_file(const struct daemon *d, const char *name, char path[PATH_MAX],
		      struct error *err)
{
	if (access(d->state_dir, F_OK) < 0 && mkdir(d->state_dir, 0755) < 0 && errno != EEXIST)
		return error_errno(err, errno, "cannot make %s", d->state_dir);
	if (!text_format(path, PATH_MAX, "%s/%s", d->state_dir, name))
		return error_errno(err, ENAMETOOLONG, "cannot write in %s", d->state_dir);
	return 0;
}

/* A new file each time, so that two runs of one program never write into each other's log. */
static int create_log_file(const struct daemon *d, struct error *err)
{
	char path[PATH_MAX];
	int rc = daemon_state_file(d, LOG_FILE, path, err);
	if (rc < 0)
		return rc;

	unlink(path);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0644);
	return fd < 0 ? error_errno(err, errno, "cannot write %s", path) : fd;
}

static int open_capture_log(struct daemon *d, struct error *err)
{
	int fd = create_log_file(d, err);
	if (fd < 0) {
		log_warn(&d->log, "%s; the log will only go with each capture", err->text);
		fd = memfd_create(LOG_FILE, MFD_CLOEXEC);
		if (fd < 0)
			return error_errno(err, errno, "cannot keep a log for --capture-log");
		fcntl(fd, F_SETFL, O_APPEND);
	}
	d->log.copy_fd = fd;
	text_format(d->log_path, sizeof(d->log_path), "/proc/self/fd/%d", fd);
	return 0;
}

int daemon_open(struct daemon *d, const struct options *options, int signal_fd, struct error *err)
{
	*d = (struct daemon){
		.options = options,
		.log = daemon_log(options),
		.main_pid = getpid(),
		.signal_fd = signal_fd,
	};
	d->log.dropped = &d->dropped_log_lines;

	int rc = find_paths(d, err);
	if (rc == 0 && options->capture_log)
		rc = open_capture_log(d, err);
	if (rc == 0)
		rc = machine_read(&d->machine, "", err);
	if (rc < 0)
		return rc;

	log_debug(&d->log, "Gavial " GAVIAL_VERSION " on Linux %u.%u.%u with %u CPUs; files in %s",
		  d->machine.kernel[0], d->machine.kernel[1], d->machine.kernel[2],
		  d->machine.cpu_count, d->state_dir);
	if (options->pmus_path)
		log_warn(&d->log,
			 "--pmus-xml is not supported, and is ignored: PMUs are read from sysfs");
	tracing_prepare(&d->log);
	return 0;
}

void daemon_close(struct daemon *d)
{
	if (d->log.copy_fd > 0)
		close(d->log.copy_fd);
	machine_free(&d->machine);
}
