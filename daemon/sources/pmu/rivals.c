/*
 * rivals.c: the source that tells captures when they compete for the counters of the CPUs' PMU.
 *
 * The kernel serves pinned events of whole CPUs first, then those of threads, and lets the rest
 * take turns. The sources that count report what that cost them. But a thread's pinned event that
 * is pushed out in a child leaves no sure sign, so that is reported here, wherever it is possible.
 */
#include <poll.h>
#include <stdlib.h>

#include "daemon/sources/perf/counters.h"
#include "daemon/sources/perf/slots.h"
#include "daemon/sources/pmu/resolve.h"
#include "daemon/sources/source.h"
#include "daemon/system/tracefs/claims.h"
#include "support/clock.h"
#include "support/file.h"

#define LOOK_INTERVAL_NS (20 * NS_PER_MS)

/* A rival looks once in a round, so a claim must outlast one. */
#define LEAST_CLAIM_NS (250 * NS_PER_MS)

struct rivals {
	struct source source;
	const struct source_env *env;
	int claims_fd;
	unsigned pinned;
	uint64_t most_pinned_by_others;
	uint64_t due_ns;
	uint64_t claimed_ns;
	bool told;
};

static struct rivals *from_source(struct source *source)
{
	return (struct rivals *)source;
}

static void look(struct source *source)
{
	struct rivals *r = from_source(source);
	if (!claims_of_others(r->claims_fd, CLAIM_PMU_USERS))
		return;

	uint64_t pinned = claims_of_others(r->claims_fd, CLAIM_PMU_PINNED);
	if (pinned > r->most_pinned_by_others)
		r->most_pinned_by_others = pinned;
	if (!r->told)
		engine_notice_now(
			r->env->engine, NOTICE_REMARK, NO_CPU, 0,
			"another capture competes with this one for the PMU's counters; any "
			"count that suffers is reported");
	r->told = true;
}

static uint64_t drain(struct source *source, unsigned cpu)
{
	struct rivals *r = from_source(source);
	if (cpu == 0 && clock_now_ns() >= r->due_ns) {
		r->due_ns = clock_now_ns() + LOOK_INTERVAL_NS;
		look(source);
	}
	return SOURCE_EMPTY;
}

static void finish(struct source *source)
{
	const struct rivals *r = from_source(source);
	if (!r->env->scope->system_wide && r->pinned && r->most_pinned_by_others &&
	    r->pinned + r->most_pinned_by_others > perf_fewest_slots(r->env->machine))
		engine_notice_now(
			r->env->engine, NOTICE_HIDDEN, NO_CPU, 0,
			"a capture of the whole machine comes first on the PMU, and may have "
			"left this application too few counters; select fewer events, or "
			"capture one after the other");
}

static void close_source(struct source *source)
{
	struct rivals *r = from_source(source);
	if (r->told)
		poll(NULL, 0, clock_timeout_ms(r->claimed_ns + LEAST_CLAIM_NS));
	file_close(&r->claims_fd);
	free(r);
}

static const struct source_ops ops = {
	.drain = drain,
	.stop = look,
	.finish = finish,
	.close = close_source,
};

/* On the cluster that has most. */
static unsigned count_pinned(const struct source_env *env)
{
	unsigned most = 0;
	for (unsigned cluster = 0; cluster < env->machine->cluster_count; cluster++) {
		unsigned count = 0;
		for (size_t i = 0; i < env->selection->count; i++) {
			struct perf_counter c = perf_counter_named(
				env->machine, env->selection->items[i].counter->id);
			count += (c.kind == PERF_COUNTER_CYCLES || c.kind == PERF_COUNTER_SLOT) &&
				 c.cluster == cluster;
		}
		most = count > most ? count : most;
	}
	return most;
}

static bool takes_turns(const struct source_env *env)
{
	bool any = false;
	for (size_t i = 0; !any && i < env->selection->count; i++) {
		const char *text = env->selection->items[i].counter->pmu;
		struct pmu_choice choice;
		struct error err;
		if (!text)
			continue;
		any = pmu_resolve(&choice, env->machine, text, &err) == 0 && choice.is_on_cores;
		pmu_choice_free(&choice);
	}
	return any;
}

static int open_source(struct source **out, const struct source_env *env, struct error *err)
{
	unsigned pinned = count_pinned(env);
	*out = NULL;
	if (!pinned && !takes_turns(env))
		return 0;

	struct rivals *r = malloc(sizeof(*r));
	if (!r)
		return error_no_memory(err);
	*r = (struct rivals){ .source.ops = &ops,
			      .env = env,
			      .claims_fd = claims_open(tracing_dir(env->tracing, NULL)),
			      .pinned = pinned };
	claims_stake(r->claims_fd, CLAIM_PMU_PINNED, env->scope->system_wide ? pinned : 0);
	claims_stake(r->claims_fd, CLAIM_PMU_USERS, 1);
	r->claimed_ns = clock_now_ns();
	*out = &r->source;
	return 0;
}

const struct source_type pmu_rivals_source = { .open = open_source };
