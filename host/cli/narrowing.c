#include "host/cli/narrowing.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "host/text/number.h"

/* Reads a number below `limit`, and moves past it. */
static bool take_number(const char **text, unsigned long limit, unsigned long *value)
{
	char *end;
	if (!isdigit((unsigned char)**text))
		return false;
	*value = strtoul(*text, &end, 10);
	*text = end;
	return *value < limit;
}

int narrowing_add_cpus(struct narrowing *n, const char *list, struct error *err)
{
	n->has_cpus = true;
	unsigned long first;
	for (const char *next = list; take_number(&next, NARROWING_LIMIT_CPUS, &first); next++) {
		unsigned long last = first;
		if (*next == '-') {
			next++;
			if (!take_number(&next, NARROWING_LIMIT_CPUS, &last) || last < first)
				break;
		}
		for (; first <= last; first++)
			n->cpus[first / 8] |= (uint8_t)(1U << first % 8);
		if (!*next)
			return 0;
		if (*next != ',')
			break;
	}
	return error_set(err, EINVAL, "--cpu takes a list such as 2 or 0-3,8, not \"%s\"", list);
}

int narrowing_add_pids(struct narrowing *n, const char *list, struct error *err)
{
	unsigned long pid;
	for (const char *next = list; take_number(&next, INT32_MAX, &pid) && pid; next++) {
		if (n->pid_count == NARROWING_LIMIT_ITEMS)
			return error_set(err, E2BIG, "--pid takes at most %d ids; try --comm",
					 NARROWING_LIMIT_ITEMS);
		n->pids[n->pid_count++] = (int32_t)pid;
		if (!*next)
			return 0;
		if (*next != ',')
			break;
	}
	return error_set(err, EINVAL, "--pid takes ids such as 812 or 812,813, not \"%s\"", list);
}

int narrowing_add_comm(struct narrowing *n, const char *glob, struct error *err)
{
	if (!*glob)
		return error_set(err, EINVAL, "--comm takes a name, such as make or 'kworker*'");
	if (n->comm_count == NARROWING_LIMIT_ITEMS)
		return error_set(err, E2BIG, "more than %d --comm options; use a glob",
				 NARROWING_LIMIT_ITEMS);
	n->comms[n->comm_count++] = glob;
	return 0;
}

/* The kernel keeps this much of a name, and people type the whole of it. */
#define KEPT_NAME_LENGTH 15

static bool is_named(const char *name, const char *glob)
{
	return name &&
	       (!strcmp(glob, name) || fnmatch(glob, name, 0) == 0 ||
		(strlen(name) == KEPT_NAME_LENGTH && !strncmp(glob, name, KEPT_NAME_LENGTH)));
}

bool narrowing_has_thread(const struct narrowing *n, int32_t pid, int32_t tid,
			  const char *process_name, const char *thread_name)
{
	bool has_id = !n->pid_count;
	for (size_t i = 0; i < n->pid_count && !has_id; i++)
		has_id = n->pids[i] == pid || n->pids[i] == tid;
	for (size_t i = 0; i < n->comm_count && has_id; i++)
		if (is_named(process_name, n->comms[i]) || is_named(thread_name, n->comms[i]))
			return true;
	return has_id && !n->comm_count;
}

/* The first range of the phase that ends after time_ns, or NULL. */
static const struct time_range *phase_after(const struct narrowing *n, uint64_t time_ns)
{
	size_t low = 0, high = n->phase_range_count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (n->phase_ranges[middle].to_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low < n->phase_range_count ? &n->phase_ranges[low] : NULL;
}

static void clip(struct time_range *range, uint64_t from_ns, uint64_t to_ns)
{
	if (range->from_ns < from_ns)
		range->from_ns = from_ns;
	if (range->to_ns > to_ns)
		range->to_ns = to_ns;
}

bool narrowing_next_part(const struct narrowing *n, struct time_range *rest,
			 struct time_range *part)
{
	*part = *rest;
	clip(part, n->from_ns, n->to_ns ? n->to_ns : UINT64_MAX);
	if (n->phase) {
		const struct time_range *open = phase_after(n, part->from_ns);
		if (!open)
			return false;
		clip(part, open->from_ns, open->to_ns);
	}
	rest->from_ns = part->to_ns;
	return part->from_ns < part->to_ns;
}

bool narrowing_has_time(const struct narrowing *n, uint64_t time_ns)
{
	struct time_range rest = { time_ns, time_ns + 1 }, part;
	return narrowing_next_part(n, &rest, &part);
}

uint64_t narrowing_overlap_ns(const struct narrowing *n, struct time_range range)
{
	uint64_t sum_ns = 0;
	for (struct time_range part; narrowing_next_part(n, &range, &part);)
		sum_ns += part.to_ns - part.from_ns;
	return sum_ns;
}

static void describe_cpus(const struct narrowing *n, struct buffer *out)
{
	const char *before = "CPU ";
	for (uint32_t cpu = 0; cpu < NARROWING_LIMIT_CPUS; cpu++) {
		if (!narrowing_has_cpu(n, cpu))
			continue;
		buffer_printf(out, "%s%u", before, cpu);
		before = ",";
		uint32_t first = cpu;
		while (narrowing_has_cpu(n, cpu + 1))
			cpu++;
		if (cpu > first)
			buffer_printf(out, "-%u", cpu);
	}
}

void narrowing_describe(const struct narrowing *n, struct buffer *out)
{
	size_t start = out->length;
	if (n->from_ns || n->to_ns)
		buffer_printf(out, "from %s to %s",
			      n->from_ns ? number_duration(n->from_ns).text : "the start",
			      n->to_ns ? number_duration(n->to_ns).text : "the end");
	if (n->phase)
		buffer_printf(out, "%sphase %s", out->length > start ? ", " : "", n->phase);
	if (n->has_cpus) {
		buffer_printf(out, "%s", out->length > start ? ", " : "");
		describe_cpus(n, out);
	}
	for (size_t i = 0; i < n->pid_count; i++)
		buffer_printf(out, "%s%d",
			      i			    ? ","
			      : out->length > start ? ", pid "
						    : "pid ",
			      n->pids[i]);
	for (size_t i = 0; i < n->comm_count; i++)
		buffer_printf(out, "%s%s",
			      i			    ? " or "
			      : out->length > start ? ", named "
						    : "named ",
			      n->comms[i]);
}
