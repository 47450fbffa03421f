#include "daemon/modes/crash/remains.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/modes/crash/recording.h"
#include "daemon/modes/crash/rescue.h"
#include "support/clock.h"
#include "support/text.h"

static int load_notes(struct remains *r, const char *dir, const struct boot *now,
		      const struct machine *machine, struct error *err)
{
	int rc = boot_load(&r->boot, dir, err);
	if (rc == 0)
		rc = notes_load(&r->notes, dir, RECORDING_NOTES, err);
	if (rc == -ENOENT)
		return error_set(err, EPROTO, "gatord has no notes of recording them");
	if (rc < 0)
		return rc;

	if (!text_equal(r->boot.build, now->build))
		return error_set(err, EPROTO,
				 "they are from a different kernel build (%s; this is %s)",
				 r->boot.build, now->build);
	if (notes_number(&r->notes, "cpus") != machine->cpu_count ||
	    notes_number(&r->notes, "page_bytes") != (uint64_t)getpagesize())
		return error_set(err, EPROTO, "they are from a boot with other CPUs or pages");

	r->layout.long_bytes = (unsigned)notes_number(&r->notes, "long_bytes");
	r->layout.page_bytes = (size_t)getpagesize();
	r->since_ns = notes_number(&r->notes, "since_ns");
	rc = crash_plan_load(&r->plan, err);
	return rc < 0 && rc != -ENOMEM ? -EPROTO : rc;
}

static int load_pages(struct remains *r, const char *dir, struct error *err)
{
	bool any_stamp = false;
	for (unsigned cpu = 0; cpu < r->cpu_count; cpu++) {
		struct remains_of_cpu *c = &r->cpus[cpu];
		c->was_stamped = notes_number(&r->notes, "stamped %u", cpu);
		int rc = rescue_read(dir, cpu, &c->bytes, err);
		if (rc < 0)
			return rc;
		if (!survey_pages(&c->survey, c->bytes.data, c->bytes.length, &r->layout,
				  notes_text(&r->notes, "stamp")))
			return error_no_memory(err);
		any_stamp |= c->survey.has_stamp;
	}
	return any_stamp ? 0
			 : error_set(err, EPROTO,
				     "something else has read or cleared the instance since gatord "
				     "set it up, as the unloading of a recorded module does");
}

static void find_range(struct remains *r)
{
	uint64_t oldest_ns = UINT64_MAX;
	bool reaches_back = true;
	for (const struct remains_of_cpu *c = r->cpus; c < r->cpus + r->cpu_count; c++) {
		if (!c->survey.pages.count)
			continue;
		const struct surveyed_page *first = c->survey.pages.items;
		const struct surveyed_page *last = first + c->survey.pages.count - 1;
		oldest_ns = first->first_ns < oldest_ns ? first->first_ns : oldest_ns;
		r->last_ns = last->last_ns > r->last_ns ? last->last_ns : r->last_ns;
		reaches_back &= !c->was_stamped || first->gap_before != GAP_OVERWRITTEN;
	}
	r->origin_ns = reaches_back || oldest_ns < r->since_ns ? r->since_ns : oldest_ns;
	if (r->last_ns < r->origin_ns)
		r->last_ns = 0;
}

int remains_open(struct remains *r, const char *dir, const struct boot *now,
		 const struct machine *machine, struct error *err)
{
	*r = (struct remains){ .plan = { .machine = machine, .notes = &r->notes },
			       .cpus = calloc(machine->cpu_count, sizeof(*r->cpus)) };
	if (!r->cpus)
		return error_no_memory(err);
	r->cpu_count = machine->cpu_count;

	int rc = load_notes(r, dir, now, machine, err);
	if (rc == 0)
		rc = load_pages(r, dir, err);
	if (rc == 0)
		find_range(r);
	return rc;
}

void remains_close(struct remains *r)
{
	for (unsigned cpu = 0; cpu < r->cpu_count; cpu++) {
		buffer_free(&r->cpus[cpu].bytes);
		free(r->cpus[cpu].survey.pages.items);
	}
	free(r->cpus);
	crash_plan_free(&r->plan);
	notes_free(&r->notes);
}

struct gap_report {
	const struct remains *remains;
	struct engine *engine;
	uint64_t exact_ns; /* the end of the latest gap */
};

static void remark(const struct gap_report *g, const char *text)
{
	engine_notice(g->engine,
		      &(struct notice){ .kind = NOTICE_REMARK, .cpu = NO_CPU, .text = text });
}

static void report_gap(struct gap_report *g, unsigned cpu, const char *why, uint64_t from_ns,
		       uint64_t to_ns)
{
	if (!why || to_ns <= g->remains->origin_ns)
		return;
	char text[200];
	text_format(text, sizeof(text), "CPU %u: %s", cpu, why);
	engine_notice(g->engine, &(struct notice){ NOTICE_HIDDEN, cpu, from_ns, to_ns, 0, text });
	g->exact_ns = to_ns > g->exact_ns ? to_ns : g->exact_ns;
}

static void report_cpu(struct gap_report *g, unsigned cpu)
{
	static const char *const reasons[] = {
		[GAP_OVERWRITTEN] = "its older records were overwritten; reserve more memory",
		[GAP_DAMAGED] = "a page was damaged",
		[GAP_INTERRUPTED] = "gatord was interrupted while it saved the records",
		[GAP_EMPTIED] = "its records did not outlive the reboot, or it is offline now",
	};
	const struct remains *r = g->remains;
	const struct survey *s = &r->cpus[cpu].survey;
	uint64_t covered_ns = r->origin_ns;

	if (r->cpus[cpu].was_stamped) {
		for (size_t i = 0; i < s->pages.count; i++) {
			const struct surveyed_page *page = &s->pages.items[i];
			report_gap(g, cpu, reasons[page->gap_before], covered_ns, page->first_ns);
			covered_ns = page->last_ns;
		}
		report_gap(g, cpu, reasons[s->gap_after], covered_ns, r->last_ns + 1);
	} else if (s->pages.count) {
		report_gap(
			g, cpu,
			"it was offline or closed to gatord when recording began, so its records "
			"may be too few, or an older boot's",
			covered_ns, r->last_ns + 1);
	} else if (r->plan.machine->cpus[cpu].present) {
		remark(g, "CPUs that were offline or closed to gatord when recording began have "
			  "left no records");
	}
}

void remains_report(const struct remains *r, struct engine *engine, uint64_t resolution_ns)
{
	struct gap_report g = { r, engine, r->origin_ns };
	remark(&g, "a boot that ended without stopping gatord left these records; the capture ends "
		   "with the last, and the machine may have run on");
	if (r->origin_ns > r->since_ns)
		remark(&g, "the capture begins with the oldest record that was not overwritten");
	for (unsigned cpu = 0; cpu < r->cpu_count; cpu++)
		report_cpu(&g, cpu);

	uint64_t from_ns = g.exact_ns - r->origin_ns;
	if (resolution_ns)
		from_ns += (resolution_ns - from_ns % resolution_ns) % resolution_ns;
	if (!from_ns || from_ns > r->last_ns - r->origin_ns)
		return;
	char text[120];
	text_format(text, sizeof(text),
		    "no CPU lacks a record in the range of --from %" PRIu64 ".%09" PRIu64 "s",
		    from_ns / NS_PER_S, from_ns % NS_PER_S);
	remark(&g, text);
}
