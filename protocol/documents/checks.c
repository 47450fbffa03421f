#include "protocol/documents/checks.h"

#include "support/xml/writer.h"

#define LIMIT_CHECKS 1000

static const char *const statuses[] = {
	[DOCTOR_OK] = "ok",
	[DOCTOR_SKIPPED] = "skipped",
	[DOCTOR_WARNING] = "warning",
	[DOCTOR_FAILED] = "failed",
	NULL,
};

const char *doctor_status_name(enum doctor_status status)
{
	return statuses[status];
}

static int read_check(struct doctor_check *check, const struct xml_element *e, struct error *err)
{
	/* A status from a later release must not pass for "ok". */
	unsigned status = DOCTOR_WARNING;
	(void)xml_get_word(e, "status", statuses, &status, NULL);
	*check = (struct doctor_check){ .name = xml_get(e, "name"),
					.status = (enum doctor_status)status,
					.found = xml_get(e, "found"),
					.cost = xml_get(e, "cost"),
					.advice = xml_get(e, "advice"),
					.cause = xml_get(e, "cause") };
	return check->name ? 0 : xml_error(err, e, "<check> has no name");
}

int checks_read(struct checks_document *d, const char *name, const void *bytes, size_t length,
		struct error *err)
{
	*d = (struct checks_document){ 0 };
	const struct xml_element *root;
	int rc = xml_parse_as(&root, &d->arena, "checks", name, bytes, length, err);
	if (rc < 0)
		return rc;

	size_t count = xml_count(root, "check");
	if (!count || count > LIMIT_CHECKS)
		return xml_error(err, root, "there must be from 1 to %d checks", LIMIT_CHECKS);
	struct doctor_check *items = arena_alloc(&d->arena, count, sizeof(*items));
	if (!items)
		return error_no_memory(err);
	d->items = items;
	d->version = xml_get_or_empty(root, "version");
	xml_for_each(e, root, "check") {
		rc = read_check(&items[d->count++], e, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

void checks_write(const struct checks_document *d, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "checks");
	xml_put(&w, "version", d->version);
	for (const struct doctor_check *c = d->items; c < d->items + d->count; c++) {
		xml_open(&w, "check");
		xml_put(&w, "name", c->name);
		xml_put(&w, "status", statuses[c->status]);
		xml_put(&w, "found", c->found);
		xml_put(&w, "cost", c->cost);
		xml_put(&w, "advice", c->advice);
		xml_put(&w, "cause", c->cause);
		xml_close(&w, "check");
	}
	xml_close(&w, "checks");
}

void checks_free(struct checks_document *d)
{
	arena_free(&d->arena);
	*d = (struct checks_document){ 0 };
}
