#include "host/commands/report/figures.h"

#include <math.h>
#include <stdlib.h>

#include "host/results/hotspot_state.h"
#include "support/text.h"

#define KERNEL_SUFFIX "_[k]"
#define KERNEL_WORKERS "kworker"

/* Of a function. */
struct tally {
	uint64_t own;
	uint64_t with_callees;
	size_t last_stack;
};

struct tallies {
	ARRAY(struct tally) all;
	struct string_map names; /* in the same order */
};

int figures_open(struct figures *f, struct saved_reading *r, bool wants_functions,
		 const char *symfs, struct error *err)
{
	const struct hotspot_view view = { .folded = true, .symfs = symfs };
	int rc = phase_tables_open(&f->phases, r->stream, err);
	f->waits = (struct waits){ .stream = r->stream, .most = WAIT_WORST_OF_ALL };
	if (rc == 0)
		rc = waits_attach(&f->waits, err);
	if (rc == 0 && wants_functions)
		rc = hotspots_open(&f->hotspots, r->stream, r->processes.model, &view, err);
	return rc;
}

void figures_close(struct figures *f)
{
	hotspots_close(f->hotspots);
	phase_tables_close(f->phases);
	waits_free(&f->waits);
}

const char *figures_why_inexact(const struct stream *stream, bool of_detail)
{
	if (stream_info(stream)->state == STREAM_CUT_SHORT)
		return "the capture ended early";
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++) {
		enum notice_harm harm = notice_meaning(kind)->harm;
		if (stream_losses(stream)->of[kind].notices && kind != NOTICE_ESTIMATED &&
		    (harm == HARMS_TOTALS || (of_detail && harm == HARMS_DETAIL)))
			return "the capture is incomplete";
	}
	return NULL;
}

static const char *scope_of(const struct saved_reading *r)
{
	return sched_info(r->processes.model)->is_system_wide ? "scope=\"the whole machine\"\n"
							      : "scope=\"one application\"\n";
}

static void put_times(struct sheet *sheet, struct subject *to, const struct task_times *t)
{
	const unsigned minor = FIGURE_ADDS_UP | FIGURE_MINOR;
	sheet_add(sheet, to, "cpu", "ns", FIGURE_ADDS_UP, figures_exact((double)t->cpu_ns, 1));
	sheet_add(sheet, to, "switches", "", minor, figures_exact((double)t->switches, 1));
	sheet_add(sheet, to, "migrations", "", minor, figures_exact((double)t->migrations, 1));
	sheet_add(sheet, to, "count", "", minor, figures_exact(1, 1));
}

/* Ids differ from run to run, so processes of one name are summed. So do the workers' numbers. */
static void put_processes(struct sheet *sheet, const struct saved_reading *r)
{
	const struct cpu_times *times = &r->processes.times;
	if (!sched_info(r->processes.model)->has_switches)
		return;
	size_t column = sheet->sources.count - 1;
	struct subject *whole =
		sheet_whole(sheet, SUBJECT_PROCESS,
			    (struct presence){ .has_values = true,
					       .why_inexact = figures_why_inexact(r->stream, true),
					       .definition = scope_of(r) });
	for (size_t i = 0; i < times->processes.count; i++) {
		const struct process_times *p = &times->processes.items[i];
		const char *name = p->process->name;
		name = text_starts_with(name, KERNEL_WORKERS "/") ? KERNEL_WORKERS : name;
		put_times(sheet, whole, &p->times);
		put_times(sheet, sheet_group(sheet, whole, *name ? name : "-"), &p->times);
	}
	if (sheet_failed(sheet) || !whole->figures)
		return;

	/* Any of them may have had the time for which no record accounts. */
	double unknown_ns = 0, all_ns = whole->figures->cells[column].value;
	for (uint32_t cpu = 0; cpu < stream_info(r->stream)->cpu_count; cpu++)
		unknown_ns += (double)times->cpus[cpu].unknown_ns;
	for (size_t i = 0; i < sheet->subjects.count; i++) {
		struct subject *s = sheet->subjects.items[i];
		if (s->whole != whole || !s->in[column].is_there)
			continue;
		s->figures->cells[column].high += unknown_ns;
		s->size = fmax(s->size, s->figures->cells[column].value / fmax(all_ns, 1));
	}
}

const struct profile *figures_samples(const struct figures *f)
{
	for (size_t i = 0; f->hotspots && i < f->hotspots->profiles.count; i++) {
		const struct profile *p = &f->hotspots->profiles.items[i];
		if (p->kind == PROFILE_SAMPLES && p->rows.total)
			return p;
	}
	return NULL;
}

/* The command comes before the first frame, and the innermost frame is the last. */
static bool tally_stack(struct tallies *t, const char *stack, size_t number, uint64_t samples)
{
	for (const char *at = strchr(stack, ';'); at && *at++;) {
		size_t length = strcspn(at, ";");
		const struct string_entry *place = string_map_find_bytes(&t->names, at, length);
		if (!place && array_push(&t->all, (struct tally){ 0 }))
			place = string_map_put_bytes(&t->names, at, length, t->all.count - 1);
		if (!place || !t->all.items)
			return false;

		struct tally *tally = &t->all.items[place->value];
		at += length;
		tally->own += *at ? 0 : samples;
		tally->with_callees += tally->last_stack == number ? 0 : samples;
		tally->last_stack = number;
	}
	return true;
}

/* Samples only estimate a share: the bounds are Wilson's, at two standard errors. */
static struct sheet_cell share(uint64_t samples, uint64_t all)
{
	double k = (double)samples, n = (double)all;
	double middle = 100 * (k + 2) / (n + 4);
	double reach = 100 * 2 * sqrt(k * (n - k) / n + 1) / (n + 4);
	return (struct sheet_cell){
		.value = 100 * k / n, .low = middle - reach, .high = middle + reach, .grain = reach
	};
}

static void put_function(struct sheet *sheet, struct subject *whole, const struct profile *p,
			 const char *name, const struct tally *t)
{
	struct subject *to = *name ? sheet_group(sheet, whole, name) : NULL;
	if (!to)
		return;
	if (!to->other_group && text_ends_with(name, KERNEL_SUFFIX))
		to->other_group =
			arena_copy_part(&sheet->arena, name, strlen(name) - strlen(KERNEL_SUFFIX));
	to->size = fmax(to->size, (double)t->own / (double)p->rows.total);
	sheet_add(sheet, to, "share", "%", FIGURE_ADDS_UP | FIGURE_SAMPLED,
		  share(t->own, p->rows.total));
	if (p->with_callers)
		sheet_add(sheet, to, "with_callees", "%", FIGURE_MINOR,
			  share(t->with_callees, p->rows.total));
}

static void put_functions(struct sheet *sheet, const struct saved_reading *r,
			  const struct profile *p)
{
	char definition[512];
	text_format(definition, sizeof(definition), "%ssampled_by=\"%s\"\ncallers=\"%s\"\n",
		    scope_of(r), p->counter ? p->counter->id : "the clock",
		    p->with_callers ? "yes" : "no");
	struct subject *whole = sheet_whole(
		sheet, SUBJECT_FUNCTION,
		(struct presence){ .has_values = true,
				   .hides_groups = true,
				   .why_inexact = p->rows.left_out || p->merged
							  ? "it has too many distinct stacks"
							  : figures_why_inexact(r->stream, true),
				   .definition = definition });

	struct tallies t = { 0 };
	for (size_t i = 0; i < p->rows.entries.count && !sheet_failed(sheet); i++) {
		const struct string_counts_entry *e = &p->rows.entries.items[i];
		sheet->arena.failed |=
			!tally_stack(&t, string_counts_key(&p->rows, e), i + 1, e->amount);
	}
	for (size_t i = 0; i < t.all.count && !sheet_failed(sheet); i++)
		put_function(sheet, whole, p, t.names.entries.items[i]->key, &t.all.items[i]);
	free(t.all.items);
	string_map_free(&t.names);
}

static void put_phases(struct sheet *sheet, const struct saved_reading *r,
		       const struct phase_tables *t)
{
	const struct presence presence = { .has_values = true,
					   .why_inexact = figures_why_inexact(r->stream, true) };
	struct subject *whole = NULL;
	const struct distribution *d;
	const char *name;
	for (size_t place = 0; (d = phase_tables_next_span(t, &place, &name));) {
		whole = whole ? whole : sheet_whole(sheet, SUBJECT_PHASE, presence);
		struct subject *to = sheet_group(sheet, whole, *name ? name : "-");
		if (!to)
			return;
		to->size = fmax(to->size,
				fmin(1, (double)d->sum_ns / (double)stream_span_ns(r->stream)));
		sheet_add(sheet, to, "total", "ns", FIGURE_ADDS_UP,
			  figures_exact((double)d->sum_ns, 1));
		figures_put_spans(sheet, to, d);
	}
}

static void allow_up_to(struct sheet *sheet, const char *member, uint64_t length_ns)
{
	const struct subject *subject = sheet_find(sheet, WAKEUP_COUNTER, NULL);
	for (struct figure *f = subject ? subject->figures : NULL; f; f = f->next) {
		struct sheet_cell *cell = &f->cells[sheet->sources.count - 1];
		if (text_equal(f->member, member))
			cell->high = fmax(cell->high, (double)length_ns);
	}
}

/* A thread that starves until the end is in no distribution, and must not keep a limit by that. */
static void put_unfinished_waits(struct sheet *sheet, const struct waits *w)
{
	for (size_t kind = 0; kind < WAIT_KINDS; kind++) {
		for (size_t i = 0; i < w->worst[kind].count; i++) {
			const struct wait *wait = &w->worst[kind].items[i]->wait;
			if (!wait->is_unfinished)
				continue;
			allow_up_to(sheet,
				    kind == WAIT_PREEMPTED ? WAIT_PART_PREEMPTED ".max" : "max",
				    wait->length_ns);
			if (wait->has_timer)
				allow_up_to(sheet, WAIT_PART_TIMER_TOTAL ".max",
					    wait->timer_late_ns + wait->length_ns);
		}
	}
}

static bool lacks_threads(const struct saved_reading *r)
{
	return sched_info(r->processes.model)->has_switches
		       ? !r->processes.times.processes.count
		       : tasks_lack(stream_tasks(r->stream), stream_narrowing(r->stream));
}

int figures_put(struct figures *f, const struct saved_reading *r, struct sheet *sheet,
		struct error *err)
{
	/* Else a misspelt name would give totals of 0, which keep every limit. */
	if (narrowing_limits_threads(stream_narrowing(r->stream)) && lacks_threads(r))
		return error_set(err, ENOENT, "no thread in %s matches --pid or --comm",
				 stream_info(r->stream)->source);
	if (f->hotspots)
		hotspots_settle(f->hotspots);
	if (!sheet_begin_column(sheet, stream_info(r->stream)->source, stream_span_ns(r->stream)))
		return error_no_memory(err);

	/* The reading's own rows may be those of some counters only. */
	struct rows rows;
	int rc = rows_gather(&rows, r->stream, r->totals, NULL, 0, err);
	if (rc == 0)
		figures_put_counters(sheet, &rows);
	rows_free(&rows);

	put_unfinished_waits(sheet, &f->waits);
	put_processes(sheet, r);
	if (figures_samples(f))
		put_functions(sheet, r, figures_samples(f));
	put_phases(sheet, r, f->phases);
	return rc == 0 && sheet_failed(sheet) ? error_no_memory(err) : rc;
}
