#include "host/commands/export/perfetto_threads.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>

#include "host/commands/export/thread_feed.h"
#include "support/text.h"

/* Past this, the trace is told to forget its stacks, and they are written again as they come. */
#define LIMIT_STACK_BYTES (32U << 20)

/* Past this, tracks are forgotten, and a later phase gets a new track of the same name. */
#define LIMIT_TRACK_BYTES (8U << 20)

bool perfetto_threads_init(struct perfetto_threads *t, const struct export_job *job,
			   struct packets *packets)
{
	*t = (struct perfetto_threads){ .job = job, .packets = packets };
	t->runs = calloc(stream_info(job->stream)->cpu_count, sizeof(*t->runs));
	return t->runs;
}

static void forget(struct string_map *m)
{
	string_map_free(m);
	*m = (struct string_map){ 0 };
}

static void forget_stacks(struct perfetto_threads *t)
{
	forget(&t->stacks);
	forget(&t->frames);
	forget(&t->objects);
}

void perfetto_threads_free(struct perfetto_threads *t)
{
	free(t->runs);
	map_free(&t->is_listed);
	free(t->listed.items);
	forget_stacks(t);
	string_map_free(&t->tracks);
	buffer_free(&t->key);
}

static void list_thread(struct perfetto_threads *t, const struct sched_thread *thread)
{
	if (!map_find(&t->is_listed, thread->index))
		t->out_of_memory |= !map_put(&t->is_listed, thread->index, 0) ||
				    !array_push(&t->listed, thread);
}

static struct switched_thread switched(const struct sched_thread *thread)
{
	return thread ? (struct switched_thread){ thread->tid, thread->name }
		      : (struct switched_thread){ 0, "swapper" };
}

static void write_switch(struct perfetto_threads *t, uint64_t time_ns, uint32_t cpu,
			 const struct sched_thread *next)
{
	struct perfetto_run *run = &t->runs[cpu];
	packets_switch(t->packets, export_boot_ns(t->job, time_ns), cpu, switched(run->thread),
		       run->kernel_state, switched(next));
	*run = (struct perfetto_run){ .thread = next };
}

/* Perfetto cannot show "not known" or "some other program", so all gaps are drawn as idle. */
void perfetto_threads_stretch(struct perfetto_threads *t, const struct sched_stretch *stretch)
{
	struct perfetto_run *run = &t->runs[stretch->cpu];
	if (stretch->state != SCHED_RUNNING || !stretch->thread)
		return;

	if (run->thread && run->until_ns < stretch->from_ns)
		write_switch(t, run->until_ns, stretch->cpu, NULL);
	if (run->thread != stretch->thread || run->has_left)
		write_switch(t, stretch->from_ns, stretch->cpu, stretch->thread);
	run->until_ns = stretch->to_ns;
	run->has_left = stretch->ends_in_switch;
	run->kernel_state = stretch->ends_in_switch ? stretch->kernel_state : 0;
	list_thread(t, stretch->thread);
}

/* The id of a key, counted from 1. True if it is new, and so has yet to be written. */
static bool intern(struct perfetto_threads *t, struct string_map *m, const void *key, size_t length,
		   uint64_t *id)
{
	const struct string_entry *known = string_map_find_bytes(m, key, length);
	*id = known ? known->value : m->entries.count + 1;
	if (!known)
		t->out_of_memory |= !string_map_put_bytes(m, key, length, *id);
	return !known;
}

static uint64_t frame_id(struct perfetto_threads *t, const char *object, const char *name)
{
	uint64_t mapping, frame = 0;
	if (intern(t, &t->objects, object, strlen(object), &mapping))
		packets_mapping(t->packets, mapping, object);

	t->key.length = 0;
	buffer_add(&t->key, &mapping, sizeof(mapping));
	buffer_add_text(&t->key, name);
	t->out_of_memory |= t->key.failed;
	if (!t->key.failed && intern(t, &t->frames, t->key.data, t->key.length, &frame))
		packets_frame(t->packets, frame, mapping, name);
	return frame;
}

static void write_stack(struct perfetto_threads *t, uint64_t id, const struct timed_stack *sample,
			const struct call_chain *chain)
{
	uint64_t frames[CALL_CHAIN_MAX_FRAMES + 1];
	size_t count = 0;
	if (sample->has_callers && call_chain_is_cut_short(chain))
		frames[count++] = frame_id(t, PLACE_UNKNOWN, CALL_CHAIN_CUT_SHORT);
	for (size_t i = chain->count; i-- > 0;) {
		char text[256];
		const struct place *place = &chain->frames[i];
		frames[count++] = frame_id(t, place->object,
					   thread_feed_frame_name(place, text, sizeof(text)));
	}
	if (!count)
		frames[count++] = frame_id(t, PLACE_UNKNOWN, PLACE_UNKNOWN);
	packets_stack(t->packets, id, frames, count);
}

void perfetto_threads_sample(struct perfetto_threads *t, const struct timed_stack *sample)
{
	const struct located_stack *located = sample->stack;
	struct call_chain chain;
	if (!sample->thread) {
		call_chain_read(&chain, t->job->symbols, located);
		if (!call_chain_has_interrupt(&chain))
			return;
	}
	if (t->stacks.length > LIMIT_STACK_BYTES)
		forget_stacks(t);
	if (!t->stacks.entries.count)
		packets_begin_samples(t->packets, sample->weight_ns);

	uint64_t id;
	if (intern(t, &t->stacks, located->words, located->depth * sizeof(*located->words), &id)) {
		call_chain_read(&chain, t->job->symbols, located);
		write_stack(t, id, sample, &chain);
	}
	packets_sample(
		t->packets, export_boot_ns(t->job, sample->from_ns),
		&(struct traced_sample){
			.cpu = sample->cpu,
			.pid = sample->thread ? sample->thread->process->pid : 0,
			.tid = switched(sample->thread).tid,
			.stack = id,
			.in_kernel = located->depth && located->words[0] == PERF_CONTEXT_KERNEL,
		});
	if (sample->thread)
		list_thread(t, sample->thread);
}

static uint64_t add_phase_track(struct perfetto_threads *t, const struct phase *phase)
{
	const struct tasks *tasks = stream_tasks(t->job->stream);
	int32_t pid = phase->pid > 0 ? phase->pid : phase->tid;
	if (phase->kind == PHASE_LEVEL || phase->kind == PHASE_AMOUNT) {
		uint64_t process =
			packets_process(t->packets, pid, tasks_name(tasks, pid, phase->from_ns));
		return packets_counter_track(t->packets, process, phase->name, phase->channel);
	}
	uint64_t thread = packets_thread(t->packets, pid, phase->tid,
					 tasks_name(tasks, phase->tid, phase->from_ns));
	const char *usual = phase->kind == PHASE_MARKER ? "Markers" : "Phases";
	return packets_track(t->packets, thread, *phase->channel ? phase->channel : usual);
}

/* A counter belongs to its process. Spans that overlap have different lanes, and so tracks. */
void perfetto_threads_phase(struct perfetto_threads *t, const struct phase *phase)
{
	bool is_counter = phase->kind == PHASE_LEVEL || phase->kind == PHASE_AMOUNT;
	t->key.length = 0;
	buffer_printf(&t->key, "%d %" PRId32 " %" PRIu32 " %s", (int)phase->kind,
		      is_counter ? phase->pid : phase->tid, phase->lane,
		      is_counter ? phase->name : phase->channel);
	if (t->tracks.length > LIMIT_TRACK_BYTES)
		forget(&t->tracks);
	const char *key = buffer_text(&t->key);
	struct string_entry *known = string_map_find(&t->tracks, key);
	if (!known)
		known = string_map_put(&t->tracks, key, add_phase_track(t, phase));
	if (!known || t->key.failed) {
		t->out_of_memory = true;
		return;
	}

	uint64_t from_ns = export_boot_ns(t->job, phase->from_ns);
	const struct mark mark = { .name = phase->name, .category = "phase" };
	if (is_counter)
		packets_counter(t->packets, known->value, from_ns, wide_from(phase->value, false),
				1.0 / phase->divisor);
	else if (phase->kind == PHASE_MARKER)
		packets_instant(t->packets, known->value, from_ns, &mark);
	else
		packets_slice(t->packets, known->value, from_ns,
			      export_boot_ns(t->job, phase->to_ns), &mark);
}

void perfetto_threads_finish(struct perfetto_threads *t)
{
	for (uint32_t cpu = 0; cpu < stream_info(t->job->stream)->cpu_count; cpu++)
		if (t->runs[cpu].thread)
			write_switch(t, t->runs[cpu].until_ns, cpu, NULL);
	for (size_t i = 0; i < t->listed.count; i++) {
		const struct sched_thread *thread = t->listed.items[i];
		const struct sched_process *process = thread->process;
		if (process->pid <= 0)
			continue;
		packets_process(t->packets, process->pid, process->name);
		packets_thread(t->packets, process->pid, thread->tid, thread->name);
	}
}
