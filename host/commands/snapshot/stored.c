#include "host/commands/snapshot/stored.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "host/text/json.h"
#include "host/text/number.h"
#include "host/text/table.h"
#include "host/text/terminal.h"
#include "protocol/documents/snapshots.h"
#include "protocol/folder.h"
#include "protocol/folder_stage.h"
#include "support/file.h"
#include "support/text.h"

static int ask_for_list(struct link *link, struct snapshots_document *d, struct error *err)
{
	struct buffer xml = { 0 };
	int rc = link->handshake.extension
			 ? link_request(link, &(struct request){ .type = REQUEST_SNAPSHOTS }, &xml,
					err)
			 : -ENOTSUP;
	/* An older daemon's refusal lists the types of request that it knows. */
	if (rc == -ENOTSUP || (rc == -EREMOTEIO && strstr(err->text, "must be one of")))
		rc = error_set(err, ENOTSUP,
			       "the gatord of %s keeps no snapshots: that needs a newer one of "
			       "Gavial's, with --snapshots",
			       link->name);
	if (rc == 0)
		rc = snapshots_read(d, "the list of snapshots", xml.data, xml.length, err);
	buffer_free(&xml);
	return rc;
}

static json_t *describe(const struct snapshot_info *s)
{
	json_t *causes = json_array();
	for (const char *cause = s->causes; *cause;) {
		size_t length = strcspn(cause, ",");
		json_array_append_new(causes, json_stringn(cause, length));
		cause += length + (cause[length] == ',');
	}
	json_t *object = json_object();
	json_put(object, "name", json_text(s->name));
	json_put(object, "number", json_u64(s->number));
	json_put(object, "time_unix_s", json_u64(s->unix_s));
	json_put(object, "causes", causes);
	json_put(object, "text", json_text(s->summary));
	json_put(object, "firings", json_u64(s->firings));
	json_put(object, "suppressed", json_u64(s->suppressed));
	json_put(object, "bytes", json_u64(s->bytes));
	json_put(object, "kept", json_boolean(s->is_kept));
	return object;
}

static void add_row(struct table *t, const struct snapshot_info *s)
{
	time_t seconds = (time_t)s->unix_s;
	struct tm parts;
	char when[64];
	bool known = localtime_r(&seconds, &parts) &&
		     strftime(when, sizeof(when), "%Y-%m-%d %H:%M:%S", &parts);
	table_cell(t, "%" PRIu64, s->number);
	table_cell(t, "%s", known ? when : "-");
	table_cell(t, "%s", number_bytes(s->bytes).text);
	table_cell(t, "%s", number_u64(s->firings).text);
	table_cell(t, "%s", number_u64(s->suppressed).text);
	const char *others = strchr(s->causes, ',');
	table_cell(t, "%s%s%s%s%s%s", s->summary, others ? "; also " : "", others ? others + 1 : "",
		   s->is_kept ? " (kept as " : "", s->is_kept ? s->name : "",
		   s->is_kept ? ")" : "");
}

static int print_list(const struct snapshots_document *d, bool as_json, struct error *err)
{
	if (as_json) {
		json_t *list = json_array();
		for (size_t i = 0; i < d->list.count; i++)
			json_array_append_new(list, describe(&d->list.items[i]));
		return json_print(stdout, json_pack("{s:o}", "snapshots", list), JSON_INDENTED,
				  err);
	}
	if (!d->list.count) {
		puts("No snapshots yet.");
		return 0;
	}

	struct table t = { 0 };
	table_column(&t, TABLE_RIGHT, "NUMBER");
	table_column(&t, TABLE_LEFT, "TIME");
	table_column(&t, TABLE_RIGHT, "SIZE");
	table_column(&t, TABLE_RIGHT, "FIRINGS");
	table_column(&t, TABLE_RIGHT, "SUPPRESSED");
	table_column(&t, TABLE_LEFT, "TRIGGER");
	for (size_t i = 0; i < d->list.count; i++)
		add_row(&t, &d->list.items[i]);
	table_print(&t, stdout);
	return 0;
}

int stored_snapshots_list(struct link *link, const struct cli *cli, struct error *err)
{
	struct snapshots_document d = { 0 };
	int rc = ask_for_list(link, &d, err);
	if (rc == 0)
		rc = print_list(&d, cli->json, err);
	snapshots_free(&d);
	return rc;
}

/* People write numbers as the names have them, with zeros in front. */
static const struct snapshot_info *choose(const struct snapshots_document *d, const char *which)
{
	uint64_t number = 0;
	bool is_number = text_to_u64(which + strspn(which, "0"), &number);
	const struct snapshot_info *found = NULL;
	for (size_t i = 0; i < d->list.count; i++) {
		const struct snapshot_info *s = &d->list.items[i];
		if (text_starts_with(s->name, which) &&
		    (!s->name[strlen(which)] || text_equal(s->name + strlen(which), FOLDER_SUFFIX)))
			return s;
		if (is_number ? s->number == number : text_equal(which, "latest"))
			found = s;
	}
	return found;
}

struct fetch {
	struct link *link;
	const struct snapshot_info *snapshot;
	struct stage stage;
	struct buffer piece;
	uint64_t bytes;
	int data_fd; /* stays open, for its lock */
};

/* Sets *fd once there is something to write. */
static int fetch_file(struct fetch *f, const char *name, int *fd, struct error *err)
{
	struct request request = { .type = REQUEST_SNAPSHOT_FILE };
	text_format(request.snapshot, sizeof(request.snapshot), "%s", f->snapshot->name);
	text_format(request.file, sizeof(request.file), "%s", name);
	int rc = 0;
	do {
		int asked = link_request(f->link, &request, &f->piece, err);
		if (asked < 0)
			return asked;
		request.offset += f->piece.length;
		f->bytes += f->piece.length;
		if (f->piece.length && *fd < 0) {
			*fd = openat(f->stage.dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				     0664);
			rc = *fd < 0 ? error_result(errno) : 0;
			(void)flock(*fd, LOCK_EX | LOCK_NB);
		}
		if (rc == 0)
			rc = file_write_all(*fd, f->piece.data, f->piece.length);
	} while (rc == 0 && f->piece.length && f->bytes <= f->snapshot->bytes);

	if (rc == 0 && *fd >= 0 && fdatasync(*fd) < 0 && errno != EINVAL)
		rc = error_result(errno);
	return rc < 0 ? error_errno(err, -rc, "cannot write %s/%s", f->stage.path, name) : 0;
}

static int fetch_files(struct fetch *f, const char *output, struct error *err)
{
	static const char *const others[] = { FOLDER_SIDE,   FOLDER_CAPTURED, FOLDER_COUNTERS,
					      FOLDER_EVENTS, FOLDER_SESSION,  FOLDER_LOG };
	int rc = stage_open(&f->stage, output, err);
	if (rc == 0)
		rc = fetch_file(f, FOLDER_DATA, &f->data_fd, err);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(others); i++) {
		int fd = -1;
		rc = fetch_file(f, others[i], &fd, err);
		file_close(&fd);
	}
	if (rc == 0 && f->bytes != f->snapshot->bytes)
		rc = error_set(err, ESTALE, "%s changed or was deleted while it was fetched",
			       f->snapshot->name);
	return rc < 0 ? rc : stage_publish(&f->stage, err);
}

static int print_fetched(const struct fetch *f, bool as_json, struct error *err)
{
	if (as_json)
		return json_print(stdout,
				  json_pack("{s:o,s:o,s:o}", "folder", json_text(f->stage.path),
					    "bytes", json_u64(f->bytes), "snapshot",
					    describe(f->snapshot)),
				  JSON_INDENTED, err);

	struct buffer line = { 0 };
	buffer_printf(&line, "Fetched %s into %s (%s): %s", f->snapshot->name, f->stage.path,
		      number_bytes(f->bytes).text, f->snapshot->summary);
	terminal_put(stdout, buffer_text(&line));
	putchar('\n');
	buffer_free(&line);
	return 0;
}

int stored_snapshots_fetch(struct link *link, const struct cli *cli, const char *which,
			   const char *output, struct error *err)
{
	struct snapshots_document d = { 0 };
	struct fetch f = { .link = link, .stage.dir_fd = -1, .data_fd = -1 };
	int rc = ask_for_list(link, &d, err);
	if (rc == 0 && !(f.snapshot = choose(&d, which)))
		rc = error_set(err, ENOENT, "%s has no snapshot \"%s\"; --list shows what it has",
			       link->name, which);
	if (rc == 0)
		rc = fetch_files(&f, output, err);
	if (rc == 0)
		rc = print_fetched(&f, cli->json, err);
	stage_close(&f.stage);
	file_close(&f.data_fd);
	buffer_free(&f.piece);
	snapshots_free(&d);
	return rc;
}
