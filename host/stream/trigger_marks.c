#include "host/stream/trigger_marks.h"

#include <string.h>

#include "host/stream/dispatcher.h"

#define LIMIT_MARKS 10000

void trigger_marks_add(struct dispatcher *o, const char *text)
{
	struct trigger_marks *marks = &o->triggers;
	if (marks->list.count == LIMIT_MARKS) {
		dispatcher_report(o, NOTICE_REMARK, NO_CPU, 1,
				  "only the first 10,000 marks of triggers are shown");
		return;
	}

	struct trigger_mark mark;
	char *copy = arena_copy_items(&o->arena, text, strlen(text) + 1, 1);
	if (copy && !trigger_mark_read(&mark, copy)) {
		dispatcher_damage(o, "marks of triggers");
		return;
	}
	if (!copy || !array_push(&marks->list, mark)) {
		dispatcher_out_of_memory(o);
		return;
	}

	struct trigger_mark *items = marks->list.items;
	size_t place = marks->list.count - 1;
	for (; place > marks->released && items[place - 1].time_ns > mark.time_ns; place--)
		items[place] = items[place - 1];
	items[place] = mark;
}

void trigger_marks_release(struct dispatcher *o, uint64_t time_ns)
{
	struct trigger_marks *marks = &o->triggers;
	/* A mark belongs to no thread and no CPU. */
	if (narrowing_limits_threads(&o->narrowing) || o->narrowing.has_cpus)
		return;
	while (marks->released < marks->list.count &&
	       marks->list.items[marks->released].time_ns < time_ns) {
		const struct trigger_mark *mark = &marks->list.items[marks->released++];
		const struct series wanted = { .kind = SERIES_AMOUNT,
					       .counter = TRIGGERS_COUNTER,
					       .group = mark->cause,
					       .part = "" };
		dispatcher_sample(o,
				  &(struct sample){ .time_ns = mark->time_ns,
						    .series = dispatcher_series(o, &wanted, true),
						    .value = 1 });
	}
}
