/* main.c: gatord. Reads the command line and runs one mode. Forked children end here too. */
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/config/help.h"
#include "daemon/config/status.h"
#include "daemon/modes/common/daemon.h"
#include "daemon/modes/common/supervise.h"
#include "daemon/modes/crash/crash.h"
#include "daemon/modes/modes.h"
#include "daemon/modes/server/server.h"
#include "daemon/modes/server/stdio_host.h"
#include "daemon/system/process/signals.h"
#include "protocol/wire.h"
#include "support/file.h"

/* Nothing is left to clean up by now, so a reader that stalls must not make us deaf to signals. */
static int print_result(struct buffer *text, struct error *err)
{
	signals_release_stop();
	int rc = text->failed ? -ENOMEM : file_write_all(STDOUT_FILENO, text->data, text->length);
	return rc < 0 ? error_errno(err, -rc, "cannot write the output") : 0;
}

static void print_banner(void)
{
	struct buffer text = { 0 };
	help_write_banner(&text);
	/* A capture does not depend on anyone reading this. */
	(void)file_write_unless_stalled(STDOUT_FILENO, text.data, text.length, LOG_PATIENCE_MS);
	buffer_free(&text);
}

static int run_printing_mode(const struct daemon *d)
{
	struct buffer text = { 0 };
	struct error err;
	size_t faults = 0;
	int rc = 0;

	if (d->options->mode == MODE_PRINT)
		rc = print_documents(d, &text, &err);
	else if (d->options->mode == MODE_CHECK)
		rc = print_verdicts(d, &text, &faults, &err);
	else if (d->options->mode == MODE_PROBE_REPORT)
		rc = probe_report_write(d, &err);
	else if (d->options->mode == MODE_HELP)
		help_write(&text);
	else
		help_write_version(&text);

	if (rc == 0)
		rc = print_result(&text, &err);
	if (d->options->mode == MODE_VERSION && d->options->build_details)
		log_info(&d->log, "Version: 972; protocol: %d; build: gavial-" GAVIAL_VERSION,
			 WIRE_PROTOCOL);
	/* A reader that has seen enough, such as head(1), needs no message. */
	if (rc < 0 && rc != -EPIPE)
		log_error(&d->log, "%s", err.text);
	buffer_free(&text);
	return rc < 0 || faults ? STATUS_FAILED : STATUS_OK;
}

static int run_mode(const struct daemon *d)
{
	switch (d->options->mode) {
	case MODE_SERVER:
		return d->options->crash_instance ? crash_record_during(d, server_run)
						  : server_run(d);
	case MODE_STDIO:
		return child_supervise(d, stdio_host_serve);
	case MODE_LOCAL:
		return child_supervise(d, local_capture_run);
	default:
		return run_printing_mode(d);
	}
}

static int run(const struct options *options, int signal_fd)
{
	enum run_mode mode = options->mode;
	if (mode == MODE_SERVER || mode == MODE_LOCAL || mode == MODE_PROBE_REPORT)
		print_banner();

	struct daemon d = { .options = options, .log = daemon_log(options) };
	if (mode == MODE_HELP || mode == MODE_VERSION)
		return run_printing_mode(&d);

	struct error err;
	int status = STATUS_FAILED;
	prctl(PR_SET_NAME, "gatord-main");
	if (daemon_open(&d, options, signal_fd, &err) < 0)
		log_error(&d.log, "%s", err.text);
	else
		status = run_mode(&d);
	daemon_close(&d);
	return status;
}

int main(int argc, char **argv)
{
	struct options options = { 0 };
	struct error err;
	int status = STATUS_FAILED;

	file_fill_standard_streams();
	int signal_fd = signals_open_stop(&err);
	const struct log log = daemon_log(&options);
	if (signal_fd < 0)
		log_error(&log, "%s", err.text);
	else if (options_parse(&options, argc, argv, &err) < 0)
		log_warn(&log, "%s (see gatord --help)", err.text);
	else
		status = run(&options, signal_fd);

	options_free(&options);
	file_close(&signal_fd);
	return status;
}
