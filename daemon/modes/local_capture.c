/* local_capture.c: -o, a capture into a folder. */
#include <string.h>

#include "daemon/capture/capture.h"
#include "daemon/config/merge.h"
#include "daemon/config/status.h"
#include "daemon/modes/common/kernel_inventory.h"
#include "daemon/modes/modes.h"
#include "protocol/wire.h"
#include "support/file.h"
#include "support/text.h"

#define FOLDER_SUFFIX ".apc"

struct local_capture {
	const struct daemon *daemon;
	char path[PATH_MAX];
	bool has_session;
	struct session session;
	struct merged merged;
	struct kernel_inventory kernel;
	const struct selection *selection;
	struct capture_folder folder;
};

static int name_folder(char path[PATH_MAX], const char *typed, struct error *err)
{
	size_t length = strlen(typed);
	while (length > 1 && typed[length - 1] == '/')
		length--;
	if (!text_format(path, PATH_MAX - strlen(FOLDER_SUFFIX), "%.*s", (int)length, typed))
		return error_set(err, ENAMETOOLONG, "--output: the path is too long");
	if (!text_ends_with(path, FOLDER_SUFFIX))
		memcpy(path + length, FOLDER_SUFFIX, sizeof(FOLDER_SUFFIX));
	return 0;
}

static int load_session(struct local_capture *c, const char *path, struct error *err)
{
	struct buffer bytes = { 0 };
	int rc = file_read(path, WIRE_MAX_COMMAND_BYTES, &bytes, err);
	if (rc == 0) {
		c->has_session = true;
		rc = session_read(&c->session, path, bytes.data, bytes.length, err);
		if (c->session.warning)
			log_warn(&c->daemon->log, "%s", c->session.warning);
	} else if (rc != -EFBIG) {
		log_warn(&c->daemon->log, "%s; going on without a session file", err->text);
		rc = 0;
	}
	buffer_free(&bytes);
	return rc;
}

static int settle(struct local_capture *c, struct error *err)
{
	const struct options *o = c->daemon->options;
	int rc = name_folder(c->path, o->output_path, err);
	if (rc == 0 && o->session_path)
		rc = load_session(c, o->session_path, err);
	if (rc == 0)
		rc = merge_settings(&c->merged, o, c->has_session ? &c->session : NULL, false, err);
	return rc < 0 ? rc : merge_check_target(&c->merged.settings, err);
}

static int describe(struct local_capture *c, struct error *err)
{
	const struct settings *settings = &c->merged.settings;
	int rc = kernel_inventory_open(&c->kernel, c->daemon, settings->target.system_wide,
				       KERNEL_INVENTORY_STRICT, err);
	if (rc < 0)
		return rc;

	inventory_log_warnings(c->kernel.inventory);
	rc = kernel_inventory_select(&c->kernel, c->daemon, false, &c->selection, err);
	if (rc < 0)
		return rc;

	c->folder = (struct capture_folder){ .path = c->path,
					     .images = c->session.images,
					     .image_count = c->session.image_count };
	return kernel_inventory_describe(&c->kernel, c->selection, settings, true, &c->folder, err);
}

static int record(struct local_capture *c, struct error *err)
{
	const struct daemon *d = c->daemon;
	struct annotation_sockets annotations;
	bool annotated = annotation_sockets_open(&annotations, true, err) == 0;
	if (!annotated)
		log_warn(&d->log, "%s", err->text);

	const struct capture_request request = {
		.settings = &c->merged.settings,
		.selection = c->selection,
		.machine = &d->machine,
		.tracing = c->kernel.tracing,
		.folder = &c->folder,
		.signal_fd = d->signal_fd,
		.annotations = annotated ? &annotations : NULL,
		.log_path = d->log_path[0] ? d->log_path : NULL,
		.log = &d->log,
	};
	int rc = capture_run(&request, err);
	annotation_sockets_close(&annotations);
	return rc;
}

int local_capture_run(const struct daemon *d)
{
	struct local_capture c = { .daemon = d };
	struct error err;

	int rc = settle(&c, &err);
	if (rc == 0)
		rc = describe(&c, &err);
	if (rc == 0)
		rc = record(&c, &err);
	if (rc < 0)
		log_error(&d->log, "%s", err.text);

	kernel_inventory_close(&c.kernel);
	session_free(&c.session);
	return rc < 0 ? STATUS_FAILED : STATUS_OK;
}
