#include "daemon/output/local_folder.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/compact.h"
#include "protocol/folder.h"
#include "protocol/message.h"
#include "support/text.h"

struct local_folder {
	pthread_mutex_t lock; /* the writer serves one thread at a time */
	struct folder_writer *writer;
	struct compact_reader compact;
	bool published;
};

static int add_frame(struct local_folder *f, const uint8_t *frame, size_t length, struct error *err)
{
	struct cursor rest;
	if (frame_open(&rest, frame, length) != FRAME_COMPACT_PERF)
		return folder_writer_add(f->writer, frame, length, err);
	if (compact_expand(&f->compact, &rest) < 0)
		return error_no_memory(err);
	return folder_writer_add(f->writer, f->compact.whole.data, f->compact.whole.length, err);
}

static int add_frames(void *context, const uint8_t *responses, size_t length, struct error *err)
{
	struct local_folder *f = context;
	struct cursor in = cursor_over(responses, length);
	struct message response;
	int rc = 0;

	pthread_mutex_lock(&f->lock);
	while (rc == 0 && (rc = message_read(&in, WIRE_MAX_RESPONSE_BYTES, &response, err)) > 0)
		rc = add_frame(f, response.body, response.length, err);
	pthread_mutex_unlock(&f->lock);
	return rc;
}

static int add_file(void *context, int fd, size_t length, struct error *err)
{
	struct local_folder *f = context;

	pthread_mutex_lock(&f->lock);
	int rc = folder_writer_add_file(f->writer, fd, length, err);
	pthread_mutex_unlock(&f->lock);
	return rc;
}

static int flush_frames(void *context, struct error *err)
{
	struct local_folder *f = context;

	pthread_mutex_lock(&f->lock);
	int rc = folder_writer_flush(f->writer, err);
	pthread_mutex_unlock(&f->lock);
	return rc;
}

struct destination local_folder_destination(struct local_folder *f)
{
	return (struct destination){
		.write = add_frames,
		.write_file = add_file,
		.flush = flush_frames,
		.context = f,
	};
}

bool local_folder_has_predecessor(const struct local_folder *f)
{
	char path[PATH_MAX];
	return text_format(path, sizeof(path), "%s/" FOLDER_DATA, folder_writer_path(f->writer)) &&
	       access(path, F_OK) == 0;
}

int local_folder_publish(struct local_folder *f, struct error *err)
{
	pthread_mutex_lock(&f->lock);
	int rc = folder_writer_publish(f->writer, err);
	pthread_mutex_unlock(&f->lock);
	f->published = rc == 0;
	return rc;
}

bool local_folder_is_published(const struct local_folder *f)
{
	return f->published;
}

int local_folder_finish(struct local_folder *f, const struct buffer *log_text, struct error *err)
{
	int rc = folder_writer_finish(f->writer, err);
	if (rc == 0 && log_text)
		rc = folder_writer_put(f->writer, FOLDER_LOG, log_text->data, log_text->length,
				       err);
	return rc;
}

static int put_text(struct local_folder *f, const char *name, const char *text, struct error *err)
{
	return folder_writer_put(f->writer, name, text, strlen(text), err);
}

/* An image only helps to name functions later, so a missing one is no reason to lose a capture. */
static void copy_images(struct local_folder *f, const struct capture_folder *request,
			const struct log *log)
{
	for (size_t i = 0; i < request->image_count; i++) {
		struct error why;
		if (folder_writer_copy(f->writer, request->images[i], &why) < 0)
			log_warn(log, "The capture lacks a program image: %s", why.text);
	}
}

int local_folder_open(struct local_folder **out, const struct capture_folder *request,
		      const struct log *log, struct error *err)
{
	struct local_folder *f = malloc(sizeof(*f));
	if (!f)
		return error_no_memory(err);
	*f = (struct local_folder){ .lock = PTHREAD_MUTEX_INITIALIZER };

	int rc = folder_writer_open(&f->writer, request->path, err);
	if (rc == 0)
		rc = put_text(f, FOLDER_EVENTS, request->events_xml, err);
	if (rc == 0)
		rc = put_text(f, FOLDER_COUNTERS, request->counters_xml, err);
	if (rc == 0)
		rc = put_text(f, FOLDER_CAPTURED, request->captured_xml, err);
	if (rc < 0) {
		local_folder_close(f);
		return rc;
	}
	copy_images(f, request, log);
	*out = f;
	return 0;
}

void local_folder_close(struct local_folder *f)
{
	if (!f)
		return;
	folder_writer_close(f->writer);
	compact_reader_free(&f->compact);
	pthread_mutex_destroy(&f->lock);
	free(f);
}
