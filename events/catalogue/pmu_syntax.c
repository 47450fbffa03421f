#include "events/catalogue/pmu_syntax.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "support/array.h"
#include "support/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"

#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(event) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event

const struct pmu_generic pmu_generics[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Cycles of the core's clock" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions that were completed" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES),
	  "Accesses to a cache; the kernel chooses the level for each kind of core" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), "Those of cache-references that missed" },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches executed" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Branches that were predicted wrongly" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Cycles of the bus's clock" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at a fixed rate, while not idle" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "Cycles in which no instruction had been fetched to issue" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "Cycles in which the core could take no more instructions" },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Time that passed on the CPU, busy or idle" },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), "Time that the watched tasks were on a CPU" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times that a task left its CPU" },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS),
	  "Times that a task moved to another CPU" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults of every kind" },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory" },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for storage" },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS),
	  "Unaligned accesses that the kernel had to fix up" },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS),
	  "Instructions that the kernel had to emulate" },
	{ NULL, NULL, 0, 0, NULL },
};

/* A name such as LLC-load-misses. The tables are in the order of the kernel's numbers. */
static bool find_cache_event(struct pmu_spec *spec, const char *name, struct suggestion *s)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const endings[][2] = { { "loads", "load-misses" },
						  { "stores", "store-misses" },
						  { "prefetches", "prefetch-misses" } };

	for (uint64_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (uint64_t i = 0; i < 2 * ARRAY_SIZE(endings); i++) {
			char candidate[PMU_NAME_BYTES];
			text_format(candidate, sizeof(candidate), "%s-%s", caches[cache],
				    endings[i / 2][i % 2]);
			spec->type = PERF_TYPE_HW_CACHE;
			spec->config = cache | i / 2 << 8 | i % 2 << 16;
			if (strcasecmp(candidate, name) == 0)
				return true;
			suggestion_offer(s, candidate);
		}
	}
	return false;
}

static bool is_raw_code(const char *name)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
	return digits && digits <= 16 && !name[1 + digits];
}

static int find_generic(struct pmu_spec *spec, const char *text, size_t length, struct error *err)
{
	char name[PMU_NAME_BYTES];
	text_format(name, sizeof(name), "%.*s", (int)length, text);
	struct suggestion s = { .word = name };

	for (const struct pmu_generic *g = pmu_generics; g->name; g++) {
		spec->type = g->type;
		spec->config = g->config;
		if (strcasecmp(g->name, name) == 0 || text_equal(g->short_name, name))
			return 0;
	}
	if (is_raw_code(name)) {
		spec->type = PERF_TYPE_RAW;
		spec->config = strtoull(name + 1, NULL, 16);
		return 0;
	}
	if (find_cache_event(spec, name, &s))
		return 0;

	/* Suggestions are slow, and each start of the daemon looks every generic event up. */
	for (const struct pmu_generic *g = pmu_generics; g->name; g++)
		suggestion_offer(&s, g->name);
	if (*s.best)
		return error_set(err, EINVAL, "there is no generic event %s; did you mean %s?",
				 name, s.best);
	return error_set(err, EINVAL,
			 "there is no generic event %s; write PMU/EVENT/, as in msr/tsc/", name);
}

/* Leaves out the white space around the text. */
static int copy_name(char name[PMU_NAME_BYTES], const char *text, size_t length, struct error *err)
{
	char padded[2 * PMU_NAME_BYTES];
	bool fits = text_format(padded, sizeof(padded), "%.*s", (int)length, text);
	const char *bare = text_trim(padded);

	if (fits && *bare && *bare != '.' && !bare[strspn(bare, NAME_CHARACTERS)] &&
	    text_format(name, PMU_NAME_BYTES, "%s", bare))
		return 0;
	return error_set(err, EINVAL, "\"%s\" is not the name of a PMU, an event or a term", bare);
}

static int parse_term(struct pmu_term *term, const char *text, size_t length, struct error *err)
{
	const char *equals = memchr(text, '=', length);
	*term = (struct pmu_term){ .form = PMU_TERM_BARE, .value = 1 };
	int rc = copy_name(term->name, text, equals ? (size_t)(equals - text) : length, err);
	if (rc < 0 || !equals)
		return rc;

	char value[PMU_NAME_BYTES];
	bool fits = text_format(value, sizeof(value), "%.*s", (int)(text + length - equals - 1),
				equals + 1);
	term->form = text_equal(text_trim(value), "?") ? PMU_TERM_OPEN : PMU_TERM_NUMBER;
	if (fits && (term->form == PMU_TERM_OPEN || text_to_u64(value, &term->value)))
		return 0;
	return error_set(err, EINVAL, "%s=%s must be a number, in decimal or with 0x", term->name,
			 value);
}

int pmu_terms_parse(struct pmu_terms *terms, const char *text, size_t length, struct error *err)
{
	const char *end = text + length;
	terms->count = 0;
	for (const char *at = text;;) {
		const char *comma = memchr(at, ',', (size_t)(end - at));
		if (terms->count == PMU_MAX_TERMS)
			return error_set(err, EINVAL, "an event has at most %d terms",
					 PMU_MAX_TERMS);
		int rc = parse_term(&terms->items[terms->count++], at,
				    (size_t)((comma ? comma : end) - at), err);
		if (rc < 0 || !comma)
			return rc;
		at = comma + 1;
	}
}

static int parse_modifiers(struct pmu_spec *spec, const char *text, struct error *err)
{
	text += *text == ':';
	spec->user = strchr(text, 'u');
	spec->kernel = strchr(text, 'k');
	if (!text[strspn(text, "uk")])
		return 0;
	return error_set(err, EINVAL,
			 "\"%s\" follows the event; only u (user mode) and k (the kernel) may",
			 text);
}

int pmu_spec_parse(struct pmu_spec *spec, const char *text, struct error *err)
{
	const char *open = strchr(text, '/');
	*spec = (struct pmu_spec){ 0 };
	if (!open) {
		size_t length = strcspn(text, ":");
		int rc = find_generic(spec, text, length, err);
		return rc < 0 ? rc : parse_modifiers(spec, text + length, err);
	}

	const char *close = strchr(open + 1, '/');
	if (!close || close == open + 1)
		return error_set(err, EINVAL,
				 "write the event between two slashes, as in msr/tsc/ or "
				 "arm_dsu_0/event=0x11/");
	int rc = copy_name(spec->device, text, (size_t)(open - text), err);
	if (rc == 0)
		rc = pmu_terms_parse(&spec->terms, open + 1, (size_t)(close - open - 1), err);
	return rc < 0 ? rc : parse_modifiers(spec, close + 1, err);
}

bool pmu_spec_is_meant(const char *text)
{
	struct pmu_spec spec;
	size_t length = strcspn(text, ":");
	const char *slash = strchr(text, '/');
	if (slash)
		return isalnum((unsigned char)*text) && strpbrk(slash + 1, "/=");
	/* A group of tracepoints may have such a name too. */
	return find_generic(&spec, text, length, NULL) == 0 &&
	       !text[length + strspn(text + length, ":ukhpGH")];
}
