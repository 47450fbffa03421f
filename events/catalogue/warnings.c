/* warnings.c: entries that break no rule, but will not give what their writer expects. */
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "events/catalogue/entry.h"
#include "events/catalogue/group_by.h"
#include "events/catalogue/span_match.h"
#include "events/text/pattern.h"
#include "support/array.h"
#include "support/text.h"

void entry_warn(struct catalogue_entry *entry, struct arena *arena, const char *format, ...)
{
	struct error text;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text.text, sizeof(text.text), format, arguments);
	va_end(arguments);

	if (!entry->warning)
		entry->warning = arena_copy(arena, text.text);
	else if (strlen(entry->warning) < sizeof(text.text))
		entry->warning =
			arena_printf(arena, "%s%s %s", entry->warning,
				     text_ends_with(entry->warning, "?") ? "" : ".", text.text);
}

/* These tell of one task while another is current. */
static const char *const about_others[] = {
	"sched/sched_wak*",	    "sched/sched_switch",	"sched/sched_migrate_task",
	"sched/sched_stat_*",	    "sched/sched_*_numa",	"sched/sched_pi_setprio",
	"sched/sched_process_fork", "sched/sched_process_free", "sched/sched_kthread_stop",
	"task/task_newtask",	    "signal/signal_generate",	"oom/mark_victim",
};

/* These run in an interrupt or a worker. Only two that fit the same pattern share a thread. */
static const char *const in_any_thread[] = {
	"irq/softirq_e*",
	"irq/irq_handler_*",
	"irq/tasklet_*",
	"irq_vectors/*",
	"ipi/ipi_e*",
	"csd/csd_function_*",
	"timer/*timer_expire_*",
	"workqueue/workqueue_execute_*",
	"sched/sched_kthread_work_execute_*",
	"block/*_complete",
	"block/block_io_done",
	"nvme/nvme_complete_rq",
	"scsi/scsi_dispatch_cmd_done",
	"mmc/mmc_request_done",
	"net/netif_r*",
	"dma_fence/dma_fence_signaled",
};

static bool fits(const char *pattern, const char *tracepoint)
{
	return fnmatch(pattern, tracepoint, 0) == 0;
}

static bool has_foreign_thread(const char *tracepoint, const char *filter, const char *other)
{
	/* At a switch, the current thread is the one that leaves, which a filter may show is meant.
	 */
	if (text_equal(tracepoint, "sched/sched_switch") && !text_equal(tracepoint, other) &&
	    filter && strstr(filter, "prev_") && !strstr(filter, "next_"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(about_others); i++)
		if (fits(about_others[i], tracepoint))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(in_any_thread); i++)
		if (fits(in_any_thread[i], tracepoint))
			return !fits(in_any_thread[i], other);
	return false;
}

static bool matches_by_thread(const struct span_match *match)
{
	for (size_t i = 0; i < match->field_count; i++)
		if (text_equal(match->fields[i].begin, "common_pid") &&
		    text_equal(match->fields[i].end, "common_pid"))
			return true;
	return match->by_thread;
}

/* A switch and a wake-up name the thread that they are about in a field. */
static void check_pairs(struct catalogue_entry *entry, const struct span_match *match,
			struct arena *arena)
{
	const struct counter *c = &entry->counter;
	struct group_by by;
	if (match->field_count && !match->by_thread && fits("sched/sched_wak*", c->tracepoint) &&
	    group_by_read(&by, c->group_by, NULL) == 0 &&
	    (c->per_thread || group_by_has(&by, KEY_TID) || group_by_follows_threads(&by)))
		entry_warn(entry, arena,
			   "%s takes the thread that does the waking; for the one that is woken, "
			   "write group_by=\"comm\" or group_by=\"pid\"",
			   c->per_thread ? "proc" : "a key with @");
}

static void check_span(struct catalogue_entry *entry, struct arena *arena)
{
	const struct counter *c = &entry->counter;
	struct span_match match;
	if (span_match_read(&match, c->span_match, NULL) < 0)
		return;
	check_pairs(entry, &match, arena);

	bool by_thread = matches_by_thread(&match);
	const char *foreign =
		has_foreign_thread(c->tracepoint, c->filter, c->span_end)	     ? c->tracepoint
		: has_foreign_thread(c->span_end, c->span_end_filter, c->tracepoint) ? c->span_end
										     : NULL;
	if (by_thread && foreign)
		entry_warn(
			entry, arena,
			"span_match=\"%s\" takes the thread that is running, which at %s need not "
			"be the one that the event is about, so the wrong hits are paired; match "
			"by a field that both events have, or by a pair such as pid=next_pid",
			c->span_match, foreign);
	if (!by_thread && fits("*syscalls/sys_enter*", c->tracepoint) &&
	    fits("*syscalls/sys_exit*", c->span_end))
		entry_warn(entry, arena,
			   "a system call may sleep, or end on another CPU, so the wrong hits are "
			   "paired; use span_match=\"thread\"");
}

static bool regex_has_group(const struct counter *c)
{
	struct group_by by;
	struct pattern *pattern = NULL;
	bool has_group = c->regex && group_by_read(&by, c->group_by, NULL) == 0 &&
			 pattern_compile_keyed(&pattern, c->regex, by.regex_groups, NULL) == 0 &&
			 pattern_has_group(pattern);
	pattern_free(pattern);
	return has_group;
}

static void check_value(struct catalogue_entry *entry, struct arena *arena)
{
	const struct counter *c = &entry->counter;
	bool groups_lines = counter_groups_lines(c);
	if (c->regex && !counter_is_classic(c) && !groups_lines)
		entry_warn(entry, arena,
			   "regex is not used beside filter, group_by or log; the value is arg, or "
			   "else 1");
	else if (c->arg && c->regex && !c->tracepoint)
		entry_warn(entry, arena,
			   "arg is not used without tracepoint; the value comes from regex");
	else if (!c->arg && c->tracepoint && !groups_lines && regex_has_group(c))
		entry_warn(
			entry, arena,
			"beside tracepoint, regex is used only with -f no, and otherwise each hit "
			"is worth 1; add arg, or write enable in place of tracepoint");
	else if (!c->arg && (c->class == COUNTER_ABSOLUTE || c->residency) &&
		 !counter_is_in_flight(c) && !regex_has_group(c))
		entry_warn(entry, arena,
			   "each hit is worth 1, so this level is always 1; add arg, or count with "
			   "class=\"incident\"");
}

static void check_file(struct catalogue_entry *entry, struct arena *arena)
{
	const struct counter *c = &entry->counter;
	if (!xml_get(entry->element, "class") && !c->difference)
		entry_warn(
			entry, arena,
			"with no class, the file's readings are added up, which is wrong for a "
			"level or a running total; write class=\"absolute\" or "
			"difference=\"yes\", or class=\"delta\" if each reading is a new amount");
	if ((c->difference || c->histogram) && c->regex && !regex_has_group(c))
		entry_warn(
			entry, arena,
			"with no group in the regex, each reading is 1 or 0; put brackets around "
			"the number, as in ([0-9]+)");
	if (c->per_thread)
		entry_warn(entry, arena, "proc has no effect, since a file's value has no thread");
}

void entry_add_warnings(struct catalogue_entry *entry, struct arena *arena)
{
	const struct counter *c = &entry->counter;
	if (c->source == COUNTER_FILE)
		check_file(entry, arena);
	if (c->source == COUNTER_TRACE)
		check_value(entry, arena);
	if (c->span_end)
		check_span(entry, arena);
	if (strpbrk(c->id, ",:"))
		entry_warn(entry, arena,
			   "-C cannot select a counter whose name holds a comma or a colon; rename "
			   "it");
}
