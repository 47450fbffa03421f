#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/folder.h"
#include "protocol/pack.h"
#include "protocol/wire.h"
#include "support/file.h"
#include "support/text.h"

#define READ_BYTES (256U << 10)
#define MAX_DOCUMENT_BYTES (64U << 20)

/* One of the two files, read through a window that only grows to fit the largest frame. */
struct input {
	const char *name;
	size_t prefix_bytes;
	int fd;
	uint64_t size;	 /* when opened; lowered to `offset` at a cut */
	uint64_t offset; /* of the next frame's prefix */
	struct buffer window;
	size_t window_offset; /* where `offset` is in the window */
};

struct folder_reader {
	char path[PATH_MAX];
	struct input data;
	struct input side;
	bool ended_early;
};

static int read_error(const struct folder_reader *r, const struct input *in, int code,
		      struct error *err)
{
	return error_errno(err, code, "cannot read %s/%s", r->path, in->name);
}

/* Makes `wanted` bytes available at the offset. Returns 1, or 0 if the file ends before that. */
static int fill(const struct folder_reader *r, struct input *in, size_t wanted, struct error *err)
{
	if (wanted > in->size - in->offset)
		return 0;
	if (in->window.length - in->window_offset >= wanted)
		return 1;

	buffer_consume(&in->window, in->window_offset);
	in->window_offset = 0;
	while (in->window.length < wanted) {
		uint8_t *room = buffer_room(&in->window, READ_BYTES);
		if (!room)
			return error_no_memory(err);
		ssize_t got = TEMP_FAILURE_RETRY(read(in->fd, room, READ_BYTES));
		if (got <= 0)
			return got < 0 ? read_error(r, in, errno, err) : 0;
		in->window.length += (size_t)got;
	}
	return 1;
}

static const uint8_t *next_bytes(const struct input *in)
{
	return in->window.data + in->window_offset;
}

static void advance(struct input *in, size_t length)
{
	in->offset += length;
	in->window_offset += length;
}

static int cut_here(struct folder_reader *r, struct input *in)
{
	r->ended_early = true;
	in->size = in->offset;
	return 0;
}

/* Makes the next frame available, with its prefix. Returns 1, or 0 if there is no whole one. */
static int peek(struct folder_reader *r, struct input *in, size_t *length, struct error *err)
{
	if (in->offset == in->size)
		return 0;

	int rc = fill(r, in, in->prefix_bytes, err);
	if (rc <= 0)
		return rc < 0 ? rc : cut_here(r, in);

	*length = unpack_le32_at(next_bytes(in));
	if (*length > WIRE_MAX_RESPONSE_BYTES)
		return error_set(err, EBADMSG,
				 "%s/%s is damaged: the frame at byte %" PRIu64 " claims %zu bytes",
				 r->path, in->name, in->offset, *length);

	/* No frame is empty. Zeros are what a power cut leaves in a file's last blocks. */
	rc = *length ? fill(r, in, in->prefix_bytes + *length, err) : 0;
	return rc ? rc : cut_here(r, in);
}

static int take(struct input *in, size_t length, const uint8_t **frame)
{
	*frame = next_bytes(in) + in->prefix_bytes;
	advance(in, in->prefix_bytes + length);
	return 1;
}

/* How long the data file was when the side file's next frame was added. */
static uint64_t side_position(const struct input *side)
{
	const uint8_t *prefix = next_bytes(side);
	return unpack_le32_at(prefix + 4) | (uint64_t)unpack_le32_at(prefix + 8) << 32;
}

int folder_reader_next(struct folder_reader *r, const uint8_t **frame, size_t *length,
		       struct error *err)
{
	int side_waits = peek(r, &r->side, length, err);
	if (side_waits < 0)
		return side_waits;
	if (side_waits && side_position(&r->side) <= r->data.offset)
		return take(&r->side, *length, frame);

	int rc = peek(r, &r->data, length, err);
	if (rc > 0)
		return take(&r->data, *length, frame);
	/* The rest of the side file would vouch for data that is not there. */
	return rc == 0 && side_waits ? cut_here(r, &r->side) : rc;
}

static int open_input(const struct folder_reader *r, struct input *in, struct error *err)
{
	char path[PATH_MAX];
	if (!text_format(path, sizeof(path), "%s/%s", r->path, in->name))
		return read_error(r, in, ENAMETOOLONG, err);

	struct stat status;
	in->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (in->fd < 0 || fstat(in->fd, &status) < 0)
		return read_error(r, in, errno, err);
	if (!S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "%s is not a regular file", path);
	in->size = (uint64_t)status.st_size;
	return 0;
}

static int read_side_header(struct folder_reader *r, struct error *err)
{
	int rc = fill(r, &r->side, FOLDER_SIDE_HEADER_BYTES, err);
	if (rc <= 0)
		return rc < 0 ? rc : cut_here(r, &r->side);

	const uint8_t *header = next_bytes(&r->side);
	size_t magic_bytes = strlen(FOLDER_SIDE_MAGIC);
	uint32_t version = unpack_le32_at(header + magic_bytes);
	if (memcmp(header, FOLDER_SIDE_MAGIC, magic_bytes) != 0 || !version)
		return error_set(err, EBADMSG, "%s/%s is damaged: it lacks Gavial's header",
				 r->path, FOLDER_SIDE);
	if (version > FOLDER_SIDE_VERSION)
		return error_set(err, ENOTSUP,
				 "%s/%s has format version %" PRIu32
				 ", and this program reads up to %d; upgrade Gavial",
				 r->path, FOLDER_SIDE, version, FOLDER_SIDE_VERSION);
	advance(&r->side, FOLDER_SIDE_HEADER_BYTES);
	return 0;
}

static bool is_folder(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int find_folder(struct folder_reader *r, const char *path, struct error *err)
{
	size_t length = strlen(path);
	while (length > 1 && path[length - 1] == '/')
		length--;
	if (length + sizeof(FOLDER_SUFFIX) > sizeof(r->path))
		return error_errno(err, ENAMETOOLONG, "cannot open %s", path);

	memcpy(r->path, path, length);
	if (is_folder(r->path))
		return 0;
	memcpy(r->path + length, FOLDER_SUFFIX, sizeof(FOLDER_SUFFIX));
	if (is_folder(r->path))
		return 0;
	if (access(path, F_OK) < 0)
		return error_errno(err, errno, "cannot open %s", path);
	return error_set(err, ENOTDIR, "%s is not a capture: a capture is an .apc folder", path);
}

/* The data file is measured first: a writer adds to it last, so the side file then covers it. */
static int open_files(struct folder_reader *r, struct error *err)
{
	int rc = open_input(r, &r->data, err);
	if (rc == -ENOENT)
		return error_set(err, ENOENT, "%s is not a capture: it has no file %s", r->path,
				 FOLDER_DATA);
	if (rc < 0)
		return rc;

	rc = open_input(r, &r->side, err);
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	return read_side_header(r, err);
}

int folder_reader_open(struct folder_reader **out, const char *path, struct error *err)
{
	struct folder_reader *r = calloc(1, sizeof(*r));
	if (!r)
		return error_no_memory(err);
	r->data = (struct input){ .name = FOLDER_DATA,
				  .prefix_bytes = FOLDER_DATA_PREFIX_BYTES,
				  .fd = -1 };
	r->side = (struct input){ .name = FOLDER_SIDE,
				  .prefix_bytes = FOLDER_SIDE_PREFIX_BYTES,
				  .fd = -1 };

	int rc = find_folder(r, path, err);
	if (rc == 0)
		rc = open_files(r, err);
	if (rc < 0) {
		folder_reader_close(r);
		return rc;
	}
	*out = r;
	return 0;
}

void folder_reader_close(struct folder_reader *r)
{
	if (!r)
		return;
	file_close(&r->data.fd);
	file_close(&r->side.fd);
	buffer_free(&r->data.window);
	buffer_free(&r->side.window);
	free(r);
}

const char *folder_reader_path(const struct folder_reader *r)
{
	return r->path;
}

bool folder_reader_is_extended(const struct folder_reader *r)
{
	return r->side.fd >= 0;
}

int folder_reader_get(const struct folder_reader *r, const char *name, struct buffer *out,
		      struct error *err)
{
	char path[PATH_MAX];
	if (!text_format(path, sizeof(path), "%s/%s", r->path, name))
		return error_errno(err, ENAMETOOLONG, "cannot open %s/%s", r->path, name);
	return file_read(path, MAX_DOCUMENT_BYTES, out, err);
}

bool folder_reader_ended_early(const struct folder_reader *r)
{
	return r->ended_early;
}

void folder_reader_progress(const struct folder_reader *r, uint64_t *done, uint64_t *total)
{
	*done = r->data.offset + r->side.offset;
	*total = r->data.size + r->side.size;
}
