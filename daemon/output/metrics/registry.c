#include "daemon/output/metrics/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/output/metrics/formula_gauges.h"
#include "daemon/output/metrics/metric_table.h"
#include "daemon/output/metrics/naming.h"
#include "daemon/output/metrics/spreads.h"
#include "support/arena.h"
#include "support/clock.h"
#include "support/string_map.h"
#include "support/text.h"

#define NO_FAMILY SIZE_MAX

struct registry {
	struct registry_config config;
	pthread_mutex_t lock; /* over these three; the rest belongs to the sink's caller */
	struct metric_table table;
	struct formula_gauges gauges;
	struct spreads spreads;
	struct arena strings;
	struct string_map family_by_source; /* the counter's name, a NUL and the part */
	struct string_map taken_names;
	struct string_map row_by_label; /* the family's number, a space and the label */
	ARRAY(size_t) row_by_series;
	size_t series_count;
	struct formula_totals totals_written; /* registry_write()'s copy */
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

static bool is_group_wanted(const struct selected *selected, const char *group)
{
	const struct group_key *choice = group[0] ? selected_group(selected, group) : NULL;
	return !choice || choice->key != 0;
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
	if (!string_map_find(&r->taken_names, name))
		return string_map_put(&r->taken_names, name, 0);
	log_warn(r->config.log,
		 "%s is left out of the metrics, as another counter is served as %s; rename one",
		 counter->id, name);
	return false;
}

static const char *name_spread(struct registry *r, const struct counter *counter,
			       const struct series *s, const char *word)
{
	struct buffer text = { 0 };
	naming_add_spread(&text, counter, s->part, word, s->kind);
	const char *name = keep(r, &text);
	return !r->strings.failed && claim_name(r, name, counter) ? name : NULL;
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
	if (counter->histogram && !s->part[0])
		family.values_name = name_spread(r, counter, s, "values");
	if (s->kind == SERIES_TIMING || (counter->histogram && !s->part[0]))
		family.percentiles_name = name_spread(r, counter, s, "percentiles");
	if (r->strings.failed || !claim_name(r, family.name, counter) ||
	    !array_push(&r->table.families, family))
		return NO_FAMILY;
	return r->table.families.count - 1;
}

static size_t find_family(struct registry *r, const struct counter *counter, const struct series *s)
{
	struct buffer key = { 0 };
	buffer_printf(&key, "%s%c%s", s->counter, '\0', s->part);
	const struct string_entry *known =
		string_map_find_bytes(&r->family_by_source, buffer_text(&key), key.length);
	if (!known && !key.failed)
		known = string_map_put_bytes(&r->family_by_source, key.data, key.length,
					     add_family(r, counter, s));
	buffer_free(&key);
	return known ? (size_t)known->value : NO_FAMILY;
}

static size_t cell_count(const struct registry *r, const struct family *f)
{
	return f->per_cpu ? r->config.machine->cpu_count : 1;
}

static size_t series_in_row(const struct registry *r, const struct family *f)
{
	return cell_count(r, f) * (f->kind == SERIES_TIMING ? TIMING_BUCKETS + 2 : 1) +
	       (f->percentiles_name ? SPREAD_PERCENTILE_SERIES : 0) +
	       (f->values_name ? SPREAD_BUCKET_SERIES : 0);
}

static size_t add_row(struct registry *r, size_t family, const char *label, const char *name)
{
	struct metric_table *t = &r->table;
	struct family *f = &t->families.items[family];
	size_t words = cell_count(r, f) * metric_table_cell_words(f->kind);
	struct buffer escaped = { 0 };
	naming_add_label(&escaped, name ? name : "");
	const struct metric_row row = { arena_copy(&r->strings, label), keep(r, &escaped), family,
					f->first_row, t->words.count };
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
static size_t find_row(struct registry *r, size_t family, const char *label, const char *name)
{
	struct buffer key = { 0 };
	buffer_printf(&key, "%zu %s", family, label);
	const struct string_entry *known = string_map_find(&r->row_by_label, buffer_text(&key));
	size_t row = known || key.failed ? NO_ROW : add_row(r, family, label, name);
	if (row != NO_ROW)
		known = string_map_put(&r->row_by_label, buffer_text(&key), row);
	buffer_free(&key);
	return known ? (size_t)known->value : NO_ROW;
}

static size_t place_group(struct registry *r, size_t family, const struct series *s)
{
	const char *group = s->group, *name = s->group_name;
	size_t wanted = r->series_count + series_in_row(r, &r->table.families.items[family]);
	if (wanted > r->config.series_limit && group[0] && strcmp(group, OTHER_GROUP) != 0) {
		if (!r->table.folded_groups++)
			log_warn(r->config.log,
				 "the metrics have reached %zu series; further groups count as "
				 "\"" OTHER_GROUP "\"",
				 r->config.series_limit);
		group = OTHER_GROUP;
		name = NULL;
	}

	struct buffer label = { 0 };
	naming_add_label(&label, group);
	size_t row = label.failed ? NO_ROW : find_row(r, family, buffer_text(&label), name);
	buffer_free(&label);
	return row;
}

static void on_series(void *context, const struct series *s)
{
	struct registry *r = context;
	const struct selected *selected = find_selected(r, s->counter);
	/* The matrix of IPI senders and targets grows with the square of the CPUs. */
	bool is_wanted = selected && s->kind != SERIES_LOG &&
			 !text_starts_with(s->part, PART_TO_PREFIX) &&
			 is_group_wanted(selected, s->group);

	pthread_mutex_lock(&r->lock);
	if (selected && formula_set_reads(&r->gauges.set, selected->counter) &&
	    !formula_totals_watch(&r->gauges.totals, s, selected->counter))
		r->table.notices[NOTICE_SOURCE_FAILED]++;
	size_t family = is_wanted ? find_family(r, selected->counter, s) : NO_FAMILY;
	size_t row = family == NO_FAMILY ? NO_ROW : place_group(r, family, s);
	/* After a failure here the ids no longer line up, and later series go unheard. */
	bool is_kept = s->id == r->row_by_series.count && array_push(&r->row_by_series, row);
	if (is_wanted && (row == NO_ROW || !is_kept))
		r->table.notices[NOTICE_SOURCE_FAILED]++;
	pthread_mutex_unlock(&r->lock);
}

static uint64_t *find_cell(struct registry *r, uint32_t series, uint32_t cpu,
			   const struct family **family)
{
	if (series >= r->row_by_series.count || r->row_by_series.items[series] == NO_ROW)
		return NULL;

	const struct metric_row *row = &r->table.rows.items[r->row_by_series.items[series]];
	const struct family *f = *family = &r->table.families.items[row->family];
	return r->table.words.items + row->first_word +
	       (cpu < cell_count(r, f) ? cpu : 0) * metric_table_cell_words(f->kind);
}

static void put_value(uint64_t *cell, const struct family *f, struct wide value)
{
	if (f->kind == SERIES_LEVEL)
		cell[VALUE_WORDS] = true;
	else
		wide_add(&value, metric_table_cell_value(cell));
	cell[0] = value.low;
	cell[1] = value.high;
}

/* With the lock held. Either of `more` and `sum` may be empty. */
static void add_to_spread(struct registry *r, uint32_t series, const struct distribution *more,
			  struct wide sum)
{
	struct metric_spread *spread = spreads_of_row(&r->spreads, r->row_by_series.items[series]);
	if (spread && distribution_merge(&spread->windows[0], more))
		wide_add(&spread->sum, sum);
	else
		r->table.notices[NOTICE_SOURCE_FAILED]++;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct registry *r = context;
	const struct family *f;
	uint64_t *cell = find_cell(r, sample->series, sample->cpu, &f);
	if (!cell || f->kind == SERIES_TIMING)
		return;

	pthread_mutex_lock(&r->lock);
	put_value(cell, f, wide_from(sample->value, f->is_unsigned));
	if (f->values_name || f->percentiles_name)
		add_to_spread(r, sample->series, &(struct distribution){ 0 },
			      wide_from(sample->value, f->is_unsigned));
	formula_totals_add(&r->gauges.totals, sample, 1);
	pthread_mutex_unlock(&r->lock);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct registry *r = context;
	const struct family *f;
	uint64_t *cell = find_cell(r, timing->series, timing->cpu, &f);
	if (!cell || f->kind != SERIES_TIMING)
		return;

	pthread_mutex_lock(&r->lock);
	put_value(cell, f, wide_from_u64(timing->durations->sum_ns));
	add_to_spread(r, timing->series, timing->durations,
		      wide_from_u64(timing->durations->sum_ns));
	struct sample sum = formula_sample_of(timing);
	formula_totals_add(&r->gauges.totals, &sum, timing->durations->count);
	struct distribution_octave o;
	for (size_t place = 0; distribution_next_octave(timing->durations, &place, &o);) {
		unsigned to = o.octave < TIMING_FIRST_BUCKET ? 0 : o.octave - TIMING_FIRST_BUCKET;
		cell[VALUE_WORDS + (to < TIMING_BUCKETS ? to : TIMING_BUCKETS - 1)] += o.count;
	}
	pthread_mutex_unlock(&r->lock);
}

static void on_values(void *context, const struct values *values)
{
	struct registry *r = context;
	const struct family *f;
	if (!find_cell(r, values->series, values->cpu, &f))
		return;

	pthread_mutex_lock(&r->lock);
	add_to_spread(r, values->series, values->distribution, wide_from_u64(0));
	pthread_mutex_unlock(&r->lock);
}

static void on_notice(void *context, const struct notice *notice)
{
	struct registry *r = context;
	pthread_mutex_lock(&r->lock);
	if (notice->kind < NOTICE_KINDS)
		r->table.notices[notice->kind] += notice->count ? notice->count : 1;
	pthread_mutex_unlock(&r->lock);
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct registry *r = context;
	pthread_mutex_lock(&r->lock);
	r->gauges.until_ns = time_ns;
	if (!spreads_advance(&r->spreads, time_ns))
		r->table.notices[NOTICE_SOURCE_FAILED]++;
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
	int rc = formula_gauges_init(&r->gauges, config->selection, config->machine, err);
	if (rc < 0) {
		registry_close(r);
		return rc;
	}
	*out = r;
	return 0;
}

void registry_close(struct registry *r)
{
	if (!r)
		return;
	pthread_mutex_destroy(&r->lock);
	metric_table_free(&r->table);
	formula_gauges_free(&r->gauges);
	formula_totals_free(&r->totals_written);
	spreads_free(&r->spreads);
	arena_free(&r->strings);
	string_map_free(&r->family_by_source);
	string_map_free(&r->taken_names);
	string_map_free(&r->row_by_label);
	free(r->row_by_series.items);
	free(r);
}

struct sink registry_sink(struct registry *r)
{
	static const struct sink_ops ops = {
		.series = on_series,
		.sample = on_sample,
		.timing = on_timing,
		.values = on_values,
		.notice = on_notice,
		.progress = on_progress,
	};
	return (struct sink){ &ops, r };
}

void registry_write(struct registry *r, struct buffer *out)
{
	struct metric_table table;
	struct spreads spreads;
	pthread_mutex_lock(&r->lock);
	struct formula_gauges gauges = r->gauges;
	bool copied = metric_table_copy(&table, &r->table);
	copied &= spreads_copy(&spreads, &r->spreads);
	copied &= formula_totals_copy(&r->totals_written, &r->gauges.totals);
	pthread_mutex_unlock(&r->lock);

	gauges.totals = r->totals_written;
	if (copied) {
		formula_gauges_write(&gauges, out);
		spreads_write(&spreads, &table, out);
		metric_table_write(&table, out);
	}
	out->failed |= !copied;
	spreads_free(&spreads);
	metric_table_free(&table);
}
