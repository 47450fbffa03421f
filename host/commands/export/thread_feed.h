/* thread_feed.h: gives a format what it asks for of threads: their states, stacks and phases. */
#pragma once

#include "host/commands/export/format.h"

/* All zero to start. It must not move once open. */
struct thread_feed {
	struct sched *model;
	struct symbols *symbols;
	struct stacks *stacks;
	const struct export_format *format;
	void *writer;
};

/* Sets the job's model and symbols. symfs may be NULL. Call thread_feed_close() whatever the
 * result. */
int thread_feed_open(struct thread_feed *f, struct export_job *job,
		     const struct export_format *format, void *writer, const char *symfs,
		     struct error *err);

/* After the writer's last use of threads and symbols. */
void thread_feed_close(struct thread_feed *f);

/* A frame's function, or else its file in brackets. It may point into `text`. */
const char *thread_feed_frame_name(const struct place *place, char *text, size_t size);
