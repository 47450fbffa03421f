#include "daemon/inventory/state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int add_path(struct inventory *inv, enum catalogue_origin origin, const char *path,
		    bool tolerant, struct error *err)
{
	struct error cause;
	int rc = catalogue_add_path(inv->catalogue, origin, path, &cause);
	if (rc < 0 && !tolerant)
		return error_set(err, -rc, "%s", cause.text);
	if (rc < 0)
		catalogue_add_fault(inv->catalogue, cause.text);
	return 0;
}

/* Many kernels with the common clock framework also have the older event, but never fire it. */
static int add_older_clock_event(struct inventory *inv, struct error *err)
{
	static const char entry[] =
		"<event counter='ftrace_power_clock_set_rate' title='Power' name='clock_set_rate' "
		"class='absolute' tracepoint='power/clock_set_rate' arg='state' "
		"regex='^clock_set_rate:.* state=([0-9]+) ' "
		"description='The rate most recently set, for any clock'/>";
	const struct counter *newer = catalogue_find(inv->catalogue, "ftrace_power_clock_set_rate");
	if (tracing_check(inv->config.env.tracing, newer, CHECK_QUICKLY, NULL, NULL, err) !=
	    -ENOENT)
		return 0;
	return catalogue_add_text(inv->catalogue, ORIGIN_BUILTIN, "built-in", entry, strlen(entry),
				  err);
}

static int add_base(struct inventory *inv, struct error *err)
{
	const struct inventory_config *config = &inv->config;
	if (!config->events_path) {
		int rc = catalogue_add_builtin(inv->catalogue, err);
		return rc < 0 ? rc : add_older_clock_event(inv, err);
	}

	int rc = add_path(inv, ORIGIN_REPLACEMENT, config->events_path, config->tolerant, err);
	return rc < 0 ? rc : catalogue_add_required(inv->catalogue, err);
}

static int open_providers(struct inventory *inv, struct error *err)
{
	const struct source_type *const *sources = inv->config.sources;
	size_t count = 0;
	while (sources[count])
		count++;
	inv->providers = arena_alloc(&inv->arena, count, sizeof(*inv->providers));
	if (!inv->providers)
		return error_no_memory(err);

	for (size_t i = 0; i < count; i++) {
		struct open_provider *p = &inv->providers[inv->provider_count];
		p->ops = sources[i]->provider;
		if (!p->ops)
			continue;
		int rc = p->ops->open ? p->ops->open(&p->state, &inv->config.env, err) : 0;
		if (rc < 0)
			return rc;
		inv->provider_count++;
	}
	return 0;
}

static int add_generated(struct inventory *inv, struct error *err)
{
	struct buffer text = { 0 };
	struct xml_writer w = { .out = &text };
	xml_open(&w, "events");
	for (size_t i = 0; i < inv->provider_count; i++)
		if (inv->providers[i].ops->describe)
			inv->providers[i].ops->describe(inv->providers[i].state, &inv->config.env,
							&w);
	xml_close(&w, "events");

	int rc = text.failed ? error_no_memory(err)
			     : catalogue_add_text(inv->catalogue, ORIGIN_GENERATED, "generated",
						  text.data, text.length, err);
	buffer_free(&text);
	return rc;
}

static int add_appended(struct inventory *inv, struct error *err)
{
	const struct inventory_config *config = &inv->config;
	int rc = 0;
	if (config->drop_in_dir && (access(config->drop_in_dir, F_OK) == 0 || errno != ENOENT))
		rc = add_path(inv, ORIGIN_APPENDED, config->drop_in_dir, true, err);
	for (size_t i = 0; i < config->append_count && rc == 0; i++)
		rc = add_path(inv, ORIGIN_APPENDED, config->append_paths[i], config->tolerant, err);
	return rc;
}

static int expand_clusters(struct inventory *inv, struct error *err)
{
	const struct machine *machine = inv->config.env.machine;
	const char **ids = arena_alloc(&inv->arena, machine->cluster_count, sizeof(*ids));
	if (!ids)
		return error_no_memory(err);
	for (unsigned i = 0; i < machine->cluster_count; i++)
		ids[i] = machine->clusters[i].id;
	return catalogue_expand_clusters(inv->catalogue, ids, machine->cluster_count, err);
}

static int imply_units(struct inventory *inv, struct error *err)
{
	int rc = 0;
	for (const struct counter *c = NULL; rc == 0 && (c = catalogue_next(inv->catalogue, c));) {
		struct provided_units found = { "", "" };
		for (size_t i = 0; i < inv->provider_count; i++)
			if (inv->providers[i].ops->units && !c->fault)
				inv->providers[i].ops->units(&inv->config.env, c, &found);
		rc = catalogue_imply_units(inv->catalogue, c, found.multiplier, found.units, err);
	}
	return rc;
}

/* Fits the entries that have been added to this machine. */
static int fit_entries(struct inventory *inv, struct error *err)
{
	int rc = expand_clusters(inv, err);
	return rc < 0 ? rc : imply_units(inv, err);
}

int inventory_open(struct inventory **out, const struct inventory_config *config, struct error *err)
{
	struct inventory *inv = malloc(sizeof(*inv));
	if (!inv)
		return error_no_memory(err);
	*inv = (struct inventory){ .config = *config, .depth = CHECK_QUICKLY };

	int rc = catalogue_open(&inv->catalogue, err);
	if (rc == 0)
		rc = add_base(inv, err);
	if (rc == 0)
		rc = open_providers(inv, err);
	if (rc == 0)
		rc = add_generated(inv, err);
	if (rc == 0)
		rc = add_appended(inv, err);
	if (rc == 0)
		rc = fit_entries(inv, err);
	if (rc < 0) {
		inventory_close(inv);
		return rc;
	}
	*out = inv;
	return 0;
}

void inventory_close(struct inventory *inv)
{
	if (!inv)
		return;
	for (size_t i = 0; i < inv->provider_count; i++)
		if (inv->providers[i].ops->close)
			inv->providers[i].ops->close(inv->providers[i].state);
	catalogue_close(inv->catalogue);
	free(inv->statuses.items);
	free(inv->set_statuses.items);
	arena_free(&inv->arena);
	free(inv);
}

int inventory_define(struct inventory *inv, const struct xml_element *roots, struct error *err)
{
	int rc = catalogue_add_tree(inv->catalogue, ORIGIN_HOST, roots, err);
	return rc < 0 ? rc : fit_entries(inv, err);
}

int inventory_result(struct inventory *inv, const struct buffer *out, struct error *err)
{
	tracing_checks_done(inv->config.env.tracing);
	return inv->arena.failed || out->failed ? error_no_memory(err) : 0;
}
