#include "host/results/ipi_tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/text/json.h"
#include "host/text/table.h"
#include "host/text/terminal.h"
#include "support/text.h"

/* Twice as many as any kernel has. */
#define MAX_REASONS 32
/* Past this many CPUs a matrix fits no screen, and the busiest pairs are listed instead. */
#define MAX_MATRIX_CPUS 16
#define LISTED_PAIRS 20

enum amount {
	SENT,
	RECEIVED,
	COALESCED,
	UNMATCHED,
	PENDING,
	DROPPED,
	WAKEUPS,
	NOT_NEEDED,
	AMOUNTS
};

static const struct {
	const char *part;
	const char *heading;
	bool needs_sends;
	bool is_rare; /* has a column only when it is not all 0 */
} amounts[AMOUNTS] = {
	[SENT] = { PART_SENT, "SENT", true, false },
	[RECEIVED] = { PART_RECEIVED, "RECEIVED", false, false },
	[COALESCED] = { PART_COALESCED, "COALESCED", true, false },
	[UNMATCHED] = { PART_UNMATCHED, "UNMATCHED", true, false },
	[PENDING] = { PART_PENDING, "PENDING", true, false },
	[DROPPED] = { PART_DROPPED, "DROPPED", true, true },
	[WAKEUPS] = { PART_WAKEUPS, "WAKEUPS", false, false },
	[NOT_NEEDED] = { PART_NOT_NEEDED, "NOT_NEEDED", false, true },
};

/* Holds series ids. */
struct reason {
	const char *name;
	uint32_t amounts[AMOUNTS];
	uint32_t latency;
	uint32_t handler;
};

struct ipi_sheet {
	const struct results *results;
	struct reason reasons[MAX_REASONS];
	size_t count;
	uint64_t sums[AMOUNTS];
	bool has_pairing;
	bool has_sends;
};

struct pair {
	uint32_t from;
	uint32_t to;
	uint64_t count;
};

struct pairs {
	ARRAY(struct pair) list;
};

bool ipi_tables_apply(const struct results *r)
{
	return results_have_counter(r, IPI_LATENCY_COUNTER) ||
	       results_have_counter(r, IPI_TIME_COUNTER) ||
	       results_have_counter(r, IPI_COUNT_COUNTER);
}

static uint64_t amount_of(const struct ipi_sheet *s, const struct reason *reason, size_t amount,
			  uint32_t cpu)
{
	if (amount == RECEIVED && reason->amounts[RECEIVED] == NO_SERIES)
		return results_durations(s->results, reason->handler, cpu)->count;
	return results_sum(s->results, reason->amounts[amount], cpu);
}

static void add_reason(struct ipi_sheet *s, const char *name)
{
	const struct results *r = s->results;
	for (size_t i = 0; i < s->count; i++)
		if (text_equal(s->reasons[i].name, name))
			return;
	if (s->count == MAX_REASONS)
		return;

	struct reason *reason = &s->reasons[s->count++];
	reason->name = name;
	reason->latency = results_series(r, IPI_LATENCY_COUNTER, name, "");
	reason->handler = results_series(r, IPI_TIME_COUNTER, name, "");
	for (size_t i = 0; i < AMOUNTS; i++)
		reason->amounts[i] = results_series(r, IPI_LATENCY_COUNTER, name, amounts[i].part);
	if (!s->has_pairing)
		reason->amounts[RECEIVED] = results_series(r, IPI_COUNT_COUNTER, name, "");
	for (size_t i = 0; i < AMOUNTS; i++)
		s->sums[i] += amount_of(s, reason, i, NO_CPU);
}

static int compare_reasons(const void *a, const void *b)
{
	return strcmp(((const struct reason *)a)->name, ((const struct reason *)b)->name);
}

static void gather(struct ipi_sheet *s, const struct results *r)
{
	*s = (struct ipi_sheet){ .results = r,
				 .has_pairing = results_have_counter(r, IPI_LATENCY_COUNTER) };
	for (uint32_t id = 0; id < stream_series_count(r->stream); id++) {
		const struct series *series = &stream_series(r->stream, id)->series;
		/* A handler's unmatched end has no reason, and would make a row of zeros. */
		bool is_ipi = text_equal(series->counter, IPI_LATENCY_COUNTER) ||
			      (text_equal(series->counter, IPI_TIME_COUNTER) && !*series->part) ||
			      text_equal(series->counter, IPI_COUNT_COUNTER);
		if (is_ipi && results_sum(r, id, NO_CPU))
			add_reason(s, series->group);
	}
	qsort(s->reasons, s->count, sizeof(*s->reasons), compare_reasons);

	/* Where sends are traced, every receipt is either paired or unmatched. */
	s->has_sends =
		s->has_pairing && (s->sums[SENT] || s->sums[UNMATCHED] || !s->sums[RECEIVED]);
	for (size_t i = 0; i < s->count; i++)
		s->has_sends |= results_durations(r, s->reasons[i].latency, NO_CPU)->count > 0;
}

static bool is_known(const struct ipi_sheet *s, size_t amount)
{
	return amounts[amount].needs_sends ? s->has_sends : s->has_pairing || amount == RECEIVED;
}

static void print_amounts(const struct ipi_sheet *s)
{
	struct table t = { 0 };
	table_column(&t, TABLE_LEFT, "REASON");
	for (size_t a = 0; a < AMOUNTS; a++)
		if (!amounts[a].is_rare || s->sums[a])
			table_column(&t, TABLE_RIGHT, "%s", amounts[a].heading);

	for (size_t i = 0; i < s->count; i++) {
		table_cell(&t, "%s", s->reasons[i].name);
		for (size_t a = 0; a < AMOUNTS; a++) {
			if (amounts[a].is_rare && !s->sums[a])
				continue;
			if (is_known(s, a))
				table_cell(&t, "%" PRIu64, amount_of(s, &s->reasons[i], a, NO_CPU));
			else
				table_cell(&t, "-");
		}
	}
	fputc('\n', s->results->out);
	table_print(&t, s->results->out);
}

static const struct distribution *times_of(const struct ipi_sheet *s, size_t index, bool latency)
{
	const struct reason *reason = &s->reasons[index];
	return results_durations(s->results, latency ? reason->latency : reason->handler, NO_CPU);
}

static void print_times(const struct ipi_sheet *s, enum time_unit unit, bool latency)
{
	struct table t = { 0 };
	table_column(&t, TABLE_LEFT, latency ? "LATENCY, SEND TO ENTRY" : "HANDLER TIME");
	durations_add_columns(&t, unit);
	percentiles_add_columns(&t, unit);
	for (size_t i = 0; i < s->count; i++) {
		table_cell(&t, "%s", s->reasons[i].name);
		durations_add_cells(&t, times_of(s, i, latency), unit);
		percentiles_add_cells(&t, times_of(s, i, latency), unit);
	}
	fputc('\n', s->results->out);
	table_print(&t, s->results->out);
}

static void print_histograms(const struct ipi_sheet *s, enum time_unit unit, bool latency)
{
	FILE *out = s->results->out;
	for (size_t i = 0; i < s->count; i++) {
		if (!times_of(s, i, latency)->count)
			continue;
		fprintf(out, "\n%s of ", latency ? "Latency" : "Handler time");
		terminal_put(out, s->reasons[i].name);
		fputc('\n', out);
		histogram_print(out, times_of(s, i, latency), unit);
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	return a->from != b->from ? (int)a->from - (int)b->from : (int)a->to - (int)b->to;
}

static int compare_counts(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	return a->count != b->count ? (a->count > b->count ? -1 : 1) : compare_places(a, b);
}

static void merge_pairs(struct pairs *p)
{
	if (!p->list.count)
		return;
	struct pair *items = p->list.items;
	size_t last = 0;
	qsort(items, p->list.count, sizeof(*items), compare_places);
	for (size_t i = 1; i < p->list.count; i++) {
		if (compare_places(&items[last], &items[i]) == 0)
			items[last].count += items[i].count;
		else
			items[++last] = items[i];
	}
	p->list.count = last + 1;
}

/* The pairs of CPUs that had IPIs for one reason, or for any with NULL, by sender and target. */
static struct pairs gather_pairs(const struct results *r, const char *reason)
{
	struct pairs p = { 0 };
	for (uint32_t id = 0; id < stream_series_count(r->stream); id++) {
		const struct series *s = &stream_series(r->stream, id)->series;
		uint64_t to;
		if (!text_starts_with(s->part, PART_TO_PREFIX) ||
		    !text_equal(s->counter, IPI_LATENCY_COUNTER) ||
		    (reason && !text_equal(s->group, reason)) ||
		    !text_to_u64(s->part + strlen(PART_TO_PREFIX), &to) || to >= results_cpus(r))
			continue;
		for (uint32_t from = 0; from < results_cpus(r); from++) {
			struct pair pair = { from, (uint32_t)to, results_sum(r, id, from) };
			if (pair.count && !array_push(&p.list, pair))
				stream_out_of_memory(r->stream);
		}
	}
	merge_pairs(&p);
	return p;
}

static void fill_matrix(struct table *t, const struct pairs *p, unsigned cpus)
{
	table_column(t, TABLE_LEFT, "FROM \\ TO");
	for (unsigned to = 0; to < cpus; to++)
		table_column(t, TABLE_RIGHT, "CPU%u", to);

	size_t next = 0;
	for (unsigned from = 0; from < cpus; from++) {
		table_cell(t, "CPU%u", from);
		for (unsigned to = 0; to < cpus; to++) {
			const struct pair *pair =
				next < p->list.count ? &p->list.items[next] : NULL;
			bool here = pair && pair->from == from && pair->to == to;
			table_cell(t, "%" PRIu64, here ? pair->count : 0);
			next += here;
		}
	}
}

static void fill_busiest(struct table *t, struct pairs *p)
{
	table_column(t, TABLE_LEFT, "FROM");
	table_column(t, TABLE_LEFT, "TO");
	table_column(t, TABLE_RIGHT, "SENT");
	qsort(p->list.items, p->list.count, sizeof(*p->list.items), compare_counts);
	for (size_t i = 0; i < p->list.count && i < LISTED_PAIRS; i++) {
		table_cell(t, "CPU%" PRIu32, p->list.items[i].from);
		table_cell(t, "CPU%" PRIu32, p->list.items[i].to);
		table_cell(t, "%" PRIu64, p->list.items[i].count);
	}
}

static void print_matrix(const struct results *r, const char *reason)
{
	struct pairs p = gather_pairs(r, reason);
	if (!p.list.count)
		return;

	struct table t = { 0 };
	fputs("\nSent: ", r->out);
	terminal_put(r->out, reason ? reason : "all reasons");
	if (results_cpus(r) <= MAX_MATRIX_CPUS) {
		fill_matrix(&t, &p, results_cpus(r));
	} else {
		fputs(" (the busiest pairs; --json has all)", r->out);
		fill_busiest(&t, &p);
	}
	fputc('\n', r->out);
	table_print(&t, r->out);
	free(p.list.items);
}

void ipi_tables_print(const struct ipi_view *view, const struct results *r)
{
	struct ipi_sheet s;
	gather(&s, r);
	print_amounts(&s);
	if (s.count && results_have_counter(r, IPI_TIME_COUNTER))
		print_times(&s, view->unit, false);
	if (s.count && s.has_sends)
		print_times(&s, view->unit, true);

	if (!view->summary)
		print_matrix(r, NULL);
	for (size_t i = 0; view->matrix_per_reason && i < s.count; i++)
		print_matrix(r, s.reasons[i].name);
	if (!view->summary)
		print_histograms(&s, view->unit, true);
	if (view->handler_histograms)
		print_histograms(&s, view->unit, false);
}

static json_t *amounts_json(const struct ipi_sheet *s, const struct reason *reason, uint32_t cpu)
{
	json_t *object = json_object();
	if (cpu == NO_CPU)
		json_put(object, "name", json_text(reason->name));
	else
		json_put(object, "cpu", json_u64(cpu));
	for (size_t a = 0; a < AMOUNTS; a++)
		json_put(object, amounts[a].part,
			 is_known(s, a) ? json_u64(amount_of(s, reason, a, cpu)) : json_null());
	uint64_t paired = results_durations(s->results, reason->latency, cpu)->count;
	json_put(object, "paired", s->has_sends ? json_u64(paired) : json_null());
	return object;
}

static json_t *pairs_json(const struct results *r, const char *reason)
{
	struct pairs p = gather_pairs(r, reason);
	json_t *array = json_array();
	for (size_t i = 0; i < p.list.count; i++) {
		json_t *pair = json_object();
		json_put(pair, "from", json_u64(p.list.items[i].from));
		json_put(pair, "to", json_u64(p.list.items[i].to));
		json_put(pair, "sent", json_u64(p.list.items[i].count));
		json_array_append_new(array, pair);
	}
	free(p.list.items);
	return array;
}

json_t *ipi_tables_json(const struct results *r)
{
	struct ipi_sheet s;
	gather(&s, r);
	bool has_times = results_have_counter(r, IPI_TIME_COUNTER);

	json_t *reasons = json_array();
	for (size_t i = 0; i < s.count; i++) {
		json_t *reason = amounts_json(&s, &s.reasons[i], NO_CPU);
		json_t *cpus = json_array();
		for (unsigned cpu = 0; cpu < results_cpus(r); cpu++)
			json_array_append_new(cpus, amounts_json(&s, &s.reasons[i], cpu));
		json_put(reason, "handler_time",
			 has_times ? json_distribution(times_of(&s, i, false)) : json_null());
		json_put(reason, "latency",
			 s.has_sends ? json_distribution(times_of(&s, i, true)) : json_null());
		json_put(reason, "pairs", pairs_json(r, s.reasons[i].name));
		json_put(reason, "per_cpu", cpus);
		json_array_append_new(reasons, reason);
	}
	json_t *object = json_object();
	json_put(object, "reasons", reasons);
	return object;
}
