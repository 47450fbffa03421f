#include "daemon/server/stdio_host.h"

#include <fcntl.h>
#include <unistd.h>

#include "daemon/process/status.h"
#include "daemon/server/dialogue.h"
#include "daemon/survey.h"
#include "support/file.h"

/* Moves the connection out of reach of a command that the capture runs, and of stray prints. */
static int take_descriptors(int *in_fd, int *out_fd, struct error *err)
{
	*in_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	*out_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int rc = 0;
	if (*in_fd < 0 || *out_fd < 0 || null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 ||
	    dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		rc = error_errno(err, errno, "cannot take over standard input and output");
	file_close(&null_fd);
	return rc;
}

static int greet(const struct daemon *d, struct link *link, bool *extended, struct error *err)
{
	struct handshake handshake = { 0 };
	int rc = link_read_greeting(link, &handshake, err);
	if (rc < 0)
		return rc;

	struct buffer answer = { 0 };
	*extended = dialogue_write_answer(d, &handshake, &answer);
	rc = link_write(link, &answer, err);
	buffer_free(&answer);
	return rc;
}

static int serve(const struct daemon *d, int in_fd, int out_fd, int *status, struct error *err)
{
	struct link link;
	struct dialogue_config config = { .daemon = d, .link = &link, .news_fd = -1 };

	link_attach(&link, in_fd, out_fd, d->signal_fd);
	int rc = greet(d, &link, &config.extended, err);
	if (rc == 0)
		*status = dialogue_run(&config);
	link_detach(&link);
	return rc == -ECANCELED || rc == -ECONNRESET ? 0 : rc;
}

int stdio_host_serve(const struct daemon *d)
{
	struct error err;
	int in_fd;
	int out_fd;
	int status = STATUS_OK;

	int rc = take_descriptors(&in_fd, &out_fd, &err);
	if (rc == 0 && (d->options->events_path || d->options->append_paths.count))
		rc = survey_check_files(d, &err);
	if (rc == 0)
		rc = serve(d, in_fd, out_fd, &status, &err);
	if (rc < 0)
		log_error(&d->log, "%s", err.text);
	file_close(&in_fd);
	file_close(&out_fd);
	return rc < 0 ? STATUS_FAILED : status;
}
