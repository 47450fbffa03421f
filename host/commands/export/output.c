#include "host/commands/export/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/file.h"
#include "support/text.h"

/* A file with no name leaves nothing behind at Ctrl-C. Not every file system has them. */
static FILE *open_partial(struct export_file *o)
{
	char folder[sizeof(o->partial)];
	memcpy(folder, o->partial, sizeof(folder));

	int fd = open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
	o->unnamed = file;
	if (!file)
		file_close(&fd);
	return file ? file : fopen(o->partial, "wxe");
}

static int name_partial(const struct export_file *o, struct error *err)
{
	char self[32];
	text_format(self, sizeof(self), "/proc/self/fd/%d", fileno(o->file));
	if (linkat(AT_FDCWD, self, AT_FDCWD, o->partial, AT_SYMLINK_FOLLOW) < 0)
		return error_errno(err, errno, "cannot write %s", o->name);
	return 0;
}

int export_file_open(struct export_file *o, const char *path, struct error *err)
{
	*o = (struct export_file){ .file = stdout, .name = "standard output" };
	if (!path || !strcmp(path, "-"))
		return 0;
	o->name = path;

	/* Renaming over a device, a pipe or a link would replace it instead of writing to it. */
	struct stat old;
	bool exists = lstat(path, &old) == 0;
	if (exists && !S_ISREG(old.st_mode)) {
		o->file = fopen(path, "we");
	} else {
		if (!text_format(o->partial, sizeof(o->partial), "%s.part-%d", path, (int)getpid()))
			return error_errno(err, ENAMETOOLONG, "cannot write %s", path);
		o->file = open_partial(o);
		if (o->file && exists)
			(void)fchmod(fileno(o->file), old.st_mode & 0777);
	}
	return o->file ? 0 : error_errno(err, errno, "cannot write %s", path);
}

int export_file_check(const struct export_file *o, struct error *err)
{
	int code = errno ? errno : EIO;
	return ferror(o->file) ? error_errno(err, code, "cannot write %s", o->name) : 0;
}

int export_file_close(struct export_file *o, int rc, struct error *err)
{
	fflush(o->file);
	if (rc == 0)
		rc = export_file_check(o, err);
	if (rc == 0 && o->unnamed)
		rc = name_partial(o, err);
	if (o->file != stdout && fclose(o->file) != 0 && rc == 0)
		rc = error_errno(err, errno, "cannot write %s", o->name);
	if (!o->partial[0])
		return rc;

	if (rc == 0 && rename(o->partial, o->name) < 0)
		rc = error_errno(err, errno, "cannot write %s", o->name);
	if (rc < 0)
		unlink(o->partial);
	return rc;
}
