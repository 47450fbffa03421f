#include "host/commands/export/packets.h"

#include "host/commands/export/protobuf.h"

/* Field numbers from Perfetto's protos/perfetto/trace, named for their message. */
enum packet_field {
	TRACE_PACKET = 1,

	PACKET_FTRACE_EVENTS = 1,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_SYSTEM_INFO = 45,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_PERF_SAMPLE = 66,

	SYSTEM_UTSNAME = 1,
	UTSNAME_SYSNAME = 1,
	UTSNAME_RELEASE = 3,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT_UUID = 5,
	TRACK_COUNTER = 8,
	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	COUNTER_UNIT_NAME = 6,

	EVENT_DEBUG_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK_UUID = 11,
	EVENT_CATEGORY = 22,
	EVENT_NAME = 23,
	EVENT_COUNTER_VALUE = 30,
	EVENT_DOUBLE_COUNTER_VALUE = 44,
	EVENT_FLOW_ID = 47,
	EVENT_TERMINATING_FLOW_ID = 48,
	ANNOTATION_INT_VALUE = 4,
	ANNOTATION_NAME = 10,

	BUNDLE_CPU = 1,
	BUNDLE_EVENT = 2,
	FTRACE_TIMESTAMP = 1,
	FTRACE_PID = 2,
	FTRACE_SCHED_SWITCH = 4,
	SWITCH_PREV_COMM = 1,
	SWITCH_PREV_PID = 2,
	SWITCH_PREV_STATE = 4,
	SWITCH_NEXT_COMM = 5,
	SWITCH_NEXT_PID = 6,

	DEFAULTS_PERF_SAMPLE = 12,
	SAMPLING_TIMEBASE = 1,
	TIMEBASE_PERIOD = 1,
	TIMEBASE_COUNTER = 4,
	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME = 6,
	INTERNED_CALLSTACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_MAPPING_PATH = 17,
	INTERNED_MAPPING = 19,
	ITEM_ID = 1,
	STRING_TEXT = 2,
	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7,
	FRAME_FUNCTION_NAME = 2,
	FRAME_MAPPING = 3,
	FRAME_OFFSET = 4,
	CALLSTACK_FRAME = 2,
	SAMPLE_CPU = 1,
	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_CALLSTACK = 4,
	SAMPLE_MODE = 5,
};

enum event_type {
	TYPE_SLICE_BEGIN = 1,
	TYPE_SLICE_END = 2,
	TYPE_INSTANT = 3,
	TYPE_COUNTER = 4,
};

/* Track events on no sequence are dropped without a word. */
#define EVENT_SEQUENCE 1
#define SAMPLE_SEQUENCE 2

#define SEQUENCE_IS_CLEARED 1
#define COUNTER_CPU_CLOCK 1
#define MODE_KERNEL 1
#define MODE_USER 2

/* Where the packet, and its one payload, began. */
struct open_packet {
	size_t packet;
	size_t payload;
};

static struct open_packet begin_packet(struct packets *p, enum packet_field payload,
				       const uint64_t *time_ns)
{
	struct open_packet open = { .packet = protobuf_begin(&p->packet, TRACE_PACKET) };
	if (time_ns)
		protobuf_integer(&p->packet, PACKET_TIMESTAMP, *time_ns);
	bool is_of_samples = payload == PACKET_DEFAULTS || payload == PACKET_INTERNED_DATA ||
			     payload == PACKET_PERF_SAMPLE;
	protobuf_integer(&p->packet, PACKET_SEQUENCE_ID,
			 is_of_samples ? SAMPLE_SEQUENCE : EVENT_SEQUENCE);
	if (payload == PACKET_DEFAULTS)
		protobuf_integer(&p->packet, PACKET_SEQUENCE_FLAGS, SEQUENCE_IS_CLEARED);
	open.payload = protobuf_begin(&p->packet, payload);
	return open;
}

static void end_packet(struct packets *p, struct open_packet open)
{
	protobuf_end(&p->packet, open.payload);
	protobuf_end(&p->packet, open.packet);
	if (!p->packet.failed)
		fwrite_unlocked(p->packet.data, 1, p->packet.length, p->out);
	p->packet.length = 0;
}

static void add_optional_text(struct packets *p, enum packet_field field, const char *text)
{
	if (text && *text)
		protobuf_text(&p->packet, field, text);
}

/* Perfetto reads a thread's state by the kernel's version. */
void packets_system(struct packets *p, const char *uname)
{
	char sysname[65], release[65];
	if (sscanf(uname, "%64s %*s %64s", sysname, release) != 2)
		return;

	struct open_packet open = begin_packet(p, PACKET_SYSTEM_INFO, NULL);
	size_t utsname = protobuf_begin(&p->packet, SYSTEM_UTSNAME);
	protobuf_text(&p->packet, UTSNAME_SYSNAME, sysname);
	protobuf_text(&p->packet, UTSNAME_RELEASE, release);
	protobuf_end(&p->packet, utsname);
	end_packet(p, open);
}

static struct open_packet begin_track(struct packets *p, uint64_t parent, const char *name)
{
	struct open_packet open = begin_packet(p, PACKET_TRACK_DESCRIPTOR, NULL);
	protobuf_integer(&p->packet, TRACK_UUID, ++p->last_track);
	if (parent)
		protobuf_integer(&p->packet, TRACK_PARENT_UUID, parent);
	add_optional_text(p, TRACK_NAME, name);
	return open;
}

uint64_t packets_track(struct packets *p, uint64_t parent, const char *name)
{
	end_packet(p, begin_track(p, parent, name));
	return p->last_track;
}

uint64_t packets_counter_track(struct packets *p, uint64_t parent, const char *name,
			       const char *units)
{
	struct open_packet open = begin_track(p, parent, name);
	size_t counter = protobuf_begin(&p->packet, TRACK_COUNTER);
	add_optional_text(p, COUNTER_UNIT_NAME, units);
	protobuf_end(&p->packet, counter);
	end_packet(p, open);
	return p->last_track;
}

uint64_t packets_process(struct packets *p, int32_t pid, const char *name)
{
	struct open_packet open = begin_track(p, 0, NULL);
	size_t process = protobuf_begin(&p->packet, TRACK_PROCESS);
	protobuf_integer(&p->packet, PROCESS_PID, (uint64_t)pid);
	add_optional_text(p, PROCESS_NAME, name);
	protobuf_end(&p->packet, process);
	end_packet(p, open);
	return p->last_track;
}

uint64_t packets_thread(struct packets *p, int32_t pid, int32_t tid, const char *name)
{
	struct open_packet open = begin_track(p, 0, NULL);
	size_t thread = protobuf_begin(&p->packet, TRACK_THREAD);
	protobuf_integer(&p->packet, THREAD_PID, (uint64_t)pid);
	protobuf_integer(&p->packet, THREAD_TID, (uint64_t)tid);
	add_optional_text(p, THREAD_NAME, name);
	protobuf_end(&p->packet, thread);
	end_packet(p, open);
	return p->last_track;
}

static struct open_packet begin_event(struct packets *p, enum event_type type, uint64_t track,
				      uint64_t time_ns)
{
	struct open_packet open = begin_packet(p, PACKET_TRACK_EVENT, &time_ns);
	protobuf_integer(&p->packet, EVENT_TYPE, type);
	protobuf_integer(&p->packet, EVENT_TRACK_UUID, track);
	return open;
}

void packets_counter(struct packets *p, uint64_t track, uint64_t time_ns, struct wide value,
		     double multiplier)
{
	struct open_packet open = begin_event(p, TYPE_COUNTER, track, time_ns);
	bool fits = wide_from((int64_t)value.low, false).high == value.high;
	if (fits && multiplier == 1)
		protobuf_integer(&p->packet, EVENT_COUNTER_VALUE, value.low);
	else
		protobuf_double(&p->packet, EVENT_DOUBLE_COUNTER_VALUE,
				wide_to_double(value) * multiplier);
	end_packet(p, open);
}

static void add_annotation(struct packets *p, const char *name, uint64_t value)
{
	if (!value)
		return;
	size_t annotation = protobuf_begin(&p->packet, EVENT_DEBUG_ANNOTATION);
	protobuf_text(&p->packet, ANNOTATION_NAME, name);
	protobuf_integer(&p->packet, ANNOTATION_INT_VALUE, value);
	protobuf_end(&p->packet, annotation);
}

static void write_mark(struct packets *p, enum event_type type, uint64_t track, uint64_t time_ns,
		       const struct mark *mark)
{
	struct open_packet open = begin_event(p, type, track, time_ns);
	add_optional_text(p, EVENT_NAME, mark->name);
	add_optional_text(p, EVENT_CATEGORY, mark->category);
	add_annotation(p, "tid", (uint64_t)mark->tid);
	add_annotation(p, "duration_ns", mark->duration_ns);
	if (mark->starts_flow)
		protobuf_fixed64(&p->packet, EVENT_FLOW_ID, mark->starts_flow);
	if (mark->ends_flow)
		protobuf_fixed64(&p->packet, EVENT_TERMINATING_FLOW_ID, mark->ends_flow);
	end_packet(p, open);
}

void packets_instant(struct packets *p, uint64_t track, uint64_t time_ns, const struct mark *mark)
{
	write_mark(p, TYPE_INSTANT, track, time_ns, mark);
}

void packets_slice(struct packets *p, uint64_t track, uint64_t from_ns, uint64_t to_ns,
		   const struct mark *mark)
{
	write_mark(p, TYPE_SLICE_BEGIN, track, from_ns, mark);
	end_packet(p, begin_event(p, TYPE_SLICE_END, track, to_ns));
}

void packets_switch(struct packets *p, uint64_t time_ns, uint32_t cpu,
		    struct switched_thread previous, int64_t previous_state,
		    struct switched_thread next)
{
	struct buffer *out = &p->packet;
	struct open_packet open = begin_packet(p, PACKET_FTRACE_EVENTS, NULL);
	protobuf_integer(out, BUNDLE_CPU, cpu);
	size_t event = protobuf_begin(out, BUNDLE_EVENT);
	protobuf_integer(out, FTRACE_TIMESTAMP, time_ns);
	protobuf_integer(out, FTRACE_PID, (uint64_t)previous.tid);

	size_t fields = protobuf_begin(out, FTRACE_SCHED_SWITCH);
	add_optional_text(p, SWITCH_PREV_COMM, previous.name);
	protobuf_integer(out, SWITCH_PREV_PID, (uint64_t)previous.tid);
	protobuf_integer(out, SWITCH_PREV_STATE, (uint64_t)previous_state);
	add_optional_text(p, SWITCH_NEXT_COMM, next.name);
	protobuf_integer(out, SWITCH_NEXT_PID, (uint64_t)next.tid);
	protobuf_end(out, fields);
	protobuf_end(out, event);
	end_packet(p, open);
}

void packets_begin_samples(struct packets *p, uint64_t period_ns)
{
	struct open_packet open = begin_packet(p, PACKET_DEFAULTS, NULL);
	size_t sampling = protobuf_begin(&p->packet, DEFAULTS_PERF_SAMPLE);
	size_t timebase = protobuf_begin(&p->packet, SAMPLING_TIMEBASE);
	protobuf_integer(&p->packet, TIMEBASE_PERIOD, period_ns);
	protobuf_integer(&p->packet, TIMEBASE_COUNTER, COUNTER_CPU_CLOCK);
	protobuf_end(&p->packet, timebase);
	protobuf_end(&p->packet, sampling);
	end_packet(p, open);
}

static size_t begin_item(struct packets *p, enum packet_field kind, uint64_t id)
{
	size_t item = protobuf_begin(&p->packet, kind);
	protobuf_integer(&p->packet, ITEM_ID, id);
	return item;
}

static void add_string(struct packets *p, enum packet_field kind, uint64_t id, const char *text)
{
	size_t item = begin_item(p, kind, id);
	protobuf_text(&p->packet, STRING_TEXT, text);
	protobuf_end(&p->packet, item);
}

/* Perfetto puts a slash before each piece of a path. */
void packets_mapping(struct packets *p, uint64_t id, const char *path)
{
	struct open_packet open = begin_packet(p, PACKET_INTERNED_DATA, NULL);
	add_string(p, INTERNED_BUILD_ID, id, "");
	add_string(p, INTERNED_MAPPING_PATH, id, path + (*path == '/'));
	size_t item = begin_item(p, INTERNED_MAPPING, id);
	protobuf_integer(&p->packet, MAPPING_BUILD_ID, id);
	protobuf_integer(&p->packet, MAPPING_PATH, id);
	protobuf_end(&p->packet, item);
	end_packet(p, open);
}

/* A frame stands for a whole function, so it has no true offset. */
void packets_frame(struct packets *p, uint64_t id, uint64_t mapping, const char *function)
{
	struct open_packet open = begin_packet(p, PACKET_INTERNED_DATA, NULL);
	add_string(p, INTERNED_FUNCTION_NAME, id, function);
	size_t item = begin_item(p, INTERNED_FRAME, id);
	protobuf_integer(&p->packet, FRAME_FUNCTION_NAME, id);
	protobuf_integer(&p->packet, FRAME_MAPPING, mapping);
	protobuf_integer(&p->packet, FRAME_OFFSET, 0);
	protobuf_end(&p->packet, item);
	end_packet(p, open);
}

void packets_stack(struct packets *p, uint64_t id, const uint64_t *frames, size_t count)
{
	struct open_packet open = begin_packet(p, PACKET_INTERNED_DATA, NULL);
	size_t item = begin_item(p, INTERNED_CALLSTACK, id);
	for (size_t i = 0; i < count; i++)
		protobuf_integer(&p->packet, CALLSTACK_FRAME, frames[i]);
	protobuf_end(&p->packet, item);
	end_packet(p, open);
}

void packets_sample(struct packets *p, uint64_t time_ns, const struct traced_sample *sample)
{
	struct open_packet open = begin_packet(p, PACKET_PERF_SAMPLE, &time_ns);
	protobuf_integer(&p->packet, SAMPLE_CPU, sample->cpu);
	protobuf_integer(&p->packet, SAMPLE_PID, (uint64_t)sample->pid);
	protobuf_integer(&p->packet, SAMPLE_TID, (uint64_t)sample->tid);
	protobuf_integer(&p->packet, SAMPLE_CALLSTACK, sample->stack);
	protobuf_integer(&p->packet, SAMPLE_MODE, sample->in_kernel ? MODE_KERNEL : MODE_USER);
	end_packet(p, open);
}
