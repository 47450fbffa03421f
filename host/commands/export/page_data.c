#include "host/commands/export/page_data.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "host/text/json.h"
#include "support/text.h"

#define ELEMENT_START "<script type=\"application/json\" id=\"%s\">"
#define ELEMENT_END "</script>\n"

json_t *page_text(const char *text)
{
	struct buffer shown = { 0 };
	text_add_printable(&shown, text, strlen(text));
	json_t *string = shown.failed ? NULL : json_text(buffer_text(&shown));
	buffer_free(&shown);
	return string;
}

/* With no "<" in it, no name can close the element or open a comment. */
int page_write_json(FILE *out, const char *id, json_t *value, struct error *err)
{
	char *text = NULL;
	size_t length = 0;
	FILE *memory = open_memstream(&text, &length);
	if (!memory) {
		json_decref(value);
		return error_no_memory(err);
	}
	int rc = json_print(memory, value, JSON_ONE_LINE, err);
	if (fclose(memory) != 0 && rc == 0)
		rc = error_no_memory(err);

	fprintf(out, ELEMENT_START, id);
	for (size_t i = 0; rc == 0 && i < length; i++)
		if (text[i] == '<')
			fputs("\\u003c", out);
		else
			putc(text[i], out);
	fputs(ELEMENT_END, out);
	free(text);
	return rc;
}

static void write_column(FILE *out, const struct grid_lane *lane, const char *name, size_t offset)
{
	fprintf(out, ",\"%s\":[", name);
	for (size_t i = 0; i < lane->cells.count; i++) {
		double value;
		memcpy(&value, (const char *)&lane->cells.items[i] + offset, sizeof(value));
		fprintf(out, "%s%.0f", i ? "," : "", value);
	}
	putc(']', out);
}

static void write_lane(FILE *out, const struct grid_lane *lane, unsigned columns)
{
	bool has_several = false, has_open = false;
	fprintf(out, "{\"series\":%" PRId32 ",\"member\":%" PRId32 ",\"steps\":[",
		(int32_t)(uint32_t)(lane->key >> 32), (int32_t)(uint32_t)lane->key);
	for (size_t i = 0; i < lane->cells.count; i++) {
		const struct grid_cell *cell = &lane->cells.items[i];
		fprintf(out, "%s%" PRIu64, i ? "," : "", cell->index - (i ? cell[-1].index : 0));
		has_several |= cell->count > 1;
		has_open |= cell->open > 0;
	}
	putc(']', out);

	write_column(out, lane, "sum", offsetof(struct grid_cell, sum));
	if (lane->is_level)
		fprintf(out, ",\"first\":%" PRIu64, lane->first_ns);
	if (has_open || lane->is_level)
		write_column(out, lane, "open", offsetof(struct grid_cell, open));
	if (has_several && columns & PAGE_COUNT)
		write_column(out, lane, "count", offsetof(struct grid_cell, count));
	if (has_several && columns & PAGE_MIN)
		write_column(out, lane, "min", offsetof(struct grid_cell, min));
	if (has_several && columns & PAGE_MAX)
		write_column(out, lane, "max", offsetof(struct grid_cell, max));
	putc('}', out);
}

void page_write_grid(FILE *out, const char *id, const struct grid *g,
		     unsigned (*columns)(const void *context, uint64_t key), const void *context)
{
	fprintf(out, ELEMENT_START "{\"width\":%" PRIu64 ",\"lanes\":[\n", id, g->width_ns);
	for (size_t i = 0; i < g->lanes.count; i++) {
		const struct grid_lane *lane = &g->lanes.items[i];
		fputs(i ? ",\n" : "", out);
		write_lane(out, lane, columns ? columns(context, lane->key) : 0);
	}
	fputs("]}" ELEMENT_END, out);
}

/* Five numbers for each: the gap before it, its length, its label, its idle time and its count. */
static void write_slice_lane(FILE *out, const struct slice_lane *lane)
{
	fprintf(out, "{\"group\":%" PRIu32 ",\"slices\":[", (uint32_t)(lane->key >> 32));
	for (size_t i = 0; i < lane->slices.count; i++) {
		const struct slice *s = &lane->slices.items[i];
		uint64_t length_ns = s->to_ns - s->from_ns;
		fprintf(out, "%s%" PRIu64 ",%" PRIu64 ",%" PRId32 ",%" PRIu64 ",%" PRIu32,
			i ? "," : "", s->from_ns - (i ? s[-1].to_ns : 0), length_ns, s->label,
			length_ns - s->busy_ns, s->count);
	}
	fputs("]}", out);
}

void page_write_slices(FILE *out, const char *id, const struct slices *s)
{
	fprintf(out, ELEMENT_START "{\"grain\":%" PRIu64 ",\"lanes\":[\n", id, s->grain_ns);
	for (size_t i = 0; i < s->lanes.count; i++) {
		fputs(i ? ",\n" : "", out);
		write_slice_lane(out, &s->lanes.items[i]);
	}
	fputs("]}" ELEMENT_END, out);
}

static json_t *describe_stacks(const struct stack_tree *t)
{
	json_t *names = json_array(), *kinds = json_array();
	for (size_t i = 0; i < t->frames.entries.count; i++) {
		const struct string_entry *frame = t->frames.entries.items[i];
		json_array_append_new(names, page_text(frame->key));
		json_array_append_new(kinds, json_integer(stack_frame_kind(frame)));
	}
	json_t *parents = json_array(), *frames = json_array();
	for (size_t i = 0; i < t->nodes.count; i++) {
		json_array_append_new(parents, json_integer(t->nodes.items[i].parent));
		json_array_append_new(frames, json_integer(t->nodes.items[i].frame));
	}
	return json_pack("{s:o,s:o,s:o,s:o,s:b}", "names", names, "kinds", kinds, "parents",
			 parents, "frames", frames, "isFolded", t->is_folded);
}

int page_write_stacks(FILE *out, const char *name, const struct stack_tree *t, struct error *err)
{
	char id[32];
	text_format(id, sizeof(id), "%s-cells", name);
	page_write_grid(out, id, &t->grid, NULL, NULL);
	text_format(id, sizeof(id), "%s-stacks", name);
	return page_write_json(out, id, describe_stacks(t), err);
}
