#include "daemon/modes/common/stored.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "support/file.h"
#include "support/xml/writer.h"

bool stored_load(const struct daemon *d, struct configuration *out)
{
	const char *path = d->configuration_path;
	struct buffer bytes = { 0 };
	struct error err;

	*out = (struct configuration){ 0 };
	if (!path[0])
		return false;

	/* Indenting and escaping can make what a host delivered several times as long. */
	int rc = file_read(path, XML_LIMIT_BYTES, &bytes, &err);
	if (rc == 0)
		rc = configuration_read(out, path, bytes.data, bytes.length, &err);
	buffer_free(&bytes);
	if (rc == 0 && out->root->warning)
		log_warn(&d->log, "%s", out->root->warning);
	if (rc == 0)
		return true;

	/* A daemon's file does not exist until a host has chosen counters. */
	if (rc != -ENOENT || (d->options->configuration_path && d->options->output_path))
		log_warn(&d->log, "%s; going on without this configuration", err.text);
	configuration_free(out);
	return false;
}

static int replace(const struct daemon *d, const void *bytes, size_t length, struct error *err)
{
	char path[PATH_MAX];
	struct stat status;

	/* Write through a symbolic link, and never put a file in the place of a device. */
	if (realpath(d->configuration_path, path)) {
		if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
			return error_set(err, EINVAL, "%s is not a regular file", path);
		return file_replace(path, bytes, length, err);
	}

	int rc = d->options->configuration_path ? 0 : daemon_state_file(d, "", path, err);
	return rc < 0 ? rc : file_replace(d->configuration_path, bytes, length, err);
}

int stored_save(const struct daemon *d, const struct configuration *c, struct error *err)
{
	struct buffer xml = { 0 };
	struct xml_writer w = { .out = &xml };
	xml_declare(&w);
	xml_put_element(&w, c->root);
	int rc = xml.failed ? error_no_memory(err) : replace(d, xml.data, xml.length, err);
	buffer_free(&xml);
	if (rc < 0) {
		error_prefix(err, "the configuration was not saved");
		error_append(err, "; start gatord with --config-xml and a file that it may write");
	}
	return rc;
}
