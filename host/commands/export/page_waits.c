#include "host/commands/export/page_waits.h"

#include "host/commands/export/page_data.h"
#include "host/results/wait_tables.h"
#include "host/text/json.h"

static json_t *describe_cause(const struct wait_cause *cause)
{
	struct buffer text = { 0 };
	wait_describe_holder(&text, &cause->holder);
	json_t *pair = json_pack("[o,I]", text.failed ? NULL : page_text(buffer_text(&text)),
				 (json_int_t)cause->ns);
	buffer_free(&text);
	return pair;
}

static json_t *describe_wait(const struct waits *w, const struct found_wait *found)
{
	const struct wait *wait = &found->wait;
	json_t *object = json_object(), *causes = json_array(), *steps = json_array();
	for (size_t i = 0; i < wait->cause_count; i++)
		json_array_append_new(causes, describe_cause(&wait->causes[i]));
	for (size_t i = 0; i < wait->step_count; i++)
		json_array_append_new(steps, json_pack("[i,I]", (int)wait->steps[i].cause,
						       (json_int_t)wait->steps[i].ns));

	json_put(object, "kind", json_integer(wait->kind));
	json_put(object, "name", page_text(wait->thread.name));
	json_put(object, "tid", json_integer(wait->thread.tid));
	json_put(object, "pid",
		 json_integer(tasks_identify(stream_tasks(w->stream), found->thread_key).pid));
	json_put(object, "cpu", json_integer(found->cpu));
	json_put(object, "from", json_u64(found->from_ns));
	json_put(object, "to", json_u64(found->from_ns + wait->length_ns));
	json_put(object, "isUnfinished", json_boolean(wait->is_unfinished));
	json_put(object, "causes", causes);
	json_put(object, "steps", steps);
	return object;
}

json_t *page_waits(const struct waits *w)
{
	json_t *list = json_array();
	for (size_t kind = 0; kind < WAIT_KINDS; kind++)
		for (size_t i = 0; i < w->worst[kind].count; i++)
			json_array_append_new(list, describe_wait(w, w->worst[kind].items[i]));
	return list;
}
