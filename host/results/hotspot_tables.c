/* The hotspots as tables, folded stacks and JSON. */
#include <inttypes.h>
#include <string.h>

#include "host/results/hit_text.h"
#include "host/results/hotspot_state.h"
#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

/* A sample at a function's very start or end has a wrong stack even with frame pointers. */
#define CUT_SHORT_WORTH_SAYING_PERCENT 1

static const struct {
	const char *heading;
	const char *member;
} columns[HOTSPOT_KEYS] = {
	[HOTSPOT_COMMAND] = { "Command", "command" },
	[HOTSPOT_OBJECT] = { "Shared Object", "object" },
	[HOTSPOT_SYMBOL] = { "Symbol", "symbol" },
};

static const char *name_of(struct hotspots *h, const struct profile *p)
{
	if (!p->counter)
		return p->kind == PROFILE_SLEEPS ? "off-cpu" : "cpu-clock";
	buffer_clear(&h->key);
	hit_add_source(&h->key, p->counter);
	return buffer_text(&h->key);
}

static double percent_of(const struct profile *p, uint64_t amount)
{
	return 100 * (double)amount / (double)p->rows.total;
}

static const char *next_cell(const char *cell)
{
	return cell + strlen(cell) + 1;
}

static void add_share(struct table *t, const struct profile *p, uint64_t amount)
{
	table_cell(t, "%s%%", number_fixed(percent_of(p, amount), 2).text);
}

static void add_amount(struct table *t, const struct profile *p, uint64_t amount)
{
	add_share(t, p, amount);
	if (p->kind == PROFILE_SLEEPS)
		table_cell(t, "%s", number_duration(amount).text);
	else
		table_cell(t, "%" PRIu64, amount);
}

static bool shows_callees(const struct profile *p)
{
	return p->kind == PROFILE_SAMPLES && p->with_callers;
}

static void add_site_columns(struct table *t, const struct hotspot_view *view,
			     const struct profile *p)
{
	table_column(t, TABLE_RIGHT, p->kind == PROFILE_SAMPLES ? "Samples" : "Hits");
	if (shows_callees(p))
		table_column(t, TABLE_RIGHT, "With callees");
	for (size_t i = 0; i < view->key_count; i++)
		table_column(t, TABLE_LEFT, "%s", columns[view->keys[i]].heading);
}

static void add_site_row(struct table *t, const struct hotspot_view *view, const struct profile *p,
			 const struct string_counts_entry *entry)
{
	const char *cell = string_counts_key(&p->rows, entry);
	if (shows_callees(p))
		add_share(t, p, entry->with_callees);
	for (size_t i = 0; i < view->key_count; i++, cell = next_cell(cell)) {
		if (view->keys[i] == HOTSPOT_SYMBOL)
			table_cell(t, "[%c] %s", cell[0], cell + 1);
		else
			table_cell(t, "%s",
				   view->keys[i] == HOTSPOT_OBJECT ? hotspots_base_name(cell)
								   : cell);
	}
}

static void add_sleep_columns(struct table *t, const struct profile *p)
{
	table_column(t, TABLE_RIGHT, "Blocked");
	table_column(t, TABLE_RIGHT, "Sleeps");
	table_column(t, TABLE_LEFT, "Command");
	table_column(t, TABLE_LEFT, "State");
	table_column(t, TABLE_LEFT, p->with_callers ? "Stack" : "Thread");
}

/* Each frame has a line, and the innermost comes first. */
static void add_sleep_row(struct table *t, const struct profile *p,
			  const struct string_counts_entry *entry)
{
	const char *state = string_counts_key(&p->rows, entry);
	const char *tid = next_cell(state), *stack = next_cell(tid), *end = strchr(stack, '\0');
	table_cell(t, "%" PRIu64, entry->count);
	table_cell(t, "%.*s", (int)strcspn(stack, ";"), stack);
	table_cell(t, "%s", state);
	if (!strchr(stack, ';'))
		table_cell(t, "%s%s", *tid && p->with_callers ? "thread " : "", tid);
	for (const char *at; (at = memrchr(stack, ';', (size_t)(end - stack))); end = at) {
		for (size_t i = 1; *end && i < t->columns.count; i++)
			table_cell(t, "%s", "");
		table_cell(t, "%.*s", (int)(end - at - 1), at + 1);
	}
}

static void print_table(const struct hotspot_view *view, const struct profile *p, FILE *out)
{
	struct table t = { 0 };
	table_column(&t, TABLE_RIGHT, "Share");
	if (p->kind == PROFILE_SLEEPS)
		add_sleep_columns(&t, p);
	else
		add_site_columns(&t, view, p);

	uint64_t rest = p->rows.total;
	for (size_t i = 0; i < p->rows.entries.count && (!view->max_rows || i < view->max_rows);
	     i++) {
		const struct string_counts_entry *entry = &p->rows.entries.items[i];
		add_amount(&t, p, entry->amount);
		if (p->kind == PROFILE_SLEEPS)
			add_sleep_row(&t, p, entry);
		else
			add_site_row(&t, view, p, entry);
		rest -= entry->amount;
	}
	if (rest) {
		add_amount(&t, p, rest);
		if (p->kind == PROFILE_SLEEPS || shows_callees(p))
			table_cell(&t, "%s", "");
		table_cell(&t, "(the rest)");
		table_end_row(&t);
	}
	table_print(&t, out);
}

/* With several events, each is the root of its own stacks. Sleeps are in microseconds. */
static void print_folded(const struct profile *p, const char *root, FILE *out)
{
	const struct string_counts *rows = &p->rows;
	for (size_t i = 0; i < rows->entries.count + (rows->left_out > 0); i++) {
		const struct string_counts_entry *entry =
			i < rows->entries.count ? &rows->entries.items[i] : NULL;
		uint64_t amount = entry ? entry->amount : rows->left_out;
		if (root) {
			terminal_put(out, root);
			fputc(';', out);
		}
		fprintf(out, "%s %" PRIu64 "\n", entry ? string_counts_key(rows, entry) : "[other]",
			p->kind == PROFILE_SLEEPS ? (amount + NS_PER_US / 2) / NS_PER_US : amount);
	}
}

/* A slow host loses logged records, while the target's own count of them stays exact. */
static void print_hit_heading(struct hotspots *h, const struct results *r, const struct profile *p)
{
	const struct counter *counter = p->counter;
	uint64_t logged = p->rows.total;
	bool counts_hits = !counter->arg && !counter->span_end && counter->measure == MEASURE_COUNT;
	uint64_t all =
		counts_hits ? results_sum(r, results_series(r, counter->id, "", ""), NO_CPU) : 0;
	bool is_part = all > logged && totals_losses(r->totals)->of[NOTICE_RAW_DROPPED].notices;

	fprintf(r->out, "\n%s", number_u64(logged).text);
	if (is_part)
		fprintf(r->out, " of the %s", number_u64(all).text);
	fputs(logged == 1 && !is_part ? " hit of " : " hits of ", r->out);
	terminal_put(r->out, name_of(h, p));
}

static void print_heading(struct hotspots *h, const struct results *r, const struct profile *p)
{
	uint64_t total = p->rows.total;
	if (p->kind == PROFILE_HITS) {
		print_hit_heading(h, r, p);
	} else if (p->kind == PROFILE_SLEEPS) {
		fprintf(r->out, "\n%s blocked", number_duration(total).text);
		if (p->idle)
			fprintf(r->out, ", beside %s of idle kernel threads",
				number_duration(p->idle).text);
	} else {
		fprintf(r->out, "\n%s sample%s of ", number_u64(total).text, text_plural(total));
		terminal_put(r->out, name_of(h, p));
		if (p->period_ns && total)
			fprintf(r->out, ", about %s", number_duration(total * p->period_ns).text);
		if (p->idle)
			fprintf(r->out, ", beside %s of idle CPUs", number_u64(p->idle).text);
	}
	fputc('\n', r->out);
}

static void explain_cuts(const struct hotspots *h, const struct profile *p, FILE *out)
{
	const char *const causes[CUT_CAUSES] = {
		[CUT_BY_FRAME_POINTERS] = strstr(stream_info(h->stream)->uname, " armv")
						  ? "some code lacks the frames that this kernel "
						    "walks. Build it with "
						    "-fno-omit-frame-pointer -marm -mapcs-frame"
						  : "some code lacks frame pointers. Build it with "
						    "-fno-omit-frame-pointer",
		[CUT_BY_DEPTH] = "they are deeper than the kernel walks. Raise the sysctl "
				 "kernel.perf_event_max_stack, up to 250",
		[CUT_BY_UNKNOWN_CODE] =
			tasks_is_full(stream_tasks(h->stream))
				? "gavial knows the code of only the first 100,000 tasks or so. "
				  "Record for less long"
				: "the capture does not say what code their process had mapped",
	};
	for (size_t i = 0; i < CUT_CAUSES; i++)
		if (percent_of(p, p->cut_short[i]) >= CUT_SHORT_WORTH_SAYING_PERCENT)
			fprintf(out,
				"%s%% of the stacks are cut short, so their callers' shares are "
				"too low: %s.\n",
				number_fixed(percent_of(p, p->cut_short[i]), 0).text, causes[i]);
}

static void explain_nothing(const struct hotspots *h, const struct profile *p, FILE *out)
{
	bool is_narrowed = narrowing_limits_anything(stream_narrowing(h->stream));
	if (p->kind == PROFILE_SLEEPS)
		fputs("Only sleeps that began during the capture are seen.\n", out);
	else if (p->kind == PROFILE_SAMPLES && is_narrowed)
		fputs("No sample lies in this part of the capture; 'gavial report' lists the "
		      "processes that ran.\n",
		      out);
	else if (p->kind == PROFILE_SAMPLES)
		fputs("Nothing ran for long enough to be sampled; --off-cpu shows where threads "
		      "waited.\n",
		      out);
}

static void explain(const struct hotspots *h, const struct profile *p, FILE *out)
{
	if (!p->rows.total)
		explain_nothing(h, p, out);
	else if (p->kind == PROFILE_SLEEPS && !p->with_callers)
		fputs("The capture has no stacks of sleeps; record it with -Y yes, as root.\n",
		      out);
	else if (p->kind == PROFILE_SAMPLES && !p->with_callers)
		fputs("The samples have no callers; record them with -u yes.\n", out);
	else if (p->kind != PROFILE_HITS || h->view.folded)
		explain_cuts(h, p, out);
	if (p->merged || p->rows.left_out)
		fputs("There was no room for every row, so later ones were summed; narrow the "
		      "profile, as with --comm.\n",
		      out);
}

void hotspots_explain(const struct hotspots *h, FILE *out)
{
	for (size_t i = 0; i < h->profiles.count; i++)
		explain(h, &h->profiles.items[i], out);
	symbols_explain(h->symbols, out);
}

void hotspots_print(struct hotspots *h, const struct results *r)
{
	hotspots_settle(h);
	for (size_t i = 0; i < h->profiles.count; i++) {
		const struct profile *p = &h->profiles.items[i];
		if (h->view.folded) {
			print_folded(p, h->profiles.count > 1 ? name_of(h, p) : NULL, r->out);
			continue;
		}
		print_heading(h, r, p);
		if (p->rows.total)
			print_table(&h->view, p, r->out);
	}
	fflush(r->out);
	if (r->is_last)
		hotspots_explain(h, r->notes);
}

static void put_sleep(json_t *row, const char *state)
{
	const char *tid = next_cell(state), *stack = next_cell(tid);
	char command[128];
	int64_t number;
	text_format(command, sizeof(command), "%.*s", (int)strcspn(stack, ";"), stack);
	json_put(row, "command", json_text(command));
	json_put(row, "state", json_text(state));
	json_put(row, "tid", text_to_i64(tid, &number) ? json_integer(number) : json_null());
	json_put(row, "stack", *tid ? json_null() : json_text(stack));
}

static json_t *row_json(const void *profile, size_t index)
{
	const struct profile *p = profile;
	const struct hotspot_view *view = p->view;
	const struct string_counts_entry *entry = &p->rows.entries.items[index];
	const char *cell = string_counts_key(&p->rows, entry);
	json_t *row = json_object();
	json_put(row, "hits", json_u64(entry->count));
	json_put(row, "percent", json_double(percent_of(p, entry->amount)));
	if (p->kind == PROFILE_SLEEPS)
		json_put(row, "blocked_ns", json_u64(entry->amount));
	if (view->folded) {
		json_put(row, "stack", json_text(cell));
		return row;
	}
	if (p->kind == PROFILE_SLEEPS) {
		put_sleep(row, cell);
		return row;
	}
	if (shows_callees(p)) {
		json_put(row, "hits_with_callees", json_u64(entry->with_callees));
		json_put(row, "percent_with_callees",
			 json_double(percent_of(p, entry->with_callees)));
	}
	for (size_t i = 0; i < view->key_count; i++, cell = next_cell(cell)) {
		if (view->keys[i] == HOTSPOT_SYMBOL)
			json_put(row, "in_kernel", json_boolean(*cell++ == KERNEL_MARK));
		json_put(row, columns[view->keys[i]].member, json_text(cell));
	}
	return row;
}

static json_t *profile_json(struct hotspots *h, const struct profile *p)
{
	json_t *event = json_object();
	bool sleeps = p->kind == PROFILE_SLEEPS;
	uint64_t cut_short = 0;
	for (size_t i = 0; i < CUT_CAUSES; i++)
		cut_short += p->cut_short[i];
	json_put(event, "name", json_text(name_of(h, p)));
	json_put(event, "hits", json_u64(p->rows.count));
	if (sleeps)
		json_put(event, "blocked_ns", json_u64(p->rows.total));
	json_put(event, sleeps ? "ns_without_row" : "hits_without_row", json_u64(p->rows.left_out));
	json_put(event, sleeps ? "ns_cut_short" : "hits_cut_short", json_u64(cut_short));
	if (p->kind != PROFILE_HITS) {
		json_put(event, sleeps ? "idle_ns" : "idle_hits", json_u64(p->idle));
		json_put(event, "has_stacks", json_boolean(p->with_callers));
	}
	if (p->kind == PROFILE_SAMPLES)
		json_put(event, "period_ns", p->period_ns ? json_u64(p->period_ns) : json_null());
	json_put(event, "rows", json_list(p->rows.entries.count, row_json, p));
	return event;
}

json_t *hotspots_json(struct hotspots *h)
{
	json_t *object = json_object(), *events = json_array();
	hotspots_settle(h);
	for (size_t i = 0; i < h->profiles.count; i++)
		json_array_append_new(events, profile_json(h, &h->profiles.items[i]));
	json_put(object, "events", events);
	return object;
}
