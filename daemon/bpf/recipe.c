#include "daemon/bpf/recipe.h"

#include "daemon/bpf/btf.h"
#include "support/array.h"
#include "support/text.h"

/* No field here is wider than 32 bits, so a sum cannot overflow. */
static const struct origin {
	const char *tracepoint;
	const char *field;
	unsigned argument;
	const char *task_member; /* NULL if the argument is the value itself */
} origins[] = {
	{ "power/cpu_idle", "state", 0, NULL },
	{ "sched/sched_switch", "prev_pid", 1, "pid" },
	{ "sched/sched_switch", "prev_prio", 1, "prio" },
	{ "sched/sched_switch", "next_pid", 2, "pid" },
	{ "sched/sched_switch", "next_prio", 2, "prio" },
};

/*
 * A kernel may skip a program: always if it is already running on that CPU, and some, without a
 * word, in an interrupt. These two neither nest nor fire in one.
 */
static bool is_never_skipped(const char *tracepoint)
{
	return text_equal(tracepoint, "sched/sched_switch") ||
	       text_equal(tracepoint, "power/cpu_idle");
}

static int find_ingredient(const struct format *format, const struct field *field,
			   struct ingredient *out, struct error *err)
{
	for (const struct origin *o = origins; o < origins + ARRAY_SIZE(origins); o++) {
		if (!text_equal(o->tracepoint, format->tracepoint) ||
		    !text_equal(o->field, field->name))
			continue;

		*out = (struct ingredient){ .argument = o->argument,
					    .is_member = o->task_member != NULL };
		if (!out->is_member)
			return 0;
		return btf_member_offset(KERNEL_BTF, "task_struct", o->task_member, &out->offset,
					 err);
	}
	return error_set(err, ENOTSUP, "only its records have the field %s", field->name);
}

int recipe_for(const struct channel_event *event, struct recipe *out, struct error *err)
{
	if (!is_never_skipped(event->format->tracepoint))
		return error_set(err, ENOTSUP, "a BPF program could miss some of its hits");
	if (event->needs_records)
		return error_set(err, ENOTSUP, "a counter needs its single hits");

	*out = (struct recipe){ .event = event };
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < event->summed_count; i++)
		rc = find_ingredient(event->format, event->summed[i], &out->ingredients[i], err);
	return rc;
}
