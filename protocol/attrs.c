#include "protocol/attrs.h"

#include <linux/perf_event.h>
#include <string.h>

#define END_OF_COUNTERS (-1)

static uint32_t attr_size(const void *attr)
{
	uint32_t size;
	memcpy(&size, (const uint8_t *)attr + offsetof(struct perf_event_attr, size), sizeof(size));
	return size;
}

void attrs_begin(struct buffer *out)
{
	pack_i32(out, FRAME_PERF_ATTRS);
	pack_i32(out, 0);
}

void attrs_write_attr(struct buffer *out, const void *attr, uint32_t key)
{
	pack_i32(out, ATTRS_ATTR);
	buffer_add(out, attr, attr_size(attr));
	pack_u32(out, key);
}

void attrs_write_keys(struct buffer *out, const struct attrs_key *keys, size_t count)
{
	pack_i32(out, ATTRS_KEYS);
	pack_u64(out, count);
	for (size_t i = 0; i < count; i++) {
		pack_u64(out, keys[i].perf_id);
		pack_u32(out, keys[i].key);
	}
}

void attrs_write_text(struct buffer *out, enum wire_attrs_message kind, const char *text)
{
	pack_u32(out, kind);
	pack_cstring(out, text);
}

void attrs_write_maps(struct buffer *out, int32_t pid, int32_t tid, const char *maps)
{
	pack_i32(out, ATTRS_MAPS);
	pack_i32(out, pid);
	pack_i32(out, tid);
	pack_cstring(out, maps);
}

void attrs_write_comm(struct buffer *out, int32_t pid, int32_t tid, const char *executable,
		      const char *name)
{
	pack_i32(out, ATTRS_COMM);
	pack_i32(out, pid);
	pack_i32(out, tid);
	pack_cstring(out, executable);
	pack_cstring(out, name);
}

void attrs_write_cpu(struct buffer *out, uint64_t time_ns, uint32_t cpu, bool online)
{
	pack_i32(out, online ? ATTRS_CPU_ONLINE : ATTRS_CPU_OFFLINE);
	pack_u64(out, time_ns);
	pack_u32(out, cpu);
}

void attrs_write_counters(struct buffer *out, uint64_t time_ns, const struct value *values,
			  size_t count)
{
	pack_i32(out, ATTRS_COUNTERS);
	pack_u64(out, time_ns);
	for (size_t i = 0; i < count; i++) {
		pack_u32(out, values[i].core);
		pack_u32(out, values[i].key);
		pack_i64(out, values[i].value);
	}
	pack_i32(out, END_OF_COUNTERS);
}

void attrs_write_build_id(struct buffer *out, const char *module, const void *id, size_t length)
{
	pack_i32(out, module ? ATTRS_MODULE_BUILD_ID : ATTRS_KERNEL_BUILD_ID);
	if (module)
		pack_string(out, module);
	pack_bytes(out, id, length);
}

void attrs_open(struct cursor *c)
{
	unpack_i32(c);
}

static void read_attr(struct cursor *c, struct attrs_message *out)
{
	out->length = cursor_left(c) < PERF_ATTR_SIZE_VER0 ? 0 : attr_size(c->next);
	if (out->length < PERF_ATTR_SIZE_VER0)
		cursor_fail(c);
	out->bytes = unpack_raw(c, out->length);
	out->key = unpack_u32(c);
}

static bool read_key(struct cursor *c, struct attrs_key *out)
{
	out->perf_id = unpack_u64(c);
	out->key = unpack_u32(c);
	return !c->failed;
}

static void read_keys(struct cursor *c, struct attrs_message *out)
{
	uint32_t count = unpack_u32(c);
	out->list = *c;
	struct attrs_key key;
	while (count && read_key(c, &key))
		count--;
	out->list.end = c->next;
}

/* The group's raw reading has no length of its own, and so runs to the frame's end. */
static void read_old_keys(struct cursor *c, struct attrs_message *out)
{
	for (uint32_t count = unpack_u32(c); count && !c->failed; count--)
		unpack_u32(c);
	out->length = cursor_left(c);
	out->bytes = unpack_raw(c, out->length);
}

static bool read_counter(struct cursor *c, struct value *out)
{
	int32_t core = unpack_i32(c);
	if (core == END_OF_COUNTERS)
		return false;
	if (core < 0 || core >= FRAME_MAX_CPUS)
		cursor_fail(c);
	out->core = (uint32_t)core;
	out->tid = 0;
	out->key = unpack_u32(c);
	out->value = unpack_i64(c);
	return !c->failed;
}

static void read_counters(struct cursor *c, struct attrs_message *out)
{
	out->time_ns = unpack_u64(c);
	out->list = *c;
	struct value value;
	while (read_counter(c, &value))
		continue;
	out->list.end = c->next;
}

static void read_task(struct cursor *c, struct attrs_message *out)
{
	out->pid = unpack_i32(c);
	out->tid = unpack_i32(c);
	if (out->kind == ATTRS_COMM)
		out->executable = unpack_cstring(c);
	out->text = unpack_cstring(c);
}

static void read_metric_key(struct cursor *c, struct attrs_metric *out)
{
	out->key = unpack_u32(c);
	out->event = unpack_u32(c);
	out->event_key = unpack_u32(c);
	out->role = unpack_u32(c);
}

static void read_body(struct cursor *c, struct attrs_message *out)
{
	switch (out->kind) {
	case ATTRS_ATTR:
		read_attr(c, out);
		break;
	case ATTRS_KEYS:
		read_keys(c, out);
		break;
	case ATTRS_FORMAT:
	case ATTRS_KALLSYMS:
	case ATTRS_HEADER_PAGE:
	case ATTRS_HEADER_EVENT:
		out->text = unpack_cstring(c);
		break;
	case ATTRS_MAPS:
	case ATTRS_COMM:
		read_task(c, out);
		break;
	case ATTRS_OLD_KEYS:
		read_old_keys(c, out);
		break;
	case ATTRS_CPU_ONLINE:
	case ATTRS_CPU_OFFLINE:
		out->time_ns = unpack_u64(c);
		out->cpu = frame_unpack_cpu(c);
		break;
	case ATTRS_COUNTERS:
		read_counters(c, out);
		break;
	case ATTRS_METRIC_KEY:
		read_metric_key(c, &out->metric);
		break;
	case ATTRS_MODULE_BUILD_ID:
		out->module = frame_unpack_text(c);
		out->bytes = unpack_bytes(c, &out->length);
		break;
	case ATTRS_KERNEL_BUILD_ID:
		out->bytes = unpack_bytes(c, &out->length);
		break;
	}
}

int attrs_read(struct cursor *c, struct attrs_message *out)
{
	if (!cursor_left(c))
		return frame_result(c, 0);

	/* These messages have no lengths, so nothing after an unknown one can be found. */
	int32_t kind = unpack_i32(c);
	if (kind < ATTRS_ATTR || kind > ATTRS_MODULE_BUILD_ID)
		return -EBADMSG;
	*out = (struct attrs_message){ .kind = (enum wire_attrs_message)kind };
	read_body(c, out);
	return frame_result(c, 1);
}

bool attrs_next_key(struct attrs_message *message, struct attrs_key *out)
{
	return read_key(&message->list, out);
}

bool attrs_next_counter(struct attrs_message *message, struct value *out)
{
	out->time_ns = message->time_ns;
	return read_counter(&message->list, out);
}
