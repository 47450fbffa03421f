/*
 * Inter-processor interrupts by reason: their receipts, their handlers' time, or their pairing.
 *
 * Sends wait for each target and reason. A receipt takes all that wait: its latency runs from the
 * oldest, and the others were coalesced. So sends = paired + coalesced + pending (+ dropped at a
 * loss), and receipts = paired + unmatched. Pairing one for one would slip at each coalesced send.
 */
#include <stdlib.h>

#include "events/meters/interrupts.h"

/* As Arm kernels, and x86's /proc/interrupts, name them. */
#define RESCHEDULING "Rescheduling interrupts"
#define FUNCTION_CALL "Function call interrupts"
#define IRQ_WORK "IRQ work interrupts"
#define TIMER_BROADCAST "Timer broadcast interrupts"

#define MAX_REASONS 16
#define IDLE_EXIT_STATE UINT32_MAX

enum sleep {
	AWAKE,
	ASLEEP,
	WOKEN, /* has left idle, and no interrupt has yet been seen to be the cause */
};

struct waiting {
	struct group *reason;
	uint64_t oldest_ns;
	uint64_t count;
	int32_t sender_tid;
	uint16_t sender;
};

struct ipi_target {
	struct waiting waiting[MAX_REASONS];
	enum sleep sleep;
	uint64_t woken_ns;
};

struct ipi_state {
	bool sees_sends;
	uint64_t call_callback; /* x86: the callback of a function call; 0 if not known */
	struct group *rescheduling;
	struct group *function_call;
	struct group *irq_work;
	struct ipi_target targets[];
};

static void add(struct cpu_bins *cpu, struct group *reason, unsigned part, uint64_t time_ns,
		uint64_t count)
{
	if (count)
		bins_add(cpu, group_track(reason, part), time_ns, 0, (int64_t)count);
}

static struct waiting *waiting_for(struct ipi_target *target, const struct group *reason)
{
	return &target->waiting[reason->index < MAX_REASONS ? reason->index : 0];
}

static void send_one(struct meter *m, struct cpu_bins *cpu, struct group *reason, uint64_t to,
		     const struct record *record)
{
	struct ipi_state *state = m->state;
	uint64_t time_ns = record->time_ns;
	if (to >= m->config->cpu_count)
		return; /* a mask may have bits for CPUs that do not exist */
	if (reason->index >= MAX_REASONS)
		series_store_report(
			m->store, NOTICE_LIMIT, time_ns, 1,
			"%s: IPIs beyond %d reasons cannot be told apart, so their latencies "
			"may be wrong; use measure=\"count\"",
			m->counter->id, MAX_REASONS - 1);

	struct waiting *waiting = waiting_for(&state->targets[to], reason);
	if (!waiting->count)
		*waiting = (struct waiting){ .reason = reason,
					     .oldest_ns = time_ns,
					     .sender_tid = record->tid,
					     .sender = cpu->cpu };
	waiting->count++;
	add(cpu, reason, SENT_PART, time_ns, 1);
	add(cpu, reason, TO_CPU_PART + (unsigned)to, time_ns, 1);
}

/* x86 gives no reason, but the callback tells: none for rescheduling, one for function calls. */
static struct group *reason_sent(const struct subscription *subscription,
				 const struct record *record)
{
	const struct ipi_state *state = subscription->meter->state;
	int64_t callback = 0;

	if (!subscription->fields[1])
		return subscription_group(subscription, record);
	field_integer(subscription->fields[1], record, &callback);
	if (!callback)
		return state->rescheduling;
	if (!state->call_callback || (uint64_t)callback == state->call_callback)
		return state->function_call;
	return state->irq_work;
}

/* The first field is the target, or a mask of targets. */
static void send_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		     const struct record *record)
{
	struct group *reason = reason_sent(subscription, record);
	const struct field *targets = subscription->fields[0];
	const uint8_t *mask;
	size_t bytes;
	int64_t to;

	if (targets->type == FIELD_INTEGER && field_integer(targets, record, &to)) {
		send_one(subscription->meter, cpu, reason, (uint64_t)to, record);
	} else if (field_bytes(targets, record, &mask, &bytes)) {
		for (size_t byte = 0; byte < bytes; byte++)
			for (unsigned bits = mask[byte]; bits; bits &= bits - 1)
				send_one(subscription->meter, cpu, reason,
					 byte * 8 + (unsigned)__builtin_ctz(bits), record);
	} else {
		meter_bad_record(subscription->meter, cpu, record->time_ns);
	}
}

/*
 * Some kernels take the waking interrupt before they report the end of idle; others after it, with
 * the idle task still current. An IPI that was sent only after that report woke nobody.
 */
static bool woke_target(const struct ipi_target *target, const struct waiting *waiting,
			const struct record *record)
{
	if (target->sleep == WOKEN)
		return record->tid == 0 && waiting->count && waiting->oldest_ns <= target->woken_ns;
	return target->sleep == ASLEEP;
}

static void receive_hit(const struct subscription *subscription, struct cpu_bins *cpu,
			const struct record *record)
{
	struct ipi_state *state = subscription->meter->state;
	struct ipi_target *target = &state->targets[cpu->cpu];
	struct group *reason = subscription_group(subscription, record);
	struct waiting *waiting = waiting_for(target, reason);
	uint64_t now_ns = record->time_ns;

	add(cpu, reason, RECEIVED_PART, now_ns, 1);
	add(cpu, reason, WAKEUPS_PART, now_ns, woke_target(target, waiting, record));
	target->sleep = AWAKE;

	if (!waiting->count) {
		add(cpu, reason, UNMATCHED_PART, now_ns, state->sees_sends);
		return;
	}
	int32_t tid = subscription->meter->counter->per_thread ? waiting->sender_tid : record->tid;
	bins_add_span(cpu, group_track(reason, MAIN_PART), now_ns, tid, waiting->sender,
		      now_ns > waiting->oldest_ns ? now_ns - waiting->oldest_ns : 0);
	add(cpu, reason, COALESCED_PART, now_ns, waiting->count - 1);
	waiting->count = 0;
}

static void idle_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		     const struct record *record)
{
	struct ipi_target *target =
		&((struct ipi_state *)subscription->meter->state)->targets[cpu->cpu];
	int64_t idle_state = IDLE_EXIT_STATE;

	field_integer(subscription->fields[0], record, &idle_state);
	if ((uint32_t)idle_state != IDLE_EXIT_STATE) {
		target->sleep = ASLEEP;
	} else if (target->sleep == ASLEEP) {
		target->sleep = WOKEN;
		target->woken_ns = record->time_ns;
	}
}

/* Another interrupt came first, so it was the cause. Arm's IPIs pass here too, named "IPI". */
static void other_irq_hit(const struct subscription *subscription, struct cpu_bins *cpu,
			  const struct record *record)
{
	const uint8_t *name = NULL;
	size_t length = 0;

	if (subscription->fields[0])
		field_bytes(subscription->fields[0], record, &name, &length);
	if (length != strlen("IPI") || memcmp(name, "IPI", length) != 0)
		((struct ipi_state *)subscription->meter->state)->targets[cpu->cpu].sleep = AWAKE;
}

static void not_needed_hit(const struct subscription *subscription, struct cpu_bins *cpu,
			   const struct record *record)
{
	add(cpu, subscription->group, NOT_NEEDED_PART, record->time_ns, 1);
}

static void clear_waiting(struct meter *m, unsigned cpu, enum part part, uint64_t time_ns)
{
	struct ipi_target *target = &((struct ipi_state *)m->state)->targets[cpu];
	for (size_t i = 0; i < MAX_REASONS; i++)
		add(bins_of_cpu(m->bins, cpu), target->waiting[i].reason, part, time_ns,
		    target->waiting[i].count);
	*target = (struct ipi_target){ 0 };
}

static void lose_ipis(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns)
{
	clear_waiting(m, cpu->cpu, DROPPED_PART, time_ns);
}

static void finish_ipis(struct meter *m, uint64_t time_ns)
{
	for (unsigned cpu = 0; cpu < m->config->cpu_count; cpu++)
		clear_waiting(m, cpu, PENDING_PART, time_ns);
}

static void close_ipis(struct meter *m)
{
	free(m->state);
}

/* Subscribes to an event and up to two fields, and returns 1, if the kernel has them all. */
static int subscribe_if_present(struct meter *m, const char *tracepoint, subscription_function *hit,
				const char *first, const char *second, struct error *err)
{
	struct subscription subscription = { .hit = hit, .incidental = hit != send_hit };
	if (formats_find(m->config->formats, tracepoint, &subscription.format, NULL) < 0)
		return 0;

	subscription.fields[0] = first ? format_field(subscription.format, first, NULL) : NULL;
	subscription.fields[1] = second ? format_field(subscription.format, second, NULL) : NULL;
	if ((first && !subscription.fields[0]) || (second && !subscription.fields[1]))
		return 0;

	int rc = hit == send_hit && !second ? meter_group_by(m, &subscription, "reason", err) : 0;
	if (rc == 0)
		rc = meter_subscribe(m, subscription, err);
	return rc < 0 ? rc : 1;
}

static int subscribe_x86_sends(struct meter *m, struct error *err)
{
	struct ipi_state *state = m->state;
	int rc = subscribe_if_present(m, "ipi/ipi_send_cpu", send_hit, "cpu", "callback", err);
	if (rc > 0)
		rc = subscribe_if_present(m, "ipi/ipi_send_cpumask", send_hit, "cpumask",
					  "callback", err);
	if (rc <= 0)
		return rc;

	state->rescheduling = groups_declare(m->groups, RESCHEDULING);
	state->function_call = groups_declare(m->groups, FUNCTION_CALL);
	state->irq_work = groups_declare(m->groups, IRQ_WORK);
	if (m->config->symbol_address)
		state->call_callback = m->config->symbol_address(
			m->config->symbol_context, "generic_smp_call_function_single_interrupt");
	if (!state->call_callback)
		meter_remark(m,
			     "kernel addresses are hidden (kernel.kptr_restrict), so IPIs sent for "
			     "IRQ work are taken for function calls");
	return rc;
}

static int subscribe_sends_and_idle(struct meter *m, bool x86, struct error *err)
{
	struct ipi_state *state = m->state;

	/* Arm kernels from 6.4 have both families of send events, for the same IPIs. */
	int rc = x86 ? subscribe_x86_sends(m, err)
		     : subscribe_if_present(m, "ipi/ipi_raise", send_hit, "target_cpus", NULL, err);
	state->sees_sends = rc > 0;
	if (rc == 0)
		meter_remark(m,
			     "this kernel does not trace the sending of IPIs (x86 does from Linux "
			     "6.4), so it cannot show senders or latency");
	if (rc >= 0)
		rc = subscribe_if_present(m, "power/cpu_idle", idle_hit, "state", NULL, err);
	if (rc == 0)
		meter_remark(m, "this kernel lacks power/cpu_idle, so it cannot show wake-ups");
	if (rc >= 0)
		rc = subscribe_if_present(m, "irq/irq_handler_entry", other_irq_hit, "name", NULL,
					  err);
	if (rc >= 0)
		rc = subscribe_if_present(m, "irq_vectors/local_timer_entry", other_irq_hit, NULL,
					  NULL, err);
	if (rc >= 0)
		rc = subscribe_if_present(m, "sched/sched_wake_idle_without_ipi", not_needed_hit,
					  NULL, NULL, err);
	return rc < 0 ? rc : 0;
}

static int subscribe_receipt(struct meter *m, const struct interrupt *interrupt,
			     struct subscription where, struct error *err)
{
	if (m->counter->measure != MEASURE_LATENCY)
		return interrupt_measure(m, interrupt, where, err);
	where.hit = receive_hit;
	where.format = interrupt->entry;
	return meter_subscribe(m, where, err);
}

static int subscribe_x86_receipts(struct meter *m, struct error *err)
{
	static const char *const vectors[][2] = {
		{ "reschedule", RESCHEDULING },
		{ "call_function", FUNCTION_CALL },
		{ "call_function_single", FUNCTION_CALL },
		{ "irq_work", IRQ_WORK },
	};

	int rc = 0;
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(vectors); i++) {
		struct interrupt interrupt;
		struct subscription where = { .group = groups_declare(m->groups, vectors[i][1]) };
		if (interrupt_find_vector(m, vectors[i][0], m->counter->measure == MEASURE_TIME,
					  &interrupt))
			rc = subscribe_receipt(m, &interrupt, where, err);
	}
	return rc;
}

static int subscribe_arm_receipts(struct meter *m, struct error *err)
{
	static const char *const reasons[] = { RESCHEDULING, FUNCTION_CALL, TIMER_BROADCAST,
					       IRQ_WORK };
	struct interrupt interrupt = { 0 };
	int rc = meter_find(m, "ipi/ipi_entry", &interrupt.entry, err);
	if (rc == 0 && m->counter->measure == MEASURE_TIME)
		rc = meter_find(m, "ipi/ipi_exit", &interrupt.exit, err);
	if (rc < 0)
		return rc;

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		groups_declare(m->groups, reasons[i]);

	struct subscription where = { .format = interrupt.entry };
	rc = meter_group_by(m, &where, "reason", err);
	return rc < 0 ? rc : subscribe_receipt(m, &interrupt, where, err);
}

static int init_pairing(struct meter *m, struct error *err)
{
	static const struct meter_ops ops = { .lost = lose_ipis,
					      .finish = finish_ipis,
					      .close = close_ipis };

	m->state = calloc(1, sizeof(struct ipi_state) +
				     m->config->cpu_count * sizeof(struct ipi_target));
	if (!m->state)
		return error_no_memory(err);
	m->ops = &ops;
	m->ordered = true;
	return meter_make_groups(m, SERIES_TIMING, false, err);
}

int ipi_meter_open(struct meter *m, struct error *err)
{
	/* Some x86 kernels list Arm's events too, and never fire them. */
	struct interrupt reschedule;
	bool x86 = interrupt_find_vector(m, "reschedule", false, &reschedule);
	bool pairs = m->counter->measure == MEASURE_LATENCY;

	int rc = pairs ? init_pairing(m, err) : interrupt_meter_init(m, err);
	if (rc == 0)
		rc = x86 ? subscribe_x86_receipts(m, err) : subscribe_arm_receipts(m, err);
	return rc == 0 && pairs ? subscribe_sends_and_idle(m, x86, err) : rc;
}
