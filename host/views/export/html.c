/* Writes the timeline page: its fixed parts (../page) around the capture's data, as JSON. */
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "host/common/json.h"
#include "host/common/verdict.h"
#include "host/views/export/timeline.h"
#include "support/text.h"

extern const char page_head[], page_style[], page_body[], page_script[];

static const char *const kind_names[] = {
	[SERIES_AMOUNT] = "amount",
	[SERIES_LEVEL] = "level",
	[SERIES_TIMING] = "timing",
	[SERIES_LOG] = "amount",
};

/* Control characters are spelt out, as on a terminal, so that a name shows all that it holds. */
static json_t *shown_text(const char *text)
{
	struct buffer shown = { 0 };
	text_add_printable(&shown, text, strlen(text));
	json_t *string = json_text(buffer_text(&shown));
	buffer_free(&shown);
	return string;
}

static json_t *describe_counter(const struct counter *counter)
{
	json_t *object = json_counter(counter);
	json_put(object, "display", json_text(counter->display));
	json_put(object, "isLatency", json_boolean(counter->measure == MEASURE_LATENCY));
	return object;
}

static json_t *describe_series(const struct timeline *t, const struct stream_series *s)
{
	char total[WIDE_TEXT_BYTES];
	json_t *object = json_object();
	json_put(object, "id", json_integer(s->series.id));
	json_put(object, "label", shown_text(s->label));
	json_put(object, "counter", shown_text(s->counter->id));
	json_put(object, "group", shown_text(s->series.group));
	json_put(object, "part", shown_text(s->series.part));
	json_put(object, "kind", json_string(kind_names[s->series.kind]));
	json_put(object, "perCpu", json_boolean(series_is_per_cpu(s)));
	json_put(object, "isPolled", json_boolean(series_is_polled_delta(s)));
	json_put(object, "total", json_string(wide_format(t->totals.items[s->series.id], total)));
	json_put(object, "about", describe_counter(s->counter));
	return object;
}

/* Those that have a lane, and so a value. */
static json_t *list_series(const struct timeline *t)
{
	json_t *list = json_array();
	struct map listed = { 0 };
	for (size_t i = 0; i < t->cpus.lanes.count; i++) {
		uint32_t id = (uint32_t)(t->cpus.lanes.items[i].key >> 32);
		if (id != TIMELINE_RUNNING && !map_find(&listed, id) && map_put(&listed, id, 0))
			json_array_append_new(
				list, describe_series(t, stream_series(t->job->stream, id)));
	}
	map_free(&listed);
	return list;
}

/* All that were recorded, so that the page can name those that have no values. */
static json_t *list_counters(const struct timeline *t)
{
	const struct stream *stream = t->job->stream;
	json_t *list = json_array();
	for (size_t i = 0; i < stream_counter_count(stream) && !t->job->choice->patterns.count;
	     i++) {
		const struct counter *counter = stream_counter(stream, i);
		if (!counter->derived && strcmp(counter->id, LOST_EVENTS_COUNTER) != 0)
			json_array_append_new(list, shown_text(counter->id));
	}
	return list;
}

static json_t *list_threads(const struct timeline *t)
{
	const struct tasks *tasks = stream_tasks(t->job->stream);
	json_t *object = json_object();
	for (size_t i = 0; i < t->threads.lanes.count; i++) {
		int32_t tid = (int32_t)(uint32_t)t->threads.lanes.items[i].key;
		const char *name = tid == TIMELINE_OTHER_THREADS
					   ? "(other threads)"
					   : tasks_name(tasks, tid, TASKS_LATEST);
		char key[16];
		text_format(key, sizeof(key), "%" PRId32, tid);
		json_put(object, key,
			 json_pack("{s:o,s:i}", "name", shown_text(name ? name : ""), "pid",
				   (int)tasks_pid(tasks, tid)));
	}
	return object;
}

static json_t *list_marks(const struct timeline *t)
{
	json_t *list = json_array();
	for (size_t i = 0; i < t->marks.count; i++) {
		const struct notice *notice = &t->marks.items[i].notice;
		struct buffer text = { 0 };
		export_describe_notice(&text, notice);

		json_t *mark = json_object();
		json_put(mark, "from", json_u64(notice->from_ns));
		json_put(mark, "to", json_u64(notice->to_ns));
		json_put(mark, "isLoss", json_boolean(notice->kind != NOTICE_COARSENED));
		json_put(mark, "text", shown_text(buffer_text(&text)));
		json_array_append_new(list, mark);
		buffer_free(&text);
	}
	return list;
}

/* Text that a function writes to a stream. The caller frees `text`, which is NULL on failure. */
struct memory_file {
	char *text;
	size_t length;
	FILE *file;
};

static bool memory_file_open(struct memory_file *m)
{
	*m = (struct memory_file){ 0 };
	m->file = open_memstream(&m->text, &m->length);
	return m->file;
}

static json_t *describe_verdict(const struct stream *stream)
{
	struct memory_file m;
	if (!memory_file_open(&m))
		return NULL;
	verdict_print(m.file, stream);
	fclose(m.file);

	json_t *object = json_object();
	json_put(object, "isComplete", json_boolean(verdict_is_complete(stream)));
	json_put(object, "text", json_text(m.text));
	free(m.text);
	return object;
}

static json_t *describe_capture(const struct timeline *t)
{
	const struct stream_info *info = stream_info(t->job->stream);
	json_t *object = json_object();
	json_put(object, "source", shown_text(info->source));
	json_put(object, "target", shown_text(info->target_name));
	json_put(object, "uname", shown_text(info->uname));
	json_put(object, "cpus", json_integer(info->cpu_count));
	json_put(object, "startedNs", json_u64(info->origin_realtime_ns));
	json_put(object, "resolutionNs", json_u64(info->resolution_ns));
	json_put(object, "from", json_u64(t->job->choice->from_ns));
	json_put(object, "to", json_u64(export_end_ns(t->job)));
	json_put(object, "verdict", describe_verdict(t->job->stream));
	json_put(object, "counters", list_counters(t));
	json_put(object, "series", list_series(t));
	json_put(object, "threads", list_threads(t));
	json_put(object, "marks", list_marks(t));
	return object;
}

/* With no "<" in it, no name can close the element or open a comment. */
static int write_capture(const struct timeline *t, FILE *out, struct error *err)
{
	struct memory_file m;
	if (!memory_file_open(&m))
		return error_no_memory(err);
	int rc = json_print(m.file, describe_capture(t), JSON_ONE_LINE, err);
	if (fclose(m.file) != 0 && rc == 0)
		rc = error_no_memory(err);

	fputs("<script type=\"application/json\" id=\"capture\">", out);
	for (size_t i = 0; rc == 0 && i < m.length; i++)
		if (m.text[i] == '<')
			fputs("\\u003c", out);
		else
			putc(m.text[i], out);
	fputs("</script>\n", out);
	free(m.text);
	return rc;
}

static void write_column(FILE *out, const struct lane *lane, const char *name, size_t offset)
{
	fprintf(out, ",\"%s\":[", name);
	for (size_t i = 0; i < lane->cells.count; i++) {
		double value;
		memcpy(&value, (const char *)&lane->cells.items[i] + offset, sizeof(value));
		fprintf(out, "%s%.0f", i ? "," : "", value);
	}
	putc(']', out);
}

/* Whether count, min, max and last add nothing to what sum says. */
static bool has_single_values(const struct lane *lane)
{
	for (size_t i = 0; i < lane->cells.count; i++)
		if (lane->cells.items[i].count > 1)
			return false;
	return true;
}

static void write_extremes(FILE *out, const struct lane *lane, enum series_kind kind)
{
	write_column(out, lane, "max", offsetof(struct cell, max));
	if (kind == SERIES_LEVEL || kind == SERIES_TIMING)
		write_column(out, lane, "count", offsetof(struct cell, count));
	if (kind == SERIES_LEVEL) {
		write_column(out, lane, "min", offsetof(struct cell, min));
		write_column(out, lane, "last", offsetof(struct cell, last));
	}
}

static void write_lane(const struct timeline *t, const struct grid *g, const struct lane *lane)
{
	FILE *out = t->job->out;
	uint32_t series = (uint32_t)(lane->key >> 32);
	fprintf(out, "{\"series\":%" PRId32 ",\"member\":%" PRId32 ",\"steps\":[", (int32_t)series,
		(int32_t)(uint32_t)lane->key);
	for (size_t i = 0; i < lane->cells.count; i++) {
		const struct cell *cell = &lane->cells.items[i];
		fprintf(out, "%s%" PRIu64, i ? "," : "", cell->index - (i ? cell[-1].index : 0));
	}
	putc(']', out);

	write_column(out, lane, "sum", offsetof(struct cell, sum));
	if (g == &t->cpus && !has_single_values(lane))
		write_extremes(out, lane, stream_series(t->job->stream, series)->series.kind);
	putc('}', out);
}

static void write_grid(const struct timeline *t, const char *id, const struct grid *g)
{
	FILE *out = t->job->out;
	fprintf(out,
		"<script type=\"application/json\" id=\"%s\">{\"width\":%" PRIu64 ",\"lanes\":[\n",
		id, g->width_ns);
	for (size_t i = 0; i < g->lanes.count; i++) {
		fputs(i ? ",\n" : "", out);
		write_lane(t, g, &g->lanes.items[i]);
	}
	fputs("]}</script>\n", out);
}

static int write_page(void *context, struct error *err)
{
	struct timeline *t = context;
	FILE *out = t->job->out;
	int rc = timeline_settle(t, err);
	if (rc < 0)
		return rc;

	fprintf(out, "%s<style>\n%s</style>\n%s", page_head, page_style, page_body);
	rc = write_capture(t, out, err);
	write_grid(t, "cpu-cells", &t->cpus);
	write_grid(t, "bucket-cells", &t->buckets);
	write_grid(t, "thread-cells", &t->threads);
	fprintf(out, "<script>\n%s</script>\n", page_script);
	return rc;
}

const struct export_format export_html = {
	.name = "html",
	.suffixes = { ".html", ".htm" },
	.bins_itself = true,
	.open = timeline_open,
	.row = timeline_row,
	.notice = timeline_notice,
	.task_switch = timeline_switch,
	.finish = write_page,
	.close = timeline_close,
};
