#include "host/analysis/event_list.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "events/catalogue/pmu_syntax.h"
#include "support/text.h"

#define NAME_BYTES 256

static void replace_first(char *text, char from, char to)
{
	char *found = strchr(text, from);
	if (found)
		*found = to;
}

static bool is_tracepoint(const char *name)
{
	return !counter_is_static_probe(name) && !pmu_spec_is_meant(name);
}

static int push(struct event_list *l, struct event event, const char *name, size_t length,
		struct error *err)
{
	event.name = strndup(name, length);
	if (!event.name || !array_push(&l->events, event)) {
		free(event.name);
		return error_no_memory(err);
	}
	if (is_tracepoint(event.name))
		replace_first(event.name, '/', ':');
	return 0;
}

/* The commas between a PMU's two slashes belong to its event, but not those in a/b,c/d. */
static size_t event_length(const char *text)
{
	size_t length = strcspn(text, ", ");
	const char *open = memchr(text, '/', length);
	const char *close = open ? strchr(open + 1, '/') : NULL;
	if (!close || close < text + length || memchr(text, ':', length))
		return length;
	const char *end = close + 1 + strspn(close + 1, ":uk");
	return !*end || strchr(", ", *end) ? (size_t)(end - text) : length;
}

int event_list_add(struct event_list *l, const char *names, const char *prefix, struct error *err)
{
	l->last_option = l->events.count;
	for (const char *at = names;; at++) {
		at += strspn(at, " ");
		size_t length = event_length(at);
		const char *next = at + length + strspn(at + length, " ");
		if (!length || length >= NAME_BYTES || (*next && *next != ','))
			return error_set(err, EINVAL,
					 "\"%s\" is not a comma list of events, such as "
					 "sched:sched_switch,irq:*",
					 names);
		int rc = push(l, (struct event){ .prefix = prefix }, at, length, err);
		if (rc < 0 || !*next)
			return rc;
		at = next;
	}
}

int event_list_filter(struct event_list *l, const char *filter, struct error *err)
{
	if (!l->events.count)
		return error_set(err, EINVAL, "--filter comes after the -e that it is for");
	if (l->events.items[l->last_option].filter)
		return error_set(err, EINVAL, "an -e takes one --filter; join conditions with &&");
	for (size_t i = l->last_option; i < l->events.count; i++)
		l->events.items[i].filter = filter;
	return 0;
}

static int push_unless_present(struct event_list *l, const struct event *event, const char *name,
			       struct error *err)
{
	for (size_t i = 0; i < l->events.count; i++)
		if (text_equal(l->events.items[i].name, name) &&
		    text_equal(l->events.items[i].filter, event->filter))
			return 0;
	return push(l, *event, name, strlen(name), err);
}

static int expand(struct event_list *into, const struct event *event,
		  const struct tracepoints_document *known, struct error *err)
{
	struct suggestion s = { .word = event->name };
	size_t found = 0;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < known->count; i++) {
		char name[NAME_BYTES];
		text_format(name, sizeof(name), "%s", known->items[i].name);
		replace_first(name, '/', ':');
		const char *colon = strchr(name, ':');
		const char *compared = colon && !strchr(event->name, ':') ? colon + 1 : name;
		if (fnmatch(event->name, compared, 0) == 0) {
			rc = push_unless_present(into, event, name, err);
			found++;
		} else if (!found) {
			suggestion_offer(&s, compared);
		}
	}
	if (found)
		return rc;
	if (known->unavailable)
		return error_set(err, EACCES, "looking for %s: %s", event->name,
				 known->unavailable);
	if (*s.best)
		return error_set(err, ENOENT, "no tracepoint matches %s; did you mean %s?",
				 event->name, s.best);
	return error_set(err, ENOENT, "no tracepoint matches %s; gavial list shows them all",
			 event->name);
}

int event_list_resolve(struct event_list *l, struct live *live, struct error *err)
{
	if (l->resolved)
		return 0;

	struct event_list resolved = { .resolved = true };
	struct tracepoints_document known = { 0 };
	bool asked = false;
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < l->events.count; i++) {
		const struct event *event = &l->events.items[i];
		if (!is_tracepoint(event->name) ||
		    (strchr(event->name, ':') && !strpbrk(event->name, "*?["))) {
			rc = push_unless_present(&resolved, event, event->name, err);
			continue;
		}
		if (!asked)
			rc = live_tracepoints(live, "", true, &known, err);
		asked = true;
		if (rc == 0)
			rc = expand(&resolved, event, &known, err);
	}
	tracepoints_free(&known);
	event_list_free(l);
	*l = resolved;
	return rc;
}

const char *event_define(const struct event *event, struct plan *plan, const char *log)
{
	const char *attribute = "tracepoint", *prefix = event->prefix;
	char source[NAME_BYTES];
	text_format(source, sizeof(source), "%s", event->name);
	if (counter_is_static_probe(source)) {
		attribute = "function";
	} else if (pmu_spec_is_meant(source)) {
		attribute = "pmu";
		prefix = PMU_COUNTER_PREFIX;
	} else {
		replace_first(source, ':', '/');
	}
	return plan_define(
		plan, prefix, event->name,
		(const char *[]){ attribute, source, "filter", event->filter, "log", log, NULL });
}

int event_list_plan(struct event_list *l, struct live *live, struct plan *plan, const char *log,
		    struct error *err)
{
	int rc = event_list_resolve(l, live, err);
	for (size_t i = 0; rc == 0 && i < l->events.count; i++)
		event_define(&l->events.items[i], plan, log);
	return rc;
}

void event_list_free(struct event_list *l)
{
	for (size_t i = 0; i < l->events.count; i++)
		free(l->events.items[i].name);
	free(l->events.items);
	*l = (struct event_list){ 0 };
}
