/* files.c: where a catalogue's documents come from: the program itself, files and folders. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "events/catalogue/catalogue.h"
#include "support/array.h"
#include "support/file.h"
#include "support/text.h"

/* The XML files beside this one, compiled in by events/CMakeLists.txt. */
extern const char catalogue_system_xml[];
extern const char catalogue_ftrace_xml[];
extern const char catalogue_analysis_xml[];
extern const char catalogue_levels_xml[];
extern const char catalogue_kernel_xml[];
extern const char catalogue_capture_xml[];

static int add_embedded(struct catalogue *c, enum catalogue_origin origin, const char *text,
			struct error *err)
{
	return catalogue_add_text(c, origin, "built-in", text, strlen(text), err);
}

int catalogue_add_builtin(struct catalogue *c, struct error *err)
{
	const char *const texts[] = { catalogue_system_xml,   catalogue_ftrace_xml,
				      catalogue_analysis_xml, catalogue_levels_xml,
				      catalogue_kernel_xml,   catalogue_capture_xml };
	int rc = 0;
	for (size_t i = 0; i < ARRAY_SIZE(texts) && rc == 0; i++)
		rc = add_embedded(c, ORIGIN_BUILTIN, texts[i], err);
	return rc;
}

int catalogue_add_required(struct catalogue *c, struct error *err)
{
	return add_embedded(c, ORIGIN_GENERATED, catalogue_capture_xml, err);
}

static int add_file(struct catalogue *c, enum catalogue_origin origin, const char *path,
		    struct error *err)
{
	struct buffer content = { 0 };
	int rc = file_read(path, XML_LIMIT_BYTES, &content, err);
	if (rc == 0)
		rc = catalogue_add_text(c, origin, path, content.data, content.length, err);
	buffer_free(&content);
	return rc;
}

/* Editors and package managers leave files such as .#a.xml and a.xml.dpkg-old behind. */
static int is_drop_in(const struct dirent *entry)
{
	const char *extension = strrchr(entry->d_name, '.');
	return entry->d_name[0] != '.' && extension && strcasecmp(extension, ".xml") == 0;
}

/* Unlike alphasort(), the same in every locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int add_drop_in(struct catalogue *c, enum catalogue_origin origin, const char *folder,
		       const char *name, struct error *err)
{
	char path[PATH_MAX];
	struct stat status;
	if (!text_format(path, sizeof(path), "%s%s%s", folder,
			 text_ends_with(folder, "/") ? "" : "/", name))
		return error_errno(err, ENAMETOOLONG, "cannot open %s in %s", name, folder);
	/* Opening a pipe would wait for ever. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "%s is not a regular file", path);
	return add_file(c, origin, path, err);
}

int catalogue_add_path(struct catalogue *c, enum catalogue_origin origin, const char *path,
		       struct error *err)
{
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return add_file(c, origin, path, err);

	struct dirent **entries;
	int count = scandir(path, &entries, is_drop_in, compare_names);
	if (count < 0)
		return error_errno(err, errno, "cannot read the folder %s", path);
	for (int i = 0; i < count; i++) {
		struct error cause;
		if (add_drop_in(c, origin, path, entries[i]->d_name, &cause) < 0)
			catalogue_add_fault(c, cause.text);
		free(entries[i]);
	}
	free(entries);
	return 0;
}
