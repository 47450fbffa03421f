#include "host/analysis/plan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "events/catalogue/pmu_syntax.h"
#include "support/text.h"

#define LABEL_BYTES_IN_ID 100

static bool is_selected(const struct plan *p, const char *counter)
{
	for (size_t i = 0; i < p->counters.count; i++)
		if (strcasecmp(p->counters.items[i], counter) == 0)
			return true;
	return false;
}

static void add(struct plan *p, const char *counter, const char *label)
{
	char *id = strdup(counter), *name = strdup(label);
	if (!id || !array_push(&p->counters, id)) {
		free(id);
		p->failed = true;
	}
	if (!name || !array_push(&p->labels, name)) {
		free(name);
		p->failed = true;
	}
}

void plan_select(struct plan *p, const char *counter)
{
	if (!is_selected(p, counter))
		add(p, counter, counter);
}

static void make_id(const struct plan *p, const char *prefix, const char *label, char *id,
		    size_t size)
{
	/* A program's folder is left out, and so is the slash that ends a PMU's event. */
	bool is_pmu = text_equal(prefix, PMU_COUNTER_PREFIX);
	const char *slash = is_pmu ? NULL : strrchr(label, '/');
	text_format(id, size, "%s%.*s", prefix, LABEL_BYTES_IN_ID, slash ? slash + 1 : label);
	size_t length = strlen(id) - (is_pmu && text_ends_with(id, "/"));
	id[length] = '\0';
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)id[i]))
			id[i] = '_';
	for (unsigned n = 2; is_selected(p, id); n++)
		text_format(id + length, size - length, "_%u", n);
}

const char *plan_define(struct plan *p, const char *prefix, const char *label,
			const char *const *attributes)
{
	struct xml_writer *w = &p->writer;
	if (!w->out) {
		w->out = &p->definitions;
		xml_declare(w);
		xml_open(w, "events");
		xml_open(w, "category");
		xml_put(w, "name", "Analysis");
	}

	char id[CATALOGUE_LIMIT_ID_BYTES];
	make_id(p, prefix, label, id, sizeof(id));
	add(p, id, label);

	xml_open(w, "event");
	xml_put(w, "counter", id);
	xml_put(w, "title", id);
	xml_put(w, "name", label);
	xml_put(w, "class", "incident");
	xml_put_bool(w, "per_cpu", true);
	for (; attributes[0]; attributes += 2)
		xml_put(w, attributes[0], attributes[1]);
	xml_close(w, "event");
	return p->failed ? "" : p->counters.items[p->counters.count - 1];
}

/* The user never saw the ids that we made up, so a refusal must not start with one. */
static int check(const struct plan *p, size_t index, struct live *live, struct error *err)
{
	struct error why;
	const char *id = p->counters.items[index];
	int rc = live_check_counter(live, id, &why);
	if (rc == 0)
		return 0;
	if (text_starts_with(why.text, id))
		return error_set(err, -rc, "%s%s", p->labels.items[index], why.text + strlen(id));
	return error_set(err, -rc, "%s", why.text);
}

int plan_deliver(struct plan *p, struct live *live, struct error *err)
{
	if (p->writer.out) {
		xml_close(&p->writer, "category");
		xml_close(&p->writer, "events");
	}
	if (p->failed || p->definitions.failed)
		return error_no_memory(err);

	int rc = p->writer.out ? live_define(live, buffer_text(&p->definitions), err) : 0;
	for (size_t i = 0; rc == 0 && i < p->counters.count; i++)
		rc = check(p, i, live, err);
	if (rc == -ENOENT && !live_is_extended(live))
		error_append(err, " (the target runs Arm's gatord, which has fewer counters)");
	p->request.counters = (const char *const *)p->counters.items;
	p->request.counter_count = p->counters.count;
	return rc;
}

void plan_free(struct plan *p)
{
	for (size_t i = 0; i < p->counters.count; i++)
		free(p->counters.items[i]);
	for (size_t i = 0; i < p->labels.count; i++)
		free(p->labels.items[i]);
	free(p->counters.items);
	free(p->labels.items);
	buffer_free(&p->definitions);
	*p = (struct plan){ 0 };
}
