#include "daemon/modes/crash/plan.h"

#include "daemon/system/symbols/symbols.h"
#include "events/catalogue/group_by.h"
#include "support/file.h"
#include "support/text.h"

#define KALLSYMS_LIMIT_BYTES (128U << 20)

static uint64_t symbol_address(void *context, const char *name)
{
	struct crash_plan *p = context;
	struct kernel_symbol symbol;
	if (!p->catalogue && symbols_find_in_kernel(name, &symbol, NULL) == 0)
		notes_put_number(p->notes, symbol.value, "address %s", name);
	return notes_number(p->notes, "address %s", name);
}

static const char *why_unfit(const struct counter *c)
{
	struct group_by by;
	if (c->source == COUNTER_FORMULA)
		return NULL;
	if (c->source != COUNTER_TRACE)
		return "only ftrace_ counters, and formulas of them, leave records";
	if (c->function)
		return "gatord's probes end with it; define one in kprobe_events or uprobe_events, "
		       "and name it as a tracepoint";
	if (c->log == LOG_RECORDS_STACKS)
		return "stacks need perf, whose rings do not outlive a crash; use log=\"fields\"";
	if (group_by_read(&by, c->group_by, NULL) == 0 && group_by_follows_threads(&by))
		return "@comm, @pid and @cgroup need /proc, which a crash takes with it; group by "
		       "a "
		       "field or @tid";
	return NULL;
}

static int add_counter(struct crash_plan *p, const struct counter *c, struct error *err)
{
	static const struct engine_route from_pages = { .render_text = true };
	const char *why = why_unfit(c);
	int rc = why ? error_set(err, EINVAL, "%s", why) : 0;
	if (rc == 0 && c->source == COUNTER_TRACE)
		rc = engine_add(p->engine, c, &from_pages, NULL, err);
	/* Only the meter knows whether a regex is meant for markers. Its cure is none here. */
	if (rc < 0 && text_starts_with(err->text, "ftrace/print "))
		error_format(err, 0, "the instance does not get what is written to trace_marker");
	if (rc < 0)
		error_prefix(err, "%s", c->id);
	return rc;
}

int crash_plan_open_engine(struct crash_plan *p, struct engine_config config, struct error *err)
{
	target_names_init(&p->names, p->machine->root);
	p->names.earlier_symbols = p->catalogue ? notes_text(p->notes, "kallsyms") : NULL;

	config.formats = p->formats;
	config.cpu_count = p->machine->cpu_count;
	config.preempt_rt = p->machine->preempt_rt;
	config.symbol_address = symbol_address;
	config.symbol_context = p;
	config.names = &p->names.source;
	int rc = engine_open(&p->engine, &config, err);
	for (size_t i = 0; rc == 0 && i < p->selection.count; i++)
		rc = add_counter(p, p->selection.items[i].counter, err);
	return rc;
}

static int check_event(struct map *firsts, const struct channel_event *event, struct error *err)
{
	const char *tracepoint = event->format->tracepoint;
	if (text_starts_with(tracepoint, "ftrace/"))
		return error_set(err, EINVAL, "%s: only perf can collect %s", event->counter->id,
				 tracepoint);

	const uint64_t *found = map_find(firsts, event->format->id);
	if (!found)
		return map_put(firsts, event->format->id, (uintptr_t)event) ? 0
									    : error_no_memory(err);
	const struct channel_event *first = (const struct channel_event *)(uintptr_t)*found;
	if (text_equal(first->filter, event->filter))
		return 0;
	return error_set(err, EINVAL,
			 "%s and %s want different filters on %s, and an instance has only one; "
			 "give them the same, and tell the hits apart with group_by",
			 first->counter->id, event->counter->id, tracepoint);
}

static int check_channels(const struct engine *engine, struct error *err)
{
	struct map firsts = { 0 }; /* from an id to its first event */
	int rc = 0;
	for (size_t c = 0; c < engine_channel_count(engine); c++) {
		const struct channel *channel = engine_channel(engine, c);
		for (size_t i = 0; rc == 0 && i < channel->event_count; i++)
			rc = check_event(&firsts, &channel->events[i], err);
	}
	map_free(&firsts);
	return rc;
}

static void note_selection(struct notes *n, const struct selection *s)
{
	notes_put(n, s->definitions, "definitions");
	notes_put_number(n, (uint64_t)s->lost_events_key, "lost_events_key");
	notes_put_number(n, s->count, "counters");
	for (size_t i = 0; i < s->count; i++) {
		const struct selected *item = &s->items[i];
		notes_put(n, item->counter->id, "counter %zu", i);
		notes_put_number(n, (uint64_t)item->key, "key %zu", i);
		notes_put_number(n, item->group_count, "groups %zu", i);
		for (size_t g = 0; g < item->group_count; g++) {
			notes_put(n, item->groups[g].group, "group %zu.%zu", i, g);
			notes_put_number(n, (uint64_t)item->groups[g].key, "key %zu.%zu", i, g);
		}
	}
}

static void note_formats(struct notes *n, struct formats *formats)
{
	size_t count = 0;
	for (uint32_t id = 0; id <= UINT16_MAX; id++) {
		const struct format *format = formats_with_id(formats, id);
		if (!format)
			continue;
		char group[128];
		text_format(group, sizeof(group), "%.*s",
			    (int)(format->event - format->tracepoint) - 1, format->tracepoint);
		notes_put(n, group, "format_group %zu", count);
		notes_put(n, format->text, "format %zu", count++);
	}
	notes_put_number(n, count, "formats");
	notes_put(n, formats_strings(formats), "printk_formats");
}

static int note_symbols(struct notes *n, struct error *err)
{
	struct buffer text = { 0 };
	int rc = file_read("/proc/kallsyms", KALLSYMS_LIMIT_BYTES, &text, err);
	notes_put(n, buffer_text(&text), "kallsyms");
	buffer_free(&text);
	return rc;
}

int crash_plan_make(struct crash_plan *p, const struct selection *selection,
		    struct formats *formats, struct error *err)
{
	static const struct sink_ops no_ops;
	p->selection = *selection;
	p->formats = formats;
	int rc = crash_plan_open_engine(p, (struct engine_config){ .sink.ops = &no_ops }, err);
	if (rc == 0)
		rc = check_channels(p->engine, err);
	if (rc < 0)
		return rc;

	note_selection(p->notes, selection);
	note_formats(p->notes, formats);
	return p->names.symbols.count ? note_symbols(p->notes, err) : 0;
}

/* A count of things that have a note each. Damage must not ask for much memory. */
static size_t bounded(const struct notes *n, uint64_t count)
{
	return count < n->places.entries.count ? (size_t)count : n->places.entries.count;
}

static int load_item(struct crash_plan *p, size_t i, struct selected *item, struct error *err)
{
	const struct notes *n = p->notes;
	size_t count = bounded(n, notes_number(n, "groups %zu", i));
	struct group_key *groups = arena_alloc(&p->arena, count + 1, sizeof(*groups));
	if (!groups)
		return error_no_memory(err);
	for (size_t g = 0; g < count; g++)
		groups[g] = (struct group_key){ notes_text(n, "group %zu.%zu", i, g),
						(int32_t)notes_number(n, "key %zu.%zu", i, g) };

	*item = (struct selected){
		.counter = catalogue_find(p->catalogue, notes_text(n, "counter %zu", i)),
		.key = (int32_t)notes_number(n, "key %zu", i),
		.groups = groups,
		.group_count = count,
	};
	if (!item->counter || item->counter->fault)
		return error_set(err, EPROTO, "the definition of %s is not understood",
				 notes_text(n, "counter %zu", i));
	return 0;
}

static int load_selection(struct crash_plan *p, struct error *err)
{
	const struct notes *n = p->notes;
	size_t count = bounded(n, notes_number(n, "counters"));
	struct selected *items = arena_alloc(&p->arena, count + 1, sizeof(*items));
	if (!items)
		return error_no_memory(err);
	p->selection = (struct selection){
		.items = items,
		.count = count,
		.lost_events_key = (int32_t)notes_number(n, "lost_events_key"),
		.definitions = notes_text(n, "definitions"),
	};

	int rc =
		catalogue_add_text(p->catalogue, ORIGIN_CAPTURE, "their definitions",
				   p->selection.definitions, strlen(p->selection.definitions), err);
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = load_item(p, i, &items[i], err);
	return rc;
}

int crash_plan_load(struct crash_plan *p, struct error *err)
{
	const struct notes *n = p->notes;
	int rc = catalogue_open(&p->catalogue, err);
	if (rc == 0)
		rc = load_selection(p, err);
	if (rc == 0)
		rc = formats_open(&p->formats, NULL, err);
	for (size_t i = 0; rc == 0 && i < bounded(n, notes_number(n, "formats")); i++)
		rc = formats_add(p->formats, notes_text(n, "format_group %zu", i),
				 notes_text(n, "format %zu", i), NULL, err);
	return rc < 0 ? rc : formats_add_strings(p->formats, notes_text(n, "printk_formats"), err);
}

void crash_plan_free(struct crash_plan *p)
{
	engine_close(p->engine);
	target_names_free(&p->names);
	if (p->catalogue) {
		formats_close(p->formats);
		catalogue_close(p->catalogue);
	}
	arena_free(&p->arena);
}
