#include "daemon/sources/pmu/resolve.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/sources/perf/pmu.h"
#include "events/catalogue/pmu_syntax.h"
#include "support/file.h"
#include "support/text.h"

#define LINE_BYTES 4096

/* Where a generic event names its PMU, from Linux 5.13. */
#define GENERIC_TYPE_SHIFT 32

/* A folder of PMU_DEVICES. Its name, and every name joined to it, has been through the parser. */
struct pmu_device {
	const struct machine *machine;
	const char *name;
};

struct pmu_folder {
	struct dirent **entries;
	int count;
};

static int is_plain_name(const struct dirent *entry)
{
	return !strchr(entry->d_name, '.');
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Beside an event NAME lie files such as NAME.scale. */
static struct pmu_folder list_folder(const struct pmu_device *d, const char *folder)
{
	struct pmu_folder l = { 0 };
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" PMU_DEVICES "/%s/%s", d->machine->root, d->name,
		    folder);
	l.count = scandir(path, &l.entries, *d->name ? is_plain_name : is_visible, alphasort);
	return l.count < 0 ? (struct pmu_folder){ 0 } : l;
}

static struct pmu_folder list_devices(const struct machine *machine)
{
	return list_folder(&(struct pmu_device){ machine, "" }, "");
}

static void folder_free(struct pmu_folder *l)
{
	while (l->count)
		free(l->entries[--l->count]);
	free(l->entries);
}

static bool read_line(const struct pmu_device *d, const char *folder, const char *name,
		      const char *suffix, char *line, size_t size)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" PMU_DEVICES "/%s/%s/%s%s", d->machine->root, d->name,
		    folder, name, suffix);
	return file_read_line(path, line, size) == 0;
}

/* These take addresses and pointers for their terms, or write a trace and count nothing. */
static bool only_traces(const char *device)
{
	static const char *const kinds[] = { "breakpoint", "tracepoint", "kprobe",
					     "uprobe",	   "intel_pt",	 "intel_bts",
					     "cs_etm",	   "arm_spe",	 "ibs_" };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts_with(device, kinds[i]))
			return true;
	return false;
}

static void add_bit(void *argument, unsigned bit)
{
	*(uint64_t *)argument |= bit < 64 ? UINT64_C(1) << bit : 0;
}

/* "config", or "config1" and so on; -1 for any other text. */
static int config_word(const char *text, size_t length)
{
	size_t stem = strlen("config");
	if (!text_starts_with(text, "config") || length > stem + 1)
		return -1;
	if (length == stem)
		return 0;
	return text[stem] >= '1' && text[stem] < '0' + PMU_CONFIG_WORDS ? text[stem] - '0' : -1;
}

/* A format reads "config:0-7,32-35": the value's bits fill those places, the lowest first. */
static int place_value(const struct pmu_device *d, struct pmu_part *part,
		       const struct pmu_term *term, const char *format, struct error *err)
{
	size_t length = strcspn(format, ":");
	int word = config_word(format, length);
	uint64_t places = 0, value = term->value;
	if (word < 0 || !format[length] ||
	    !machine_parse_cpu_list(format + length + 1, add_bit, &places))
		return error_set(err, EINVAL, "the format of %s in %s, \"%s\", is not understood",
				 term->name, d->name, format);

	part->config[word] &= ~places;
	for (uint64_t rest = places; rest; rest &= rest - 1, value >>= 1)
		part->config[word] |= value & 1 ? rest & (0 - rest) : 0;
	if (!value)
		return 0;
	return error_set(err, EINVAL, "%s=0x%llx does not fit the %d bits that %s has for it",
			 term->name, (unsigned long long)term->value, __builtin_popcountll(places),
			 d->name);
}

static bool find_format(const struct pmu_device *d, const char *name, char format[LINE_BYTES])
{
	return read_line(d, "format", name, "", format, LINE_BYTES) ||
	       (config_word(name, strlen(name)) >= 0 &&
		text_format(format, LINE_BYTES, "%s:0-63", name));
}

static int explain_unknown(const struct pmu_device *d, const struct pmu_term *term,
			   struct error *err)
{
	bool is_event = term->form == PMU_TERM_BARE;
	struct pmu_folder l = list_folder(d, is_event ? "events" : "format");
	struct suggestion s = { .word = term->name };
	for (int i = 0; i < l.count; i++)
		suggestion_offer(&s, l.entries[i]->d_name);

	error_format(err, 0, "%s has no %s \"%s\"", d->name, is_event ? "event" : "term",
		     term->name);
	if (*s.best)
		error_append(err, "; did you mean %s?", s.best);
	else if (is_event)
		error_append(err, "; `gavial list %s/` shows those that it has", d->name);
	for (int i = 0; !*s.best && !is_event && i < l.count; i++)
		error_append(err, "%s%s", i ? ", " : "; it has: ", l.entries[i]->d_name);
	folder_free(&l);
	return -EINVAL;
}

static int set_term(const struct pmu_device *d, struct pmu_part *part, const struct pmu_term *term,
		    struct error *err)
{
	char format[LINE_BYTES];
	if (term->form == PMU_TERM_OPEN)
		return error_set(err, EINVAL, "give the event's %s a value, as in %s=1", term->name,
				 term->name);
	return find_format(d, term->name, format) ? place_value(d, part, term, format, err)
						  : explain_unknown(d, term, err);
}

static bool has_term(const struct pmu_terms *terms, const char *name)
{
	for (size_t i = 0; i < terms->count; i++)
		if (strcmp(terms->items[i].name, name) == 0)
			return true;
	return false;
}

/* Manuals print events' names in capitals. Corrects the name to that of the file. */
static bool find_event(const struct pmu_device *d, char name[PMU_NAME_BYTES], char line[LINE_BYTES])
{
	if (!strchr(name, '.') && read_line(d, "events", name, "", line, LINE_BYTES))
		return true;

	struct pmu_folder l = list_folder(d, "events");
	bool found = false;
	for (int i = 0; i < l.count && !found; i++)
		found = strcasecmp(l.entries[i]->d_name, name) == 0 &&
			text_format(name, PMU_NAME_BYTES, "%s", l.entries[i]->d_name);
	folder_free(&l);
	return found && read_line(d, "events", name, "", line, LINE_BYTES);
}

static int set_event(struct pmu_choice *choice, const struct pmu_device *d, struct pmu_part *part,
		     const struct pmu_term *event, const struct pmu_terms *given, struct error *err)
{
	char name[PMU_NAME_BYTES], line[LINE_BYTES];
	struct pmu_terms terms;
	memcpy(name, event->name, sizeof(name));
	if (!find_event(d, name, line))
		return explain_unknown(d, event, err);

	int rc = pmu_terms_parse(&terms, line, strlen(line), err);
	for (size_t i = 0; rc == 0 && i < terms.count; i++)
		if (!has_term(given, terms.items[i].name))
			rc = set_term(d, part, &terms.items[i], err);
	if (rc == 0 && read_line(d, "events", name, ".snapshot", line, sizeof(line)))
		return error_set(err, EINVAL, "%s/%s/ is a level, and only counts are supported",
				 d->name, name);
	if (!read_line(d, "events", name, ".scale", choice->scale, sizeof(choice->scale)))
		*choice->scale = '\0';
	if (!read_line(d, "events", name, ".unit", choice->unit, sizeof(choice->unit)))
		*choice->unit = '\0';
	return rc;
}

static bool names_event(const struct pmu_device *d, const struct pmu_term *term)
{
	char format[LINE_BYTES];
	return term->form == PMU_TERM_BARE && !find_format(d, term->name, format);
}

/* The user's own terms win over those of a named event, wherever they stand. */
static int set_terms(struct pmu_choice *choice, const struct pmu_device *d, struct pmu_part *part,
		     const struct pmu_terms *terms, struct error *err)
{
	const struct pmu_term *event = NULL;
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < terms->count; i++) {
		if (!names_event(d, &terms->items[i]))
			continue;
		rc = set_event(choice, d, part, &terms->items[i], terms, err);
		if (rc == 0 && event)
			return error_set(err, EINVAL, "%s and %s are two events; write each apart",
					 event->name, terms->items[i].name);
		event = &terms->items[i];
	}
	for (size_t i = 0; rc == 0 && i < terms->count; i++)
		if (&terms->items[i] != event)
			rc = set_term(d, part, &terms->items[i], err);
	return rc;
}

struct cpu_marks {
	const struct machine *machine;
	bool *cpus;
};

static void mark_cpu(void *argument, unsigned cpu)
{
	const struct cpu_marks *marks = argument;
	if (cpu < marks->machine->cpu_count)
		marks->cpus[cpu] = marks->machine->cpus[cpu].present;
}

/* cpu_list is NULL for all. */
static int add_part(struct pmu_choice *choice, const struct machine *machine, struct pmu_part part,
		    const char *cpu_list, struct error *err)
{
	struct cpu_marks marks = { machine,
				   arena_alloc(&choice->arena, machine->cpu_count, sizeof(bool)) };
	if (!marks.cpus)
		return error_no_memory(err);
	if (cpu_list)
		(void)machine_parse_cpu_list(cpu_list, mark_cpu, &marks);
	for (unsigned cpu = 0; !cpu_list && cpu < machine->cpu_count; cpu++)
		if (!part.cpus || part.cpus[cpu])
			mark_cpu(&marks, cpu);
	if (!memchr(marks.cpus, true, machine->cpu_count))
		return error_set(err, EINVAL, "none of the PMU's CPUs is online");
	part.cpus = marks.cpus;
	return array_push(&choice->parts, part) ? 0 : error_no_memory(err);
}

static int add_device(struct pmu_choice *choice, const struct pmu_device *d,
		      const struct pmu_terms *terms, struct error *err)
{
	char line[LINE_BYTES];
	uint64_t type;
	if (only_traces(d->name))
		return error_set(err, EINVAL, "%s is for tracing, and has no counts to offer",
				 d->name);
	if (!read_line(d, "", "type", "", line, sizeof(line)) || !text_to_u64(line, &type))
		return error_set(err, EINVAL, "cannot read the type of the PMU %s", d->name);

	struct pmu_part part = { .type = (uint32_t)type };
	int rc = set_terms(choice, d, &part, terms, err);
	if (rc < 0)
		return rc;
	part.is_shared = read_line(d, "", "cpumask", "", line, sizeof(line));
	bool has_list = part.is_shared || read_line(d, "", "cpus", "", line, sizeof(line));
	choice->is_on_cores |= !part.is_shared && (has_list || type == PERF_TYPE_RAW);
	return add_part(choice, d->machine, part, has_list ? line : NULL, err);
}

/* As in perf, arm_dsu stands for arm_dsu_0 and arm_dsu_1, and imc for uncore_imc_0. */
static bool is_instance(const char *device, const char *name)
{
	if (text_starts_with(device, "uncore_") && !text_starts_with(name, "uncore_"))
		device += strlen("uncore_");
	if (!text_starts_with(device, name))
		return false;

	/* A suffix is a number or an address. The a53 of armv8_cortex_a53 is neither. */
	const char *suffix = device + strlen(name);
	size_t digits = *suffix == '_' ? strspn(suffix + 1, "0123456789abcdef") : 0;
	return !*suffix || (digits && !suffix[1 + digits] && (suffix[1] <= '9' || digits > 4));
}

static int explain_no_device(const struct pmu_folder *l, const char *name, struct error *err)
{
	const char *before = "; it has: ";
	error_format(err, 0, "this machine has no PMU called %s", name);
	for (int i = 0; i < l->count; i++) {
		if (only_traces(l->entries[i]->d_name))
			continue;
		error_append(err, "%s%s", before, l->entries[i]->d_name);
		before = ", ";
	}
	return -EINVAL;
}

static int add_devices(struct pmu_choice *choice, const struct machine *machine,
		       const struct pmu_spec *spec, struct error *err)
{
	struct pmu_device d = { machine, spec->device };
	char type[32];
	if (read_line(&d, "", "type", "", type, sizeof(type)))
		return add_device(choice, &d, &spec->terms, err);

	struct pmu_folder l = list_devices(machine);
	int rc = 0;
	for (int i = 0; rc == 0 && i < l.count; i++) {
		d.name = l.entries[i]->d_name;
		if (is_instance(d.name, spec->device))
			rc = add_device(choice, &d, &spec->terms, err);
	}
	if (rc == 0 && !choice->parts.count)
		rc = explain_no_device(&l, spec->device, err);
	folder_free(&l);
	return rc;
}

/* Arm's drivers each take a generic event for their own CPUs. A hybrid x86 has to be told. */
static int add_generic(struct pmu_choice *choice, const struct machine *machine,
		       const struct pmu_spec *spec, struct error *err)
{
	const struct pmu_part plain = { .type = spec->type, .config = { spec->config } };
	choice->is_generic = true;
	if (spec->type == PERF_TYPE_SOFTWARE) {
		if (spec->config == PERF_COUNT_SW_CPU_CLOCK ||
		    spec->config == PERF_COUNT_SW_TASK_CLOCK)
			text_format(choice->unit, sizeof(choice->unit), "ns");
		return add_part(choice, machine, plain, NULL, err);
	}

	struct pmus pmus;
	choice->is_on_cores = true;
	int rc = pmus_read(&pmus, machine, err);
	for (size_t i = 0; rc == 0 && i < pmus.list.count; i++) {
		const struct pmu *pmu = &pmus.list.items[i];
		struct pmu_part part = plain;
		part.cpus = pmu->cpus;
		if (spec->type == PERF_TYPE_RAW)
			part.type = pmu->type;
		else if (!pmu->is_arm && pmu->type != PERF_TYPE_RAW)
			part.config[0] |= (uint64_t)pmu->type << GENERIC_TYPE_SHIFT;
		rc = add_part(choice, machine, part, NULL, err);
	}
	pmus_free(&pmus);
	return rc;
}

int pmu_resolve(struct pmu_choice *choice, const struct machine *machine, const char *text,
		struct error *err)
{
	struct pmu_spec spec;
	*choice = (struct pmu_choice){ 0 };
	int rc = pmu_spec_parse(&spec, text, err);
	if (rc < 0)
		return rc;
	choice->user = spec.user || !spec.kernel;
	choice->kernel = spec.kernel || !spec.user;
	return *spec.device ? add_devices(choice, machine, &spec, err)
			    : add_generic(choice, machine, &spec, err);
}

void pmu_choice_free(struct pmu_choice *choice)
{
	free(choice->parts.items);
	arena_free(&choice->arena);
}

void pmu_list_named(const struct machine *machine,
		    void (*visit)(void *argument, const char *device, const char *event),
		    void *argument)
{
	struct pmu_folder devices = list_devices(machine);
	for (int i = 0; i < devices.count; i++) {
		const struct pmu_device d = { machine, devices.entries[i]->d_name };
		struct pmu_folder events = list_folder(&d, "events");
		for (int k = 0; k < events.count && !only_traces(d.name); k++)
			visit(argument, d.name, events.entries[k]->d_name);
		folder_free(&events);
	}
	folder_free(&devices);
}
