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

static int add_base(struct inventory *inv, struct error *err)
{
	const struct inventory_config *config = &inv->config;
	if (!config->events_path)
		return catalogue_add_builtin(inv->catalogue, err);

	int rc = add_path(inv, ORIGIN_REPLACEMENT, config->events_path, config->tolerant, err);
	return rc < 0 ? rc : catalogue_add_required(inv->catalogue, err);
}

static int open_providers(struct inventory *inv, struct error *err)
{
	const struct provider *const *providers = inv->config.providers;
	size_t count = 0;
	while (providers[count])
		count++;
	inv->provider_states = arena_alloc(&inv->arena, count, sizeof(*inv->provider_states));
	if (!inv->provider_states)
		return error_no_memory(err);

	for (size_t i = 0; i < count; i++) {
		int rc = providers[i]->open ? providers[i]->open(&inv->provider_states[i],
								 &inv->config.env, err)
					    : 0;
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
		if (inv->config.providers[i]->describe)
			inv->config.providers[i]->describe(inv->provider_states[i],
							   &inv->config.env, &w);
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
		rc = expand_clusters(inv, err);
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
		if (inv->config.providers[i]->close)
			inv->config.providers[i]->close(inv->provider_states[i]);
	catalogue_close(inv->catalogue);
	free(inv->statuses.items);
	free(inv->set_statuses.items);
	arena_free(&inv->arena);
	free(inv);
}

int inventory_define(struct inventory *inv, const void *bytes, size_t length, struct error *err)
{
	int rc = catalogue_add_text(inv->catalogue, ORIGIN_HOST, HOST_DOCUMENT, bytes, length, err);
	return rc < 0 ? rc : expand_clusters(inv, err);
}

int inventory_result(struct inventory *inv, const struct buffer *out, struct error *err)
{
	tracing_checks_done(inv->config.env.tracing);
	return inv->arena.failed || out->failed ? error_no_memory(err) : 0;
}
