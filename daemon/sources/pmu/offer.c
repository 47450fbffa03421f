/* offer.c: tells the inventory of the events that this machine's PMUs have names for. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "daemon/sources/pmu/open.h"
#include "daemon/sources/provider.h"
#include "events/catalogue/catalogue.h"
#include "events/catalogue/pmu_syntax.h"
#include "support/text.h"

static void put_event(struct xml_writer *w, const char *pmu, const char *title,
		      const char *description)
{
	char id[CATALOGUE_LIMIT_ID_BYTES];
	size_t length = strlen(pmu) - text_ends_with(pmu, "/");
	if (!text_format(id, sizeof(id), PMU_COUNTER_PREFIX "%.*s", (int)length, pmu))
		return;
	for (char *c = id; *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '_';

	xml_open(w, "event");
	xml_put(w, "counter", id);
	xml_put(w, "pmu", pmu);
	xml_put(w, "title", title);
	xml_put(w, "name", pmu);
	xml_put(w, "description", description);
	xml_close(w, "event");
}

static void put_named(void *argument, const char *device, const char *event)
{
	char pmu[2 * PMU_NAME_BYTES];
	if (text_format(pmu, sizeof(pmu), "%s/%s/", device, event))
		put_event(argument, pmu, device, "An event that the PMU's driver names");
}

static void describe(void *state, const struct provider_env *env, struct xml_writer *w)
{
	(void)state;
	xml_open(w, "category");
	xml_put(w, "name", "PMU events");
	xml_put_bool(w, "per_cpu", true);
	for (const struct pmu_generic *g = pmu_generics; g->name; g++)
		put_event(w, g->name, "Generic", g->description);
	pmu_list_named(env->machine, put_named, w);
	xml_close(w, "category");
}

static void find_units(const struct provider_env *env, const struct counter *counter,
		       struct provided_units *out)
{
	struct pmu_choice choice;
	if (!counter->pmu)
		return;
	if (pmu_resolve(&choice, env->machine, counter->pmu, NULL) == 0) {
		text_format(out->multiplier, sizeof(out->multiplier), "%s", choice.scale);
		text_format(out->units, sizeof(out->units), "%s", choice.unit);
	}
	pmu_choice_free(&choice);
}

/* On the first of its CPUs that is online. */
static int try_part(const struct provider_env *env, const struct pmu_choice *choice,
		    const struct pmu_part *part, struct error *err)
{
	struct pmu_subject subject = { .tid = env->system_wide ? -1 : 0 };
	for (; subject.cpu < env->machine->cpu_count; subject.cpu++) {
		int fd = part->cpus[subject.cpu]
				 ? pmu_open(choice, part, env->machine, subject, err)
				 : -ENODEV;
		if (fd >= 0)
			close(fd);
		if (fd != -ENODEV)
			return fd < 0 ? fd : 0;
	}
	return 0;
}

static int check(void *state, const struct provider_env *env, const struct counter *counter,
		 struct error *err)
{
	(void)state;
	if (!counter->pmu)
		return PROVIDER_NOT_MINE;

	struct pmu_choice choice;
	int rc = pmu_resolve(&choice, env->machine, counter->pmu, err);
	for (size_t i = 0; rc == 0 && i < choice.parts.count; i++)
		rc = try_part(env, &choice, &choice.parts.items[i], err);
	pmu_choice_free(&choice);
	/* A user's entry for an event that this machine lacks is a fault, as for a tracepoint. */
	return rc == -ENOENT ? -EINVAL : rc;
}

const struct provider pmu_provider = { .describe = describe, .units = find_units, .check = check };
