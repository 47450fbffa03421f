#include "daemon/metrics/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/metrics/naming.h"
#include "daemon/metrics/table.h"
#include "support/arena.h"
#include "support/clock.h"
#include "support/map.h"
#include "support/text.h"

#define NO_FAMILY SIZE_MAX

struct registry {
	struct registry_config config;
	pthread_mutex_t lock; /* over the table; the rest belongs to the sink's caller */
	struct table table;
	struct arena strings;
	struct map family_by_source; /* a hash of the counter's name and the part */
	struct map taken_names;	     /* hashes of the metrics' names */
	ARRAY(size_t) row_by_series;
	size_t series_count;
};

static const struct counter lost_events = {
	.id = LOST_EVENTS_COUNTER,
	.title = "",
	.name = "",
	.description = "Records that the kernel dropped, which other totals therefore lack.",
	.units = "",
	.multiplier = 1,
	.per_cpu = true,
};

static const struct selected *find_selected(const struct registry *r, const char *name)
{
	static const struct selected lost = { .counter = &lost_events };
	const struct selection *selection = r->config.selection;
	for (size_t i = 0; i < selection->count; i++)
		if (strcmp(selection->items[i].counter->id, name) == 0)
			return &selection->items[i];
	return strcmp(name, LOST_EVENTS_COUNTER) == 0 ? &lost : NULL;
}

/* A group that was not known at start-up goes by the choice made for OTHER_GROUP. */
static bool is_group_wanted(const struct selected *selected, const char *group)
{
	bool others_wanted = true;
	for (size_t i = 0; group[0] && i < selected->group_count; i++) {
		if (strcmp(selected->groups[i].group, group) == 0)
			return selected->groups[i].key != 0;
		if (strcmp(selected->groups[i].group, OTHER_GROUP) == 0)
			others_wanted = selected->groups[i].key != 0;
	}
	return others_wanted;
}

static const char *keep(struct registry *r, struct buffer *text)
{
	const char *kept = arena_copy(&r->strings, buffer_text(text));
	r->strings.failed |= text->failed;
	buffer_free(text);
	return kept;
}

static const char *make_help(struct registry *r, const struct counter *counter, const char *part)
{
	struct buffer help = { 0 };
	naming_add_help(&help, counter->id);
	if (part[0]) {
		buffer_printf(&help, ", %s", part);
	} else if (counter->description[0]) {
		buffer_add_text(&help, ": ");
		naming_add_help(&help, counter->description);
	}
	return keep(r, &help);
}

/* Two counters' names may differ only in punctuation, and Prometheus refuses a name used twice. */
static bool claim_name(struct registry *r, const char *name, const struct counter *counter)
{
	uint64_t hash = map_hash(name, strlen(name));
	if (!map_find(&r->taken_names, hash))
		return map_put(&r->taken_names, hash, 1);
	log_warn(r->config.log,
		 "%s is left out of the metrics, as another counter is served as %s; rename one",
		 counter->id, name);
	return false;
}

static size_t add_family(struct registry *r, const struct counter *counter, const struct series *s)
{
	struct buffer name = { 0 };
	struct family family = {
		.help = make_help(r, counter, s->part),
		.kind = s->kind,
		.per_cpu = counter->per_cpu,
		.is_unsigned = s->is_unsigned,
		.factor = naming_add_metric(&name, counter, s->part, s->kind),
		.first_row = NO_ROW,
	};
	family.name = keep(r, &name);
	if (r->strings.failed || !claim_name(r, family.name, counter) ||
	    !array_push(&r->table.families, family))
		return NO_FAMILY;
	return r->table.families.count - 1;
}

static size_t find_family(struct registry *r, const struct counter *counter, const struct series *s)
{
	uint64_t key =
		map_hash(s->counter, strlen(s->counter)) * 31 + map_hash(s->part, strlen(s->part));
	const uint64_t *known = map_find(&r->family_by_source, key);
	if (known)
		return (size_t)*known;

	size_t family = add_family(r, counter, s);
	return map_put(&r->family_by_source, key, family) ? family : NO_FAMILY;
}

static size_t cell_count(const struct registry *r, const struct family *f)
{
	return f->per_cpu ? r->config.machine->cpu_count : 1;
}

static size_t series_in_row(const struct registry *r, const struct family *f)
{
	return cell_count(r, f) * (f->kind == SERIES_TIMING ? TIMING_BUCKETS + 2 : 1);
}

static size_t add_row(struct registry *r, size_t family, const char *label)
{
	struct table *t = &r->table;
	struct family *f = &t->families.items[family];
	size_t words = cell_count(r, f) * table_cell_words(f->kind);
	const struct row row = { arena_copy(&r->strings, label), family, f->first_row,
				 t->words.count };
	if (r->strings.failed ||
	    !array_reserve(&t->words.items, &t->words.capacity, t->words.count + words,
			   sizeof(uint64_t)) ||
	    !array_push(&t->rows, row))
		return NO_ROW;

	memset(t->words.items + t->words.count, 0, words * sizeof(uint64_t));
	t->words.count += words;
	r->series_count += series_in_row(r, f);
	return f->first_row = t->rows.count - 1;
}

/* Groups that are spelt alike once escaped share a row. */
static size_t find_row(struct registry *r, size_t family, const char *label)
{
	const struct table *t = &r->table;
	size_t row = t->families.items[family].first_row;
	while (row != NO_ROW && strcmp(t->rows.items[row].group, label) != 0)
		row = t->rows.items[row].next_row;
	return row == NO_ROW ? add_row(r, family, label) : row;
}

static size_t place_group(struct registry *r, size_t family, const char *group)
{
	size_t wanted = r->series_count + series_in_row(r, &r->table.families.items[family]);
	if (wanted > r->config.series_limit && group[0] && strcmp(group, OTHER_GROUP) != 0) {
		if (!r->table.folded_groups++)
			log_warn(r->config.log,
				 "the metrics have reached %zu series; further groups count as "
				 "\"" OTHER_GROUP "\"",
				 r->config.series_limit);
		group = OTHER_GROUP;
	}

	struct buffer label = { 0 };
	naming_add_label(&label, group);
	size_t row = find_row(r, family, buffer_text(&label));
	buffer_free(&label);
	return row;
}

static void on_series(void *context, const struct series *s)
{
	struct registry *r = context;
	const struct selected *selected = find_selected(r, s->counter);
	size_t row = NO_ROW;

	/* The matrix of IPI senders and targets grows with the square of the CPUs. */
	if (selected && s->kind != SERIES_LOG && !text_starts_with(s->part, PART_TO_PREFIX) &&
	    is_group_wanted(selected, s->group)) {
		pthread_mutex_lock(&r->lock);
		size_t family = find_family(r, selected->counter, s);
		row = family == NO_FAMILY ? NO_ROW : place_group(r, family, s->group);
		if (row == NO_ROW)
			r->table.notices[NOTICE_SOURCE_FAILED]++;
		pthread_mutex_unlock(&r->lock);
	}
	/* After a failure here the ids no longer line up, and later series go unheard. */
	if (s->id == r->row_by_series.count && !array_push(&r->row_by_series, row))
		log_error(r->config.log, "out of memory; the metrics lack %s", s->counter);
}

static uint64_t *find_cell(struct registry *r, uint32_t series, uint32_t cpu,
			   enum series_kind *kind)
{
	if (series >= r->row_by_series.count || r->row_by_series.items[series] == NO_ROW)
		return NULL;

	const struct row *row = &r->table.rows.items[r->row_by_series.items[series]];
	const struct family *f = &r->table.families.items[row->family];
	*kind = f->kind;
	return r->table.words.items + row->first_word +
	       (cpu < cell_count(r, f) ? cpu : 0) * table_cell_words(f->kind);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct registry *r = context;
	enum series_kind kind;
	uint64_t *cell = find_cell(r, sample->series, sample->cpu, &kind);
	if (!cell)
		return;

	pthread_mutex_lock(&r->lock);
	if (kind == SERIES_AMOUNT) {
		cell[0] += (uint64_t)sample->value;
	} else if (kind == SERIES_LEVEL) {
		cell[0] = (uint64_t)sample->value;
		cell[1] = true;
	}
	pthread_mutex_unlock(&r->lock);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct registry *r = context;
	enum series_kind kind;
	uint64_t *cell = find_cell(r, timing->series, timing->cpu, &kind);
	if (!cell || kind != SERIES_TIMING)
		return;

	pthread_mutex_lock(&r->lock);
	cell[0] += timing->durations->sum_ns;
	for (unsigned from = 0; from < DISTRIBUTION_BUCKETS; from++) {
		unsigned to = from < TIMING_FIRST_BUCKET ? 0 : from - TIMING_FIRST_BUCKET;
		cell[1 + (to < TIMING_BUCKETS ? to : TIMING_BUCKETS - 1)] +=
			timing->durations->buckets[from];
	}
	pthread_mutex_unlock(&r->lock);
}

static void on_notice(void *context, const struct notice *notice)
{
	struct registry *r = context;
	pthread_mutex_lock(&r->lock);
	if (notice->kind < NOTICE_KIND_LIMIT)
		r->table.notices[notice->kind] += notice->count ? notice->count : 1;
	pthread_mutex_unlock(&r->lock);
}

int registry_open(struct registry **out, const struct registry_config *config, struct error *err)
{
	struct registry *r = malloc(sizeof(*r));
	if (!r)
		return error_no_memory(err);
	*r = (struct registry){
		.config = *config,
		.table.machine = config->machine,
		.table.start_s = clock_read_ns(CLOCK_REALTIME) / NS_PER_S,
	};
	pthread_mutex_init(&r->lock, NULL);
	*out = r;
	return 0;
}

void registry_close(struct registry *r)
{
	if (!r)
		return;
	pthread_mutex_destroy(&r->lock);
	table_free(&r->table);
	arena_free(&r->strings);
	map_free(&r->family_by_source);
	map_free(&r->taken_names);
	free(r->row_by_series.items);
	free(r);
}

struct sink registry_sink(struct registry *r)
{
	static const struct sink_ops ops = {
		.series = on_series,
		.sample = on_sample,
		.timing = on_timing,
		.notice = on_notice,
	};
	return (struct sink){ &ops, r };
}

void registry_write(struct registry *r, struct buffer *out)
{
	struct table copy;
	pthread_mutex_lock(&r->lock);
	bool copied = table_copy(&copy, &r->table);
	pthread_mutex_unlock(&r->lock);

	if (copied)
		table_write(&copy, out);
	else
		out->failed = true;
	table_free(&copy);
}
