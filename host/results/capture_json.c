#include "host/results/capture_json.h"

#include "host/stream/trigger_marks.h"

static json_t *text_or_null(const char *text)
{
	return json_text(*text ? text : NULL);
}

static json_t *list_triggers(const struct stream *s)
{
	const struct trigger_mark *marks;
	json_t *list = json_array();
	for (size_t i = 0, count = stream_triggers(s, &marks); i < count; i++) {
		json_t *mark = json_object();
		json_put(mark, "time_ns", json_u64(marks[i].time_ns));
		json_put(mark, "cause", json_text(marks[i].cause));
		json_put(mark, "text", json_text(marks[i].words));
		json_array_append_new(list, mark);
	}
	return list;
}

json_t *json_capture(const struct stream *s)
{
	const struct stream_info *info = stream_info(s);
	json_t *object = json_object();
	json_put(object, "source", json_text(info->source));
	json_put(object, "target", text_or_null(info->target_name));
	json_put(object, "uname", text_or_null(info->uname));
	json_put(object, "cpus", json_u64(info->cpu_count));
	json_put(object, "protocol", json_u64(info->protocol));
	json_put(object, "extended", json_boolean(info->extended));
	json_put(object, "start_unix_ns",
		 info->origin_realtime_ns ? json_u64(info->origin_realtime_ns) : json_null());
	json_put(object, "duration_ns", json_u64(info->duration_ns));
	json_put(object, "resolution_ns",
		 info->has_resolution ? json_u64(info->resolution_ns) : json_null());
	json_put(object, "collector", text_or_null(info->collector));
	json_put(object, "command", text_or_null(info->command));
	json_put(object, "command_status",
		 info->has_command_status ? json_u64(info->command_status) : json_null());
	json_put(object, "triggers", list_triggers(s));

	struct buffer part = { 0 };
	narrowing_describe(stream_narrowing(s), &part);
	json_put(object, "narrowed_to", part.failed ? NULL : text_or_null(buffer_text(&part)));
	json_put(object, "span_ns", json_u64(stream_span_ns(s)));
	buffer_free(&part);
	return object;
}
