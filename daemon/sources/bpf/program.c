#include "daemon/sources/bpf/program.h"

#include <stdlib.h>

#include "support/clock.h"
#include "support/text.h"

/* How long the daemon may stall at no cost in resolution: as wanted, and at the least. */
#define WANTED_SLACK_NS (3 * NS_PER_S)
#define LEAST_SLACK_NS (200 * NS_PER_MS)
#define LEAST_TALLIES_PER_EVENT 8

/* The most for an event without keys, so that a fine resolution does not pin much memory. */
#define PLAIN_EVENT_BYTES ((uint64_t)2 * 1024 * 1024)

LOADER_OBJECT(sums);

enum {
	BIN_RINGS_MAP,
	DOORBELL_MAP,
	FOLLOWED_MAP,
};

static uint32_t at_least(uint32_t least, size_t count)
{
	return count > least ? (uint32_t)count : least;
}

/* For one event. The last quarter of a ring is left to the bin that widens. */
static uint64_t slack_ns(const struct bin_ring_shape *shape)
{
	return shape->tally_count / 4 * 3 * shape->width_ns;
}

/* With keys, each hit may take a tally, so the ring is as large as one of records would be. */
static int choose_shape(struct program *p, uint64_t room_bytes, struct error *err)
{
	struct bin_ring_shape *shape = &p->shape;
	bool is_keyed = false;

	for (size_t i = 0; i < shape->event_count; i++) {
		shape->key_count = at_least(shape->key_count, p->events[i].event->key_count);
		shape->sum_count = at_least(shape->sum_count, p->events[i].event->summed_count);
		is_keyed |= p->events[i].recipe.is_keyed;
	}
	if (!is_keyed && room_bytes > shape->event_count * PLAIN_EVENT_BYTES)
		room_bytes = shape->event_count * PLAIN_EVENT_BYTES;

	shape->tally_count = LEAST_TALLIES_PER_EVENT;
	while (shape->tally_count < LEAST_TALLIES_PER_EVENT * shape->event_count ||
	       ((is_keyed || slack_ns(shape) < WANTED_SLACK_NS * shape->event_count) &&
		2 * (uint64_t)shape->tally_count * bin_tally_bytes(shape) <= room_bytes))
		shape->tally_count *= 2;
	if (slack_ns(shape) < LEAST_SLACK_NS)
		return error_set(err, ENOTSUP,
				 "the resolution is too fine for the size of the rings");
	return 0;
}

static void make_plan(struct sums_plan *plan, const struct program *p, const struct source_env *env)
{
	plan->shape = p->shape;
	plan->argument_count = p->events->argument_count;
	plan->may_be_preempted = p->events->risk != RISK_NONE;
	plan->follows = !env->scope->system_wide;
	plan->inherit = env->scope->inherit;

	for (uint16_t i = 0; i < p->shape.event_count; i++) {
		const struct summable *s = &p->events[i];
		plan->recipes[i] = s->recipe;
		if (s->is_call && s->call == EVERY_CALL)
			plan->event_of_every_call = (uint16_t)(i + 1);
		else if (s->is_call)
			plan->event_of_call[s->call] = (uint16_t)(i + 1);
	}
}

static int load(struct program *p, const struct source_env *env, struct error *err)
{
	struct sums_plan *plan = calloc(1, sizeof(*plan));
	if (!plan)
		return error_no_memory(err);
	make_plan(plan, p, env);

	const struct loader_request request = {
		.object = sums_bpf,
		.object_bytes = sums_bpf_bytes,
		.programs = { p->events->program, plan->follows ? "follow_fork" : NULL,
			      plan->follows ? "follow_exec" : NULL },
		.constants = plan,
		.constants_bytes = sizeof(*plan),
		.maps = {
			[BIN_RINGS_MAP] = { "bin_rings", env->machine->cpu_count,
					    (uint32_t)bin_ring_bytes(&p->shape) },
			[DOORBELL_MAP] = { "doorbell", doorbell_bytes(), 0 },
			[FOLLOWED_MAP] = { "followed", plan->follows ? FOLLOWING_THREADS / FOLLOWING_PER_WORD : 0, 0 },
		},
	};
	int rc = loader_load(&p->loaded, &request, err);
	free(plan);
	return rc;
}

static void follow_threads(const struct program *p, const struct scope *scope)
{
	uint64_t *words = p->loaded.maps[FOLLOWED_MAP].memory;
	uint64_t following = scope->on_exec ? FOLLOWING_FROM_EXEC : FOLLOWING_YES;

	for (size_t i = 0; !scope->system_wide && i < scope->tid_count; i++) {
		uint32_t tid = (uint32_t)scope->tids[i];
		if (tid < FOLLOWING_THREADS)
			words[tid / FOLLOWING_PER_WORD] |= following << following_shift(tid);
	}
}

static bool open_readers(struct program *p, unsigned cpu_count)
{
	uint8_t *ring = p->loaded.maps[BIN_RINGS_MAP].memory;

	p->readers = calloc(cpu_count, sizeof(*p->readers));
	while (p->readers && p->reader_count < cpu_count &&
	       bin_reader_open(&p->readers[p->reader_count], (void *)ring, &p->shape)) {
		p->reader_count++;
		ring += bin_ring_bytes(&p->shape);
	}
	return p->reader_count == cpu_count;
}

int program_attach(struct program *p, const struct source_env *env, const struct summable *events,
		   size_t event_count, size_t ring_bytes, struct error *err)
{
	*p = (struct program){ .events = events,
			       .shape = { .width_ns = env->settings->resolution_ns,
					  .event_count = (uint32_t)event_count } };
	if (event_count > BIN_RING_MAX_EVENTS)
		return error_set(err, E2BIG, "too many events share its raw tracepoint");

	int rc = choose_shape(p, ring_bytes, err);
	if (rc == 0)
		rc = load(p, env, err);
	if (rc < 0)
		return rc;

	follow_threads(p, env->scope);
	rc = doorbell_open(&p->doorbell, program_wake_fd(p), err);
	if (rc == 0 && !open_readers(p, env->machine->cpu_count))
		rc = error_no_memory(err);
	/* The others name their tracepoints themselves. */
	const char *tracepoint =
		text_equal(events->program, "sum_any") ? events->raw_tracepoint : NULL;
	for (size_t i = 0; rc == 0 && i < p->loaded.program_count; i++)
		rc = loader_attach_to(&p->loaded.programs[i], tracepoint, err);
	if (rc < 0)
		program_detach(p);
	return rc;
}

void program_detach(struct program *p)
{
	for (unsigned cpu = 0; cpu < p->reader_count; cpu++)
		bin_reader_close(&p->readers[cpu]);
	free(p->readers);
	doorbell_close(&p->doorbell);
	loader_close(&p->loaded);
}

int program_wake_fd(const struct program *p)
{
	return p->loaded.maps[DOORBELL_MAP].fd;
}

uint64_t program_skipped(const struct program *p)
{
	uint64_t skipped = 0;
	for (size_t i = 0; i < p->loaded.program_count; i++)
		skipped += loader_skipped(&p->loaded.programs[i]);
	return skipped;
}
