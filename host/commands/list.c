/* gavial list: the counters and tracepoints that a target has. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "host/client/live.h"
#include "host/commands/commands.h"
#include "host/text/json.h"
#include "host/text/table.h"
#include "host/text/terminal.h"
#include "support/array.h"

enum {
	OPTION_COUNTERS = CLI_LONG_ONLY,
	OPTION_TRACEPOINTS,
	OPTION_NAMES,
};

struct entry {
	const char *name;
	const struct counter *counter; /* NULL for a PMU slot */
	const char *unavailable;       /* why, or NULL */
};

struct listing {
	struct cli cli;
	const char *pattern;
	bool wants_counters;
	bool wants_tracepoints;
	bool wants_unavailable;
	bool names_only;
	bool verbose;

	const struct counters_document *offer;
	ARRAY(struct entry) entries;
	struct tracepoints_document tracepoints;
};

static const struct cli_option options[] = {
	{ OPTION_COUNTERS, "counters", NULL, "list only counters" },
	{ OPTION_TRACEPOINTS, "tracepoints", NULL, "list only tracepoints" },
	{ 'a', "all", NULL, "add the counters that the target cannot collect, and why" },
	{ 'v', "verbose", NULL, "add descriptions, and the types of fields" },
	{ OPTION_NAMES, "names", NULL, "print the names alone, one to a line" },
};

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	struct listing *l = context;
	(void)argument;
	(void)err;
	l->wants_counters |= key == OPTION_COUNTERS;
	l->wants_tracepoints |= key == OPTION_TRACEPOINTS;
	l->wants_unavailable |= key == 'a';
	l->verbose |= key == 'v';
	l->names_only |= key == OPTION_NAMES;
	return 0;
}

static const struct cli_spec spec = {
	.usage = "[options] [PATTERN]",
	.purpose = "List the counters that a target can collect, and its kernel's tracepoints with "
		   "their fields. PATTERN is a glob, or else any part of a name or title, in any "
		   "letter case.",
	.examples = "gavial list irq\n"
		    "gavial list --tracepoints -v 'sched:*'\n"
		    "gavial list --target board --counters --all\n",
	.shared = CLI_TARGET | CLI_JSON | CLI_OPERANDS,
	.options = options,
	.option_count = ARRAY_SIZE(options),
	.take = take_option,
};

static bool matches(const char *pattern, const char *text)
{
	if (strpbrk(pattern, "*?["))
		return fnmatch(pattern, text, FNM_CASEFOLD) == 0;
	return strcasestr(text, pattern) != NULL;
}

static bool add_entry(struct listing *l, struct entry entry)
{
	const struct counter *c = entry.counter;
	bool is_wanted = matches(l->pattern, entry.name) ||
			 (c && (matches(l->pattern, c->title) || matches(l->pattern, c->name)));
	return !is_wanted || array_push(&l->entries, entry);
}

static int compare_entries(const void *a, const void *b)
{
	return strcasecmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static int gather_counters(struct listing *l, struct live *live, struct error *err)
{
	const struct catalogue *catalogue;
	int rc = live_offer(live, &catalogue, &l->offer, err);
	if (rc < 0)
		return rc;

	for (size_t i = 0; i < l->offer->name_count; i++) {
		const char *name = l->offer->names[i];
		if (!add_entry(l, (struct entry){ name, catalogue_find(catalogue, name), NULL }))
			return error_no_memory(err);
	}
	for (const struct counter *c = NULL;
	     l->wants_unavailable && (c = catalogue_next(catalogue, c));) {
		const char *why = catalogue_attribute(c, ATTRIBUTE_UNAVAILABLE);
		if (!counters_find(l->offer, c->id) &&
		    !add_entry(l, (struct entry){ c->id, c,
						  why ? why : "the daemon does not offer it" }))
			return error_no_memory(err);
	}
	if (l->entries.count)
		qsort(l->entries.items, l->entries.count, sizeof(*l->entries.items),
		      compare_entries);
	return 0;
}

static int gather(struct listing *l, struct live *live, struct error *err)
{
	if (!l->wants_counters && !l->wants_tracepoints) {
		l->wants_counters = true;
		l->wants_tracepoints = live_is_extended(live);
	}
	int rc = l->wants_counters ? gather_counters(l, live, err) : 0;
	if (rc == 0 && l->wants_tracepoints)
		rc = live_tracepoints(live, l->pattern, l->names_only && !l->cli.json,
				      &l->tracepoints, err);
	if (rc == 0 && !l->wants_counters && l->tracepoints.unavailable)
		return error_set(err, EACCES, "cannot list tracepoints: %s",
				 l->tracepoints.unavailable);
	return rc;
}

static void add_warning(struct buffer *out, const struct setup_warning *w)
{
	buffer_printf(out, "%s%s%s", w->heading, *w->detail ? ": " : "", w->detail);
}

/* Into the JSON array if there is one, and else onto standard error. */
static void tell_warnings(const struct listing *l, json_t *list)
{
	size_t count = l->offer ? l->offer->warning_count : 0;
	for (size_t i = 0; i < count + (l->tracepoints.unavailable != NULL); i++) {
		struct buffer text = { 0 };
		add_warning(&text, i < count
					   ? &l->offer->warnings[i]
					   : &(struct setup_warning){ "cannot list tracepoints",
								      l->tracepoints.unavailable });
		if (list)
			json_array_append_new(list, json_text(buffer_text(&text)));
		else
			log_warn(&l->cli.log, "%s", buffer_text(&text));
		buffer_free(&text);
	}
}

static json_t *entry_json(const struct entry *entry)
{
	json_t *object = json_object();
	json_put(object, "counter", json_text(entry->name));
	json_put(object, "available", json_boolean(!entry->unavailable));
	json_put(object, "why_unavailable", json_text(entry->unavailable));
	if (entry->counter) {
		json_object_update_new(object, json_counter(entry->counter));
		json_put(object, "per_cpu", json_boolean(entry->counter->per_cpu));
		json_put(object, "per_thread", json_boolean(entry->counter->per_thread));
		json_put(object, "tracepoint", json_text(entry->counter->tracepoint));
		json_put(object, "pmu", json_text(entry->counter->pmu));
	}
	return object;
}

static json_t *tracepoint_json(const struct tracepoint_info *tracepoint)
{
	json_t *fields = json_array();
	for (size_t i = 0; i < tracepoint->field_count; i++) {
		const struct tracepoint_field *f = &tracepoint->fields[i];
		json_t *field = json_object();
		json_put(field, "name", json_text(f->name));
		json_put(field, "type", json_text(f->type));
		json_put(field, "size", json_u64(f->size));
		json_put(field, "signed", json_boolean(f->is_signed));
		json_array_append_new(fields, field);
	}
	json_t *object = json_object();
	json_put(object, "tracepoint", json_text(tracepoint->name));
	json_put(object, "fields", fields);
	return object;
}

static int print_json(const struct listing *l, struct error *err)
{
	json_t *counters = json_array();
	json_t *tracepoints = json_array();
	json_t *warnings = json_array();
	for (size_t i = 0; i < l->entries.count; i++)
		json_array_append_new(counters, entry_json(&l->entries.items[i]));
	for (size_t i = 0; i < l->tracepoints.count; i++)
		json_array_append_new(tracepoints, tracepoint_json(&l->tracepoints.items[i]));
	tell_warnings(l, warnings);

	json_t *root = json_object();
	json_put(root, "counters", counters);
	json_put(root, "tracepoints", tracepoints);
	json_put(root, "warnings", warnings);
	return json_print(stdout, root, JSON_INDENTED, err);
}

static void print_names(const struct listing *l)
{
	for (size_t i = 0; i < l->entries.count + l->tracepoints.count; i++) {
		terminal_put(stdout, i < l->entries.count
					     ? l->entries.items[i].name
					     : l->tracepoints.items[i - l->entries.count].name);
		putchar('\n');
	}
}

static void add_second_line(struct table *t, const char *prefix, const char *text)
{
	table_cell(t, "%s", "");
	table_cell(t, "  %s%s", prefix, text);
}

static void print_counters(const struct listing *l)
{
	struct table t = { 0 };
	table_column(&t, TABLE_LEFT, "COUNTER");
	table_column(&t, TABLE_LEFT, "TITLE");
	for (size_t i = 0; i < l->entries.count; i++) {
		const struct entry *entry = &l->entries.items[i];
		const struct counter *c = entry->counter;
		table_cell(&t, "%s", entry->name);
		if (c)
			table_cell(&t, "%s%s%s%s%s%s", c->title, *c->title && *c->name ? ": " : "",
				   c->name, *c->units ? " (" : "", c->units, *c->units ? ")" : "");
		table_end_row(&t);
		if (c && l->verbose && *c->description)
			add_second_line(&t, "", c->description);
		if (entry->unavailable)
			add_second_line(&t, "not available: ", entry->unavailable);
	}
	table_print(&t, stdout);
}

static void print_tracepoints(const struct listing *l)
{
	struct table t = { 0 };
	struct buffer fields = { 0 };
	table_column(&t, TABLE_LEFT, "TRACEPOINT");
	table_column(&t, TABLE_LEFT, "FIELDS");
	for (size_t i = 0; i < l->tracepoints.count; i++) {
		const struct tracepoint_info *tracepoint = &l->tracepoints.items[i];
		buffer_clear(&fields);
		for (size_t j = 0; j < tracepoint->field_count; j++) {
			const struct tracepoint_field *f = &tracepoint->fields[j];
			buffer_printf(&fields, "%s%s%s%s", j ? ", " : "", l->verbose ? f->type : "",
				      l->verbose ? " " : "", f->name);
		}
		table_cell(&t, "%s", tracepoint->name);
		table_cell(&t, "%s", buffer_text(&fields));
	}
	buffer_free(&fields);
	table_print(&t, stdout);
}

static int print_text(const struct listing *l, struct error *err)
{
	if (l->names_only) {
		print_names(l);
		return 0;
	}
	if (l->entries.count)
		print_counters(l);
	if (l->entries.count && l->tracepoints.count)
		putchar('\n');
	if (l->tracepoints.count)
		print_tracepoints(l);
	fflush(stdout);
	tell_warnings(l, NULL);
	if (!l->entries.count && !l->tracepoints.count)
		return error_set(err, ENOENT, "nothing matches \"%s\"", l->pattern);
	return 0;
}

int command_list(int argc, char **argv)
{
	struct listing l = { 0 };
	int status = cli_parse(&l.cli, &spec, &l, argc, argv);
	if (status != STATUS_CONTINUE)
		return status;
	if (l.cli.operand_count > 1)
		return cli_usage_error(&l.cli, "give one pattern, and quote it if it is a glob");
	l.pattern = l.cli.operand_count ? l.cli.operands[0] : "";

	struct live *live = NULL;
	struct error err;
	int rc = live_open(&live, &l.cli, &err);
	if (rc == 0)
		rc = gather(&l, live, &err);
	if (rc == 0)
		rc = l.cli.json ? print_json(&l, &err) : print_text(&l, &err);
	status = rc < 0 ? cli_fail(&l.cli, &err) : STATUS_OK;
	live_close(live);
	tracepoints_free(&l.tracepoints);
	free(l.entries.items);
	return status;
}
