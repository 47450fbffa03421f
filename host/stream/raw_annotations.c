#include "host/stream/raw_annotations.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/wire.h"
#include "support/text.h"

/* Of a longer message, the start is read. */
#define LIMIT_MESSAGE_BYTES 16384
#define LIMIT_TEXT_BYTES (16U << 20)
#define LIMIT_ITEMS (1U << 18)

#define COLOUR_BYTES 4

/* A digit and a newline, then the thread, the process and a flag. */
#define GREETING_TAIL_BYTES 11

enum annotation_code {
	CODE_TEXT = 1,
	CODE_COLOURED_TEXT = 2,
	CODE_CHANNEL_NAME = 3,
	CODE_GROUP_NAME = 4,
	CODE_IMAGE = 5,
	CODE_MARKER = 6,
	CODE_COLOURED_MARKER = 7,
	CODE_COUNTER = 8,
	CODE_COUNTER_VALUE = 9,
};

/* The numbers with which a counter's definition starts. */
enum {
	NUMBER_ID = 0,
	NUMBER_CLASS = 2,
	NUMBER_DIVISOR = 4,
	NUMBER_ACTIVITIES = 10,
	NUMBERS = 12,
};

#define CLASS_DELTA 1

struct program_counter {
	const char *name;
	const char *units;
	enum phase_kind kind;
	uint32_t divisor;
};

struct early_value {
	uint64_t key;
	uint32_t id;
	struct phase phase;
};

void raw_annotations_free(struct raw_annotations *a)
{
	string_map_free(&a->texts);
	map_free(&a->channel_names);
	free(a->counters.items);
	map_free(&a->counter_places);
	free(a->early.items);
}

static bool has_room(struct raw_annotations *a, size_t count)
{
	if (count < LIMIT_ITEMS && a->texts.length < LIMIT_TEXT_BYTES)
		return true;
	dispatcher_report(a->phases->dispatcher, NOTICE_LIMIT, NO_CPU, 1,
			  "programs named too many annotation channels or counters, or gave too "
			  "many values of a counter before they defined it");
	return false;
}

static const struct string_entry *keep_text(struct raw_annotations *a, const char *text)
{
	const struct string_entry *kept = string_map_find(&a->texts, text);
	return kept ? kept : string_map_put(&a->texts, text, a->texts.entries.count);
}

/* The rest of a message. */
static const char *read_text(struct cursor *in, char text[PHASE_NAME_BYTES])
{
	size_t length = cursor_left(in) < PHASE_NAME_BYTES ? cursor_left(in) : PHASE_NAME_BYTES - 1;
	if (length)
		memcpy(text, in->next, length);
	text[length] = '\0';
	return text;
}

static struct phase read_time(const struct raw_annotations *a, const struct annotating_thread *t,
			      struct cursor *in)
{
	uint64_t time_ns = dispatcher_since_origin(a->phases->dispatcher, unpack_u64(in));
	if (time_ns > INT64_MAX)
		cursor_fail(in);
	return (struct phase){ .channel = "",
			       .pid = t->pid,
			       .tid = t->tid,
			       .from_ns = time_ns,
			       .to_ns = time_ns,
			       .divisor = 1 };
}

/* A channel shows one text at a time, and an empty text only ends the one before. */
static void take_channel(struct raw_annotations *a, const struct annotating_thread *t, uint8_t code,
			 struct cursor *in)
{
	char text[PHASE_NAME_BYTES];
	struct phase phase = read_time(a, t, in);
	phase.lane = unpack_u32(in);
	if (code == CODE_COLOURED_TEXT)
		unpack_raw(in, COLOUR_BYTES);
	else if (code == CODE_CHANNEL_NAME)
		unpack_u32(in);
	phase.name = read_text(in, text);
	if (in->failed)
		return;

	uint64_t key = phase_key(KEY_OF_CHANNEL, t->number, phase.lane);
	if (code != CODE_CHANNEL_NAME) {
		const uint64_t *name = map_find(&a->channel_names, key);
		phase.channel = name ? a->texts.entries.items[*name]->key : "";
		phase_reader_end(a->phases, key, phase.from_ns);
		if (*text)
			phase_reader_begin(a->phases, key, &phase);
	} else if (has_room(a, a->channel_names.count)) {
		const struct string_entry *name = keep_text(a, text);
		if (!name || !map_put(&a->channel_names, key, name->value))
			dispatcher_out_of_memory(a->phases->dispatcher);
	}
}

/* An image is a marker with a picture after its text's NUL. */
static void take_marker(struct raw_annotations *a, const struct annotating_thread *t, uint8_t code,
			struct cursor *in)
{
	char text[PHASE_NAME_BYTES];
	struct phase phase = read_time(a, t, in);
	if (code == CODE_COLOURED_MARKER)
		unpack_raw(in, COLOUR_BYTES);
	phase.kind = PHASE_MARKER;
	phase.name = *read_text(in, text) ? text : code == CODE_IMAGE ? "(image)" : "(marker)";
	if (!in->failed)
		phase_reader_emit(a->phases, &phase);
}

static uint64_t counter_key(const struct annotating_thread *t, uint32_t id)
{
	return phase_key(KEY_OF_COUNTER, t->shares_ids ? 0 : (uint32_t)t->pid, id);
}

static bool emit_value(struct raw_annotations *a, uint64_t key, struct phase phase)
{
	const uint64_t *place = map_find(&a->counter_places, key);
	if (!place)
		return false;
	const struct program_counter *counter = &a->counters.items[*place];
	phase.kind = counter->kind;
	phase.name = counter->name;
	phase.channel = counter->units;
	phase.divisor = counter->divisor;
	phase_reader_emit(a->phases, &phase);
	return true;
}

static void take_counter(struct raw_annotations *a, const struct annotating_thread *t,
			 struct cursor *in)
{
	uint32_t numbers[NUMBERS];
	for (size_t i = 0; i < NUMBERS; i++)
		numbers[i] = (uint32_t)unpack_i64(in);
	unpack_raw(in, COLOUR_BYTES);
	for (uint32_t i = 0; i < numbers[NUMBER_ACTIVITIES] && unpack_cstring(in); i++)
		unpack_raw(in, COLOUR_BYTES);
	const char *title = unpack_cstring(in), *own_name = unpack_cstring(in);
	const char *own_units = unpack_cstring(in);
	if (in->failed || !has_room(a, a->counters.count))
		return;

	char text[PHASE_NAME_BYTES];
	text_format(text, sizeof(text), "%s%s%s", title, *title && *own_name ? ": " : "", own_name);
	const struct string_entry *name = keep_text(a, text), *units = keep_text(a, own_units);
	if (!name || !units ||
	    !array_push(&a->counters,
			(struct program_counter){
				name->key, units->key,
				numbers[NUMBER_CLASS] == CLASS_DELTA ? PHASE_AMOUNT : PHASE_LEVEL,
				numbers[NUMBER_DIVISOR] ? numbers[NUMBER_DIVISOR] : 1 }) ||
	    !map_put(&a->counter_places, counter_key(t, numbers[NUMBER_ID]), a->counters.count - 1))
		dispatcher_out_of_memory(a->phases->dispatcher);
}

/* One thread may define a counter and another use it, and their streams come in any order. */
static void take_value(struct raw_annotations *a, const struct annotating_thread *t,
		       struct cursor *in)
{
	struct early_value value = { .phase = read_time(a, t, in) };
	unpack_i64(in); /* the CPU */
	value.id = (uint32_t)unpack_i64(in);
	value.key = counter_key(t, value.id);
	value.phase.value = unpack_i64(in);
	if (!in->failed && !emit_value(a, value.key, value.phase) && has_room(a, a->early.count) &&
	    !array_push(&a->early, value))
		dispatcher_out_of_memory(a->phases->dispatcher);
}

void raw_annotations_finish(struct raw_annotations *a)
{
	for (size_t i = 0; i < a->early.count; i++) {
		struct early_value *value = &a->early.items[i];
		char name[32];
		if (emit_value(a, value->key, value->phase))
			continue;
		struct phase phase = value->phase;
		text_format(name, sizeof(name), "(counter %#" PRIx32 ")", value->id);
		phase.kind = PHASE_LEVEL;
		phase.name = name;
		phase_reader_emit(a->phases, &phase);
	}
	a->early.count = 0;
}

static void take_message(struct raw_annotations *a, const struct annotating_thread *t, uint8_t code,
			 struct cursor *in)
{
	if (code >= CODE_TEXT && code <= CODE_CHANNEL_NAME)
		take_channel(a, t, code, in);
	else if (code >= CODE_IMAGE && code <= CODE_COLOURED_MARKER)
		take_marker(a, t, code, in);
	else if (code == CODE_COUNTER)
		take_counter(a, t, in);
	else if (code == CODE_COUNTER_VALUE)
		take_value(a, t, in);
	else if (code != CODE_GROUP_NAME)
		dispatcher_report(a->phases->dispatcher, NOTICE_REMARK, NO_CPU, 1,
				  "annotations of activities and activity maps are not shown");
	if (in->failed)
		dispatcher_damage(a->phases->dispatcher, "annotations");
}

static bool read_greeting(struct raw_annotations *a, struct annotating_thread *t, struct cursor *in)
{
	if (cursor_left(in) < GREETING_TAIL_BYTES)
		return false;
	const uint8_t *version = unpack_raw(in, 2);
	t->tid = (int32_t)unpack_le32(in);
	t->pid = (int32_t)unpack_le32(in);
	t->shares_ids = *unpack_raw(in, 1);
	t->number = ++a->threads_seen;
	t->is_unreadable = version[0] < '3' || version[0] > '5' || version[1] != '\n';
	if (t->is_unreadable)
		dispatcher_damage(a->phases->dispatcher, "annotations of an unknown version");
	return !t->is_unreadable;
}

static bool read_message(struct raw_annotations *a, struct annotating_thread *t, struct cursor *in)
{
	size_t skipped = t->to_skip < cursor_left(in) ? t->to_skip : cursor_left(in);
	if (skipped)
		unpack_raw(in, skipped);
	t->to_skip -= (uint32_t)skipped;
	if (cursor_left(in) < WIRE_HEADER_BYTES)
		return false;

	uint32_t length = unpack_le32_at(in->next + 1);
	uint32_t used = length < LIMIT_MESSAGE_BYTES ? length : LIMIT_MESSAGE_BYTES;
	if (cursor_left(in) < WIRE_HEADER_BYTES + used)
		return false;
	const uint8_t *message = unpack_raw(in, WIRE_HEADER_BYTES + used);
	struct cursor body = cursor_over(message + WIRE_HEADER_BYTES, used);
	t->to_skip = length - used;
	take_message(a, t, message[0], &body);
	return true;
}

void raw_annotations_read(struct raw_annotations *a, struct annotating_thread *t,
			  const uint8_t *bytes, size_t length)
{
	if (t->is_unreadable || !a->phases->watches.count || !length)
		return;
	buffer_add(&t->pending, bytes, length);
	if (t->pending.failed) {
		dispatcher_out_of_memory(a->phases->dispatcher);
		return;
	}
	struct cursor in = cursor_over(t->pending.data, t->pending.length);
	while (t->number ? read_message(a, t, &in) : read_greeting(a, t, &in))
		continue;
	buffer_consume(&t->pending, t->pending.length - cursor_left(&in));
	if (!t->pending.length)
		buffer_free(&t->pending);
}
