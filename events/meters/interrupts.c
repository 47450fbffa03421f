#include "events/meters/interrupts.h"

#include "events/meters/span.h"
#include "support/text.h"

static const char *const x86_vectors[] = {
	"local_timer",	    "reschedule",    "call_function",  "call_function_single",
	"irq_work",	    "thermal_apic",  "threshold_apic", "deferred_error_apic",
	"x86_platform_ipi", "spurious_apic", "error_apic",
};

bool interrupt_find_vector(struct meter *m, const char *name, bool with_exit, struct interrupt *out)
{
	char tracepoint[64];
	*out = (struct interrupt){ .name = name };

	text_format(tracepoint, sizeof(tracepoint), "irq_vectors/%s_entry", name);
	if (formats_find(m->config->formats, tracepoint, &out->entry, NULL) < 0)
		return false;
	if (!with_exit)
		return true;

	/* perf wakes its readers through IRQ work, so it refuses to sample the end of that. */
	bool through_perf =
		m->whole_machine ? m->config->machine_through_perf : m->config->through_perf;
	if (through_perf && strcmp(name, "irq_work") == 0) {
		meter_remark(m, "perf cannot time IRQ work interrupts, so they are left out");
		return false;
	}
	text_format(tracepoint, sizeof(tracepoint), "irq_vectors/%s_exit", name);
	return formats_find(m->config->formats, tracepoint, &out->exit, NULL) == 0;
}

int interrupts_each(struct meter *m, bool with_exit, interrupt_visitor *visit, struct error *err)
{
	struct interrupt interrupt = { 0 };
	int rc = meter_find(m, "irq/irq_handler_entry", &interrupt.entry, err);
	if (rc == 0 && with_exit)
		rc = meter_find(m, "irq/irq_handler_exit", &interrupt.exit, err);
	if (rc == 0)
		rc = visit(m, &interrupt, err);

	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(x86_vectors); i++)
		if (interrupt_find_vector(m, x86_vectors[i], with_exit, &interrupt))
			rc = visit(m, &interrupt, err);
	return rc;
}

int interrupt_meter_init(struct meter *m, struct error *err)
{
	if (m->counter->measure == MEASURE_TIME)
		return span_meter_init(m, err);
	return meter_make_groups(m, SERIES_AMOUNT, false, err);
}

int interrupt_measure(struct meter *m, const struct interrupt *interrupt, struct subscription where,
		      struct error *err)
{
	where.hit = interrupt->exit ? span_begin_hit : count_hit;
	where.format = interrupt->entry;
	int rc = meter_subscribe(m, where, err);
	if (rc < 0 || !interrupt->exit)
		return rc;
	return meter_subscribe(m,
			       (struct subscription){ .hit = span_end_hit,
						      .format = interrupt->exit,
						      .group = where.group },
			       err);
}

static int measure_by_name(struct meter *m, const struct interrupt *interrupt, struct error *err)
{
	struct subscription where = { .format = interrupt->entry };
	int rc = 0;

	if (interrupt->name)
		where.group = groups_declare(m->groups, interrupt->name);
	else
		rc = meter_group_by(m, &where, "name", err);
	return rc < 0 ? rc : interrupt_measure(m, interrupt, where, err);
}

int hardirq_meter_open(struct meter *m, struct error *err)
{
	if (m->config->preempt_rt && m->counter->measure == MEASURE_TIME)
		meter_remark(m,
			     "with PREEMPT_RT most handlers only wake a thread, irq/N-NAME, whose "
			     "time is not part of the interrupt's");

	int rc = interrupt_meter_init(m, err);
	return rc < 0 ? rc
		      : interrupts_each(m, m->counter->measure == MEASURE_TIME, measure_by_name,
					err);
}
