#include "host/results/stacks.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#include "support/map.h"

struct stacks {
	struct stacks_config config;
	struct located_stack located;
	struct map cut_sleeps; /* a thread's index -> when its sleep that came in parts began */
};

static void on_sample(void *context, const struct sched_sample *sample)
{
	struct stacks *s = context;
	int32_t pid = sample->thread ? sample->thread->process->pid : 0;
	const uint64_t own[] = { sample->in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER,
				 sample->address };

	/* In application mode the kernel's frames are usually left out, even for a sample there. */
	s->located.depth = 0;
	if (sample->depth < 2 || (sample->in_kernel && sample->stack[0] != PERF_CONTEXT_KERNEL))
		located_stack_add(&s->located, s->config.symbols, own, ARRAY_SIZE(own), pid,
				  sample->time_ns);
	located_stack_add(&s->located, s->config.symbols, sample->stack, sample->depth, pid,
			  sample->time_ns);
	s->config.take(s->config.context,
		       &(struct timed_stack){
			       .from_ns = sample->time_ns,
			       .to_ns = sample->time_ns,
			       .cpu = sample->cpu,
			       .thread = sample->thread,
			       .weight_ns = sample->source.counter ? 0 : sample->source.period,
			       .counter = sample->source.counter,
			       .has_callers = sample->depth > 0,
			       .stack = &s->located,
		       });
}

static void on_stretch(void *context, const struct sched_stretch *stretch)
{
	struct stacks *s = context;
	if (stretch->state != SCHED_BLOCKED)
		return;
	const uint64_t *began_ns = stretch->from_ns > stretch->began_ns
					   ? map_find(&s->cut_sleeps, stretch->thread->index)
					   : NULL;
	const struct timed_stack sleep = {
		.is_sleep = true,
		.from_ns = stretch->from_ns,
		.to_ns = stretch->to_ns,
		.cpu = stretch->cpu,
		.thread = stretch->thread,
		.weight_ns = stretch->to_ns - stretch->from_ns,
		.letter = stretch->letter,
		.is_continued = began_ns && *began_ns == stretch->began_ns,
		.has_callers = stretch->depth > 0,
		.stack = &s->located,
	};
	if (!stretch->ends_in_switch &&
	    !map_put(&s->cut_sleeps, stretch->thread->index, stretch->began_ns))
		stream_out_of_memory(s->config.stream);

	s->located.depth = 0;
	located_stack_add(&s->located, s->config.symbols, stretch->stack, stretch->depth,
			  stretch->thread->process->pid, stretch->began_ns);
	s->config.take(s->config.context, &sleep);
}

int stacks_open(struct stacks **out, const struct stacks_config *config, struct error *err)
{
	struct stacks *s = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(err);
	s->config = *config;
	stream_keep_symbols(config->stream);
	int rc = sched_listen(config->model,
			      &(struct sched_listener){
				      .stretch = config->wants_sleeps ? on_stretch : NULL,
				      .sample = config->wants_samples ? on_sample : NULL,
				      .context = s,
				      .wants_stacks = config->wants_sleeps,
			      },
			      err);
	if (rc < 0)
		free(s);
	else
		*out = s;
	return rc;
}

void stacks_close(struct stacks *s)
{
	if (s)
		map_free(&s->cut_sleeps);
	free(s);
}

const char *stacks_state_name(char letter)
{
	switch (letter) {
	case 'S':
		return "sleeping";
	case 'D':
		return "uninterruptible";
	case 'T':
		return "stopped";
	case 't':
		return "traced";
	case 'I':
		return "idle";
	case 'P':
		return "parked";
	default:
		return "blocked";
	}
}
