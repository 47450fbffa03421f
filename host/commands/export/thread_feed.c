#include "host/commands/export/thread_feed.h"

#include <string.h>

#include "support/text.h"

/* Only the clock's samples stand for time. A kernel thread's sleep for lack of work is not a wait.
 */
static void on_stack(void *context, const struct timed_stack *stack)
{
	const struct thread_feed *f = context;
	if (stack->weight_ns && !(stack->is_sleep && stack->letter == 'I'))
		f->format->stack(f->writer, stack);
}

int thread_feed_open(struct thread_feed *f, struct export_job *job,
		     const struct export_format *format, void *writer, const char *symfs,
		     struct error *err)
{
	if (!format->stretch)
		return 0;
	f->format = format;
	f->writer = writer;
	const struct sched_listener listener = { .stretch = format->stretch, .context = writer };
	int rc = sched_open(&f->model, job->stream, err);
	if (rc == 0)
		rc = sched_listen(f->model, &listener, err);
	if (rc == 0)
		rc = symbols_open(&f->symbols, job->stream, symfs, err);
	if (rc < 0)
		return rc;

	job->model = f->model;
	job->symbols = f->symbols;
	const struct stacks_config config = {
		.stream = job->stream,
		.model = f->model,
		.symbols = f->symbols,
		.wants_samples = true,
		.wants_sleeps = format->wants_sleeps,
		.take = on_stack,
		.context = f,
	};
	rc = stacks_open(&f->stacks, &config, err);
	return rc == 0 ? stream_watch_phases(job->stream, format->phase, writer, err) : rc;
}

void thread_feed_close(struct thread_feed *f)
{
	stacks_close(f->stacks);
	symbols_close(f->symbols);
	sched_close(f->model);
}

const char *thread_feed_frame_name(const struct place *place, char *text, size_t size)
{
	if (place->symbol || place->object[0] == '[')
		return place->symbol ? place->symbol : place->object;
	const char *slash = strrchr(place->object, '/');
	text_format(text, size, "[%s]", slash ? slash + 1 : place->object);
	return text;
}
