#include "host/stream/format_trial.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "events/format.h"

/* Only the format string that opens a print format is skipped: it is full of percent signs. */
static bool may_divide(const char *text)
{
	static const char opening[] = "print fmt: \"";
	const char *at = strstr(text, opening);
	if (!at)
		return strpbrk(text, "/%") != NULL;
	for (at += strlen(opening); *at && *at != '"'; at++)
		at += at[0] == '\\' && at[1];
	return strpbrk(at, "/%") != NULL;
}

static _Noreturn void parse_and_exit(const char *text)
{
	struct formats *formats;
	const struct format *format;
	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGFPE, SIG_DFL);
	if (formats_open(&formats, NULL, NULL) == 0)
		(void)formats_add(formats, NULL, text, &format, NULL);
	_exit(0);
}

bool format_trial(const char *text)
{
	if (!may_divide(text))
		return true;
	pid_t pid = fork();
	if (pid == 0)
		parse_and_exit(text);

	int status = -1;
	while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return status == 0;
}
