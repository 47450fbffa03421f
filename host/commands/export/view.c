/* gavial view: writes the timeline page and hands it to a browser. */
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/commands/commands.h"
#include "host/commands/export/export.h"
#include "host/text/terminal.h"
#include "protocol/folder.h"
#include "support/text.h"

/* In the capture, where it is found again; or in a temporary file, as root's captures need. */
static int choose_page(const struct stream *stream, char *path, size_t size, struct error *err)
{
	const char *folder = stream_info(stream)->source;
	if (access(folder, W_OK) == 0 && text_format(path, size, "%s/" FOLDER_PAGE, folder)) {
		/* A capture may come from anyone, so a link of this name is not written through. */
		if (unlink(path) == 0 || errno == ENOENT)
			return 0;
	}

	const char *temporary = getenv("TMPDIR");
	text_format(path, size, "%s/gavial-XXXXXX.html",
		    temporary && *temporary ? temporary : "/tmp");
	int fd = mkostemps(path, (int)strlen(".html"), O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, errno, "cannot write %s", path);
	close(fd);
	return 0;
}

/* The first of $BROWSER, which is a list by convention; else the desktop's choice. */
static bool find_browser(char *out, size_t size)
{
	const char *chosen = getenv("BROWSER");
	if (chosen && *chosen)
		return text_format(out, size, "%.*s", (int)strcspn(chosen, ":"), chosen);
	return (getenv("DISPLAY") || getenv("WAYLAND_DISPLAY")) &&
	       text_format(out, size, "xdg-open");
}

/* Does not wait: a browser that was not running yet returns only when it is closed. */
static void open_page(const struct cli *cli, const char *page)
{
	char browser[PATH_MAX], absolute[PATH_MAX];
	if (!find_browser(browser, sizeof(browser))) {
		log_warn(&cli->log,
			 "there is no display here; copy the page to a machine with a browser");
		return;
	}

	pid_t pid;
	char *const argv[] = { browser, absolute, NULL };
	int code = realpath(page, absolute) ? posix_spawnp(&pid, browser, NULL, NULL, argv, environ)
					    : errno;
	if (code)
		log_warn(&cli->log, "cannot run %s: %s; open the page yourself, or set BROWSER",
			 browser, strerror(code));
}

static int show(struct export_request request, const struct cli *cli)
{
	char page[PATH_MAX];
	struct error err;
	if (request.output && !strcmp(request.output, "-"))
		return cli_usage_error(cli, "a browser needs a file; for a pipe use gavial export");
	if (!request.output && choose_page(request.stream, page, sizeof(page), &err) < 0)
		return cli_fail(cli, &err);
	if (!request.output)
		request.output = page;

	request.format = &export_html;
	int status = export_run(&request, cli);
	if (status == STATUS_FAILED)
		return status;
	terminal_put(stdout, request.output);
	putchar('\n');
	fflush(stdout);
	open_page(cli, request.output);
	return status;
}

int command_view(int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ 'o', "output", "FILE",
		  "write the page here (default: " FOLDER_PAGE " in FOLDER)" },
		EXPORT_CHOICE_OPTIONS,
	};
	static const struct cli_spec spec = {
		.usage = "[options] FOLDER",
		.purpose =
			"Write a capture's timeline page, print its path and open it in a browser.",
		.examples = "gavial view x.apc\n"
			    "gavial view x.apc --from 10m --to 11m\n",
		.shared = CLI_STRICT | CLI_OPERANDS | CLI_NARROW,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = export_take_option,
	};
	struct cli cli;
	struct export_request request;
	int status = export_prepare(&request, &cli, &spec, argc, argv);
	if (status == STATUS_CONTINUE)
		status = show(request, &cli);
	export_request_free(&request);
	return status;
}
