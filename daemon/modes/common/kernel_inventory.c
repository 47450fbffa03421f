#include "daemon/survey.h"

#include "daemon/stored.h"

#define DROP_IN_DIR "/etc/gatord/events.d"

int survey_open(struct survey *s, const struct daemon *d, bool system_wide,
		enum survey_strictness strictness, struct error *err)
{
	*s = (struct survey){ 0 };
	int rc = tracing_open(&s->tracing, err);
	if (rc < 0)
		return rc;

	const struct options *o = d->options;
	const struct inventory_config config = {
		.env = {
			.machine = &d->machine,
			.tracing = s->tracing,
			.protocol = o->protocol,
			.system_wide = system_wide,
			.pmu_slots = o->pmu_slots,
			.log = &d->log,
		},
		.providers = system_providers,
		.events_path = o->events_path,
		.drop_in_dir = DROP_IN_DIR,
		.append_paths = o->append_paths.items,
		.append_count = o->append_paths.count,
		.tolerant = strictness == SURVEY_TOLERANT,
		.forward_raw = o->forward_raw,
	};
	return inventory_open(&s->inventory, &config, err);
}

void survey_close(struct survey *s)
{
	if (s->inventory)
		inventory_close(s->inventory);
	if (s->tracing)
		tracing_close(s->tracing);
	configuration_free(&s->stored);
	*s = (struct survey){ 0 };
}

int survey_select(struct survey *s, const struct daemon *d, const struct selection **out,
		  struct error *err)
{
	const struct options *o = d->options;
	bool named = o->counters.counters.count > 0;
	bool stored = (!named || o->configuration_path) && stored_load(d, &s->stored);
	return inventory_select(s->inventory, named ? &o->counters : NULL,
				stored ? &s->stored : NULL, out, err);
}

int survey_check_files(const struct daemon *d, struct error *err)
{
	struct survey s;
	int rc = survey_open(&s, d, options_system_wide(d->options), SURVEY_STRICT, err);
	/* The host of a private daemon shows them itself, from counters XML. */
	if (rc == 0 && d->options->mode != MODE_STDIO)
		inventory_log_warnings(s.inventory);
	survey_close(&s);
	return rc;
}
