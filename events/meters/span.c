/* The meter that pairs beginnings with ends. */
#include "events/meters/span.h"

#include <stdlib.h>

#include "events/meters/interrupts.h"
#include "events/meters/open_spans.h"
#include "support/text.h"

/* At these limits all open spans are dropped: most are then ones whose end will never come. */
#define MAX_OPEN_ON_A_CPU 4096
#define MAX_OPEN_ACROSS_CPUS 65536

/* The last of a tap's fields is a probe's stack pointer; the others are matched. */
#define MAX_MATCH_FIELDS (TAP_MAX_FIELDS - 1)
#define STACK_FIELD MAX_MATCH_FIELDS

/* How far from the innermost call a return looks for its own. */
#define MAX_MISSED_DEPTH 4096

struct span_cpu {
	struct open_spans open;
	unsigned irq_depth;
	uint64_t irq_since_ns;
	uint64_t irq_total_ns;
};

struct span_state {
	bool by_cpu;
	bool by_thread;
	enum counter_repeat repeat;
	struct span_cpu cpus[]; /* the first holds all spans, unless by_cpu */
};

static struct open_spans *spans_of(struct span_state *state, const struct cpu_bins *cpu)
{
	return &state->cpus[state->by_cpu ? cpu->cpu : 0].open;
}

static void count(struct cpu_bins *cpu, struct group *group, enum part part, uint64_t time_ns)
{
	bins_add(cpu, group_track(group, part), time_ns, 0, 1);
}

/* With one thing to match, the key is that thing; with more, it is a 64-bit hash of them. */
static uint64_t mix(uint64_t key, uint64_t value)
{
	key = (key ^ (key >> 31)) * 0xbf58476d1ce4e5b9ULL;
	return (key ^ (key >> 29)) * 0x94d049bb133111ebULL + value;
}

static bool mix_fields(const struct tap *tap, const struct record *record, uint64_t *key)
{
	for (size_t i = 0; i < MAX_MATCH_FIELDS && tap->fields[i]; i++) {
		const uint8_t *bytes;
		size_t length;
		int64_t value;
		if (tap->fields[i]->type <= FIELD_TEXT_POINTER &&
		    field_integer(tap->fields[i], record, &value))
			*key = mix(*key, (uint64_t)value);
		else if (field_bytes(tap->fields[i], record, &bytes, &length))
			*key = mix(*key, map_hash(bytes, length));
		else
			return false;
	}
	return true;
}

static inline bool key_of(const struct tap *tap, const struct cpu_bins *cpu,
			  const struct record *record, uint64_t *key)
{
	const struct span_state *state = tap->meter->state;

	/* Thread 0 is a different idle task on each CPU. */
	*key = 0;
	if (state->by_thread)
		*key = record->tid ? (uint32_t)record->tid : (uint64_t)(cpu->cpu + 1) << 32;
	return !tap->fields[0] || mix_fields(tap, record, key);
}

static inline uint64_t stack_pointer_of(const struct tap *tap, const struct record *record)
{
	int64_t value = 0;
	if (tap->fields[STACK_FIELD])
		field_integer(tap->fields[STACK_FIELD], record, &value);
	return (uint64_t)value;
}

static void give_up(struct meter *m, struct open_spans *open, enum part part, uint64_t time_ns)
{
	for (size_t i = 0; i < open->entries.count; i++) {
		const struct open_span *span = &open->entries.items[i];
		if (span->group)
			count(bins_of_cpu(m->bins, span->cpu), span->group, part, time_ns);
	}
	open_spans_clear(open);
}

void span_begin_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	struct span_state *state = tap->meter->state;
	struct open_spans *open = spans_of(state, cpu);
	uint64_t key;
	if (!key_of(tap, cpu, record, &key)) {
		meter_bad_record(tap->meter, cpu, record->time_ns);
		return;
	}

	struct open_span earlier;
	if (state->repeat == REPEAT_FIRST && open_spans_top(open, key))
		return;
	if (state->repeat == REPEAT_LAST && open_spans_pop(open, key, &earlier))
		count(cpu, earlier.group, UNMATCHED_BEGINS_PART, record->time_ns);
	if (open->count >= (state->by_cpu ? MAX_OPEN_ON_A_CPU : MAX_OPEN_ACROSS_CPUS))
		give_up(tap->meter, open, DROPPED_PART, record->time_ns);

	const struct span_cpu *here = &state->cpus[cpu->cpu];
	struct open_span span = {
		.begin_ns = record->time_ns,
		.irq_ns = here->irq_total_ns +
			  (here->irq_depth ? record->time_ns - here->irq_since_ns : 0),
		.stack_pointer = stack_pointer_of(tap, record),
		.group = tap_group(tap, record),
		.cpu = cpu->cpu,
	};
	if (!open_spans_push(open, key, &span))
		count(cpu, span.group, DROPPED_PART, record->time_ns);
}

/*
 * The kernel drops the returns of the innermost calls when it is out of return probes, and longjmp
 * skips some. The stack pointer tells which call a return belongs to: it is back where it was at
 * the entry, or one word higher where a call pushes the return address.
 */
static void skip_missed_returns(const struct tap *tap, struct cpu_bins *cpu,
				const struct record *record, uint64_t key)
{
	struct meter *m = tap->meter;
	struct open_spans *open = spans_of(m->state, cpu);
	uint64_t stack_pointer = stack_pointer_of(tap, record);
	uint64_t missed = 0;

	const struct open_span *span = open_spans_top(open, key);
	while (span && stack_pointer - span->stack_pointer > sizeof(uint64_t))
		span = ++missed < MAX_MISSED_DEPTH ? open_spans_outer(open, span) : NULL;
	if (!span || !missed)
		return;

	struct open_span inner;
	for (uint64_t i = 0; i < missed && open_spans_pop(open, key, &inner); i++)
		count(cpu, inner.group, UNMATCHED_BEGINS_PART, record->time_ns);

	/* The kernel counts its own functions' misses, and the daemon reports those. */
	if (counter_probes_user_code(m->counter))
		ledger_add_notice(m->ledger, &(struct notice){ .kind = NOTICE_MISSED_PROBES,
							       .cpu = NO_CPU,
							       .from_ns = record->time_ns,
							       .to_ns = record->time_ns,
							       .count = missed,
							       .text = m->counter->id });
}

void span_end_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	struct span_state *state = tap->meter->state;
	uint64_t key;
	if (!key_of(tap, cpu, record, &key)) {
		meter_bad_record(tap->meter, cpu, record->time_ns);
		return;
	}
	if (tap->fields[STACK_FIELD])
		skip_missed_returns(tap, cpu, record, key);

	struct open_span span;
	if (!open_spans_pop(spans_of(state, cpu), key, &span)) {
		count(cpu, tap_group(tap, record), UNMATCHED_ENDS_PART, record->time_ns);
		return;
	}

	uint64_t irq_total_ns = state->cpus[cpu->cpu].irq_total_ns;
	uint64_t begin_ns = span.begin_ns;
	if (irq_total_ns > span.irq_ns)
		begin_ns += irq_total_ns - span.irq_ns;
	bins_add_span(cpu, group_track(span.group, MAIN_PART), record->time_ns, record->tid,
		      span.cpu, record->time_ns > begin_ns ? record->time_ns - begin_ns : 0);
}

static void irq_entry_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	struct span_cpu *here = &((struct span_state *)tap->meter->state)->cpus[cpu->cpu];
	if (here->irq_depth++ == 0)
		here->irq_since_ns = record->time_ns;
}

static void irq_exit_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	struct span_cpu *here = &((struct span_state *)tap->meter->state)->cpus[cpu->cpu];
	if (here->irq_depth && --here->irq_depth == 0 && record->time_ns > here->irq_since_ns)
		here->irq_total_ns += record->time_ns - here->irq_since_ns;
}

static void lose_spans(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns)
{
	struct span_state *state = m->state;
	state->cpus[cpu->cpu].irq_depth = 0;
	give_up(m, spans_of(state, cpu), DROPPED_PART, time_ns);
}

static void finish_spans(struct meter *m, uint64_t time_ns)
{
	struct span_state *state = m->state;
	for (unsigned cpu = 0; cpu < m->config->cpu_count; cpu++)
		give_up(m, &state->cpus[cpu].open, UNMATCHED_BEGINS_PART, time_ns);
}

static void close_spans(struct meter *m)
{
	struct span_state *state = m->state;
	for (unsigned cpu = 0; cpu < m->config->cpu_count; cpu++)
		open_spans_free(&state->cpus[cpu].open);
	free(state);
}

int span_meter_init(struct meter *m, struct error *err)
{
	static const struct meter_ops ops = { .lost = lose_spans,
					      .finish = finish_spans,
					      .close = close_spans };
	struct span_state *state =
		calloc(1, sizeof(*state) + m->config->cpu_count * sizeof(state->cpus[0]));
	if (!state)
		return error_no_memory(err);

	state->by_cpu = true;
	m->state = state;
	m->ops = &ops;
	return meter_make_groups(m, SERIES_TIMING, false, err);
}

static int read_match(struct span_state *state, const char *match, struct tap *begin,
		      struct tap *end, struct error *err)
{
	char words[256];
	if (!text_format(words, sizeof(words), "%s", match))
		return error_set(err, EINVAL, "span_match is too long");

	size_t fields = 0;
	char *rest = NULL;
	state->by_cpu = false;
	for (char *word = strtok_r(words, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
		if (strcmp(word, "cpu") == 0) {
			state->by_cpu = true;
		} else if (strcmp(word, "thread") == 0) {
			state->by_thread = true;
		} else if (fields == MAX_MATCH_FIELDS) {
			return error_set(err, EINVAL, "span_match may name at most %d fields",
					 MAX_MATCH_FIELDS);
		} else {
			begin->fields[fields] = format_field(begin->format, word, err);
			if (begin->fields[fields])
				end->fields[fields] = format_field(end->format, word, err);
			if (!end->fields[fields++])
				return -EINVAL;
		}
	}
	return 0;
}

static int add_irq_taps(struct meter *m, const struct interrupt *interrupt, struct error *err)
{
	struct tap tap = { .hit = irq_entry_hit, .format = interrupt->entry, .incidental = true };
	int rc = meter_add_tap(m, tap, err);

	tap.hit = irq_exit_hit;
	tap.format = interrupt->exit;
	return rc < 0 ? rc : meter_add_tap(m, tap, err);
}

int span_meter_open(struct meter *m, const char *begin_name, const char *end_name,
		    struct error *err)
{
	const struct counter *counter = m->counter;
	struct tap begin = { .hit = span_begin_hit, .filter = counter->filter };
	struct tap end = { .hit = span_end_hit, .filter = counter->span_end_filter };

	int rc = meter_find(m, begin_name, &begin.format, err);
	if (rc == 0)
		rc = meter_find(m, end_name, &end.format, err);
	if (rc == 0)
		rc = span_meter_init(m, err);
	if (rc < 0)
		return rc;

	struct span_state *state = m->state;
	state->repeat = counter->span_repeat;
	if (counter->function) {
		rc = read_match(state, "thread", &begin, &end, err);
		begin.fields[STACK_FIELD] = format_field(begin.format, PROBE_STACK_FIELD, NULL);
		end.fields[STACK_FIELD] = format_field(end.format, PROBE_STACK_FIELD, NULL);
		begin.needs_fields = end.needs_fields = true;
	} else if (counter->span_match) {
		rc = read_match(state, counter->span_match, &begin, &end, err);
	}
	m->ordered = !state->by_cpu;

	if (rc == 0)
		rc = meter_group_by(m, &begin, counter->group_by, err);
	/* Where the end has the field too, an unmatched one is counted in its own group. */
	if (rc == 0 && begin.format != end.format && !counter->function)
		meter_group_by(m, &end, counter->group_by, NULL);
	/* The end comes first, so that one event may both end a span and begin the next. */
	if (rc == 0)
		rc = meter_add_tap(m, end, err);
	if (rc == 0)
		rc = meter_add_tap(m, begin, err);
	if (rc < 0 || !counter->exclude_irqs)
		return rc;
	if (!state->by_cpu)
		return error_set(err, EINVAL, "exclude_irqs needs spans that are matched by cpu");
	return interrupts_each(m, true, add_irq_taps, err);
}
