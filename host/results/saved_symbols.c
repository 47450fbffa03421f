#include "host/results/saved_symbols.h"

#include "host/results/stacks.h"

/* Locating a stack's addresses is what makes its files known to the symbols. */
struct stack_reading {
	struct stream *stream;
	struct symbols *symbols;
	struct located_stack located;
};

static void on_hit(void *context, const struct hit *hit)
{
	struct stack_reading *r = context;
	int32_t pid = hit->pid ? hit->pid : tasks_pid(stream_tasks(r->stream), hit->tid);
	r->located.depth = 0;
	located_stack_add(&r->located, r->symbols, hit->stack, hit->depth, pid, hit->time_ns);
}

static void on_stack(void *context, const struct timed_stack *stack)
{
	(void)context;
	(void)stack;
}

static int locate_all(struct stack_reading *r, struct error *err)
{
	static const struct sink_ops ops = { .hit = on_hit };
	struct stacks *stacks = NULL;
	struct stacks_config config = { .stream = r->stream,
					.symbols = r->symbols,
					.wants_samples = true,
					.wants_sleeps = true,
					.take = on_stack };
	int rc = sched_open(&config.model, r->stream, err);
	if (rc == 0)
		rc = stacks_open(&stacks, &config, err);
	if (rc == 0)
		rc = stream_add_sink(r->stream, (struct sink){ &ops, r }, err);
	if (rc == 0)
		rc = stream_run(r->stream, "Finding symbols", err);
	stacks_close(stacks);
	sched_close(config.model);
	return rc;
}

void saved_symbols_fetch(const char *folder, const struct file_source *source, FILE *notes,
			 const struct log *log)
{
	struct stack_reading r = { 0 };
	struct error err;
	int rc = stream_open_folder(&r.stream, folder, &err);
	if (rc == 0)
		rc = symbols_open(&r.symbols, r.stream, NULL, &err);
	if (rc == 0)
		rc = locate_all(&r, &err);
	if (rc == 0) {
		symbols_fetch_from(r.symbols, source);
		symbols_fetch_all(r.symbols);
	}
	if (rc == 0 && notes)
		symbols_explain(r.symbols, notes);
	if (rc < 0)
		log_warn(log, "no symbols were fetched: %s", err.text);
	symbols_close(r.symbols);
	stream_close(r.stream);
}
