#include "protocol/documents/configuration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "support/text.h"
#include "support/xml/writer.h"

#define REVISION "3"

int configuration_add(struct configuration *c, const struct configured *item, struct error *err)
{
	if (c->counters.count >= CONFIGURATION_LIMIT_COUNTERS)
		return error_set(err, E2BIG, "more counters are chosen than the limit of %d",
				 CONFIGURATION_LIMIT_COUNTERS);

	struct configured copy = *item;
	copy.counter = arena_copy(&c->arena, item->counter);
	return !c->arena.failed && array_push(&c->counters, copy) ? 0 : error_no_memory(err);
}

static int read_item(struct configuration *c, const struct xml_element *e, struct error *err)
{
	struct configured item = { .counter = xml_get_trimmed(e, "counter", &c->arena) };
	if (!item.counter)
		return xml_error(err, e, "<configuration> has no counter attribute");

	const char *event = xml_get_trimmed(e, "event", &c->arena);
	item.has_event = event != NULL;
	if (event && !xml_parse_hex(event, &item.event))
		return xml_error(err, e, "event=\"%s\" must be a hexadecimal number", event);

	int rc = xml_get_u64(e, "count", INT64_MAX, &item.count, err);
	if (rc == 0)
		rc = xml_get_u64(e, "cores", INT32_MAX, &item.cores, err);
	if (rc < 0)
		return rc;
	rc = configuration_add(c, &item, err);
	if (rc < 0)
		xml_locate(err, e);
	return rc;
}

int configuration_read(struct configuration *c, const char *name, const void *bytes, size_t length,
		       struct error *err)
{
	*c = (struct configuration){ 0 };
	int rc = xml_parse_as(&c->root, &c->arena, "configurations", name, bytes, length, err);
	return rc < 0 ? rc : configuration_read_root(c, err);
}

int configuration_read_root(struct configuration *c, struct error *err)
{
	xml_for_each(e, c->root, "configuration") {
		int rc = read_item(c, e, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

void configuration_write(const struct configuration *c, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "configurations");
	xml_put(&w, "revision", REVISION);
	for (size_t i = 0; i < c->counters.count; i++) {
		const struct configured *item = &c->counters.items[i];
		xml_open(&w, "configuration");
		xml_put(&w, "counter", item->counter);
		if (item->has_event)
			xml_putf(&w, "event", "0x%" PRIx64, item->event);
		if (item->count)
			xml_putf(&w, "count", "%" PRIu64, item->count);
		if (item->cores)
			xml_putf(&w, "cores", "%" PRIu64, item->cores);
		xml_close(&w, "configuration");
	}
	/* Templates and the like mean nothing here, but the host expects them back. */
	for (const struct xml_element *e = c->root ? c->root->children : NULL; e; e = e->next)
		if (!text_equal(e->name, "configuration"))
			xml_put_element(&w, e);
	xml_close(&w, "configurations");
}

void configuration_free(struct configuration *c)
{
	free(c->counters.items);
	arena_free(&c->arena);
	*c = (struct configuration){ 0 };
}

static int add_word(struct configuration *c, char *word, struct error *err)
{
	char *event = strchr(word, ':');
	if (event)
		*event++ = '\0';
	struct configured item = { .counter = text_trim(word), .has_event = event != NULL };
	if (!*item.counter)
		return event ? error_set(err, EINVAL, "\":%s\" lacks a counter's name", event) : 0;
	if (event && !text_to_u64(event, &item.event) && !xml_parse_hex(event, &item.event))
		return error_set(
			err, EINVAL,
			"%s:%s is not a counter: only a PMU event number may follow a colon",
			item.counter, event);

	for (size_t i = 0; i < c->counters.count; i++)
		if (strcasecmp(c->counters.items[i].counter, item.counter) == 0)
			return error_set(err, EINVAL, "the counter %s is named twice",
					 item.counter);
	return configuration_add(c, &item, err);
}

int configuration_add_list(struct configuration *c, const char *list, struct error *err)
{
	char *copy = strdup(list);
	if (!copy)
		return error_no_memory(err);

	int rc = 0;
	for (char *rest = copy; rest && rc == 0;)
		rc = add_word(c, strsep(&rest, ","), err);
	free(copy);
	return rc;
}
