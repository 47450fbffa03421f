#include "daemon/sources/bpf/summable.h"

#include "daemon/sources/bpf/call_numbers.h"
#include "daemon/system/machine/namespaces.h"
#include "events/decode/syscall.h"
#include "support/array.h"
#include "support/text.h"

#define SWITCH "sched/sched_switch"
#define IDLE "power/cpu_idle"

static const struct origin {
	const char *tracepoint;
	const char *field;
	enum sums_word word;
} origins[] = {
	{ IDLE, "state", 0 },
	{ IDLE, "cpu_id", 1 },
	{ SWITCH, "prev_pid", WORD_PREV_PID },
	{ SWITCH, "prev_prio", WORD_PREV_PRIO },
	{ SWITCH, "next_pid", WORD_NEXT_PID },
	{ SWITCH, "next_prio", WORD_NEXT_PRIO },
	{ "raw_syscalls/sys_enter", "id", WORD_CALL },
	{ "raw_syscalls/sys_exit", "id", WORD_CALL },
	{ "raw_syscalls/sys_exit", "ret", 0 },
	{ "irq/irq_handler_entry", "irq", 0 },
	{ "irq/irq_handler_exit", "irq", 0 },
	{ "irq/irq_handler_exit", "ret", 2 },
	{ "irq/softirq_entry", "vec", 0 },
	{ "irq/softirq_exit", "vec", 0 },
	{ "irq/softirq_raise", "vec", 0 },
};

/* -1 if only a record has the field. */
static int find_word(const struct format *format, const struct field *field)
{
	if (field->type != FIELD_INTEGER)
		return -1;
	if (text_equal(field->name, "common_pid"))
		return WORD_TID;

	/* After the common fields come the call's number, and its arguments or its result. */
	ptrdiff_t place = field - &format->fields[format->common_count];
	if (syscall_is_event(format) && place >= 0 && place <= WORD_ARGUMENTS)
		return place ? (int)place - 1 : WORD_CALL;

	for (const struct origin *o = origins; o < origins + ARRAY_SIZE(origins); o++)
		if (text_equal(o->tracepoint, format->tracepoint) &&
		    text_equal(o->field, field->name))
			return (int)o->word;
	return -1;
}

static int find_ingredient(struct summable *s, const struct field *field, struct ingredient *out,
			   struct error *err)
{
	int word = find_word(s->event->format, field);
	if (word < 0 || !field->size || field->size > sizeof(uint64_t))
		return error_set(err, ENOTSUP, "only its records have the field %s", field->name);

	*out = (struct ingredient){ .word = (uint8_t)word,
				    .spare_bits = (uint8_t)(64 - 8 * field->size),
				    .is_signed = field->is_signed,
				    .is_used = true };
	if (word < WORD_ARGUMENTS && (uint32_t)word >= s->argument_count)
		s->argument_count = (uint32_t)word + 1;
	return 0;
}

static int find_recipe(struct summable *s, struct error *err)
{
	const struct channel_event *event = s->event;
	struct recipe *recipe = &s->recipe;
	int rc = 0;

	recipe->tid_mask = event->by_thread ? -1 : 0;
	recipe->is_keyed = event->by_thread || event->key_count;
	for (size_t i = 0; rc == 0 && i < event->key_count; i++)
		rc = find_ingredient(s, event->keys[i], &recipe->keys[i], err);
	for (size_t i = 0; rc == 0 && i < event->summed_count; i++) {
		rc = find_ingredient(s, event->summed[i], &recipe->sums[i], err);
		if (!recipe->sums[i].spare_bits && !recipe->sums[i].is_signed)
			recipe->unsigned_sums |= (uint8_t)(1U << i);
	}
	return rc;
}

/*
 * A call's tracepoints neither nest nor fire in an interrupt. But from Linux 7.0 their programs can
 * be preempted, and until one goes on, the kernel skips it for the CPU's other tasks.
 */
static int find_call(const struct source_env *env, struct summable *s, struct error *err)
{
	const char *event = s->event->format->event;
	bool is_entry = text_starts_with(event, "sys_enter");

	s->program = is_entry ? "sum_entries" : "sum_exits";
	s->raw_tracepoint = is_entry ? "sys_enter" : "sys_exit";
	s->call = EVERY_CALL;
	if (env->machine->preempts && machine_kernel_at_least(env->machine, 7, 0))
		s->risk = RISK_COUNTED_SKIPS;
	if (text_equal(event, s->raw_tracepoint))
		return 0;

	s->call = call_number_find(event + strlen(s->raw_tracepoint) + 1);
	if (s->call < 0 || s->call >= SUMS_MAX_CALLS)
		return error_set(err, ENOTSUP, "this gatord was built without that call's number");
	return 0;
}

/* What users define has no raw tracepoint, but may bear the name of one. */
static bool is_users_event(const struct format *format)
{
	return format_field(format, "__probe_ip", NULL) ||
	       format_field(format, "__probe_func", NULL) ||
	       text_starts_with(format->tracepoint, "eprobes/") ||
	       text_starts_with(format->tracepoint, "synthetic/") ||
	       text_starts_with(format->tracepoint, "user_events");
}

/*
 * A kernel may skip a program: always if it is already running on that CPU, and some, without a
 * word, in an interrupt. A switch and idling happen with interrupts off, and never inside one.
 */
static int find_program(const struct source_env *env, struct summable *s, struct error *err)
{
	const struct format *format = s->event->format;

	s->is_call =
		(text_starts_with(format->tracepoint, "syscalls/") && syscall_is_event(format)) ||
		text_starts_with(format->tracepoint, "raw_syscalls/");
	if (s->is_call)
		return find_call(env, s, err);
	if (!env->scope->system_wide)
		return error_set(err, ENOTSUP, "of an application, only system calls are summed");
	if (is_users_event(format))
		return error_set(err, ENOTSUP, "it is not one of the kernel's own tracepoints");

	s->program = text_equal(format->tracepoint, SWITCH) ? "sum_switches" : "sum_any";
	s->raw_tracepoint = format->event;
	if (!text_equal(format->tracepoint, SWITCH) && !text_equal(format->tracepoint, IDLE))
		s->risk = RISK_UNCOUNTED_SKIPS;
	return 0;
}

int summable_find(const struct source_env *env, const struct channel_event *event,
		  struct summable *out, struct error *err)
{
	*out = (struct summable){ .event = event };
	if (event->needs_records)
		return error_set(err, ENOTSUP, "a counter needs its single hits");
	if ((event->by_thread || !env->scope->system_wide) && !in_initial_pid_namespace())
		return error_set(err, ENOTSUP, "this pid namespace has other ids for threads");

	int rc = find_program(env, out, err);
	if (rc == 0 && out->risk != RISK_NONE && !env->settings->sums_at_risk)
		rc = error_set(err, ENOTSUP, "%s",
			       out->risk == RISK_COUNTED_SKIPS
				       ? "this kernel can preempt a BPF program, and then skips it"
				       : "a BPF program could miss some of its hits");
	return rc < 0 ? rc : find_recipe(out, err);
}
