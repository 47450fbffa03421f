/* One plain frame of any type. Everything that a reader points at is touched. */
#include <stdlib.h>

#include "protocol/attrs.h"
#include "protocol/command_frame.h"
#include "protocol/perf_data.h"
#include "protocol/summary.h"
#include "protocol/values.h"
#include "tests/fuzz/fuzz.h"

static void check_cpu(uint32_t cpu)
{
	if (cpu >= FRAME_MAX_CPUS)
		abort();
}

static void read_summary(struct cursor c, unsigned protocol, struct buffer *seen)
{
	for (struct summary_message m; summary_read(&c, protocol, &m) > 0;) {
		check_cpu(m.core);
		buffer_add(seen, m.name.bytes, m.name.length);
		for (struct frame_text name, value;
		     summary_next_attribute(&m.attributes, &name, &value);) {
			buffer_add(seen, name.bytes, name.length);
			buffer_add(seen, value.bytes, value.length);
		}
	}
}

static void read_attrs(struct cursor c, struct buffer *seen)
{
	attrs_open(&c);
	for (struct attrs_message m; attrs_read(&c, &m) > 0;) {
		check_cpu(m.cpu);
		buffer_add_text(seen, m.text ? m.text : "");
		buffer_add_text(seen, m.executable ? m.executable : "");
		buffer_add(seen, m.bytes, m.length);
		buffer_add(seen, m.module.bytes, m.module.length);
		for (struct attrs_key key; m.kind == ATTRS_KEYS && attrs_next_key(&m, &key);)
			continue;
		for (struct value value; attrs_next_counter(&m, &value);)
			check_cpu(value.core);
	}
}

static void read_block(struct cursor c)
{
	struct block_reader reader;
	for (block_open(&reader, &c); block_read(&reader) > 0;)
		check_cpu(reader.value.core);
}

static void read_names(struct cursor c, struct buffer *seen)
{
	check_cpu(name_open(&c));
	for (struct name_message m; name_read(&c, &m) > 0;)
		buffer_add(seen, m.name.bytes, m.name.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer seen = { 0 };
	struct external piece;
	struct command_news news;
	uint32_t cpu;
	struct cursor c;
	switch (frame_open(&c, data, size)) {
	case FRAME_SUMMARY:
		read_summary(c, WIRE_PROTOCOL, &seen);
		read_summary(c, WIRE_PROTOCOL_PUBLISHED, &seen);
		break;
	case FRAME_NAME:
		read_names(c, &seen);
		break;
	case FRAME_COUNTER:
		for (struct value value; counter_frame_read(&c, &value) > 0;)
			check_cpu(value.core);
		break;
	case FRAME_BLOCK_COUNTER:
		read_block(c);
		break;
	case FRAME_EXTERNAL:
		if (external_read(&c, &piece) == 0)
			buffer_add(&seen, piece.bytes, piece.length);
		break;
	case FRAME_COMMAND:
		if (command_frame_read(&c, &news) == 0 && news.length)
			buffer_add(&seen, news.bytes, news.length);
		break;
	case FRAME_PERF_ATTRS:
		read_attrs(c, &seen);
		break;
	case FRAME_PERF_DATA:
		if (perf_data_read(&c, &cpu, &seen) == 0)
			check_cpu(cpu);
		break;
	case FRAME_ACTIVITY:
		for (struct activity_link link; activity_read_link(&c, &link) > 0;)
			continue;
		break;
	default:
		break;
	}
	buffer_free(&seen);
	return 0;
}
