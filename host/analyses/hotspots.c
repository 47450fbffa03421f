#include "host/analyses/hotspots.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/analyses/call_chain.h"
#include "host/analyses/hit_text.h"
#include "host/analyses/tally.h"
#include "host/common/json.h"
#include "host/common/terminal.h"
#include "support/text.h"

static const struct {
	const char *heading;
	const char *member;
} columns[HOTSPOT_KEYS] = {
	[HOTSPOT_COMMAND] = { "Command", "command" },
	[HOTSPOT_OBJECT] = { "Shared Object", "object" },
	[HOTSPOT_SYMBOL] = { "Symbol", "symbol" },
};

/* A key is a folded stack, or the row's cells, each ended by a NUL. A symbol's has a mark first. */
#define KERNEL_MARK 'k'
#define USER_MARK '.'

struct profile {
	const char *counter;
	struct tally tally;
};

struct hotspots {
	struct stream *stream;
	struct hotspot_view view;
	struct symbols *symbols;
	ARRAY(struct profile) profiles;
	struct call_chain chain;
	struct buffer key;
};

static struct tally *tally_of(struct hotspots *h, const struct counter *counter)
{
	for (size_t i = 0; i < h->profiles.count; i++)
		if (text_equal(h->profiles.items[i].counter, counter->id))
			return &h->profiles.items[i].tally;
	if (!array_push(&h->profiles, (struct profile){ .counter = counter->id })) {
		stream_out_of_memory(h->stream);
		return NULL;
	}
	return &h->profiles.items[h->profiles.count - 1].tally;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/* A semicolon in a name would make two frames of it. */
static void add_frame(struct buffer *out, const char *name)
{
	size_t start = out->length;
	text_add_printable(out, name, strlen(name));
	for (size_t i = start; i < out->length; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static void add_folded(struct hotspots *h, const struct hit *hit)
{
	add_frame(&h->key, hit_task(h->stream, hit));
	for (size_t i = h->chain.count; i-- > 0;) {
		const struct place *place = &h->chain.frames[i];
		if (place->in_kernel && h->view.user_only)
			continue;
		bool needs_brackets = !place->symbol && place->object[0] != '[';
		buffer_add_text(&h->key, needs_brackets ? ";[" : ";");
		add_frame(&h->key, place->symbol ? place->symbol : base_name(place->object));
		buffer_add_text(&h->key, needs_brackets ? "]" : place->in_kernel ? "_[k]" : "");
	}
}

static void add_cells(struct hotspots *h, const struct hit *hit)
{
	static const struct place nowhere = { .object = PLACE_UNKNOWN, .symbol = PLACE_UNKNOWN };
	const struct place *site = h->view.user_only ? call_chain_user_site(&h->chain) : NULL;
	site = site ? site : call_chain_site(&h->chain);
	site = site ? site : &nowhere;

	for (size_t i = 0; i < h->view.key_count; i++) {
		enum hotspot_key key = h->view.keys[i];
		if (key == HOTSPOT_SYMBOL)
			buffer_add_byte(&h->key, site->in_kernel ? KERNEL_MARK : USER_MARK);
		if (key == HOTSPOT_COMMAND)
			buffer_add_text(&h->key, hit_task(h->stream, hit));
		else if (key == HOTSPOT_OBJECT)
			buffer_add_text(&h->key, site->object);
		else if (site->symbol)
			buffer_add_text(&h->key, site->symbol);
		else
			buffer_printf(&h->key, "0x%" PRIx64, site->offset);
		buffer_add_byte(&h->key, '\0');
	}
}

static void on_hit(void *context, const struct hit *hit)
{
	struct hotspots *h = context;
	const struct counter *counter = stream_series(h->stream, hit->series)->counter;
	struct tally *tally = counter->log == LOG_RECORDS_STACKS ? tally_of(h, counter) : NULL;
	if (!tally)
		return;

	int32_t pid = hit->pid ? hit->pid : tasks_pid(stream_tasks(h->stream), hit->tid);
	call_chain_read(&h->chain, h->symbols, hit, pid);
	buffer_clear(&h->key);
	(h->view.folded ? add_folded : add_cells)(h, hit);
	if (h->key.failed)
		stream_out_of_memory(h->stream);
	else
		tally_add(tally, buffer_text(&h->key), h->key.length);
}

int hotspots_open(struct hotspots **out, struct stream *stream, const struct hotspot_view *view,
		  struct error *err)
{
	static const struct sink_ops ops = { .hit = on_hit };
	struct hotspots *h = calloc(1, sizeof(*h));
	if (!h)
		return error_no_memory(err);
	h->stream = stream;
	h->view = *view;
	for (; !view->key_count && h->view.key_count < HOTSPOT_KEYS; h->view.key_count++)
		h->view.keys[h->view.key_count] = (enum hotspot_key)h->view.key_count;

	int rc = symbols_open(&h->symbols, stream, view->symfs, err);
	if (rc == 0)
		rc = stream_add_sink(stream, (struct sink){ &ops, h }, err);
	if (rc < 0) {
		hotspots_close(h);
		return rc;
	}
	*out = h;
	return 0;
}

void hotspots_reset(struct hotspots *h)
{
	for (size_t i = 0; i < h->profiles.count; i++)
		tally_free(&h->profiles.items[i].tally);
}

void hotspots_close(struct hotspots *h)
{
	if (!h)
		return;
	hotspots_reset(h);
	free(h->profiles.items);
	symbols_close(h->symbols);
	buffer_free(&h->key);
	free(h);
}

/* Steps through the counters that log stacks: start with *next 0. */
static const struct counter *next_counter(const struct stream *stream, size_t *next)
{
	while (*next < stream_counter_count(stream)) {
		const struct counter *counter = stream_counter(stream, (*next)++);
		if (counter->log == LOG_RECORDS_STACKS)
			return counter;
	}
	return NULL;
}

bool hotspots_apply(const struct stream *stream)
{
	return next_counter(stream, &(size_t){ 0 });
}

static const char *source_of(struct hotspots *h, const struct counter *counter)
{
	buffer_clear(&h->key);
	hit_add_source(&h->key, counter);
	return buffer_text(&h->key);
}

static double percent_of(const struct tally *tally, uint64_t count)
{
	return 100 * (double)count / (double)tally->total;
}

static void add_row(struct table *t, const struct hotspot_view *view, const char *cell)
{
	for (size_t i = 0; i < view->key_count; i++, cell += strlen(cell) + 1) {
		if (view->keys[i] == HOTSPOT_SYMBOL)
			table_cell(t, "[%c] %s", cell[0], cell + 1);
		else
			table_cell(t, "%s",
				   view->keys[i] == HOTSPOT_OBJECT ? base_name(cell) : cell);
	}
}

static void print_table(const struct hotspot_view *view, const struct tally *tally, FILE *out)
{
	struct table t = { 0 };
	table_column(&t, TABLE_RIGHT, "Share");
	table_column(&t, TABLE_RIGHT, "Hits");
	for (size_t i = 0; i < view->key_count; i++)
		table_column(&t, TABLE_LEFT, "%s", columns[view->keys[i]].heading);

	uint64_t rest = tally->total;
	for (size_t i = 0; i < tally->entries.count && (!view->max_rows || i < view->max_rows);
	     i++) {
		const struct tally_entry *entry = &tally->entries.items[i];
		table_cell(&t, "%s%%", number_fixed(percent_of(tally, entry->count), 2).text);
		table_cell(&t, "%" PRIu64, entry->count);
		add_row(&t, view, tally_key(tally, entry));
		rest -= entry->count;
	}
	if (rest) {
		table_cell(&t, "%s%%", number_fixed(percent_of(tally, rest), 2).text);
		table_cell(&t, "%" PRIu64, rest);
		table_cell(&t, "(the rest)");
		table_end_row(&t);
	}
	table_print(&t, out);
}

/* With several events, each is the root of its own stacks. */
static void print_folded(const struct tally *tally, const char *root, FILE *out)
{
	for (size_t i = 0; i < tally->entries.count + (tally->left_out > 0); i++) {
		const struct tally_entry *entry =
			i < tally->entries.count ? &tally->entries.items[i] : NULL;
		if (root) {
			terminal_put(out, root);
			fputc(';', out);
		}
		fprintf(out, "%s %" PRIu64 "\n", entry ? tally_key(tally, entry) : "[other]",
			entry ? entry->count : tally->left_out);
	}
}

/* A slow host loses logged records, while the target's own count of them stays exact. */
static void print_heading(struct hotspots *h, const struct results *r,
			  const struct counter *counter, uint64_t logged)
{
	bool counts_hits = !counter->arg && !counter->span_end && counter->measure == MEASURE_COUNT;
	uint64_t all =
		counts_hits ? results_sum(r, results_series(r, counter->id, "", ""), NO_CPU) : 0;
	bool is_part = all > logged && totals_losses(r->totals)->of[NOTICE_RAW_DROPPED].notices;

	fprintf(r->out, "\n%s", number_u64(logged).text);
	if (is_part)
		fprintf(r->out, " of the %s", number_u64(all).text);
	fputs(logged == 1 && !is_part ? " hit of " : " hits of ", r->out);
	terminal_put(r->out, source_of(h, counter));
	fputc('\n', r->out);
}

void hotspots_print(struct hotspots *h, const struct results *r)
{
	size_t next = 0, counters = 0;
	while (next_counter(h->stream, &next))
		counters++;

	next = 0;
	for (const struct counter *counter; (counter = next_counter(h->stream, &next));) {
		struct tally *tally = tally_of(h, counter);
		if (!tally)
			return;
		tally_sort(tally);
		if (h->view.folded) {
			print_folded(tally, counters > 1 ? source_of(h, counter) : NULL, r->out);
			continue;
		}
		print_heading(h, r, counter, tally->total);
		if (tally->total)
			print_table(&h->view, tally, r->out);
	}
	fflush(r->out);
	if (r->is_last)
		symbols_explain(h->symbols, r->notes);
}

static json_t *row_json(const struct hotspot_view *view, const struct tally *tally,
			const struct tally_entry *entry)
{
	const char *cell = tally_key(tally, entry);
	json_t *row = json_object();
	json_put(row, "hits", json_u64(entry->count));
	json_put(row, "percent", json_double(percent_of(tally, entry->count)));
	if (view->folded) {
		json_put(row, "stack", json_text(cell));
		return row;
	}
	for (size_t i = 0; i < view->key_count; i++, cell += strlen(cell) + 1) {
		if (view->keys[i] == HOTSPOT_SYMBOL)
			json_put(row, "in_kernel", json_boolean(*cell++ == KERNEL_MARK));
		json_put(row, columns[view->keys[i]].member, json_text(cell));
	}
	return row;
}

json_t *hotspots_json(struct hotspots *h)
{
	json_t *events = json_array();
	size_t next = 0;
	for (const struct counter *counter; (counter = next_counter(h->stream, &next));) {
		struct tally *tally = tally_of(h, counter);
		if (!tally)
			break;
		tally_sort(tally);
		json_t *rows = json_array();
		for (size_t i = 0; i < tally->entries.count; i++)
			json_array_append_new(rows,
					      row_json(&h->view, tally, &tally->entries.items[i]));

		json_t *event = json_object();
		json_put(event, "name", json_text(source_of(h, counter)));
		json_put(event, "hits", json_u64(tally->total));
		json_put(event, "hits_without_row", json_u64(tally->left_out));
		json_put(event, "rows", rows);
		json_array_append_new(events, event);
	}
	json_t *object = json_object();
	json_put(object, "events", events);
	return object;
}
